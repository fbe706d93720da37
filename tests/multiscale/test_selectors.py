import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_hdmr import DMDScaleSelector, FFTScaleSelector, HierarchicalSVR

SELECTORS = [FFTScaleSelector, DMDScaleSelector]
T = np.arange(1000) / 1000


@given(st.sampled_from(SELECTORS), st.integers(3, 20), st.integers(2, 8), st.floats(-6, 6))
def test_published_scales_are_a_sixth_of_each_period(make, slow, multiple, log_unit):
    unit = 10**log_unit
    y = 100 + np.sin(2 * np.pi * slow * T + 1) + 0.5 * np.cos(2 * np.pi * slow * multiple * T)
    selector = make(rule="published").fit(unit * T[::-1, None], y[::-1])
    assert_allclose(selector.scales_ / unit, [1 / (6 * slow), 1 / (6 * slow * multiple)], rtol=1e-6)


@pytest.mark.parametrize("make", SELECTORS)
def test_threshold_and_decay_thin_the_scales(make):
    y = np.sin(2 * np.pi * T[:, None] * [10, 30, 200] + 1) @ [1, 1, 0.05]
    counts = [
        make(rule="published", **params).fit(T[:, None], y).n_layers_
        for params in ({}, {"threshold": 0.2}, {"decay": 4})
    ]
    assert counts == [3, 2, 2]


def test_dmd_recovers_a_damped_oscillation():
    y = np.exp(-2 * T) * np.sin(2 * np.pi * 17.3 * T)
    selector = DMDScaleSelector(n_delays=60).fit(T[:, None], y)
    strongest = selector.amplitudes_.argmax()
    assert np.log(selector.eigenvalues_[strongest]) * 1000 == pytest.approx(-2 + 34.6j * np.pi)
    assert selector.residuals_[strongest] < 1e-8


@pytest.mark.parametrize("rule", ["adaptive", "published"])
def test_dmd_on_a_long_signal_sees_slow_modes(rule):
    x = np.linspace(0, 1, 100_000)
    selector = DMDScaleSelector(rule=rule).fit(x[:, None], np.sin(2 * np.pi * 12 * x))
    assert selector.frequencies_[selector.amplitudes_.argmax()] == pytest.approx(12, rel=1e-3)


def test_a_short_burst_is_found_and_noise_is_not(rng):
    x = np.linspace(0, 1, 20_000)
    y = np.sin(6 * x) + rng.normal(0, 0.1, len(x))
    burst = 0.5 * np.exp(-(((x - 0.3) / 0.001) ** 2)) * np.sin(2 * np.pi * 2000 * x)
    assert FFTScaleSelector().fit(x[:, None], y).scales_[-1] > 0.005
    assert FFTScaleSelector().fit(x[:, None], y + burst).scales_[-1] < 1 / (2 * 2000)


@pytest.mark.parametrize("make", SELECTORS)
@pytest.mark.parametrize("rule", ["adaptive", "published"])
@pytest.mark.parametrize("data", ["wave", "table"])
def test_a_pipeline_equals_the_selector_as_a_parameter(request, make, rule, data):
    X, y = request.getfixturevalue(data)
    selector = make(rule=rule, decay=1.7)
    nested = HierarchicalSVR(selector, rule=rule).fit(X, y)
    assert not hasattr(selector, "scales_")
    piped = make_pipeline(selector, HierarchicalSVR("precomputed", rule=rule)).fit(X, y)
    assert_array_equal(piped.predict(X + 0.001), nested.predict(X + 0.001))
    assert_array_equal(nested.scales_, selector.scales_)


@pytest.mark.parametrize("data", ["wave", "table"])
def test_a_plain_model_after_a_selector_loses_nothing(request, data):
    X, y = request.getfixturevalue(data)
    piped = make_pipeline(FFTScaleSelector(), HierarchicalSVR()).fit(X, y)
    assert_allclose(piped.predict(X), HierarchicalSVR().fit(X, y).predict(X), atol=1e-3)


def test_a_scaler_before_precomputed_scales_is_refused(wave):
    pipeline = make_pipeline(FFTScaleSelector(), StandardScaler(), HierarchicalSVR("precomputed"))
    with pytest.raises(ValueError, match="Remove any scaler"):
        pipeline.fit(*wave)


def test_transform_gives_named_blocks(wave):
    X = pd.DataFrame({"time": 5 + wave[0][:, 0]})
    selector = FFTScaleSelector().set_output(transform="pandas").fit(X, wave[1])
    blocks = selector.transform(X)
    assert list(blocks)[:2] == ["time_layer0", "time_layer1"]
    signs = np.where(selector.layer_kinds_ == "tone", -1, 1)
    assert_allclose(blocks, signs * wave[0] / selector.scales_, atol=1e-12)


@pytest.mark.parametrize(
    "params",
    [{"decay": 1}, {"decay": 1 + 1e-12}, {"threshold": 2}, {"tol": 0}, {"n_delays": 10**6}],
)
def test_bad_parameters_are_named(wave, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        DMDScaleSelector(**params).fit(*wave)


def test_the_one_block_of_a_single_tone_is_accepted():
    X, y = T[:, None], np.sin(20 * np.pi * T)
    steps = FFTScaleSelector(rule="published"), HierarchicalSVR("precomputed", rule="published")
    assert make_pipeline(*steps).fit(X, y).score(X, y) > 0.99
    assert steps[0].n_layers_ == 1
