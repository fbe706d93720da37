import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.kernels import Gaussian, HDMRKernel

CUBE = [(0, 1)] * 4
RATES = np.array([3.0, 2.0, -1.5, 1.0])


def wave(X):
    return 2 + np.sin(X @ RATES)


def slopes(X):
    return np.cos(X @ RATES)[:, None] * RATES


X, Z = np.split(np.random.default_rng(0).random((1020, 4)), [20])


@pytest.fixture(scope="module")
def model():
    return HDMRKernelSVR(distributions=CUBE).fit(X, wave(X), gradients=slopes(X))


def error(model):
    return 1 - model.score(Z, wave(Z))


def test_gradients_are_fitted_and_lower_the_error(model):
    assert error(model) < 0.02 * error(clone(model).fit(X, wave(X)))
    assert_allclose(model.predict_gradient(X), slopes(X), atol=0.05)
    assert len(model.support_) == len(X)


def test_a_run_is_held_out_with_its_gradients(model):
    y_true, y_pred = model.held_out_predictions()
    assert_allclose(y_true, wave(X))
    assert np.mean((y_true - y_pred) ** 2) > error(model) * wave(Z).var() / 3
    mean, std = model.predict(Z, return_std=True)
    assert np.mean(np.abs(mean - wave(Z)) < 1.96 * std) > 0.85
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(Z, return_std=True), (mean, std))
    assert len(np.unique(np.r_[X, model.suggest(3, 0)], axis=0)) == len(X) + 3


def test_the_fit_is_the_process_with_analytic_derivatives_of_its_kernel(rng):
    # Under a standard normal input, centring a Gaussian kernel takes off a product of two.
    def kernel(x, z):
        return np.exp(-((x[:, None] - z) ** 2) / 2) - 0.75**0.5 * np.exp(
            -(x[:, None] ** 2 + z**2) / 4
        )

    x, z, step = np.linspace(-2, 2, 5), np.linspace(-2, 2, 41), 1e-4
    given = HDMRKernel(Gaussian(1.0, weight=1.0), noise=1e-8)
    found = HDMRKernelSVR(given, distributions=[stats.norm()])
    found.fit(x[:, None], np.sin(2 * x), gradients=2 * np.cos(2 * x)[:, None])
    points, eye = np.r_[x - step, x + step], np.eye(5)
    observe = np.block([[eye / 2, eye / 2], [-eye / 2 / step, eye / 2 / step]])
    weights = np.linalg.solve(
        observe @ (kernel(points, points) + 1) @ observe.T, observe @ np.sin(2 * points)
    )
    assert_allclose(
        found.predict(z[:, None]), (kernel(z, points) + 1) @ observe.T @ weights, atol=3e-3
    )


def test_units_row_order_and_a_tuned_kernel_change_nothing(model):
    units, again = np.array([1e-6, 1, 1e3, 1e9]), clone(model)
    again.set_params(distributions=[(0, unit) for unit in units])
    again.fit((X * units)[::-1], 1e5 * wave(X)[::-1], gradients=(1e5 * slopes(X) / units)[::-1])
    assert_allclose(again.predict(Z * units) / 1e5, model.predict(Z), atol=1e-3)
    again = clone(model).set_params(kernel=model.kernel_, C=model.C_, epsilon=model.epsilon_)
    assert_allclose(again.fit(X, wave(X), gradients=slopes(X)).predict(Z), model.predict(Z))


def test_unknown_derivatives_are_left_out(model, rng):
    plain = clone(model).fit(X, wave(X))
    nothing = clone(model).fit(X, wave(X), gradients=np.full(X.shape, np.nan))
    assert_allclose(nothing.predict(Z), plain.predict(Z))
    some = np.where(rng.random(X.shape) < 0.3, np.nan, slopes(X))
    assert error(clone(model).fit(X, wave(X), gradients=some)) < 0.2 * error(plain)


def test_frames_levels_outputs_and_the_log_link():
    def frame(X):
        return pd.DataFrame({"a": X[:, 0], "kind": np.where(X[:, 1] > 0.5, "p", "q"), "b": X[:, 2]})

    def outputs(X):
        return np.exp(np.c_[np.sin(9 * X[:, 0]) + (X[:, 1] > 0.5), np.sin(9 * X[:, 2])])

    Y, G = outputs(X[:12]), np.zeros((12, 3, 2))
    G[:, [0, 2], [0, 1]] = 9 * np.cos(9 * X[:12, [0, 2]]) * Y
    G[:, 1], G[0, 0, 1] = np.nan, np.nan
    model = HDMRKernelSVR(link="log", distributions={"a": (0, 1), "b": (0, 1)})
    assert model.fit(frame(X[:12]), Y, gradients=G).score(frame(Z), outputs(Z)) > 0.999
    by_name = pd.DataFrame({"b": G[:, 2, 0], "a": G[:, 0, 0]})
    single = clone(model).fit(frame(X[:12]), Y[:, 0], gradients=by_name)
    assert_allclose(single.predict(frame(Z)), model.predict(frame(Z))[:, 0], rtol=1e-2)


def test_noisy_runs_and_gradients_still_help_in_cross_validation(model, rng):
    y, G = rng.normal(wave(Z[:60]), 0.05), rng.normal(slopes(Z[:60]), 0.1)
    assert cross_val_score(model, Z[:60], y, cv=2, params={"gradients": G}).min() > 0.97


@pytest.mark.parametrize(
    ("gradients", "message"),
    [
        (slopes(X).T, r"must have the shape \(20, 4\)"),
        (np.where(np.eye(20, 4, -7), np.inf, 0), "infinite for 'x"),
        ([["steep"] * 4] * 20, "must hold numbers"),
        (pd.DataFrame({"x0": X[:, 0], "z": 0}), "gradients refers to 'z'"),
    ],
)
def test_bad_gradients_are_named(gradients, message):
    with pytest.raises(ValueError, match=message):
        HDMRKernelSVR().fit(X, wave(X), gradients=gradients)


def test_copies_of_a_run_and_other_outputs_keep_the_derivatives_that_one_lacks(model):
    G = np.r_[np.full(X.shape, np.nan), slopes(X)]
    assert error(clone(model).fit(np.r_[X, X], wave(np.r_[X, X]), gradients=G)) < 3 * error(model)
    sizes = np.arange(1.0, 13)
    G = slopes(X)[..., None] * np.r_[sizes[:-1], np.nan]
    many = clone(model).fit(X, np.outer(wave(X), sizes), gradients=G)
    assert np.var(many.predict(Z)[:, 0] - wave(Z)) < 3 * error(model) * wave(Z).var()


@pytest.mark.parametrize("factors", [[1, 1, 1000, 1], [1, 1, -1, 1]])
def test_gradients_that_contradict_the_runs_are_named(factors):
    with pytest.warns(UserWarning, match="gradients contradict y, most of all in 'x2'"):
        HDMRKernelSVR().fit(X, X**2 @ [1, 1, 3, 1], gradients=2 * X * [1, 1, 3, 1] * factors)
