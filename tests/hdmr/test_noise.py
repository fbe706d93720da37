"""Noise that varies, and the choice of form under noise."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_hdmr import HDMRKernelSVR


def function(X):
    return 3 + np.sin(6 * X[:, 0]) + X[:, 1] * X[:, 2]


NOISES = {
    "rising with an input": lambda X: 0.03 * 10 ** X[:, 1],
    "a step in an inert input": lambda X: np.where(X[:, 3] > 0.5, 0.3, 0.03),
    "growing with y": lambda X: 0.03 * 10 ** ((function(X) - 2) / 2),
}


def sample(noise, n_rows, rng):
    X = rng.random((n_rows, 4))
    return X, function(X) + noise(X) * rng.normal(size=n_rows)


@pytest.mark.parametrize(
    ("name", "n_rows"), [*((name, 2000) for name in NOISES), ("rising with an input", 500)]
)
def test_the_band_follows_a_tenfold_noise(name, n_rows, rng):
    (X, y), (Z, fresh) = (sample(NOISES[name], size, rng) for size in (n_rows, 9000))
    mean, std = HDMRKernelSVR().fit(X, y).predict(Z, return_std=True)
    covered = (np.abs(fresh - mean) < 1.96 * std)[np.argsort(NOISES[name](Z))]
    assert_allclose(covered.reshape(3, -1).mean(axis=1), 0.94, atol=0.04)


@pytest.mark.parametrize("n_rows", [300, 1700])
def test_quiet_rows_count_for_more_and_the_kernel_reproduces_that(n_rows, rng):
    noise = NOISES["a step in an inert input"]
    (X, y), Z = sample(noise, n_rows, rng), rng.random((2000, 4))
    model = HDMRKernelSVR().fit(X, y)
    assert model.kernel_.noise_varies
    by_hand = HDMRKernelSVR(distributions=[(0, 1)] * 4).fit(X, y, sample_weight=noise(X) ** -2)
    assert not by_hand.kernel_.noise_varies
    errors = [1 - own.score(Z, function(Z)) for own in (model, by_hand)]
    assert errors[0] < 1.5 * errors[1]

    again = HDMRKernelSVR(model.kernel_, C=model.C_, epsilon=model.epsilon_).fit(X, y)
    assert_allclose(again.predict(Z), model.predict(Z), atol=1e-6)
    expected = again.predict(Z, return_std=True)
    assert_array_equal(pickle.loads(pickle.dumps(again)).predict(Z, return_std=True), expected)


def test_each_level_can_have_its_own_noise(rng):
    X, sizes = rng.integers(0, 4, (2000, 1)), np.array([1, 5, 0.5, 2])
    model = HDMRKernelSVR(categorical_features=[0]).fit(X, rng.normal(0, sizes[X[:, 0]]))
    found = model.predict(np.arange(4)[:, None], return_std=True)[1]
    assert_allclose(found / found.mean(), sizes / sizes.mean(), rtol=0.12)


def test_a_noisy_line_among_inert_inputs_costs_about_its_own_parameters():
    ratios, slopes = [], np.r_[1, 1, 1, np.zeros(9)]
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, Z = rng.random((300, 12)), rng.random((2000, 12))
        y = X @ slopes + rng.normal(0, 0.15, 300)
        missed = np.mean((HDMRKernelSVR().fit(X, y).predict(Z) - Z @ slopes) ** 2)
        ratios.append(missed / (0.15**2 / 300))
    # Least squares would spend 4 degrees of freedom on the right inputs, and 13 on all.
    assert np.mean(ratios) < 8
