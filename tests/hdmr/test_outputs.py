"""A 2-D y."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.tuning import search_space

T = np.linspace(0, 1, 30)
CUBE = [(0, 1)] * 3


def curve(X):
    """A damped wave, which starts from 1 in every run."""
    decay, pace, drift = X.T[..., None]
    return np.exp(-2 * decay * T) * np.cos((4 + 2 * pace) * T) + drift * T


def errors(model, function, n_inputs=3):
    Z = np.random.default_rng(9).random((1000, n_inputs))
    variances = function(Z).var(axis=0)
    missed = np.mean((model.predict(Z) - function(Z)) ** 2, axis=0)
    return missed[variances > 0] / variances[variances > 0]


@pytest.fixture(scope="module")
def runs():
    X = np.random.default_rng(0).random((60, 3))
    return X, curve(X)


@pytest.fixture(scope="module")
def model(runs):
    return HDMRKernelSVR(distributions=CUBE).fit(*runs)


def test_a_curve_is_a_few_modes_and_has_the_true_indices(model):
    assert len(model.kernel_) == len(model.C_) == len(model.loadings_) < 10
    assert errors(model, curve).max() < 1e-3
    with np.errstate(invalid="ignore"):
        truth = stats.sobol_indices(
            func=lambda x: curve(x.T).T, n=2**18, dists=[stats.uniform()] * 3, rng=0
        )
    found = model.sobol_indices(0.95)
    assert_allclose(found.first_order, truth.first_order, atol=5e-3)
    assert_allclose(found.total_order, truth.total_order, atol=5e-3)
    low, high = np.moveaxis(found.total_order_interval, -1, 0)
    assert np.mean((low <= truth.total_order + 1e-4) & (truth.total_order <= high + 1e-4)) > 0.9
    variances = curve(stats.qmc.Sobol(3, rng=0).random(2**14)).var(axis=0)
    assert_allclose(found.variance, variances, rtol=0.01)
    expected = variances @ truth.total_order / variances.sum()
    assert_allclose(found.aggregated.total_order, expected, atol=2e-3)


def test_every_method_has_its_axis_of_targets(model, runs):
    X, Y = runs
    predicted = model.predict(X)
    assert_allclose(model.shap_values(X).sum(axis=1) + model.mean_, predicted, atol=1e-10)
    subsets = [0, 1, 2, [0, 1], [0, 2], [1, 2], [0, 1, 2]]
    parts = [model.predict_component(X, own, return_std=True) for own in subsets]
    assert_allclose(np.sum(parts, axis=0)[0] + model.intercept_, predicted, atol=1e-10)
    assert_array_equal(model.held_out_predictions()[0], Y)

    indices = model.sobol_indices()
    assert_allclose(
        model.group_indices({"a": [0]})["a"],
        [indices.first_order[:, 0], indices.total_order[:, 0]],
        atol=1e-9,
    )
    assert_allclose(model.largest_components()["x0", "x1"], indices.second_order[:, 0, 1])
    totals = sum(share.total for share in model.covariance_decomposition(X).values())
    assert_allclose(totals, indices.variance > 0)
    assert_allclose(model.shapley_effects(np.eye(3), 0).shapley, indices.shapley, atol=0.01)
    result = model.propagate(2**14, confidence_level=0.9, random_state=0)
    assert_allclose([result.mean, result.std**2], [model.mean_, indices.variance], atol=1e-4)
    assert result.quantile_interval([0.1, 0.5, 0.9]).shape == (3, 30, 2)
    assert_allclose(result.exceedance(result.quantile(0.9))[1:], 0.1, atol=1e-3)
    assert "5 of 30 targets" in repr(result)
    assert "Aggregated over 30 targets" in repr(indices)


def test_the_band_covers_each_output(rng):
    X, Z = rng.random((150, 3)), rng.random((2000, 3))
    model = HDMRKernelSVR().fit(X, curve(X) + rng.normal(0, 0.03, (150, 30)))
    mean, std = model.predict(Z, return_std=True)
    covered = np.mean(
        np.abs(curve(Z) + rng.normal(0, 0.03, mean.shape) - mean) < 1.96 * std, axis=0
    )
    assert 0.93 < covered.mean() < 0.97
    assert covered.min() > 0.87


def test_the_units_of_each_output_do_not_matter(model, runs):
    (X, Y), units = runs, np.logspace(-100, 100, 30)
    scaled = HDMRKernelSVR(distributions=CUBE).fit(X, Y * units)
    assert_allclose(scaled.predict(X[::-1] * 0.9) / units, model.predict(X[::-1] * 0.9), atol=1e-4)
    assert_allclose(scaled.sobol_indices().shapley, model.sobol_indices().shapley, atol=1e-4)


def test_a_few_named_outputs_are_as_if_fitted_alone(table):
    X, y = table
    Y = pd.DataFrame({"stress": 1e9 * y, "gap": 1e-9 * np.sin(5 * X[:, 2])})
    model, alone = HDMRKernelSVR().fit(X, Y), HDMRKernelSVR().fit(X, Y["gap"])
    together = np.array(model.predict(X / 2, return_std=True))[..., 1]
    assert_allclose(together, alone.predict(X / 2, return_std=True), rtol=1e-9)
    indices = model.sobol_indices(0.9)
    assert repr(indices.of_target("gap")) == repr(alone.sobol_indices(0.9))
    assert indices.to_frame().loc[("gap", "x2"), "total_order"] == pytest.approx(1, abs=1e-4)
    assert "Target stress" in repr(indices)
    with pytest.raises(ValueError, match="'strain', which is not a column of y"):
        indices.of_target("strain")
    with pytest.raises(ValueError, match="one column at a time"):
        search_space(HDMRKernelSVR(), X, Y)


def with_a_stranger(X):
    return np.c_[curve(X[:, :3]), 1e-6 * np.sin(12 * X[:, 3])]


def moving_pulse(X):
    return np.exp(-(((T[::2] - X[:, :1]) / 0.1) ** 2)) * (1 + X[:, 1:2])


def unrelated(X):
    return np.column_stack([np.sin((2 + k) * X[:, k % 4]) * X[:, (k + 1) % 4] for k in range(10)])


@pytest.mark.parametrize("function", [with_a_stranger, moving_pulse, unrelated])
def test_outputs_that_do_not_mix_well_are_not_drowned(function, rng):
    X = rng.random((100, 4))
    model, alone = HDMRKernelSVR().fit(X, function(X)), HDMRKernelSVR().fit(X, function(X)[:, -1])
    allowed = 3 * errors(alone, lambda Z: function(Z)[:, -1], 4) + 1e-6
    assert errors(model, function, 4)[-1] < allowed


def test_a_gross_error_in_one_output_costs_its_row(runs):
    X, Y = runs[0], runs[1].copy()
    Y[7, 12] = -999
    model = HDMRKernelSVR(robust=True).fit(X, Y)
    assert 7 in model.outliers_
    assert errors(model, curve).max() < 0.01


def test_a_saved_model_answers_the_same(model, runs):
    loaded = pickle.loads(pickle.dumps(model))
    assert_array_equal(*(own.predict(runs[0] / 2, return_std=True) for own in (loaded, model)))
    assert_array_equal(*(own.propagate(99, random_state=0).samples for own in (loaded, model)))
