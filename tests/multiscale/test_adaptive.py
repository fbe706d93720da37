import tracemalloc
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import make_smoothing_spline
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR

GRID = np.linspace(0, 2, 2001)
INNER = GRID[10:-10]


def rms(values):
    return np.sqrt(np.mean(values**2))


def smooth(x, y, at, **params):
    return HierarchicalSVR(**params).fit(x[:, None], y).predict(at[:, None])


@pytest.mark.parametrize("scales", ["fft", "dmd"])
@pytest.mark.parametrize("name", ["chirp", "tone", "lorenz_y", "exp", "cubic", "bump"])
def test_clean_signals_are_fitted_closely(signals, name, scales):
    y = signals[name](GRID)
    assert rms(smooth(GRID[::2], y[::2], GRID[1::2], scales=scales) - y[1::2]) < 1e-5 * np.ptp(y)


def test_beats_the_smoothing_spline_on_noisy_signals(signals, rng):
    ratios, steps = [], np.arange(len(GRID), dtype=float)
    for function in signals.values():
        truth = function(GRID)
        y = truth + rng.normal(0, 0.05 * np.ptp(truth), len(GRID))
        spline = make_smoothing_spline(steps, y)(steps)
        ratios.append(rms(smooth(GRID, y, GRID) - truth) / rms(spline - truth))
    assert np.exp(np.mean(np.log(ratios))) < 0.85
    assert max(ratios) < 1.15


SAMPLINGS = {
    "shuffled_fold": lambda rng: rng.permutation(GRID)[:1600],
    "irregular": lambda rng: rng.uniform(0, 2, 2001),
    "repeated": lambda rng: np.repeat(GRID[::3], 3),
}


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("scales", ["fft", "dmd"])
@pytest.mark.parametrize(("noise", "limit"), [(0, 3e-5), (0.1, 0.03)])
def test_any_sampling_works(signals, rng, sampling, scales, noise, limit):
    x, chirp = SAMPLINGS[sampling](rng), signals["chirp"]
    y = chirp(x) + rng.normal(0, noise, len(x))
    assert rms(smooth(x, y, INNER, scales=scales) - chirp(INNER)) < limit


@pytest.mark.parametrize("rule", ["adaptive", "published"])
@pytest.mark.parametrize(("unit", "offset"), [(1, 1e4), (1e-9, 0), (1e200, 0)])
def test_any_units_work(wave, rule, unit, offset):
    x, y = wave[0][:, 0], wave[1]
    seconds = 1.7e9 + 90 * x
    moved = smooth(seconds, y * unit + offset, seconds, rule=rule)
    assert_allclose((moved - offset) / unit, smooth(x, y, x, rule=rule), atol=1e-3)


@pytest.mark.parametrize(("noise", "limit"), [(0, 1e-3), (0.1, 0.03)])
def test_a_steep_trend_hides_nothing(signals, rng, noise, limit):
    truth = signals["tone"](GRID) + 1000 * GRID
    assert rms(smooth(GRID, truth + rng.normal(0, noise, len(GRID)), GRID) - truth) < limit


def test_a_tone_of_three_samples_a_cycle_is_not_noise():
    y = np.sin(2100 * GRID)
    assert rms(smooth(GRID, y, GRID) - y) < 0.02


@pytest.mark.parametrize(
    ("x", "function"),
    [
        (np.arange(98.0), lambda x: np.where(x % 7 < 5, 10, 2) + 0.01 * np.sin(x**2)),
        (np.arange(100.0), lambda x: np.sin(2 * np.pi * x / 2.5)),
        (np.logspace(-3, 3, 100), lambda x: x / (x + 0.01)),
        (np.linspace(0, 1, 60), lambda x: np.exp(-60 * x)),
    ],
    ids=["weekends", "fast_tone", "log_spaced", "steep_start"],
)
def test_sharp_structure_is_not_taken_for_spikes_or_noise(x, function):
    assert HierarchicalSVR().fit(x[:, None], function(x)).score(x[:, None], function(x)) > 0.98


@pytest.mark.parametrize("name", ["chirp", "tone", "lorenz_z", "doppler", "steps"])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_predictions_stay_near_the_data_inside_a_gap(signals, rng, name, noise):
    for start in (0.15, 0.8, 1.05, 1.45):
        x = GRID[np.abs(GRID - start - 0.2) > 0.2]
        y = signals[name](x) + rng.normal(0, noise * np.ptp(signals[name](x)), len(x))
        inside = smooth(x, y, np.linspace(start, start + 0.4, 200))
        assert np.abs(inside - (y.max() + y.min()) / 2).max() < 0.75 * np.ptp(y)


