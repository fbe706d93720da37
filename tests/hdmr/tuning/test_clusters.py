"""Inputs whose values lie in tight clusters far apart."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.kernels import Gaussian, InputKernel

NOISE = 0.05


def campaigns(rng, n_rows, starts, n_others=2):
    """Return rows whose first input lies within 1 of a start, and a function of the offset."""
    campaign, cube = rng.integers(len(starts), size=n_rows), rng.random((n_rows, 1 + n_others))
    truth = np.sin(5 * cube[:, 0]) + (campaign > 0) * cube[:, 1:2].sum(axis=1)
    cube[:, 0] += np.array(starts)[campaign]
    return cube, truth


@pytest.mark.parametrize(
    ("starts", "n_others"),
    [([0, 1e3], 2), ([0, 1e9], 2), ([0, 1e3], 0), ([-50, 0, 30, 4000, 4020], 2)],
)
def test_an_effect_within_clusters_is_found_to_below_the_noise(starts, n_others, rng):
    (X, y), (Z, truth) = (campaigns(rng, n * len(starts), starts, n_others) for n in (60, 500))
    model = HDMRKernelSVR().fit(X, y + rng.normal(0, NOISE, len(y)))
    assert np.sqrt(np.mean((model.predict(Z) - truth) ** 2)) < NOISE
    Z[:, 0] = np.linspace(starts[0], starts[-1], len(Z))
    assert np.abs(model.predict(Z) - y.mean()).max() < 1.5 * np.ptp(y)


def test_times_of_campaigns_with_some_missing(rng):
    X, y = campaigns(rng, 1150, [0, 24 * 365])
    frame = pd.DataFrame({"load": X[:, 1]})
    frame["time"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(X[:, 0], unit="h")
    frame.loc[:4, "time"], y[:5] = pd.NaT, 0
    assert HDMRKernelSVR().fit(frame[:150], y[:150]).score(frame[150:], y[150:]) > 0.99


def test_levels_that_were_set_with_some_error_keep_their_distances(rng):
    X = rng.integers(5, size=(580, 3)) + 0.01 * rng.random((580, 3))
    y = np.sin(X[:, 0]) * X[:, 1] + X[:, 2] ** 2 / 4
    model = HDMRKernelSVR().fit(X[:80], y[:80])
    assert not any(kernel.gaps for kernel in model.kernel_.inputs.values())
    assert model.score(X[80:], y[80:]) > 0.99999


def test_the_gaps_are_passed_back_saved_and_free_of_units(rng):
    (X, y), (Z, truth) = (campaigns(rng, n, [0, 1000]) for n in (80, 200))
    model = HDMRKernelSVR().fit(X, y)
    expected = model.predict(Z)
    again = HDMRKernelSVR(model.kernel_, C=model.C_, epsilon=model.epsilon_).fit(X, y)
    assert_allclose(again.predict(Z), expected, atol=1e-9)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(Z), expected)
    data = skops.io.dumps(model)
    loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    assert_array_equal(loaded.predict(Z), expected)
    moved = HDMRKernelSVR().fit(1.8 * X + 32, y).predict(1.8 * Z + 32)
    assert np.std(moved - expected) < 0.05 * np.std(expected - truth)


def test_given_gaps_equal_moving_the_clusters_by_hand(rng):
    X, y = campaigns(rng, 60, [0, 1000])
    y += rng.normal(0, NOISE, 60)
    moved = X - np.outer(X[:, 0] > 500, [997, 0, 0])
    model = HDMRKernelSVR(InputKernel(Gaussian(), gaps=[(2, 999)])).fit(X, y)
    by_hand = HDMRKernelSVR(Gaussian()).fit(moved, y)
    found, expected = model.predict(X, return_std=True), by_hand.predict(moved, return_std=True)
    assert_allclose(found, expected, atol=1e-5)
    assert_allclose(model.predict([[600, 0.5, 0.5]]), by_hand.predict([[2, 0.5, 0.5]]), atol=1e-5)


def test_a_kernel_of_your_own_learns_gaps_only_on_request(rng):
    X, y = campaigns(rng, 80, [0, 1000])
    assert HDMRKernelSVR(Gaussian()).fit(X, y).kernel_.inputs["x0"].gaps == ()
    model = HDMRKernelSVR(InputKernel(Gaussian(), gaps=None)).fit(X, y)
    [(start, end)] = model.kernel_.inputs["x0"].gaps
    assert 1 < start < 5
    assert 995 < end < 1000


@pytest.mark.parametrize("gaps", [None, [(-1, 2000)]])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_constant_target_and_a_gap_that_takes_all_rows(gaps, slope, rng):
    X = campaigns(rng, 40, [0, 1000])[0]
    model = HDMRKernelSVR(InputKernel(Gaussian(), gaps=gaps)).fit(X, 3 + slope * X[:, 1])
    # The gap applies to both inputs, and so leaves only the mean.
    effect = X[:, 1] if gaps is None else X[:, 1].mean()
    assert_allclose(model.predict(X), 3 + slope * effect, atol=0.01)


@pytest.mark.parametrize("gaps", [(1, 2), [(2, 1)], [(0, 2), (1, 3)], [(0, np.inf)], "auto", 3])
def test_bad_gaps_are_explained(gaps, table):
    with pytest.raises(ValueError, match="The gaps of 'x0' must be a list"):
        HDMRKernelSVR(InputKernel(Gaussian(), gaps=gaps)).fit(*table)
