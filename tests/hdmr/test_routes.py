"""The routes through a fit that a user can neither choose nor see, so these use private names."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr._hdmr import _solving
from sklearn_hdmr._hdmr._tuning import _search
from sklearn_hdmr.kernels import Gaussian, HDMRKernel

pytestmark = pytest.mark.filterwarnings("ignore:y is far from")


def error(model, Z, truth):
    return np.mean((model.predict(Z) - truth) ** 2) / truth.var()


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.floor(4 * X[:, 0]) * (1 + X[:, 1]) + np.abs(X[:, 2] - 0.5),
        lambda X: 2 * np.sin(6 * X[:, 0]) * X[:, 1] + X[:, 2],
    ],
    ids=["rough", "smooth"],
)
def test_the_short_cuts_for_many_rows_cost_little_accuracy(function, rng, monkeypatch):
    X, Z = rng.random((2, 600, 3))
    y = function(X) + rng.normal(0, 0.3, 600)
    quick = error(HDMRKernelSVR().fit(X, y), Z, function(Z))
    monkeypatch.setattr(_search, "_FEW_ROWS", 600)
    assert quick < 1.2 * error(HDMRKernelSVR().fit(X, y), Z, function(Z))
    assert quick < error(ExtraTreesRegressor(random_state=0).fit(X, y), Z, function(Z))


def test_features_that_are_not_kept_give_the_same_model(monkeypatch, rng):
    X, y = datasets.friedman().sample(3000, noise=1, random_state=0)
    model = HDMRKernelSVR().fit(X, y)
    monkeypatch.setattr(_solving, "_MAX_KEPT_BYTES", 0)
    assert_array_equal(clone(model).fit(X, y).dual_coef_, model.dual_coef_)


@pytest.mark.parametrize("is_correlated", [False, True])
def test_a_large_table_gets_landmarks_if_its_inputs_are_correlated(is_correlated, rng):
    u, v, w = rng.random((3, 1700))
    X = np.c_[u, v, u + v, u - v, u * v] if is_correlated else np.c_[u, v, w]
    kernel = HDMRKernel(
        Gaussian(0.5, weight=0.5), order_weights={2: 0.3, 3: 0.1, 4: 0.1}, noise=0.01
    )
    model = HDMRKernelSVR(kernel).fit(X + rng.normal(0, 0.01, X.shape), u * v)
    assert (model._response.mixture.modes[0].kernel_sum is not None) == is_correlated


@pytest.mark.parametrize("make", [datasets.borehole, datasets.ishigami, datasets.piston])
def test_a_simulator_is_a_short_expansion_of_its_dual_solution(make):
    problem = make()
    (X, y), (Z, truth) = problem.sample(100, random_state=0), problem.sample(500, random_state=1)
    model = HDMRKernelSVR(distributions=problem.distributions).fit(X, y)
    surrogate = model._response.mixture.modes[0]
    assert surrogate.kernel_sum is None
    assert len(surrogate.expansion.coef) < 1000
    summed = surrogate.kernel.matrix(Z, X[model.support_]) @ model.dual_coef_[0] + model.intercept_
    assert np.std(model.predict(Z) - summed) < 0.01 * np.std(summed - truth)
