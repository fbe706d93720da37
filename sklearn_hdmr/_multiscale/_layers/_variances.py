"""Variances that are one level everywhere, except where the likelihood demands more.

The variances of a layer's weights, and that of the noise, are sums v = Σ uₖ hₖ of hat functions of
many widths, with uₖ ≥ 0. The prior charges each hat in use a cost, so that at a maximum

    energy under hₖ = degrees of freedom under hₖ + cost × (share of them that is still in doubt).

A hat over N degrees of freedom is therefore in use only if its energy exceeds chance by about
2√(cost × N) + cost, which is about equally unlikely at every width.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ..._arrays import TINY, Floats
from ..._solver import padded, spline_taps, tap_matrix, touched_cells

# The width of the narrowest hats, in positions, and the factor from each width to the next.
NARROWEST, _WIDENING = 2.0, 4.0
# The cost of a local hat, at which chance brings it into use about once in 10,000 tries
LOCAL_COST = 8.0
# The share of the cost that a hat escapes once the data has determined all that it covers
_RELIEF = 0.8
# MacKay steps in one update. The costs rise to their full size over the first _RAMP_STEPS, or hats
# that share one feature would each be too weak to stay.
_N_STEPS, _RAMP_STEPS = 14, 7
# The degrees of freedom below which a hat is idle
_IDLE_FREEDOM = 0.03
# In a damped update, a hat that was idle starts from this share of its undamped size.
_NEW_HAT_SHARE = 0.25
# An idle hat is tried once its energy exceeds chance by this share of 2√(cost × N) + cost.
_ADMISSION = 0.8


class Observed(NamedTuple):
    """Mean squares that are distributed as (variance + rest) χ²(freedom) / freedom."""

    squares: Floats
    rest: Floats
    freedom: Floats


class LocalVariances:
    """The hats, as a matrix with a row for each variance, and the size and the cost of each."""

    def __init__(self, hats: sparse.csc_array, costs: Floats, sizes: Floats | None = None) -> None:
        self.hats, self.costs = hats, costs
        self.sizes = np.zeros(len(costs)) if sizes is None else sizes

    @classmethod
    def uniform(cls, size: int, variance: float, cost: float = 0.0) -> Self:
        """Return one variance for all."""
        return cls(sparse.csc_array(np.ones((size, 1))), np.array([cost]), np.array([variance]))

    @classmethod
    def joined(cls, parts: Sequence[LocalVariances]) -> Self:
        """Return the parts one after another."""
        starts = np.cumsum([0] + [part.hats.shape[0] for part in parts])
        blocks = [
            sparse.csc_array(
                (hats.data, hats.indices + int(start), hats.indptr), (starts[-1], hats.shape[1])
            )
            for hats, start in zip((part.hats for part in parts), starts, strict=False)
        ]
        costs, sizes = zip(*((part.costs, part.sizes) for part in parts), strict=True)
        return cls(
            sparse.hstack(blocks, format="csc"), np.concatenate(costs), np.concatenate(sizes)
        )

    @property
    def values(self) -> Floats:
        """The variances."""
        return self.hats @ self.sizes

    def update(self, seen: Observed, *, admit: bool = True, fall: float | None = None) -> None:
        """Raise the posterior. Idle hats can come into use only with `admit`.

        Where other variances change at the same time and can stand in for these, all would
        overshoot. So `fall` damps the step: a size becomes √(old × max(new, old / fall)).
        """
        before = self.sizes.copy()
        start = self._with_new_hats(seen) if admit else self.sizes
        used = np.flatnonzero(start)
        self.sizes = np.zeros(len(start))
        if not len(used):
            return
        hats, costs = self.hats[:, used], self.costs[used]
        sizes, rates = _maximise(hats, start[used], costs, seen)
        if fall:
            before = np.where(before[used] > 0, before[used], _NEW_HAT_SHARE * sizes)
            sizes = np.sqrt(before * np.maximum(sizes, before / fall))
        is_kept = sizes * rates > _IDLE_FREEDOM * np.minimum(costs, 1)
        self.sizes[used] = sizes * is_kept

    def _with_new_hats(self, seen: Observed) -> Floats:
        """Return the sizes, with a step of Fisher scoring for the idle hats that could stay."""
        total = seen.rest + self.values
        rates = (seen.freedom / total) @ self.hats
        excess = (seen.freedom * seen.squares / total**2) @ self.hats - rates
        curvatures = (seen.freedom / total**2) @ squared(self.hats) + TINY
        share = np.minimum(self.costs * curvatures / (rates**2 + 1e-280), 1e6)
        is_due = excess > _ADMISSION * rates * (share + 2 * np.sqrt(share))
        return np.where(
            is_due & (self.sizes * rates < _IDLE_FREEDOM / 3), excess / curvatures, self.sizes
        )


def hat_functions(positions: Floats) -> tuple[sparse.csc_array, int]:
    """Return hats on non-negative positions about 1 apart, and the number of the narrowest.

    They come by ascending width, and the last is flat.
    """
    levels, width = [], NARROWEST
    while (2 * width) ** positions.shape[1] < len(positions):
        points = positions / width
        keys = padded(touched_cells(points, 2), 2)
        levels.append(tap_matrix(*spline_taps(keys, points, 2), len(keys)).tocsc())
        width *= _WIDENING
    flat = sparse.csc_array(np.ones((len(positions), 1)))
    return sparse.hstack([*levels, flat], format="csc"), levels[0].shape[1] if levels else 0


def ranged(values: Floats) -> Floats:
    """Map values onto [0, 1]."""
    return (values - values.min()) / (np.ptp(values) or 1.0)


def squared(matrix: sparse.sparray) -> sparse.sparray:
    """Return the square of each entry of a compressed matrix, without copying its indices."""
    return type(matrix)((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)


def _maximise(
    hats: sparse.csc_array, sizes: Floats, costs: Floats, seen: Observed
) -> tuple[Floats, Floats]:
    """Take MacKay's steps. Return the sizes, and the degrees of freedom per unit of each."""
    gather, gather_squared = hats.T, squared(hats).T
    for step in range(_N_STEPS):
        total = seen.rest + hats @ sizes
        shares = seen.freedom / total
        energy, rates = sizes * (gather @ (shares * seen.squares / total)), gather @ shares
        freedom = sizes * rates
        if step % 2 == 0:
            curvatures = gather_squared @ (shares / total)
            charges = costs * (1 - _RELIEF * sizes * curvatures / (rates + TINY))
        sizes = sizes * energy / (freedom + min(step / _RAMP_STEPS, 1) * charges + 1e-30)
        sizes[sizes * rates < 1e-12] = 0
    return sizes, rates
