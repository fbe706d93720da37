import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d
from sklearn.pipeline import make_pipeline

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR

T = np.arange(200.0)
X = T[:, None]


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.fixture
def flow(rng):
    """Sixty noisy channels, in units of their own, that mix three signals."""
    truth = np.c_[np.sin(T / 4), np.cos(T / 4), np.tanh((T - 80) / 9)] @ rng.normal(size=(3, 60))
    return truth, rng.normal(truth, 0.3), 10 ** rng.uniform(-5, 5, 60)


def test_channels_borrow_strength_whatever_their_units(flow, rng):
    truth, Y, units = flow
    model = HierarchicalSVR().fit(X, Y * units)
    mean, std = (values / units for values in model.predict(X, return_std=True))
    alone = [HierarchicalSVR().fit(X, y).predict(X) for y in Y.T[:8]]
    assert rms((mean - truth)[:, :8]) < 0.8 * rms(np.transpose(alone) - truth[:, :8])
    assert 0.92 < np.mean(np.abs(rng.normal(truth, 0.3) - mean) < 1.96 * std) < 0.98
    assert_allclose(model.noise_ / units, 0.3, rtol=0.25)
    assert model.tones_["period"][0] == pytest.approx(8 * np.pi, rel=0.01)


def test_a_stated_noise_holds_for_each_channel(flow):
    assert_allclose(HierarchicalSVR(noise=0.5).fit(X, flow[1]).noise_, 0.5)


def test_unrelated_channels_lose_nothing(rng):
    truth = np.c_[np.sin(T / 9), 1e6 * (T > 70), np.full(len(T), 4.0)]
    Y = rng.normal(truth, [0.05, 5e4, 0])
    model = HierarchicalSVR().fit(X, Y)
    errors = np.sqrt(np.mean((model.predict(X) - truth) ** 2, axis=0))
    assert np.all(errors <= [0.015, 1.5e4, 0])
    assert_allclose(model.jumps_, [70.5])


@pytest.mark.parametrize("rule", ["adaptive", "published"])
@pytest.mark.parametrize("n_targets", [1, 3])
def test_every_result_ends_in_an_axis_of_targets(flow, rule, n_targets):
    Y = flow[1][:, :n_targets]
    model = HierarchicalSVR(rule=rule).fit(X, Y)
    assert model.predict(X).shape == Y.shape
    assert model.predict_gradient(X).shape == (len(X), 1, n_targets)
    assert model.epsilon_.shape == model.noise_.shape == (n_targets,)
    assert_allclose(model.predict_layers(X).sum(axis=1), model.predict(X), atol=1e-12)
    assert_allclose(list(model.staged_predict(X))[-1], model.predict(X))
    piped = make_pipeline(FFTScaleSelector(rule=rule), HierarchicalSVR("precomputed", rule=rule))
    assert_allclose(piped.fit(X, Y).predict(X), model.predict(X), atol=1e-6)


def test_the_published_rule_fits_each_channel_alone(flow):
    model = HierarchicalSVR([30, 5], rule="published")
    alone = [model.fit(X, y).predict(X) for y in flow[1].T[:2]]
    assert_allclose(model.fit(X, flow[1][:, :2]).predict(X).T, alone, atol=1e-9)


@pytest.fixture
def pair(rng):
    """Two noisy views of one signal, and the cells that each lacks."""
    truth = np.outer(gaussian_filter1d(rng.normal(0, 4, len(T)), 4) + 9, [1, -30])
    return truth, rng.normal(truth, [0.05, 1.5]), np.abs(X - [60, 140]) < 20


def test_channels_fill_each_others_gaps(pair):
    truth, Y, is_missing = pair
    model = HierarchicalSVR().fit(X, masked := np.ma.masked_array(Y, is_missing))
    mean, std = model.predict(X, return_std=True)
    assert rms(((mean - truth) / [1, 30])[is_missing]) < 0.05
    assert np.mean((np.abs(mean - Y) < 1.96 * std)[is_missing]) > 0.85
    assert model.score(X, masked) > 0.99
    frame = pd.DataFrame(np.where(is_missing, np.nan, Y))
    assert_allclose(HierarchicalSVR().fit(X[::-1], frame[::-1]).predict(X), mean)


def test_a_channel_that_is_seldom_read_follows_the_other(pair):
    truth, Y, _ = pair
    Y[T % 10 > 0, 0] = np.nan
    assert rms(HierarchicalSVR().fit(X, Y).predict(X)[:, 0] - truth[:, 0]) < 0.1


def test_an_unrelated_channel_does_no_harm_in_a_gap(pair, rng):
    _, Y, is_missing = pair
    Y[:, 0], is_seen = rng.normal(np.sin(T), 0.1), ~is_missing[:, 0]
    both = HierarchicalSVR().fit(X, np.where(is_missing, np.nan, Y)).predict(X)[:, 0]
    assert rms((both - np.sin(T))[~is_seen]) < 0.1


def test_the_published_rule_fits_each_channel_on_its_own_rows(pair):
    _, Y, is_missing = pair
    model = HierarchicalSVR([30, 5], rule="published")
    alone = model.fit(X, np.ma.masked_array(Y[:, 1], is_missing[:, 1])).predict(X)
    assert_allclose(model.fit(X, np.ma.masked_array(Y, is_missing)).predict(X)[:, 1], alone)


def test_a_channel_without_data_is_named():
    with pytest.raises(ValueError, match="Column 'rain' of y is masked or NaN in every row"):
        HierarchicalSVR().fit(X, pd.DataFrame({"heat": T, "rain": np.nan}))


def test_raw_times_are_not_taken_for_a_selectors_blocks_when_every_channel_has_gaps(wave):
    Y = np.where(np.eye(300, 2), np.nan, wave[1][:, None])
    with pytest.raises(ValueError, match="precomputed"):
        HierarchicalSVR("precomputed").fit(wave[0], Y)
