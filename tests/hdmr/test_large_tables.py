"""Beyond 1,600 rows the model is solved on explicit features, and must behave as below that."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats
from sklearn.metrics import r2_score
from sklearn.svm import SVR

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.kernels import (
    Exponential,
    Fourier,
    Gaussian,
    HDMRKernel,
    InputKernel,
    Matern,
    Polynomial,
)

N_ROWS = 1700


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def independent_truth(X):
    return np.sin(3 * X[:, 0]) + 2 * X[:, 0] * X[:, 1] + 0.3 * X[:, 2]


def independent(rng, n):
    X = rng.random((n, 3))
    return X, independent_truth(X)


def correlated(rng, n):
    """Five measures of two hidden quantities, with a rough response."""
    u, v = rng.random((2, n))
    X = np.column_stack([u, v, u + v, u - v, u * v]) + rng.normal(0, 0.01, (n, 5))
    return X, np.sin(14 * u * v) * np.cos(9 * (u - v)) + (u + v > 1)


@pytest.fixture(scope="module", params=[independent, correlated])
def case(request):
    rng = np.random.default_rng(0)
    X, truth = request.param(rng, N_ROWS)
    y = truth + rng.normal(0, 0.2, N_ROWS)
    model = HDMRKernelSVR().fit(X, y)
    return model, X, y, *request.param(rng, 2000)


def test_passing_back_reproduces_the_model(case, stages):
    model, X, y, Z, _ = case
    again = HDMRKernelSVR(model.kernel_, C=model.C_, epsilon=model.epsilon_).fit(X[::-1], y[::-1])
    assert_array_equal(again.predict(Z), model.predict(Z))
    assert "columns" not in stages


def test_the_explanations_add_up(case):
    model, Z = case[0], case[3][:50]
    varying, columns = model.predict(Z) - model.mean_, range(Z.shape[1])
    subsets = [own for order in range(1, 6) for own in combinations(columns, order)]
    parts = {own: model.predict_component(Z, own) for own in subsets}
    assert_allclose(sum(parts.values()), varying, atol=1e-9)
    shares = [sum(part / len(own) for own, part in parts.items() if i in own) for i in columns]
    assert_allclose(model.shap_values(Z).T, shares, atol=1e-9)


def test_the_mean_and_the_variance_are_those_of_independent_draws(case, rng):
    model, X = case[:2]
    values = model.predict(np.column_stack([rng.choice(x, 20_000) for x in X.T]))
    assert model.mean_ == pytest.approx(values.mean(), abs=4 * values.std() / 20_000**0.5)
    error = np.std((values - values.mean()) ** 2) / 20_000**0.5
    assert model.sobol_indices().variance == pytest.approx(values.var(), abs=4 * error)


def test_the_std_covers_new_rows_and_grows_away_from_them(case, rng):
    model, _, _, Z, truth = case
    mean, std = model.predict(Z, return_std=True)
    assert 0.93 < np.mean(np.abs(truth + rng.normal(0, 0.2, len(Z)) - mean) < 1.96 * std) < 0.97
    assert np.median(model.predict(Z + 3, return_std=True)[1]) > 2 * np.median(std)


def test_a_saved_model_is_whole(case):
    model, Z = case[0], case[3][:20]
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(loaded.predict(Z), model.predict(Z))
    for features in (0, [0, 1]):
        expected = model.predict_component(Z, features, return_std=True)
        assert_allclose(loaded.predict_component(Z, features, return_std=True), expected, 1e-6)


@pytest.mark.parametrize("family", [Gaussian(1.0, weight=0.5), Matern(2.0, weight=0.5)])
def test_the_fit_and_its_variance_are_those_of_the_whole_kernel(family, gram, rng):
    (X, truth), Z = independent(rng, N_ROWS), rng.random((200, 3))
    y, weights = truth + rng.normal(0, 0.2, N_ROWS), rng.uniform(0.5, 4, N_ROWS)
    kernel = HDMRKernel(family, order_weights={2: 0.3, 3: 0.01}, noise=0.5)
    model = HDMRKernelSVR(kernel).fit(X, y, weights)
    # A constant of great prior variance stands for the intercept.
    joint = gram(model, np.r_[X, Z], np.r_[X, Z], weights=np.r_[weights, np.zeros(200)]) + 1e4
    root = linalg.cho_factor(joint[:N_ROWS, :N_ROWS] + np.diag(0.5 / weights))
    cross, dual = joint[N_ROWS:, :N_ROWS], linalg.cho_solve(root, y)
    expected = cross @ dual
    assert rms(model.predict(Z) - expected) < 0.03 * rms(expected - independent_truth(Z))
    assert_array_equal(model.support_, np.arange(N_ROWS))
    assert rms(model.dual_coef_[0] - dual) < 0.01 * rms(dual)
    variance = joint.diagonal()[N_ROWS:] - np.sum(cross * linalg.cho_solve(root, cross.T).T, axis=1)
    # The calibration scales the noise and the function alike, and a heavy row has no noise.
    noisy, exact = (model.predict(Z, True, sample_weight=np.full(200, w))[1] for w in (1, 1e12))
    assert_allclose(exact**2 / (noisy**2 - exact**2), variance / 0.5, rtol=0.1)


# The paper's SVR is solved on its matrix up to 4,000 rows.
@pytest.mark.parametrize(("n_rows", "tolerance"), [(N_ROWS, 1e-4), (4001, 5e-3)])
def test_given_c_and_epsilon_the_fit_is_libsvms(n_rows, tolerance, gram, rng):
    X, truth = independent(rng, n_rows)
    y = truth + rng.lognormal(-2, 1, n_rows)
    kernel = HDMRKernel(Gaussian(1.5, weight=1.0), order_weights={2: 0.3, 3: 0.1})
    model = HDMRKernelSVR(kernel, C=0.3, epsilon=0.1).fit(X, y)
    matrix = gram(model, X, X)
    theirs = SVR(kernel="precomputed", C=0.3, epsilon=0.1, tol=1e-7).fit(matrix, y)
    assert rms(model.predict(X) - theirs.predict(matrix)) < tolerance
    assert len(np.setxor1d(model.support_, theirs.support_)) < 0.02 * len(theirs.support_)


def test_features_resolve_the_steep_end_of_a_warp(gram, rng):
    X, ends = rng.random((N_ROWS, 1)), np.linspace(0.002, 0.02, 50)[:, None]
    y = rng.normal(np.sin(3 / (X[:, 0] + 0.08)), 0.1)
    kernel = HDMRKernel(InputKernel(Gaussian(0.2, weight=2.0), warp=4.0), noise=0.02)
    model = HDMRKernelSVR(kernel, distributions=[(0, 1)]).fit(X, y)
    matrix = gram(model, np.r_[X, ends], X)
    coef = linalg.solve(matrix[:N_ROWS] + 1e4 + 0.02 * np.eye(N_ROWS), y)
    # A twentieth of the noise
    assert_allclose(model.predict(ends), (matrix[N_ROWS:] + 1e4) @ coef, atol=0.005)


def test_the_absolute_loss_finds_the_median_and_has_error_bars(rng):
    X = rng.random((4100, 1))
    y = X[:, 0] + rng.exponential(0.3, 4100)
    mean, std = HDMRKernelSVR(Gaussian(2.0, weight=1.0), C=1, epsilon=0).fit(X, y).predict(X, True)
    assert_allclose(mean, X[:, 0] + 0.3 * np.log(2), atol=0.05)
    assert 0.93 < np.mean(np.abs(y - mean) < 1.96 * std) < 0.97


def test_the_indices_and_their_intervals_hold_the_analytic_ones():
    problem = datasets.friedman()
    model = HDMRKernelSVR(distributions=problem.distributions)
    model.fit(*problem.sample(20_000, noise=1, random_state=0))
    assert 1 - model.score(*problem.sample(2000, random_state=1)) < 1e-3
    found = model.sobol_indices(0.95)
    assert_allclose(found.total_order, problem.total_order, atol=5e-3)
    low, high = found.total_order_interval.T
    assert np.all(
        (low <= problem.total_order) & (problem.total_order <= high) & (high - low < 0.02)
    )


def test_replicates_are_held_out_together(rng):
    points = rng.random((100, 3))
    X, Z = np.repeat(points, 20, axis=0), rng.random((2000, 3))

    def observe(X):
        return np.sin(9 * X[:, 0] * X[:, 1]) * np.cos(7 * X[:, 2]) + rng.normal(0, 0.02, len(X))

    model, truth = HDMRKernelSVR(Matern()).fit(X, observe(X)), observe(Z)
    mean, std = model.predict(Z, return_std=True)
    assert np.mean(np.abs(truth - mean) < 1.96 * std) > 0.88
    assert 0.5 < (1 - r2_score(*model.held_out_predictions())) / (1 - model.score(Z, truth)) < 2


def test_a_rare_level_is_fitted_and_has_the_std_of_its_few_rows(rng):
    X = pd.DataFrame({"x": rng.random(6000), "kind": rng.choice(list("abc"), 6000)})
    X.loc[:2, "kind"] = "rare"
    truth = X["x"] + X["kind"].map({"a": 0, "b": 1, "c": -1, "rare": 1.5})
    mean, std = HDMRKernelSVR().fit(X, truth + rng.normal(0, 0.2, 6000)).predict(X, True)
    assert_allclose(mean[:3], truth[:3], atol=3 * 0.2 / 3**0.5)
    assert_allclose(std[:3], 0.2 * (1 + 1 / 3) ** 0.5, rtol=0.1)
    assert_allclose(std[3:], 0.2, rtol=0.07)


@pytest.mark.parametrize(("x_unit", "x_offset", "y_unit"), [(1e-9, 0, 1e150), (1, 1e8, -1e-150)])
def test_any_units_work(x_unit, x_offset, y_unit, rng):
    X, truth = independent(rng, N_ROWS)
    y, moved = truth + rng.normal(0, 0.2, N_ROWS), X * x_unit + x_offset
    expected = np.array(HDMRKernelSVR().fit(X, y).predict(X, return_std=True))
    found = np.array(HDMRKernelSVR().fit(moved, y * y_unit).predict(moved, return_std=True))
    assert rms(found / [[y_unit], [abs(y_unit)]] - expected) < 0.1 * rms(expected[0] - truth)


@pytest.mark.parametrize(
    "params",
    [
        {"max_order": 1},
        {"kernel": Polynomial(3)},
        {"kernel": Gaussian() + Exponential()},
        {"kernel": HDMRKernel(Gaussian(), inputs={1: Fourier(period=8)}, order_weights={2: 0.5})},
        {"kernel": HDMRKernel(noise=0.1)},
        {"kernel": Gaussian(1.5, weight=1.0), "max_order": 1},
        {"distributions": [(0, 1), stats.beta(2, 2), stats.norm(0.5, 0.2)]},
        {"C": 10.0},
        {"epsilon": 0.05},
        {"robust": True},
    ],
)
def test_every_parameter_works(params, rng):
    X = rng.random((N_ROWS, 3))
    truth = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
    model = HDMRKernelSVR(**params).fit(X, truth + rng.normal(0, 0.2, N_ROWS))
    # No more than 60 degrees of freedom would leave.
    assert rms(model.predict(X) - truth) < 0.2 * (60 / N_ROWS) ** 0.5


@pytest.mark.parametrize("n_columns", [1, 3, 30])
@pytest.mark.parametrize("fill", ["constant X", "missing X", "constant y", "noise"])
def test_with_nothing_to_learn_the_model_is_about_the_mean(n_columns, fill, rng):
    X, y = rng.random((N_ROWS, n_columns)), rng.normal(size=N_ROWS)
    X = {"constant X": 0 * X, "missing X": np.nan * X}.get(fill, X)
    y = 5 + y * (fill != "constant y")
    mean, std = HDMRKernelSVR().fit(X, y).predict(X, return_std=True)
    assert rms(mean - y.mean()) <= 0.1 * y.std()
    assert_allclose(std, y.std(), rtol=0.1)
