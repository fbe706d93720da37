"""Designed experiments, whose inputs take only a few levels."""

from itertools import product

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.kernels import Gaussian, InputKernel

pytestmark = pytest.mark.filterwarnings("ignore:y is far from")


def grid(n_levels, n_inputs):
    return np.array(list(product(np.linspace(0, 1, n_levels), repeat=n_inputs)))


def central_composite(n_inputs):
    axial = np.vstack([np.eye(n_inputs), -np.eye(n_inputs), np.zeros((1, n_inputs))])
    return 0.5 + np.vstack([(grid(2, n_inputs) - 0.5) / 2, axial / 2])


def bowl(X):
    return np.sum((X - 0.5) ** 2, axis=1)


def bilinear(X):
    return X @ np.arange(X.shape[1]) + 3 * X[:, 0] * X[:, 1]


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("X", "function"),
    [
        (grid(2, 5), bilinear),
        (grid(3, 3), bowl),
        (grid(3, 7), bowl),
        (grid(5, 3), bowl),
        (grid(7, 2), lambda X: np.sum((X - 0.5) ** 4, axis=1)),
        (central_composite(4), bowl),
    ],
    ids=["2^5", "3^3", "3^7", "5^3", "7^2", "central composite"],
)
def test_a_polynomial_is_recovered_between_the_levels(X, function, declared, rng):
    Z = rng.random((500, X.shape[1]))
    model = HDMRKernelSVR(distributions=[(0, 1)] * X.shape[1] if declared else None)
    assert 1 - model.fit(X, function(X)).score(Z, function(Z)) < 1e-4


@pytest.mark.parametrize("n_inputs", [2, 3, 4])
def test_a_noisy_response_surface_is_fitted_as_well_as_by_least_squares(n_inputs, rng):
    X = np.vstack([central_composite(n_inputs), np.full((3, n_inputs), 0.5)])
    Z, errors = rng.uniform(0.25, 0.75, (500, n_inputs)), []
    for _ in range(6):
        top, twist = rng.uniform(0.4, 0.6, n_inputs), rng.normal(0, 0.3)
        y, truth = (twist * V[:, 0] * V[:, 1] - np.sum((V - top) ** 2, axis=1) for V in (X, Z))
        y = rng.normal(y, 0.03 * y.std())
        models = HDMRKernelSVR(), make_pipeline(PolynomialFeatures(), LinearRegression())
        errors.append([1 - model.fit(X, y).score(Z, truth) for model in models])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 1.5 * theirs


def test_a_quadratic_does_not_learn_a_few_events_on_levels_by_heart(rng):
    ratios = []
    for _ in range(10):
        X = rng.integers(1, 5, (1025, 9)).astype(float)
        y = 1.0 * (rng.random(1025) < 0.03 * X[:, 0])
        y[0] = 1
        errors = HDMRKernelSVR().fit(X[:25], y[:25]).predict(X[25:]) - y[25:]
        ratios.append(np.mean(errors**2) / np.mean((y[:25].mean() - y[25:]) ** 2))
    assert np.mean(ratios) < 1.25


def test_the_indices_from_three_levels_are_the_analytic_ones():
    X = grid(3, 3)
    y = 3 * (X[:, 0] - 0.5) ** 2 + (X[:, 1] - 0.5) * (1 + 2 * (X[:, 2] - 0.5))
    indices = HDMRKernelSVR(distributions=[(0, 1)] * 3).fit(X, y).sobol_indices()
    variances = np.array([9 / 180, 1 / 12, 4 / 144])
    assert indices.variance == pytest.approx(variances.sum(), rel=1e-3)
    assert_allclose(indices.first_order, np.r_[variances[:2], 0] / variances.sum(), atol=1e-3)


def test_levels_that_grow_tenfold_are_interpolated_in_their_logarithm(rng):
    X, Z = grid(3, 3), rng.random((500, 3))
    assert 1 - HDMRKernelSVR().fit(100**X, bowl(X)).score(100**Z, bowl(Z)) < 1e-4


