"""The adaptive rule for several inputs: keep a layer only if held-out error falls.

Least-squares counterparts of the layers run on held-out folds and choose each layer's ridge.
The SVR is then solved once, on all rows. In a large field, the layers that would need many
landmarks go to a lattice instead.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from .._solver import Landmarks, LowRankSystem
from .._typing import Floats
from .._validation import Rows
from ._field import MAX_FIELD_INPUTS, Field
from ._layers import Fitted, Layer, constant_layer, evaluate, gaussian_at
from ._neighbours import spikes
from ._signal import RESOLUTION
from ._soft_svr import TUBE, solve_soft_svr

_RIDGES = np.logspace(2, -8, 21)
_N_FOLDS = 5
# Up to this many rows, every one can be a landmark, and so every layer is exact.
_FEW_ROWS = 2000
# The size of a feature matrix: 1 GB.
_MAX_ENTRIES = 125_000_000
# What a layer of a larger field may take before a lattice serves it better: landmarks, and
# entries in their feature matrix.
_FIELD_LANDMARKS, _FIELD_ENTRIES = 900, 25_000_000


def scattered_layers(rows: Rows, scales: Floats, epsilon: float | None) -> Iterator[Fitted]:
    """Fit a layer at each scale to what the coarser ones leave."""
    kept = ~spikes(rows.X, rows.y)
    X, y, weights = rows.X[kept], rows.y[kept], rows.weights[kept] / rows.weights[kept].mean()
    offset = float(np.average(y, weights=weights))
    residual, folds = y - offset, _Folds(y, weights)
    tube = TUBE * float(np.std(y)) if epsilon is None else epsilon
    field = None
    for scale in scales:
        layer, solution, points = constant_layer(), None, X / scale
        if field is None and np.ptp(y) and _needs_lattice(points):
            field = Field(X, weights, float(np.ptp(y)), epsilon)
        if field is not None:
            layer, tube = field.fit_layer(scale, residual)
            residual = residual - evaluate(layer, points)
        elif len(y) >= _N_FOLDS and np.ptp(y):
            centres, landmarks = _landmarks(points, min(_FEW_ROWS, _MAX_ENTRIES // len(points)))
            system = LowRankSystem(landmarks, gaussian_at(centres)(points))
            if choice := folds.offer(system):
                ridge, spread = choice[0], max(choice[1], RESOLUTION * float(np.ptp(y)))
                tube = TUBE * spread if epsilon is None else epsilon
                solution = solve_soft_svr(system, residual, ridge / weights, spread, tube)
                layer = Layer(
                    centres=centres,
                    weights=system.landmark_coef(solution.coef),
                    intercept=solution.intercept,
                )
                residual = residual - system.multiply(solution.coef) - solution.intercept
            del system  # Two feature matrices at once would double the peak memory.
        layer["intercept"] += offset
        offset = 0.0
        yield Fitted(layer, tube, solution)


def _needs_lattice(points: Floats) -> bool:
    """Tell whether this is a large field, at a scale that a few landmarks cannot carry."""
    if len(points) <= _FEW_ROWS or points.shape[1] > MAX_FIELD_INPUTS:
        return False
    rank = len(_landmarks(points, _FEW_ROWS)[0])
    return rank > min(_FIELD_LANDMARKS, _FIELD_ENTRIES / len(points))


def _landmarks(points: Floats, n_candidates: int) -> tuple[Floats, Landmarks]:
    """Return those of some random points that span the kernel, and their factor."""
    sample = points[np.random.default_rng(0).permutation(len(points))[:n_candidates]]
    landmarks = Landmarks.of(gaussian_at(sample)(sample))
    return sample[landmarks.chosen], landmarks


class _Folds:
    """Chains of least-squares layers, each fitted without one fold of the rows."""

    def __init__(self, y: Floats, weights: Floats) -> None:
        fold = np.random.default_rng(0).permutation(len(y)) % _N_FOLDS
        # One fold of many rows says as much as five folds of a few.
        self.held_out = np.arange(np.clip(2500 // len(y), 1, _N_FOLDS))[:, None] == fold
        self.weights = weights
        self.residuals: Floats = np.tile(
            y - np.average(y, weights=weights), (len(self.held_out), 1)
        )

    def offer(self, system: LowRankSystem) -> tuple[float, float] | None:
        """Add the layer if it helps, and return its ridge and the size of its training errors."""
        trials = np.array(
            [
                _ridge_residuals(system, residual, self.weights * ~held)
                for residual, held in zip(self.residuals, self.held_out, strict=True)
            ]
        )
        weights = np.broadcast_to(self.weights, self.held_out.shape)[self.held_out]
        losses = weights[:, None] * trials[self.held_out] ** 2
        errors = losses.mean(axis=0)
        stiffest = int(np.argmax(errors <= 1.005 * errors.min()))
        gains = weights * self.residuals[self.held_out] ** 2 - losses[:, stiffest]
        if gains.mean() <= gains.std() / np.sqrt(len(gains)):
            return None
        self.residuals = trials[:, :, stiffest]
        spread = np.sqrt(np.mean((self.weights * self.residuals**2)[~self.held_out]))
        return float(_RIDGES[stiffest]), float(spread)


def _ridge_residuals(system: LowRankSystem, y: Floats, weights: Floats) -> Floats:
    """Return what ridge regression leaves of y, with a column for each ridge."""
    values, vectors = linalg.eigh(system.normal_matrix(weights), driver="evd", overwrite_a=True)
    loads = system.project(weights * y) @ vectors
    coef = vectors @ (loads[:, None] / (np.maximum(values, 0)[:, None] + _RIDGES))
    return y[:, None] - system.expand(coef)
