import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from sklearn_hdmr import DMDScaleSelector, FFTScaleSelector, HierarchicalSVR

T = np.arange(1000.0)
X = T[:, None]
SELECTORS = [FFTScaleSelector, DMDScaleSelector]


def rms(values):
    return np.sqrt(np.mean(values**2))


@given(st.sampled_from(SELECTORS), st.floats(2.1, 100), st.floats(-6, 6), st.integers(0, 99))
def test_a_tone_is_found_at_any_period_and_in_any_unit(make, period, log_unit, seed):
    y = np.random.default_rng(seed).normal(3 * np.sin(2 * np.pi * T / period + seed), 0.3)
    tone = make().fit(X * 10**log_unit, y + T / 200).tones_[0]
    # The Cramér–Rao bound on the frequency is 2.5e-6 cycles a sample.
    assert tone["frequency"] * 10**log_unit == pytest.approx(1 / period, abs=2e-5)
    assert tone["amplitude"] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("scales", ["fft", "dmd"])
def test_a_damped_tone_is_listed_with_its_damping(rng, scales):
    truth = 2 * np.exp(-T / 250) * np.sin(T / 2)
    model = HierarchicalSVR(scales).fit(X, rng.normal(truth, 0.02))
    for [tone] in (model.tones_, model.selector_.tones_):
        assert tone["period"] == pytest.approx(4 * np.pi, rel=1e-3)
        assert tone["damping"] == pytest.approx(1 / 250, rel=0.05)
        assert tone["amplitude"] == pytest.approx(np.sqrt(2) * rms(truth), rel=0.03)
    assert rms(model.predict_layers(X)[:, model.layer_kinds_ == "tone"][:, 0] - truth) < 0.005


@pytest.mark.parametrize("make", SELECTORS)
def test_the_spectrum_is_that_of_the_true_axis(rng, make):
    x = np.flatnonzero(np.arange(6000) % 300 < 100).astype(float)
    selector = make().fit(x[:, None], rng.normal(np.sin(2 * np.pi * x / 100), 0.1))
    assert_allclose(selector.tones_["period"], [100], rtol=1e-3)
    assert 1 / selector.frequencies_[selector.amplitudes_.argmax()] == pytest.approx(100, rel=0.03)


def test_the_noise_floor_is_the_level_of_white_noise(rng):
    selector = FFTScaleSelector().fit(X, rng.normal(np.sin(2 * np.pi * T / 50), 0.1))
    assert selector.noise_floor_ == pytest.approx(rms(selector.amplitudes_[100:]), rel=0.1)


@pytest.mark.parametrize("scales", ["fft", "dmd"])
def test_a_gap_is_filled_with_the_cycles(rng, scales):
    truth = np.sin(2 * np.pi * T / 12.42) + 0.5 * np.cos(2 * np.pi * T / 25.8) + T / 500
    seen = np.abs(T - 600) > 50
    model = HierarchicalSVR(scales).fit(X[seen], rng.normal(truth, 0.1)[seen])
    assert rms((model.predict(X) - truth)[~seen]) < 0.04


def test_a_clean_tone_near_the_sampling_rate_is_whole_between_samples():
    model = HierarchicalSVR().fit(X, np.sin(2 * np.pi * T / 2.5))
    assert_allclose(model.predict(X + 0.5), np.sin(2 * np.pi * (T + 0.5) / 2.5), atol=1e-4)


def test_noise_and_a_random_walk_have_neither_tones_nor_jumps(rng):
    signals = [*rng.normal(size=(4, len(T))), *rng.normal(size=(4, len(T))).cumsum(axis=1)]
    models = [HierarchicalSVR().fit(X, y) for y in signals]
    # Either search gives a false alarm about once in fifty signals.
    assert sum(len(model.tones_) + len(model.jumps_) for model in models) <= 1


@settings(max_examples=10)
@given(st.sets(st.integers(2, 23), min_size=1, max_size=6), st.integers(0, 99))
def test_jumps_are_placed_exactly_and_make_their_own_layer(places, seed):
    rng, places = np.random.default_rng(seed), 40 * np.array(sorted(places)) + 0.5
    steps = (places < X) @ (rng.choice([-1, 1], len(places)) * rng.uniform(1, 2, len(places)))
    model = HierarchicalSVR().fit(X, rng.normal(np.sin(T / 150) + steps, 0.05))
    assert_allclose(model.jumps_, places, atol=0.3)
    assert model.layer_kinds_[-1] == "jumps"
    assert np.std(model.predict_layers(X)[:, -1] - steps) < 0.05


