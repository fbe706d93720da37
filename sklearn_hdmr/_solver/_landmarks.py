"""Choose the rows on which a solution for many rows is expanded, and no more than it needs."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import linalg

from .._typing import Floats, Indices
from ._systems import JITTER, Landmarks, LowRankSystem

_CANDIDATES, _MAX_LANDMARKS = 4500, 3000
# The size of a feature matrix: 2.4 GB.
MAX_ENTRIES = 300_000_000

KernelAt: TypeAlias = Callable[[Floats], Callable[[Floats], Floats]]
"""Given centres, the function from rows to their kernel matrix against those centres."""


def choose_landmarks(
    kernel_at: KernelAt, X: Floats, y: Floats, bound: Floats, epsilon: float, shuffled: Indices
) -> tuple[Indices, Landmarks]:
    """Return the rows that serve as landmarks, and their factor. `shuffled` lists all rows."""
    candidates = _candidates(X, shuffled)
    # What the landmarks leave of the kernel is too faint for this many rows to show.
    faint = 20 * epsilon / float(bound.sum())
    landmarks = Landmarks.of(kernel_at(X[candidates])(X[candidates]), faint).first(_MAX_LANDMARKS)
    for size in (_MAX_LANDMARKS // 8, _MAX_LANDMARKS // 4, _MAX_LANDMARKS // 2):
        if size >= len(landmarks.chosen):
            break
        fewer, rows = landmarks.first(size), shuffled[: MAX_ENTRIES // size]
        cross = kernel_at(X[candidates[fewer.chosen]])(X[rows])
        if _has_run_dry(LowRankSystem(fewer, cross), y[rows], bound[rows], epsilon):
            landmarks = fewer
        del cross  # Two feature matrices at once would double the peak memory.
    return candidates[landmarks.chosen], landmarks


def _has_run_dry(system: LowRankSystem, y: Floats, bound: Floats, epsilon: float) -> bool:
    """Tell whether only noise is left, and the later half of the landmarks explains nothing."""
    unit = np.ptp(y) or 1.0
    y = (y - y.mean()) / unit
    precision = 1 / (epsilon / bound + JITTER * system.norm + 1e-100)
    normal = system.normal_matrix(precision) + np.eye(len(system.root))
    root = linalg.cholesky(normal, lower=True)
    # Huber's pseudo-observations, or a few outliers would pass for strong noise.
    observed = y
    for _ in range(10):
        fit = system.expand(linalg.cho_solve((root, True), system.project(precision * y)))
        reach = 8 * np.median(np.abs(observed - fit))
        y = observed.clip(fit - reach, fit + reach)
        intercept = np.average(y - fit, weights=precision)
        observed, y = observed - intercept, y - intercept
    explained = linalg.solve_triangular(root, system.project(precision * y), lower=True) ** 2
    noise = (precision @ y**2 - explained.sum()) / len(y)
    # The tube is 0.6 of the noise that tuning found, so nearly two tubes means finer structure.
    if noise / precision.mean() > (1.9 * epsilon / unit) ** 2:
        return False
    later = slice(len(root) // 2, None)
    by_chance = 1 - root.diagonal()[later] ** -2.0
    limit = by_chance.sum() + 3 * np.sqrt(2 * by_chance @ by_chance)
    return bool(explained[later].sum() < noise * limit)


def _candidates(X: Floats, shuffled: Indices) -> Indices:
    """Return random rows, led by those with the ends of a column or a value that is rare in it."""
    rarity = np.full(len(X), np.inf)
    for x in X[shuffled].T:
        values, first, counts = np.unique(x, return_index=True, return_counts=True)
        chosen = slice(None) if len(values) <= _CANDIDATES // 2 else [0, -1]
        rarity[first[chosen]] = np.minimum(rarity[first[chosen]], counts[chosen])
    rare = np.flatnonzero(np.isfinite(rarity))
    rare = rare[np.argsort(rarity[rare], kind="stable")[: _CANDIDATES // 2]]
    return shuffled[np.r_[rare, np.setdiff1d(np.arange(len(X))[:_CANDIDATES], rare)][:_CANDIDATES]]
