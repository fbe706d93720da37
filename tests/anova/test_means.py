"""The fast means of the kernel families against the plain ones."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr._anova._means import prepared_mean
from sklearn_hdmr._inputs import declared_measure, empirical_measure
from sklearn_hdmr.kernels import Exponential, Family, Gaussian, Matern


@pytest.mark.parametrize("make", [Gaussian, Exponential, Matern, partial(Matern, nu=2.5)])
@given(st.floats(0.01, 100), st.integers(0, 3))
def test_prepared_means_equal_the_plain_ones(make, length, kind):
    sample = np.r_[np.random.default_rng(0).normal(size=300), 5e3]
    measure = [
        declared_measure(stats.uniform(-1, 2), 2048),
        declared_measure(stats.norm(), 2048),
        declared_measure(stats.lognorm(0.5), 128),
        empirical_measure(sample, 1 + sample**2 % 1),
    ][kind]
    x, family = np.r_[np.linspace(-4, 4, 41), 5e3, -1e4], make(length)
    plain = Family.mean if make is Exponential and measure.normal else type(family).mean
    assert_allclose(prepared_mean(family, measure)(x), plain(family, x, measure), 1e-9, 1e-14)
