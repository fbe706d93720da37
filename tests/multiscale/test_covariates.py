import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_hdmr import HierarchicalSVR

T = np.arange(500.0)


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.fixture
def shop(rng):
    """A table, the effects of its covariates, and the true sales."""
    heat = rng.normal(15 + 8 * np.sin(T / 58), 4)
    sky = rng.choice(["sun", "cloud", "rain"], len(T))
    X = pd.DataFrame({"heat": heat, "day": pd.date_range("2024", periods=len(T)), "sky": sky})
    effects = np.array([((heat - 17) / 10) ** 2, -1.0 * (sky == "rain")])
    return X, effects, np.sin(2 * np.pi * T / 7) + T / 200 + effects.sum(axis=0)


@pytest.mark.parametrize("covariates", ["auto", ["sky", 0]])
def test_each_covariate_is_a_centred_layer_beside_the_cycle(shop, rng, covariates):
    X, effects, truth = shop
    model = HierarchicalSVR(covariates=covariates).fit(X, rng.normal(truth, 0.1))
    assert_array_equal(model.covariates_, [0, 2])
    assert_allclose(model.tones_["period"], [7 * 86400], rtol=1e-3)
    found = model.predict_layers(X)[:, model.layer_kinds_ == "covariate"]
    assert rms(found - (effects.T - effects.mean(axis=1))) < 0.025
    assert rms(model.predict_gradient(X)[:, 0] - (X["heat"] - 17) / 50) < 0.03


def test_a_missing_value_and_an_unseen_level_get_a_usual_effect(shop, rng):
    X, _, truth = shop
    X.loc[::50, "heat"] = np.nan
    model = HierarchicalSVR().fit(X, rng.normal(truth, 0.1))
    usual = X.assign(heat=X["heat"].median())
    assert_allclose(model.predict(X.assign(heat=np.nan)), model.predict(usual))
    rain, snow, sun = (model.predict(X.assign(sky=sky)) for sky in ("rain", "snow", "sun"))
    assert ((rain < snow) & (snow < sun)).all()


@pytest.mark.parametrize("jitter", [0, 0.5])
def test_an_idle_column_does_not_hurt_a_series(rng, jitter):
    t = rng.normal(T, jitter)
    truth, is_seen = np.sin(t / 2) + np.sin(t / 40), T % 50 < 40
    X, y = np.c_[t, rng.random(len(T))], rng.normal(truth, 0.2)
    both, alone = (
        rms(HierarchicalSVR().fit(own[is_seen], y[is_seen]).predict(own) - truth)
        for own in (X, X[:, :1])
    )
    assert both < 1.1 * alone


def test_a_column_that_interacts_with_time_stays_an_axis(rng):
    X = np.c_[T, rng.random(len(T))]
    model = HierarchicalSVR().fit(X, rng.normal(np.sin(T / 80 + 5 * X[:, 1]), 0.05))
    assert not len(model.covariates_)


def test_a_map_takes_a_covariate(rng):
    X = rng.random((900, 3))
    truth = np.sin(7 * X[:, 0]) * np.cos(6 * X[:, 1]) + 2 * X[:, 2] ** 2
    model = HierarchicalSVR(covariates=[2]).fit(X[:600], rng.normal(truth, 0.05)[:600])
    assert rms(model.predict(X[600:]) - truth[600:]) < 0.03


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"covariates": ["wind"]}, "'wind', which is not a column"),
        ({"covariates": [0, 1, 2]}, "every column"),
        ({"covariates": ["heat"]}, "'sky' is categorical"),
        ({"covariates": [0, 2], "rule": "published"}, 'need rule="adaptive"'),
        ({"covariates": [2], "periods": 7}, "periods need"),
    ],
)
def test_bad_covariates_are_named(shop, settings, message):
    with pytest.raises(ValueError, match=message):
        HierarchicalSVR(**settings).fit(shop[0], shop[2])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("effect", [np.square, np.exp, lambda heat: 30 * np.sin(heat)])
def test_a_strong_effect_hides_neither_a_tone_nor_a_jump(rng, effect):
    X = np.c_[T, rng.normal(size=len(T))]
    truth = 0.5 * np.sin(2 * np.pi * T / 24) + (T > 300) + effect(X[:, 1])
    model = HierarchicalSVR(covariates=[1]).fit(X, rng.normal(truth, 0.1))
    assert_allclose(model.tones_["period"], [24], rtol=1e-2)
    assert_allclose(model.jump_sizes_[np.isclose(model.jumps_, 300.5)], [1], atol=0.1)
    assert rms(model.predict(X) - truth) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_the_effect_of_a_covariate_with_a_long_tail_is_followed_over_its_range(seed):
    rng = np.random.default_rng(seed)
    price = rng.lognormal(0, 1.5, len(T))
    y = rng.normal(np.sin(T / 20) - 3 * np.log(price), 0.1)
    model = HierarchicalSVR(covariates=[1]).fit(np.c_[T, price], y)
    # New prices, as common as the old ones, and then a grid that also crosses the tail's gaps
    new = np.quantile(price, rng.random(len(T)))
    grid = np.geomspace(price.min(), price.max(), len(T))
    errors = [model.predict(np.c_[T, z]) - np.sin(T / 20) + 3 * np.log(z) for z in (new, grid)]
    assert rms(errors[0]) < 0.05
    assert np.abs(errors[1]).max() < 0.02 * np.ptp(y)
    assert_allclose(np.median(model.predict_gradient(np.c_[T, new])[:, 1] * new), -3, rtol=0.02)
