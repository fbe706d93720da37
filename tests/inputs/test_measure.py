import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.kernels import HDMRKernel, Polynomial


def mean_of(function, distribution, x):
    """Return the mean of a model that passes through a quadratic at the values x."""
    kernel = HDMRKernel(Polynomial(2, weight=1.0), noise=1e-10)
    model = HDMRKernelSVR(kernel, distributions=[distribution], epsilon=0)
    return model.fit(x[:, None], function(x)).mean_


@pytest.mark.parametrize(
    "distribution",
    [
        stats.norminvgauss(1.5, 0.4),
        stats.norminvgauss(1.5, 0.4, loc=1e6, scale=1e-3),
        stats.genhyperbolic(0.5, 1.5, -0.5),
        stats.geninvgauss(2.3, 1.5),
        stats.exponnorm(1.5),
        stats.foldnorm(2),
        stats.betanbinom(5, 9.3, 1),
        stats.nchypergeom_fisher(140, 80, 60, 0.5),
        stats.hypergeom(30, 12, 6),
        stats.yulesimon(11),
        stats.betabinom(5, 2.3, 0.63, loc=0.5),
    ],
    ids=lambda distribution: distribution.dist.name,
)
def test_families_without_a_formula_for_quantiles_have_the_right_moments(distribution):
    mean, std = distribution.mean(), distribution.std()
    x = distribution.rvs(30, random_state=0)
    found = [mean_of(lambda x, k=k: ((x - mean) / std) ** k, distribution, x) for k in (1, 2)]
    assert_allclose(found, [0, 1], atol=1e-4)


def test_a_density_that_no_table_can_hold_is_left_to_scipy():
    # The density of vonmises repeats along the whole line.
    found = mean_of(np.square, stats.vonmises(4), np.linspace(-2, 2, 30))
    assert found == pytest.approx(stats.vonmises(4).expect(np.square).real, abs=1e-6)


def test_a_normal_inverse_gaussian_input_gives_the_analytic_indices(rng):
    skewed = stats.norminvgauss(1.5, 0.4)
    X = np.c_[skewed.rvs(100, random_state=rng), rng.normal(size=100)]
    model = HDMRKernelSVR(distributions=[skewed, stats.norm()]).fit(X, X.sum(axis=1))
    assert model.mean_ == pytest.approx(skewed.mean(), abs=2e-3)
    expected = np.array([skewed.var(), 1]) / (skewed.var() + 1)
    assert_allclose(model.sobol_indices().first_order, expected, atol=2e-3)