@pytest.mark.parametrize("rule", ["adaptive", "published"])
@pytest.mark.parametrize("scales", ["fft", "dmd"])
def test_the_distance_between_clusters_costs_only_its_layers(rule, scales):
    half, peaks = np.linspace(0, 1, 1000), []
    for distance in (1.001, 1e7):
        x, y = np.r_[half, distance + half], np.tile(np.sin(8 * np.pi * half), 2)
        tracemalloc.start()
        model = HierarchicalSVR(scales, rule=rule).fit(x[:, None], y)
        peaks.append(tracemalloc.get_traced_memory()[1] / model.n_layers_ ** (rule == "adaptive"))
        tracemalloc.stop()
        assert rms(model.predict(x[:, None]) - y) < 0.025
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    "x",
    [
        np.r_[np.linspace(0, 1, 400), 1e6],
        np.r_[-1e6, np.linspace(0, 1, 400)],
        np.r_[np.linspace(0, 1, 200), np.linspace(100, 101, 200)],
    ],
    ids=["far_after", "far_before", "two_campaigns"],
)
def test_far_samples_do_not_blunt_the_rest(rng, x):
    truth = np.sin(9 * (x % 100) ** 2)
    near = np.abs(x) < 1e3
    assert rms((smooth(x, rng.normal(truth, 0.05), x) - truth)[near]) < 0.02


def test_scales_grow_along_a_logarithmic_axis(rng):
    x = np.logspace(0, 4, 500)
    truth = np.sin(2 * np.log(x))
    y = rng.normal(truth, 0.05)
    model = HierarchicalSVR().fit(x[:, None], y)
    on_logarithm = make_smoothing_spline(50 * np.log(x), y)(50 * np.log(x))
    assert rms(model.predict(x[:, None]) - truth) < 1.1 * rms(on_logarithm - truth)
    assert model.selector_.warp_ == pytest.approx(1, rel=0.1)
    assert FFTScaleSelector().fit(rng.random((500, 1)), y).warp_ == np.inf


