"""Effects with short wavelengths, which a search from a smooth start takes for noise."""

import numpy as np
import pytest
from numpy import cos, pi, sin

from sklearn_hdmr import HDMRKernelSVR, sample_inputs

pytestmark = pytest.mark.filterwarnings("ignore:y is far from")

WAVES = {
    "tone": (4, 300, lambda x: sin(50 * pi * x[0]) + 2 * x[1] * x[2]),
    "faint tone": (5, 400, lambda x: sin(60 * pi * x[0]) / 4 + 2 * x[1] + 3 * x[0] ** 2),
    "modulated": (3, 400, lambda x: sin(30 * pi * x[0]) * (x[1] - 0.5) + x[2]),
    "plane": (2, 200, lambda x: sin(15 * x[0] - 11 * x[1])),
    "pair": (8, 400, lambda x: sin(11 * x[0]) * cos(12 * x[5]) + x[2] + x[3] ** 2),
    "triple": (3, 500, lambda x: sin(9 * x[0]) * cos(9 * x[1]) * sin(9 * x[2])),
    "pair in a wide table": (30, 400, lambda x: sin(12 * x[7]) * cos(11 * x[20]) + x[2]),
}


@pytest.mark.parametrize("noise", [0.0, 0.1])
@pytest.mark.parametrize("name", WAVES)
def test_a_short_wave_is_fitted_to_within_the_noise(name, noise, rng):
    n_inputs, n_rows, function = WAVES[name]
    X, Z = rng.random((n_rows, n_inputs)), rng.random((1000, n_inputs))
    y = function(X.T)
    model = HDMRKernelSVR().fit(X, rng.normal(y, noise * y.std()))
    assert 1 - model.score(Z, function(Z.T)) < 1e-3 + 2 * noise**2


@pytest.mark.parametrize("amplitude", [0.3, 0.1, 0.03])
def test_a_wave_is_found_however_faint(amplitude, rng):
    def function(x):
        return 4 * x[0] + amplitude * cos(12 * x[1] + 13 * x[2])

    X, Z = rng.random((2, 400, 3))
    errors = HDMRKernelSVR().fit(X, function(X.T)).predict(Z) - function(Z.T)
    assert np.mean(errors**2) < 0.05 * amplitude**2 / 2


def test_the_indices_of_a_short_wave_are_the_analytic_ones(rng):
    X = rng.random((400, 3))
    model = HDMRKernelSVR(distributions=[(0, 1)] * 3).fit(X, sin(60 * pi * X[:, 0]) + 3 * X[:, 1])
    assert model.sobol_indices().first_order == pytest.approx([0.4, 0.6, 0], abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_short_wave_on_twenty_runs_is_not_taken_for_noise(seed):
    def function(X):
        return np.cos(5 * X[:, 0]) + 0.25 * np.sin(27 * X[:, 0])

    X, Z = sample_inputs([(0, 1)], 20, seed), np.linspace(0.05, 0.95, 200)[:, None]
    assert HDMRKernelSVR().fit(X, function(X)).score(Z, function(Z)) > 0.9999
