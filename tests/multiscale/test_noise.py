"""What is kept and what is averaged: peaks, spikes, counts, and the band around the fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_hdmr import HierarchicalSVR

T = np.arange(2000.0)
X = T[:, None]
pytestmark = pytest.mark.filterwarnings("ignore:y is far from")


def rms(values):
    return np.sqrt(np.mean(values**2))


def covered(model, X, y):
    mean, std = model.predict(X, return_std=True)
    return np.abs(y - mean) <= 1.96 * std


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("peaks", ["lines", "decembers"])
def test_peaks_that_predict_each_other_are_kept(rng, peaks, robust):
    lines = 100 * np.exp(-(((X - rng.uniform(50, 1950, 12)) / 1.2) ** 2)).sum(axis=1)
    truth = lines if peaks == "lines" else 0.01 * T + 50 * (T % 12 == 11)
    model = HierarchicalSVR(robust=robust).fit(X, rng.normal(truth, 1))
    assert not len(model.outliers_)
    assert np.abs(model.predict(X) - truth).max() < 5
    assert rms(model.predict(X) - truth) < 0.4


def test_a_lone_spike_is_kept_with_a_warning_unless_robust(rng):
    y = rng.normal(np.sin(T / 100), 0.05) + 20 * (T == 700)
    with pytest.warns(UserWarning, match=r"positions \[700\].*robust=True"):
        model = HierarchicalSVR().fit(X, y)
    assert_allclose(model.predict(X[699:702]), y[699:702], atol=0.25)
    assert not len(model.outliers_)
    assert not len(model.jumps_)
    assert_array_equal(HierarchicalSVR(robust=True).fit(X[::-1], y[::-1]).outliers_, [1299])


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("sampling", ["holes", "irregular", "repeated"])
def test_robust_fits_barely_feel_spikes(signals, rng, noise, sampling):
    grid = np.linspace(0, 2, 2001)
    choices = rng.permutation(grid)[:1600], rng.uniform(0, 2, 2001), np.repeat(grid[::3], 3)
    x = choices[["holes", "irregular", "repeated"].index(sampling)][:, None]
    y = rng.normal(signals["chirp"](x[:, 0]), noise)
    spikes = (rng.random(len(x)) < 0.02) * rng.choice([-30, -10, 10, 1e4], len(x))
    model, inner = HierarchicalSVR(robust=True).fit(x, y + spikes), grid[10:-10, None]
    assert set(np.flatnonzero(spikes)) <= set(model.outliers_)
    assert len(model.outliers_) <= np.count_nonzero(spikes) + 2
    assert (
        rms(model.predict(inner) - HierarchicalSVR().fit(x, y).predict(inner)) < 1e-4 + 0.15 * noise
    )


NOISES = {
    "counts": lambda rng, mean: rng.poisson(mean / 10) * 10.0,
    "lognormal": lambda rng, mean: mean * rng.lognormal(-0.5, 1, len(mean)),
    "zero_inflated": lambda rng, mean: (
        mean * rng.exponential(4, len(mean)) * (rng.random(len(mean)) < 0.25)
    ),
    "heavy_tails": lambda rng, mean: mean + rng.standard_t(3, len(mean)),
}


@pytest.mark.parametrize("noise", NOISES)
def test_the_fit_estimates_the_mean(noise):
    truth, costs = 2 + 1.2 * np.sin(T / 200), []
    for seed in range(4):
        y = NOISES[noise](np.random.default_rng(seed), truth)
        fitted, error = HierarchicalSVR().fit(X, y).predict(X), np.std(y - truth) / np.sqrt(len(y))
        assert fitted.mean() == pytest.approx(y.mean(), abs=1.5 * error)
        assert fitted.min() > 0
        costs.append(np.mean((fitted - truth) ** 2) / error**2)
    # This curve takes about eight degrees of freedom, each of which costs one squared error.
    assert np.mean(costs) < 30


def test_the_steps_of_rounding_are_not_followed(rng):
    truth = 2 * np.sin(T / 150)
    y = np.round(2 * rng.normal(truth, 0.1)) / 2
    # The mean of the rounded values ripples around the truth, by 0.051 RMS.
    assert rms(HierarchicalSVR().fit(X, y).predict(X) - truth) < 0.051 / 2


@pytest.mark.parametrize(
    "level",
    [np.full(2000, 0.1), 0.02 + T / 5000, np.where(T > 1200, 0.4, 0.03)],
    ids=["even", "ramp", "step"],
)
def test_the_band_follows_the_noise(rng, level):
    truth = np.sin((T / 600) ** 2)
    model = HierarchicalSVR().fit(X, rng.normal(truth, level))
    inside = covered(model, X, rng.normal(truth, level, (5, len(T))))
    for third in np.array_split(inside, 3, axis=1):
        assert 0.92 < third.mean() < 0.975


def test_the_band_widens_in_gaps_and_covers_them(rng):
    seen, inside, ratios = T % 200 < 160, [], []
    for _ in range(3):
        y = rng.normal(np.cumsum(rng.normal(0, 0.1, len(T))) + np.sin(T / 4), 0.1)
        model = HierarchicalSVR().fit(X[seen], y[seen])
        inside.append(covered(model, X[~seen], y[~seen]).mean())
        std = model.predict(X[:1800], return_std=True)[1]
        ratios.append(std[180::200].mean() / std[80::200].mean())
    assert 0.88 < np.mean(inside) < 0.995
    # A Brownian bridge over 40 steps has a deviation of 0.32 at its middle, and the noise 0.1.
    assert 1.8 < np.mean(ratios) < 3.5


@pytest.mark.parametrize("n_inputs", [2, 3, 5])
def test_the_band_covers_several_inputs(rng, n_inputs):
    points = rng.random((1300, n_inputs))
    y = rng.normal(np.sin(3 * points[:, 0]) * points[:, 1], 0.05)
    model = HierarchicalSVR().fit(points[:300], y[:300])
    assert 0.9 < covered(model, points[300:], y[300:]).mean() < 0.98


def test_a_stated_noise_is_used(rng):
    truth = np.sin(T / 200)
    # Neighbours share this noise, so unless it is stated it passes for signal.
    y = truth + np.convolve(rng.normal(0, 0.1, len(T) + 1), [0.7, 0.7], "valid")
    stated, learned = (HierarchicalSVR(noise=noise).fit(X, y) for noise in (0.14, "auto"))
    assert stated.noise_ == pytest.approx(0.14)
    assert rms(stated.predict(X) - truth) < 0.025 < 0.05 < rms(learned.predict(X) - truth)


def test_the_published_rule_says_that_it_has_no_band(wave):
    with pytest.raises(ValueError, match='rule="adaptive"'):
        HierarchicalSVR(rule="published").fit(*wave).predict(wave[0], return_std=True)


@pytest.mark.parametrize("n_rows", [5, 8, 12])
def test_a_few_rows_do_not_claim_to_be_exact(rng, n_rows):
    models = [HierarchicalSVR().fit(X[:n_rows], rng.normal(size=n_rows)) for _ in range(100)]
    between = rng.uniform(0, n_rows - 1, (200, 1))
    assert np.mean([covered(model, between, rng.normal(size=200)) for model in models]) > 0.9


def test_noise_in_proportion_to_growth_is_followed(rng):
    truth, inside = 5 * np.exp(0.055 * T[:160]), []
    for _ in range(4):
        y = truth * rng.normal(1, 0.05, 160)
        inside.append(covered(HierarchicalSVR().fit(X[:160:2], y[::2]), X[1:159:2], y[1:159:2]))
    assert all(half.mean() > 0.88 for half in np.array_split(np.array(inside), 2, axis=1))
