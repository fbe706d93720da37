"""What only huge or extreme data would reach, on small signals with private limits lowered."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR
from sklearn_hdmr._multiscale import _points
from sklearn_hdmr._multiscale._layers import _adaptive, _stages

GRID = np.linspace(0, 2, 2001)


def test_layers_beyond_the_joint_fit_follow_one_at_a_time(signals, rng, monkeypatch):
    monkeypatch.setattr(_adaptive, "_JOINT_WEIGHTS", (200, 200, 200))
    truth = signals["doppler"](GRID)
    model = HierarchicalSVR().fit(GRID[:, None], rng.normal(truth, 0.05))
    mean, std = model.predict(GRID[:, None], return_std=True)
    assert any(map(np.any, model._model["fits"][0]["spread"]["posteriors"]))
    assert np.sqrt(np.mean((mean - truth) ** 2)) < 0.025
    assert 0.92 < np.mean(np.abs(rng.normal(truth, 0.05) - mean) < 1.96 * std) < 0.98


def test_a_solver_that_stops_short_says_so(signals, monkeypatch):
    monkeypatch.setattr(_stages, "_MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        HierarchicalSVR().fit(GRID[:, None], signals["chirp"](GRID))


def test_the_blocks_of_a_selector_count_as_one_input(monkeypatch, wave):
    monkeypatch.setattr(_points, "MAX_ROWS", (1000, 100, 100))
    piped = make_pipeline(FFTScaleSelector(), HierarchicalSVR("precomputed")).fit(*wave)
    assert piped.score(*wave) > 0.98