@pytest.mark.parametrize(
    ("levels", "function"),
    [((1, 10, 100), lambda x: x / 100), ((0, 1, 8), lambda x: x / (x + 0.5))],
)
def test_a_rising_effect_on_uneven_levels_is_left_to_the_kernel(levels, function, rng):
    X = np.c_[np.resize(levels, 60), rng.random(60)]
    model = HDMRKernelSVR().fit(X, rng.normal(function(X[:, 0]) + X[:, 1], 0.01))
    assert model.kernel_.inputs["x0"].levels == ()


def test_rows_off_the_levels_overrule_them(rng):
    X, Z = rng.random((2, 200, 2))
    y, truth = (np.sin(5 * V[:, 0]) * (1 + 2 * V[:, 1]) for V in (X, Z))
    model = HDMRKernelSVR(InputKernel(Gaussian(), levels=(0, 1))).fit(X, y)
    assert model.kernel_.inputs["x0"].levels == ()
    assert model.score(Z, truth) > 0.9999


def test_a_small_table_of_counts_is_not_taken_for_a_design():
    rng = np.random.default_rng(1)
    X, Z = (
        np.c_[rng.poisson(1.3, n), rng.integers(0, 2, n), rng.poisson(0.7, n)] for n in (30, 2000)
    )
    y, truth = (np.sqrt(V[:, 0]) + V[:, 1] + np.minimum(V[:, 2], 1) for V in (X, Z))
    assert np.std(HDMRKernelSVR().fit(X, rng.normal(y, 0.15)).predict(Z) - truth) < 0.15


def test_a_peak_is_left_to_the_kernel(rng):
    X, Z = grid(7, 2), rng.random((500, 2))
    model = HDMRKernelSVR().fit(X, np.exp(-20 * bowl(X)))
    assert [own.levels for own in model.kernel_.inputs.values()] == [(), ()]
    assert 1 - model.score(Z, np.exp(-20 * bowl(Z))) < 1e-3


def test_levels_change_nothing_at_them_or_far_beyond_and_widen_the_bars_between(rng):
    X = np.c_[rng.integers(2015, 2019, 80), rng.random(80)]
    X[:5, 0] = np.nan
    y = rng.normal(np.nan_to_num(np.cos(2 * X[:, 0])) + X[:, 1], 0.01)
    model = HDMRKernelSVR().fit(X, y)
    assert model.kernel_.inputs["x0"].levels == (2015, 2016, 2017, 2018)
    plain = HDMRKernelSVR(clone(model.kernel_).set_params(x0__levels=())).fit(X, y)
    Z = np.c_[[2014, 2015, 2017, 2018, 2019, 2030, np.nan], rng.random(7)]
    assert_allclose(model.predict(Z), plain.predict(Z), atol=1e-3)
    at, between = model.predict([[2016, 0.5], [2016.5, 0.5]], return_std=True)[1]
    assert between > 3 * at


def test_the_kernel_and_a_saved_model_reproduce_the_interpolation(rng, tmp_path):
    X, Z = grid(3, 3), rng.random((50, 3))
    y = rng.normal(bowl(X), 0.01)
    model = HDMRKernelSVR().fit(X, y)
    assert_allclose(HDMRKernelSVR(model.kernel_).fit(X, y).predict(Z), model.predict(Z))
    joblib.dump(model, tmp_path / "model")
    assert_allclose(joblib.load(tmp_path / "model").predict(Z), model.predict(Z))


@pytest.mark.parametrize("levels", [(1,), (2, 1), (0, np.inf), "ab", 3, tuple(range(8))])
def test_bad_levels_are_refused_by_name(levels):
    with pytest.raises(ValueError, match="The levels of 'x0' must be 2 to 7"):
        HDMRKernelSVR(InputKernel(Gaussian(), levels=levels)).fit(grid(3, 2), np.arange(9))