def test_a_sample_may_be_caught_partway_up(rng):
    truth = np.clip(T - 499.7, 0, 1)
    model = HierarchicalSVR().fit(X, rng.normal(truth, 0.01))
    assert_allclose(model.jumps_, [500.2], atol=0.05)


@pytest.mark.parametrize("width", [2, 5, 20])
def test_a_steep_smooth_edge_is_no_jump(rng, width):
    truth = np.tanh((T - 400.3) / width)
    model = HierarchicalSVR().fit(X, rng.normal(truth, 0.02))
    assert not len(model.jumps_)
    assert np.abs(model.predict(X) - truth).max() < 0.06


def test_a_square_wave_is_its_jumps_and_not_their_harmonics(rng):
    model = HierarchicalSVR().fit(X, rng.normal(np.sign(np.sin((T + 0.1) / 30)), 0.05))
    assert (len(model.jumps_), len(model.tones_)) == (10, 0)


def test_jumps_of_dates_are_dates(rng):
    days = pd.date_range("2020-01-01", periods=200).to_frame(name="day")
    model = HierarchicalSVR().fit(days, rng.normal(days["day"] >= "2020-03-01", 0.05))
    [jump] = model.jumps_
    assert abs(jump - np.datetime64("2020-02-29T12")) < np.timedelta64(1, "m")


@pytest.mark.parametrize("make", SELECTORS)
@pytest.mark.parametrize("x", [T, np.geomspace(1, 1000, 1000)], ids=["even", "logarithmic"])
def test_tones_and_jumps_pass_through_a_pipeline(rng, make, x):
    y = rng.normal(np.sin(T / 3) + 0.4 * np.sin(T / 7.7) + 2 * (T > 300), 0.1)
    nested = HierarchicalSVR(make()).fit(x[:, None], y)
    piped = make_pipeline(make(), HierarchicalSVR("precomputed")).fit(x[:, None], y)
    assert_array_equal(piped[-1].layer_kinds_, nested.layer_kinds_)
    assert_allclose(piped.predict(X + 0.3), nested.predict(X + 0.3), atol=1e-6)
    assert_allclose(nested.jumps_, x[300:302].mean(), rtol=1e-3)


def test_office_hours_show_the_day_and_not_its_harmonic(rng):
    truth, is_open = 5 * np.cos(2 * np.pi * (T - 14) / 24), np.abs(T % 24 - 13) <= 4
    model = HierarchicalSVR().fit(X[is_open], rng.normal(truth, 0.3)[is_open])
    assert_allclose(model.tones_["period"], [24], rtol=1e-3)
    assert rms(model.predict(X) - truth) < 0.3


def test_unequal_months_do_not_blow_up_the_fastest_harmonic(rng):
    months = np.arange("2015-01", "2025-01", dtype="M8[M]").astype("M8[D]")[:, None]
    y = rng.normal(np.tile([40, 40, 45, 50, 50, 55, 50, 50, 45, 50, 60, 85], 10), 2)
    model = HierarchicalSVR().fit(months, y)
    assert model.noise_ < 2.5
    # Band-limited interpolation of this pattern stays between 30 and 80.
    assert np.abs(model.predict(months[:-1] + np.timedelta64(15, "D")) - 55).max() < 30


def test_irregular_samples_show_a_period_below_their_spacing(rng):
    x = rng.uniform(0, 400, (120, 1))
    selector = FFTScaleSelector().fit(x, rng.normal(np.sin(2 * np.pi * x[:, 0] / 0.567), 0.05))
    assert_allclose(selector.tones_["period"], [0.567], rtol=1e-4)


def test_an_exact_staircase_is_not_taken_for_rounding():
    places = np.array([50, 95, 140, 230, 400, 445, 600, 810]) - 0.5
    model = HierarchicalSVR().fit(X, 0.25 * places.searchsorted(T))
    assert_allclose(model.jumps_, places, atol=1e-3)
