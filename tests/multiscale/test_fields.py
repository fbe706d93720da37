import pickle
import tracemalloc

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.pipeline import make_pipeline

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR

AXIS = np.linspace(0, 1, 60)
GRID = np.stack(np.meshgrid(AXIS, AXIS), axis=-1).reshape(-1, 2)
PROBES = np.random.default_rng(1).uniform(0.02, 0.98, (2000, 2))
FIELDS = {
    "smooth": lambda x, y: np.sin(4 * x) * np.cos(3 * y),
    "burst": lambda x, y: x + np.exp(-((x - 0.6) ** 2 + (y - 0.4) ** 2) / 0.02) * np.sin(50 * y),
    "front": lambda x, y: np.tanh(40 * (y - 0.3 - 0.5 * x**2)),
}


def rms(values):
    return np.sqrt(np.mean(values**2))


def error(model, name):
    return rms(model.predict(PROBES) - FIELDS[name](*PROBES.T))


def noisy(name, X, rng):
    return rng.normal(FIELDS[name](*X.T), 0.1)


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize("layout", ["grid", "scattered"])
def test_noisy_fields_beat_boosting(rng, name, layout):
    X = GRID if layout == "grid" else rng.random(GRID.shape)
    y = noisy(name, X, rng)
    peer = HistGradientBoostingRegressor(max_iter=500, early_stopping=True, random_state=0)
    assert error(HierarchicalSVR().fit(X, y), name) < 0.8 * error(peer.fit(X, y), name)


@pytest.mark.parametrize(("name", "limit"), [("smooth", 1e-5), ("burst", 5e-3)])
def test_clean_fields_are_fitted_closely(name, limit):
    assert error(HierarchicalSVR().fit(GRID, FIELDS[name](*GRID.T)), name) < limit


def test_three_inputs(rng):
    X, Z = rng.random((2, 4000, 3))
    truth, expected = (np.sin(7 * P[:, 0] + 5 * P[:, 1] * P[:, 2]) for P in (X, Z))
    assert rms(HierarchicalSVR().fit(X, rng.normal(truth, 0.1)).predict(Z) - expected) < 0.05


def test_awkward_noise_is_not_fitted(rng):
    n, truth = len(GRID), FIELDS["smooth"](*GRID.T)
    for noise in (
        0.07 * rng.standard_t(3, n),
        rng.normal(0, 0.02 + 0.2 * GRID[:, 0]),
    ):
        assert error(HierarchicalSVR().fit(GRID, truth + noise), "smooth") < 0.025
    spiked = rng.normal(truth, 0.1) + 50 * (rng.random(n) < 0.02)
    assert error(HierarchicalSVR(robust=True).fit(GRID, spiked), "smooth") < 0.025
    assert rms(HierarchicalSVR().fit(GRID, rng.normal(size=n)).predict(GRID)) < 0.1


def test_order_units_weights_and_pipelines_change_nothing(rng):
    y, counts = noisy("front", GRID, rng), rng.integers(0, 4, len(GRID))
    expected = HierarchicalSVR().fit(GRID, y, counts).predict(PROBES)
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    assert_allclose(HierarchicalSVR().fit(GRID[rows], y[rows]).predict(PROBES), expected)
    piped = make_pipeline(FFTScaleSelector(), HierarchicalSVR("precomputed"))
    assert_allclose(piped.fit(GRID[rows], y[rows]).predict(PROBES), expected, atol=1e-3)
    moved = HierarchicalSVR().fit(GRID * [1e-6, 1e4] + [0, 1e6], 1e9 * y, counts)
    assert_allclose(moved.predict(PROBES * [1e-6, 1e4] + [0, 1e6]) / 1e9, expected, atol=1e-3)


def test_given_scales_and_epsilon_and_far_clusters():
    X, y = np.r_[GRID, GRID + 1000], np.tile(FIELDS["smooth"](*GRID.T), 2)
    model = HierarchicalSVR([0.2, 0.1, 0.05, 1e-12], epsilon=0.05).fit(X, y)
    assert 0.04 < np.abs(model.predict(X) - y).max() < 0.06


def test_a_layer_too_fine_for_the_span_is_reported():
    X, y = np.r_[GRID[::9], GRID[::9] + 1e6], np.tile(FIELDS["smooth"](*GRID[::9].T), 2)
    with pytest.warns(UserWarning, match="layers from number 1 on are flat"):
        HierarchicalSVR([1e3, 0.3]).fit(X, y)


def test_a_sparse_oblong_map_is_near_kriging_with_the_true_kernel(rng):
    kernel, ratios = Matern(0.6, nu=2.5), []
    for _ in range(3):
        X = rng.random((700, 2)) * [1.7, 1]
        truth = np.linalg.cholesky(kernel(X) + 1e-9 * np.eye(700)) @ rng.normal(size=700)
        y = rng.normal(truth[:150], 0.02)
        best = GaussianProcessRegressor(kernel, alpha=0.02**2, optimizer=None)
        errors = [
            rms(m.fit(X[:150], y).predict(X[150:]) - truth[150:]) for m in (HierarchicalSVR(), best)
        ]
        ratios.append(np.divide(*errors))
    assert np.mean(ratios) < 1.3


def test_a_field_is_saved_and_predicts_row_by_row(rng):
    model = HierarchicalSVR().fit(GRID, noisy("front", GRID, rng))
    expected, data = model.predict(PROBES), skops.io.dumps(model)
    trusted = skops.io.get_untrusted_types(data=data)
    for loaded in (skops.io.loads(data, trusted=trusted), pickle.loads(pickle.dumps(model))):
        assert_array_equal(loaded.predict(PROBES), expected)
    assert_array_equal(model.predict(PROBES[[7]]), expected[[7]])
    assert np.isfinite(model.predict([[1e30, 0.5], [0.5, -1e30]])).all()


@pytest.mark.parametrize("n_inputs", [1, 2])
def test_prediction_honours_working_memory(rng, n_inputs):
    model = HierarchicalSVR().fit(GRID[:, :n_inputs], noisy("front", GRID, rng))
    expected = model.predict(PROBES[:, :n_inputs])
    with config_context(working_memory=0.1):
        tracemalloc.start()
        found = model.predict(PROBES[:, :n_inputs])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert_array_equal(found, expected)
    assert peak < 0.4 * 2**20


@pytest.mark.parametrize("make", [HierarchicalSVR, FFTScaleSelector])
@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((5_000_001, 1), "limits are 5,000,000 rows"),
        ((1_000_001, 2), "two inputs is 1,000,000. Average"),
        ((250_001, 8), "more inputs is 250,000. Average"),
        ((10, 2001), "2,000 columns .* select columns"),
        ((200_000, 1500), "200,000,000 cells"),
    ],
)
def test_a_table_past_the_limits_is_refused_before_it_is_copied(rng, make, shape, message):
    X = np.lib.stride_tricks.sliding_window_view(rng.random(sum(shape) - 1), shape[1])
    make().fit(X[:5, :1], X[:5, 0])  # So that imports on first use are not counted
    tracemalloc.start()
    with pytest.raises(ValueError, match=message):
        make().fit(X, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**21
