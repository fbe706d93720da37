"""Find the columns of a wide table that need more than a linear effect."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from ..._arrays import Floats
from ._rule import Score, is_better
from ._scan import Effect, Ranks, scan

# A wider table is screened. At most 24 columns are kept, and at most 12 are added in one round.
MAX_UNSCREENED = 48
_ROUNDS = 6


class Screened(NamedTuple):
    """The columns that are kept, and the sum of the linear effects of the others."""

    kept: list[int]
    lines: Floats
    """The leave-one-out prediction of the linear effects at each row."""
    ridge: float
    """The noise over the weight of a line. It is infinite if the lines explain nothing."""


def screen(
    X: Floats,
    y: Floats,
    weights: Floats,
    held_out_errors: Callable[[list[int], Floats, Sequence[Effect]], Floats],
) -> Screened:
    """Add columns by scans. Each scans the residuals of those kept, and so sees fainter effects.

    `held_out_errors` fits a target on some columns, from a start that has some effects.
    """
    ranks, fit_lines = list(map(Ranks, X.T)), _ridge_regression(X, weights)
    kept: list[int] = []
    seen: list[Effect] = []
    errors, lines = y, np.zeros_like(y)
    for number in range(_ROUNDS):
        targets = [errors, errors - lines] if lines.any() else [errors]
        effects = [
            effect for target in targets for effect in scan(ranks, target * np.sqrt(weights))
        ]
        found = list(dict.fromkeys([*kept, *(i for effect in effects for i in effect.n_cosines)]))
        found = found[: min(MAX_UNSCREENED // 2, len(kept) + MAX_UNSCREENED // 4)]
        if number and found == kept:
            break
        kept, seen = found, seen + effects
        lines, ridge = fit_lines(errors := held_out_errors(kept, y, seen), kept)
    if lines.any():
        lines, ridge = fit_lines(held_out_errors(kept, y - lines, seen) + lines, kept)
    return Screened(sorted(kept), lines, ridge)


def _ridge_regression(
    X: Floats, weights: Floats
) -> Callable[[Floats, list[int]], tuple[Floats, float]]:
    """Return the function that fits a line in every column, with the likeliest ridge.

    It returns the leave-one-out fit less the lines of the kept columns, and that ridge.
    """
    roots = np.sqrt(weights)
    # In single precision, and a column at a time, since X may fill much of the memory
    lines = np.empty(X.shape, np.float32, order="F")
    for line, x in zip(lines.T, X.T, strict=True):
        centred = np.nan_to_num(x - np.nansum(x) / max(np.isfinite(x).sum(), 1))
        line[:] = roots * centred / (centred.std() or 1.0)
    axes, sizes, loads = linalg.svd(lines, full_matrices=False, check_finite=False)
    ridges = len(X) * np.logspace(-6, 3, 37)
    shares = sizes[:, None] ** 2 / (sizes[:, None] ** 2 + ridges)
    leverages = np.minimum(axes**2 @ shares.astype(np.float32) + 1 / len(X), 1 - 1e-6)

    def fit(target: Floats, kept: list[int]) -> tuple[Floats, float]:
        target = roots * (target - np.average(target, weights=weights))
        along = target.astype(np.float32) @ axes
        residuals = target[:, None] - axes @ (shares * along[:, None]).astype(np.float32)
        occam = -np.log1p(-shares).sum(axis=0) / len(X)
        log_variances = np.log(target @ residuals / len(X) + 1e-30) + occam
        best = log_variances.argmin()
        errors = residuals[:, best] / (1 - leverages[:, best])
        none = Score(float(np.log(np.mean(target**2) + 1e-30)), target)
        if is_better(Score(log_variances[best], errors, 1), none):
            coef = (along * sizes / (sizes**2 + ridges[best])) @ loads
            return (target - errors - lines[:, kept] @ coef[kept]) / roots, float(ridges[best])
        return np.zeros(len(X)), np.inf

    return fit