def test_a_few_doses_make_a_logarithmic_axis_too(rng):
    doses = np.repeat([0, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
    truth = 100 / (1 + doses / 3)
    # The mean of each three replicates would have an error of 2.3.
    assert rms(smooth(doses, rng.normal(truth, 4), doses) - truth) < 3


def test_the_sign_of_y_changes_nothing(rng):
    y = rng.poisson(20 + 15 * np.sin(9 * GRID**2)).astype(float)
    assert_allclose(smooth(GRID, -y, GRID), -smooth(GRID, y, GRID), atol=1e-3)


def test_scales_far_below_the_spacing_are_reported():
    hours = np.arange(200) * np.timedelta64(1, "h")
    with pytest.warns(UserWarning, match="give timedeltas or seconds"):
        HierarchicalSVR([48, 5]).fit(hours[:, None], np.arange(200))


def test_readings_logged_twice_count_once(rng):
    x = np.sort(rng.uniform(0, 3600, 300))
    y = rng.normal(np.sin(x / 400), 0.1)
    assert rms(smooth(np.r_[x, x + 1e-3], np.r_[y, y], x) - smooth(x, y, x)) < 0.005


def test_a_burst_near_the_sampling_rate_is_not_noise(rng):
    x = np.arange(1500.0)
    truth = np.sin(2 * np.pi * x / 2.7) * np.exp(-(((x - 900) / 30) ** 2))
    assert rms(smooth(x, rng.normal(truth, 0.05), x) - truth) < 0.15 * rms(truth)


def test_constant_y_and_pure_noise_give_flat_models(rng):
    assert_array_equal(smooth(GRID, np.full(len(GRID), 4.0), GRID + 1), 4)
    assert np.ptp(smooth(GRID, rng.normal(size=len(GRID)), GRID)) < 0.1
    X = rng.random((300, 3))
    assert np.ptp(HierarchicalSVR().fit(X, rng.normal(size=300)).predict(X)) < 0.3


@pytest.mark.parametrize("scales", ["fft", "dmd"])
@pytest.mark.parametrize("n", [1, 2, 3, 5, 9, 16])
def test_very_few_rows(scales, n):
    x = np.arange(n, dtype=float)
    assert_allclose(smooth(x, 2 * x, x, scales=scales), 2 * x, atol=0.05)


def test_layers_and_stages_add_up(wave):
    model = HierarchicalSVR().fit(*wave)
    layers, stages = model.predict_layers(wave[0]), list(model.staged_predict(wave[0]))
    assert layers.shape == (300, model.n_layers_)
    assert_allclose(np.cumsum(layers, axis=1).T, stages)
    assert_array_equal(stages[-1], model.predict(wave[0]))
    assert_array_equal(stages[-1][[7]], model.predict(wave[0][[7]]))
    assert model.noise_ == pytest.approx(0.05, rel=0.15)
    assert np.isfinite(model.predict([[1e300], [-1e30]])).all()


def test_a_given_epsilon_is_the_tube(signals):
    y = signals["tone"](GRID)
    assert 0.04 < np.abs(smooth(GRID, y, GRID, epsilon=0.05) - y).max() < 0.06


def test_weights_equal_repetition_and_favour_precise_rows(wave, rng):
    X, y = wave
    counts = rng.integers(0, 3, len(y))
    rows = np.repeat(np.arange(len(y)), counts)
    weighted = HierarchicalSVR().fit(X, y, counts)
    assert_allclose(weighted.predict(X), HierarchicalSVR().fit(X[rows], y[rows]).predict(X))

    noise, truth = np.where(np.arange(len(GRID)) % 2, 0.01, 0.3), np.sin(5 * GRID)
    model = HierarchicalSVR().fit(GRID[:, None], rng.normal(truth, noise), noise**-2)
    assert rms(model.predict(GRID[:, None]) - truth) < 0.003


def test_rows_of_almost_no_weight_act_like_absent_ones(wave, rng):
    X, y = wave
    kept = np.r_[True, rng.random(len(y) - 2) < 0.5, True]
    junk = np.where(kept, y, rng.normal(3, 2, len(y)))
    light = HierarchicalSVR().fit(X, junk, np.where(kept, 1, 1e-6))
    assert rms(light.predict(X) - HierarchicalSVR().fit(X[kept], y[kept]).predict(X)) < 0.002


def test_uneven_weights_cost_what_they_must(rng):
    truth, errors = np.sin(5 * GRID**2), []
    for _ in range(4):
        y, weights = rng.normal(truth, 0.1), rng.lognormal(0, 1, len(GRID))
        models = (HierarchicalSVR().fit(GRID[:, None], y, own) for own in (weights, None))
        errors.append([rms(model.predict(GRID[:, None]) - truth) for model in models])
    # Any weighted mean has √e times the error under these weights.
    assert np.divide(*np.mean(errors, axis=0)) < 1.25 * np.exp(0.5)


def test_scales_may_be_timedeltas():
    hours = np.arange(200) * np.timedelta64(1, "h")
    y = np.sin(np.arange(200) / 10)
    for scales in ([timedelta(days=1), timedelta(hours=6)], np.array([24, 6], "m8[h]")):
        assert_array_equal(HierarchicalSVR(scales).fit(hours[:, None], y).scales_, [86400, 21600])


def test_several_inputs_match_a_tuned_svr(rng):
    points = rng.random((500, 2))
    field = np.sin(4 * points[:, 0]) + 0.3 * np.sin(15 * points.prod(axis=1))
    field += rng.normal(0, 0.03, 500)
    grid = {"C": np.logspace(-1, 2, 4), "gamma": np.logspace(-2, 0.5, 6), "epsilon": [0.05]}
    peer = make_pipeline(StandardScaler(), GridSearchCV(SVR(), grid, cv=3))
    options = {
        "cv": KFold(3, shuffle=True, random_state=0),
        "scoring": "neg_root_mean_squared_error",
    }
    for X, y in (load_diabetes(return_X_y=True), (points * [1e-3, 1e5], field)):
        ours, theirs = (
            -cross_val_score(model, X, y / y.std(), **options).mean()
            for model in (HierarchicalSVR(), peer)
        )
        assert ours < 1.05 * theirs


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"scales": [1, 0]}, "positive and finite"),
        ({"scales": [np.nan]}, "positive and finite"),
        ({"scales": []}, "scales must be"),
        ({"scales": "wavelet"}, "scales must be"),
        ({"rule": "paper"}, "rule must be"),
        ({"epsilon": -1}, "epsilon, unless"),
        ({"scales": [timedelta(1)]}, "X holds numbers"),
        ({"noise": 0}, "noise must be"),
        ({"noise": [1, 2]}, "one for each target"),
        ({"robust": "yes"}, "robust must be"),
        ({"scales": "precomputed"}, "Put a selector before"),
    ],
)
def test_bad_parameters_are_explained(wave, params, message):
    with pytest.raises(ValueError, match=message):
        HierarchicalSVR(**params).fit(*wave)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0], [np.nan], [1]], "'x0' contains NaN .* in 1 of 3"),
        ([["a"], ["b"], ["a"]], "categorical"),
    ],
)
def test_bad_columns_are_named(X, message):
    with pytest.raises(ValueError, match=message):
        HierarchicalSVR().fit(X, [1, 2, 3])
