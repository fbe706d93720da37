"""The search for a shape in the noise, on more samples than whole fits could afford."""

import numpy as np
import pytest

from sklearn_hdmr._hdmr._noise import learn_noise
from sklearn_hdmr._inputs import Input, empirical_measure


@pytest.mark.parametrize("draw", ["standard_normal", "standard_cauchy", "lognormal"])
def test_noise_of_one_size_has_no_shape_however_heavy_its_tail(draw, rng):
    inputs = [Input("x", False, False, empirical_measure(np.arange(2.0), np.ones(2)))] * 8
    shapes = [
        learn_noise(inputs, rng.random((300, 8)), rng.random(300), getattr(rng, draw)(size=300))
        for _ in range(40)
    ]
    assert sum(map(bool, shapes)) <= 2
