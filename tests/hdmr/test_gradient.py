import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.kernels import Gaussian, InputKernel, Matern


def bumpy(X):
    return 2 + np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2


@pytest.mark.parametrize(
    ("options", "n_rows", "noise"),
    [
        ({}, 60, 0),
        ({"link": "log"}, 60, 0),
        ({"C": 100, "epsilon": 0.01}, 60, 0),
        ({"kernel": InputKernel(Gaussian(), warp=2.0, saturation=0.7, gaps=[(0.4, 0.5)])}, 60, 0.1),
        ({"kernel": Matern(0.3, nu=1.5)}, 100, 0.1),
        ({}, 1700, 0.1),
    ],
)
def test_it_is_the_slope_of_predict_within_and_beyond_the_data(options, n_rows, noise, rng):
    X, Z = rng.random((n_rows, 3)), rng.uniform(-0.6, 1.6, (200, 3))
    Z = Z.round(3) + 5e-4  # clear of the kinks at the ends of the gap
    Y = np.c_[bumpy(X), 3 + X[:, 0] * X[:, 2]] + rng.normal(0, noise, (n_rows, 2))
    model = HDMRKernelSVR(**options).fit(X, Y)
    # An exact fit has large coefficients, whose round-off a narrow difference would magnify.
    steps = (1e-5 if noise else 4e-4) * np.eye(3)
    slopes = [(model.predict(Z + h) - model.predict(Z - h)) / (2 * h.sum()) for h in steps]
    assert_allclose(model.predict_gradient(Z), np.stack(slopes, axis=1), atol=2e-3)


def test_it_is_the_true_gradient_in_physical_units():
    problem = datasets.borehole()
    (X, y), Z = problem.sample(100, random_state=0), problem.sample(50, random_state=1)[0]
    steps = 1e-6 * X.std(axis=0)
    truth = [(problem.function(Z + h) - problem.function(Z - h)) / 2e-6 for h in np.diag(steps)]
    found = HDMRKernelSVR().fit(X, y).predict_gradient(Z) * X.std(axis=0)
    assert np.std(found - np.transpose(truth)) < 0.01 * np.std(truth)


def test_times_count_in_seconds_and_levels_and_gaps_get_zero(rng):
    seconds, size = rng.uniform(0, 1e6, 80), np.r_[[np.nan] * 8, rng.random(72)]
    X = pd.DataFrame(
        {"at": pd.to_datetime(seconds, unit="s"), "size": size, "kind": ["p", "q"] * 40}
    )
    y = 3e-6 * seconds + np.nan_to_num(size, nan=2) + (X["kind"] == "p")
    expected = np.c_[np.full(80, 3e-6), ~np.isnan(size), np.zeros(80)]
    assert_allclose(HDMRKernelSVR().fit(X, y).predict_gradient(X), expected, rtol=1e-3)
