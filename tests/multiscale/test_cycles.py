import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR
from sklearn_hdmr.inspection import SpectrumDisplay

T = np.arange(720.0)
X = T[:, None]


def rms(values):
    return np.sqrt(np.mean(values**2))


def wave(period, t=T):
    return np.sin(2 * np.pi * t / period)


def test_a_season_is_one_layer_with_all_its_harmonics(rng):
    season = 3 * np.exp(3 * wave(30) - 3)
    model = HierarchicalSVR().fit(X, rng.normal(season + T / 300, 0.1))
    (found,) = model.predict_layers(X)[:, model.layer_kinds_ == "tone"].T
    assert_allclose(model.tones_["period"], [30], rtol=1e-3)
    assert rms(found - season + season.mean()) < 0.03


def test_a_few_periods_are_found_under_strong_weather(rng):
    weather = lfilter([1], [1, -0.7], rng.normal(0, 0.25, len(T)))
    tones = FFTScaleSelector().fit(X, wave(190) + weather).tones_
    assert_allclose(tones["period"], [190], rtol=0.02)


def test_a_large_step_hides_no_cycle(rng):
    model = HierarchicalSVR().fit(X[:150], rng.normal(wave(5) + 60 * (T > 40), 0.1)[:150])
    assert_allclose(model.tones_["period"], [5], rtol=1e-3)
    assert_allclose([*model.jumps_, *model.jump_sizes_], [40.5, 60], atol=0.1)


def test_walks_and_autoregressions_seldom_get_a_cycle(rng):
    signals = [lfilter([1], [1, -k], rng.normal(size=200)) for k in [0.5, 0.9, 1] * 40]
    assert sum(len(FFTScaleSelector().fit(X[:200], y).tones_) > 0 for y in signals) <= 4


def test_the_error_of_a_period_is_the_cramer_rao_bound(rng):
    tones = HierarchicalSVR().fit(X, rng.normal(2 * wave(11.3), 0.5)).tones_
    bound = 11.3**2 / (2 * np.pi) * np.sqrt(24 / len(T) ** 3) * 0.5 / 2
    assert_allclose(tones["period_error"], [bound], rtol=0.2)


def test_nightly_samples_give_the_period_and_the_display_marks_its_aliases(rng):
    t = rng.choice(500, 60, replace=False) + rng.uniform(-0.15, 0.15, 60)
    model = HierarchicalSVR().fit(t[:, None], rng.normal(wave(3.7, t), 0.1))
    assert_allclose(model.tones_["period"], [3.7], rtol=1e-3)
    ax = SpectrumDisplay.from_estimator(model).ax_
    frequencies, amplitudes = ax.lines[0].get_data()
    assert frequencies[amplitudes.argmax()] == pytest.approx(1 / 3.7, rel=0.01)
    assert_allclose(ax.lines[-1].get_xdata(), [1 - 1 / 3.7, 1 + 1 / 3.7], rtol=0.01)


def test_the_band_is_wider_at_phases_that_were_never_sampled(rng):
    truth, is_day = np.exp(np.cos(2 * np.pi * T / 24)), np.abs((T + 12) % 24 - 12) < 6
    models = [
        HierarchicalSVR().fit(X[is_day], y[is_day]) for y in rng.normal(truth, 0.05, (10, 720))
    ]
    means, stds = np.transpose([model.predict(X, return_std=True) for model in models], (1, 2, 0))
    assert stds[T % 24 == 12].min() > 2 * stds[is_day].mean()
    assert np.mean((np.abs(means - truth[:, None]) < 1.96 * stds)[~is_day]) > 0.85


def test_a_stated_period_needs_no_repeats(rng):
    days = pd.DataFrame({"day": pd.date_range("2025-01-01", periods=len(T))})
    model = HierarchicalSVR(periods=pd.Timedelta(days=365))
    model.fit(days[:420], rng.normal(wave(365), 0.1)[:420])
    assert_allclose(model.tones_["period"], [365 * 86400])
    assert rms(model.predict(days) - wave(365)) < 0.1


def test_a_stated_period_may_be_far_longer_than_the_data():
    assert rms(HierarchicalSVR(periods=1e6).fit(X, wave(50)).predict(X) - wave(50)) < 1e-3


def test_a_stated_period_takes_the_place_of_the_one_found(rng):
    model = HierarchicalSVR(periods=[24]).fit(X, rng.normal(wave(24) + wave(7.1) / 2, 0.1))
    assert_allclose(model.tones_["period"], [24, 7.1], rtol=1e-3)
    assert model.tones_["period_error"][0] == 0


@pytest.mark.parametrize("periods", [0, -7, 1 / 7, 1, [7, np.nan], "week", pd.Timedelta(days=1)])
def test_a_bad_period_is_refused(periods):
    with pytest.raises(ValueError, match="periods"):
        HierarchicalSVR(periods=periods).fit(X, wave(7))


def test_a_period_of_times_needs_its_unit(rng):
    hours, y = pd.date_range("2025", periods=len(T), freq="h"), rng.normal(wave(24), 0.1)
    for periods in [24, 168], "24", ["24h", 168], [pd.Timedelta("24h"), 168]:
        with pytest.raises(ValueError, match="periods needs a unit"):
            HierarchicalSVR(periods=periods).fit(hours, y)
    assert HierarchicalSVR(periods=["24h"]).fit(hours, y).tones_["period"][0] == pytest.approx(
        86400
    )


def test_uneven_samples_show_a_stated_period_far_below_their_spacing(rng):
    t = np.cumsum(rng.uniform(1, 3, 200))
    model = HierarchicalSVR(periods=0.37).fit(t[:, None], rng.normal(wave(0.37, t), 0.1))
    assert rms(model.predict(X / 2) - wave(0.37, T / 2)) < 0.1


def test_a_trend_does_not_bury_the_spectrum_of_a_series_with_gaps(rng):
    is_seen = rng.random(len(T)) < 0.75
    selector = FFTScaleSelector().fit(X[is_seen], (T / 7 + wave(12))[is_seen])
    assert 1 / selector.frequencies_[selector.amplitudes_.argmax()] == pytest.approx(12, abs=0.2)


def test_readings_that_were_filled_forward_count_once(rng):
    y = rng.normal(wave(500), 0.3)[::3]
    model, alone = HierarchicalSVR().fit(X, y.repeat(3)), HierarchicalSVR().fit(X[::3], y)
    assert not len(model.jumps_)
    assert rms(model.predict(X) - alone.predict(X)) < 0.02


def test_a_signal_that_rests_on_a_bound_keeps_those_rows(rng):
    y = np.minimum(lfilter([1], [1, -0.95], rng.normal(size=len(T))), 0).round(1)
    assert rms(HierarchicalSVR().fit(X, y).predict(X)[y == 0]) < 0.3
