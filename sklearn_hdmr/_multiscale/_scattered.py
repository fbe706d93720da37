"""The adaptive rule for several inputs: keep a layer only if held-out error falls.

Least-squares counterparts of the layers run on held-out folds and choose each layer's ridge.
The SVR is then solved once, on all rows.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from sklearn.neighbors import NearestNeighbors

from .._solver import LowRankSystem, landmark_system
from .._typing import Floats, Mask
from .._validation import Rows
from ._layers import Fitted, Layer, constant_layer, gaussian_at
from ._signal import RESOLUTION, robust_scale
from ._soft_svr import TUBE, solve_soft_svr

_RIDGES = np.logspace(2, -8, 21)
_N_FOLDS = 5


def scattered_layers(rows: Rows, scales: Floats, epsilon: float | None) -> Iterator[Fitted]:
    """Fit a layer at each scale to what the coarser ones leave."""
    kept = ~_spikes(rows.X, rows.y)
    X, y, weights = rows.X[kept], rows.y[kept], rows.weights[kept] / rows.weights[kept].mean()
    offset = float(np.average(y, weights=weights))
    residual, folds = y - offset, _Folds(y, weights)
    tube = TUBE * float(np.std(y)) if epsilon is None else epsilon
    for scale in scales:
        layer, solution = constant_layer(), None
        if len(y) >= _N_FOLDS and np.ptp(y):
            points = X / scale
            candidates, system = landmark_system(gaussian_at, points)
            if choice := folds.offer(system):
                ridge, spread = choice[0], max(choice[1], RESOLUTION * float(np.ptp(y)))
                tube = TUBE * spread if epsilon is None else epsilon
                solution = solve_soft_svr(system, residual, ridge / weights, spread, tube)
                layer = Layer(
                    centres=points[candidates],
                    weights=system.landmark_coef(solution.coef),
                    intercept=solution.intercept,
                )
                residual = residual - system.multiply(solution.coef) - solution.intercept
            del system  # Two feature matrices at once would double the peak memory.
        layer["intercept"] += offset
        offset = 0.0
        yield Fitted(layer, tube, solution)


def _spikes(X: Floats, y: Floats) -> Mask:
    """Find the rows that stand far outside the spread of their neighbours."""
    if len(y) < 50:
        return np.zeros(len(y), dtype=bool)
    neighbours = y[NearestNeighbors(n_neighbors=10).fit(X).kneighbors(return_distance=False)]
    low, level, high = np.quantile(neighbours, [0.2, 0.5, 0.8], axis=1)
    typical = max(robust_scale(y - level), 0.01 * float(np.ptp(level)))
    return np.abs(y - level) > 6 * np.maximum(high - low, typical)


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
