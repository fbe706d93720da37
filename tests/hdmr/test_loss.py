"""The default estimates the mean of y. Given C and epsilon, the model is the paper's SVR."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.svm import SVR

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.kernels import Gaussian, HDMRKernel

pytestmark = pytest.mark.filterwarnings("ignore:y is far from")

NOISES = {
    "failures": lambda mean, rng: 10.0 * (rng.random(len(mean)) < mean / 10),
    "counts": lambda mean, rng: rng.poisson(mean),
    "mostly zero": lambda mean, rng: (rng.random(len(mean)) < 0.2) * rng.gamma(2, 2.5 * mean),
    "lognormal": lambda mean, rng: mean * rng.lognormal(-0.5, 1, len(mean)),
}


@pytest.mark.parametrize("observe", NOISES.values(), ids=NOISES)
def test_the_mean_and_its_driver_are_found_under_skewed_noise(observe, rng):
    X = rng.random((450, 3))
    y = observe(0.05 + 1.5 * X[:, 1] ** 2, rng)
    model = HDMRKernelSVR().fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=0.1 * y.std() / np.sqrt(450))
    assert model.mean_ == pytest.approx(0.55, abs=3 * y.std() / np.sqrt(450))
    assert model.sobol_indices().total_order[1] > 0.8


def test_with_no_input_to_go_by_the_model_is_the_mean(rng):
    y = rng.exponential(size=50)
    assert_allclose(
        HDMRKernelSVR().fit(np.zeros((50, 2)), y).predict([[0, 0]]), y.mean(), rtol=0.02
    )


@given(st.integers(0, 99), st.floats(-3, 1))
def test_with_noise_in_the_kernel_the_fit_is_weighted_ridge_regression(gram, seed, log_noise):
    rng = np.random.default_rng(seed)
    X, y, weights = rng.random((30, 2)), rng.lognormal(size=30), rng.uniform(0.3, 3, 30)
    kernel = HDMRKernel(Gaussian(1.0, weight=1.0), order_weights={2: 0.5}, noise=10**log_noise)
    model = HDMRKernelSVR(kernel, epsilon=0).fit(X, y, weights)
    matrix = gram(model, X, X, weights=weights)
    bordered = np.pad(matrix + np.diag(kernel.noise / weights), (0, 1), constant_values=1)
    bordered[-1, -1] = 0
    *coef, intercept = np.linalg.solve(bordered, np.r_[y, 0])
    expected = matrix @ coef + intercept
    summed = matrix[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    assert_allclose(summed, expected, atol=1e-4)
    # The expansion is cut off at 0.3% of the leave-one-out error.
    errors = coef / np.linalg.inv(bordered).diagonal()[:-1]
    assert np.std(model.predict(X) - expected) < 0.01 * np.median(np.abs(errors))


@pytest.mark.parametrize("kernel", ["auto", Gaussian(1.0, weight=1.0)])
def test_given_c_and_epsilon_the_fit_is_libsvms(kernel, table, gram, rng):
    X, y = table[0], table[1] + rng.lognormal(-1, 1, 60)
    model = HDMRKernelSVR(kernel, distributions=[(0, 1)] * 3, C=0.5, epsilon=0.1).fit(X, y)
    matrix = gram(model, X, X)
    theirs = SVR(kernel="precomputed", C=0.5, epsilon=0.1, tol=1e-9).fit(matrix, y)
    assert model.kernel_.noise is None
    assert_allclose(model.predict(X), theirs.predict(matrix), atol=1e-4)


def test_a_given_noise_is_kept_while_the_rest_is_learned(table):
    stiff, close = (HDMRKernelSVR(HDMRKernel(noise=noise)).fit(*table) for noise in (0.5, 1e-6))
    assert (stiff.kernel_.noise, close.kernel_.noise) == (0.5, 1e-6)
    assert 1 - close.score(*table) < 1e-6 < 1e-3 < 1 - stiff.score(*table)
