"""The tables of quantiles against SciPy, further into the tails than any sample reaches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr._inputs import Input, Marginal, declared_measure


@pytest.mark.parametrize(
    "distribution",
    [stats.lognorm(2), stats.t(2), stats.beta(0.3, 2), stats.triang(0.2), stats.poisson(30)],
)
def test_tabulated_quantiles_are_those_of_scipy(distribution, rng):
    column = Input("x", False, False, declared_measure(distribution, 256), True, distribution)
    levels = np.r_[rng.random(20000), 1e-8, 1e-5, 1 - 1e-5, 1 - 1e-8]
    values = Marginal(column)(stats.norm.ppf(levels))
    assert_allclose(values, distribution.ppf(levels), rtol=5e-3, atol=1e-4)
