"""Scan a fit's residuals for what it has missed: wiggles, waves and columns.

The residuals are expanded in the cosines cos(π k u) of each input's rank u, and in products of two
or three such. Were they noise, each squared coefficient would have the mean 1. If the first N have
the mean m, then giving those a separate variance gains N (m − 1 − log m) / 2 in log likelihood.
The best N tells how short a kernel must be, and m how strong.

Tied values share their mean cosine, so levels and missing values need no other test.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from ..._arrays import TINY, Floats, Indices

# The most cosines of each input, in an effect of one, two and three inputs
_BOXES = (192,), (12, 64), (6, 6, 6)
# Boxes shrink to keep within _COEFFICIENTS_PER_ROW. Rows are left out to keep within _MAX_WORK
# multiplications.
_COEFFICIENTS_PER_ROW, _MAX_WORK = 1000, 1e10


class Effect(NamedTuple):
    """A component that the residuals hold."""

    gain: float
    """The gain in log likelihood, less a penalty for the search."""
    n_cosines: dict[int, int]
    """The number of cosines along each input of the effect, by the input's position."""
    share: float
    """The effect's share of the residuals' variance."""


class Ranks:
    """The rank of each row along one input, in bins that resolve the shortest cosine."""

    def __init__(self, x: Floats) -> None:
        _, levels, counts = np.unique(x, return_inverse=True, return_counts=True)
        coarse = (counts.cumsum() - counts) * (3 * _BOXES[0][0]) // len(x)
        self.bins: Indices = np.unique(coarse, return_inverse=True)[1][levels].astype(np.int16)
        self.mass = np.bincount(self.bins) / len(x)

    def cosines(self, count: int) -> Floats:
        """Return the mean of each cosine over each bin, of shape (count, n_bins)."""
        rates = np.pi * np.arange(1, count + 1)[:, None]
        edges = np.r_[0, self.mass.cumsum()]
        integrals = np.sin(rates * edges, dtype=np.float32) / rates.astype(np.float32)
        return np.diff(integrals) * (2**0.5 / self.mass).astype(np.float32)


def scan(ranks: Sequence[Ranks], residuals: Floats) -> list[Effect]:
    """Return the effects that gain more than their selection costs, from the strongest down."""
    effects: list[Effect] = []
    residuals = residuals - residuals.mean()
    budget = min(_COEFFICIENTS_PER_ROW * len(residuals), (_COEFFICIENTS_PER_ROW * _MAX_WORK) ** 0.5)
    for order, largest in enumerate(_BOXES[: len(ranks)], start=1):
        n_sets, n_rows, shrink = len(ranks) ** order / order, len(residuals), 1.0
        if order > 1:
            shrink = min(budget / n_sets / prod(largest), 1) ** (1 / order)
        if shrink * largest[-1] >= 1:
            box = [max(min(int(shrink * side), n_rows // 2), 1) for side in largest]
            n_rows = int(_MAX_WORK / n_sets / prod(box)) if order > 1 else n_rows
            effects += _effects(ranks, residuals[:n_rows], box, n_sets)
    return sorted(effects, key=lambda effect: -effect.gain)


def _effects(
    ranks: Sequence[Ranks], residuals: Floats, box: list[int], n_sets: float
) -> Iterator[Effect]:
    """Yield the best leading part of the box, for each set of inputs in which it gains."""
    n_rows, loads = len(residuals), residuals / (np.linalg.norm(residuals) + TINY)
    # For each side of the box: the counts that are tried, and which cosines each one includes
    counts = [np.unique(np.geomspace(1, side, 1 + int(2 * np.log2(side))).round()) for side in box]
    included = [
        (tried[:, None] > np.arange(side)).astype(np.float32)
        for tried, side in zip(counts, box, strict=True)
    ]
    # A priori, the probability of a count is proportional to 1 / count.
    cost = np.log(n_sets) + reduce(np.add.outer, [1 + np.log(tried) for tried in counts])
    variances = np.array([rank.cosines(box[-1]) ** 2 @ rank.mass for rank in ranks], np.float32)
    sizes = [variances[:, :side] @ mask.T for mask, side in zip(included, box, strict=True)]
    for inputs, coef in _coefficients(ranks, loads.astype(np.float32), box):
        sums, size = np.square(coef, out=coef), np.ones(len(coef), np.float32)
        for axis, mask in enumerate(included):
            sums = np.tensordot(sums, mask, (1, 1))
            size = np.einsum("s...,sk->s...k", size, sizes[axis][inputs[:, axis]])
        means = np.maximum(sums / np.maximum(size, 1), 1)
        # With as many coefficients as rows, any residuals would be an effect.
        gains = np.maximum(size, 1) * (means - 1 - np.log(means)) / 2 * (2 * size <= n_rows) - cost
        for k in np.flatnonzero(gains.reshape(len(gains), -1).max(axis=1) > 0):
            best = np.unravel_index(gains[k].argmax(), gains[k].shape)
            n_cosines = {
                int(i): int(tried[j]) for i, tried, j in zip(inputs[k], counts, best, strict=True)
            }
            share = float(sums[k][best] - size[k][best]) / n_rows
            yield Effect(float(gains[k][best]), n_cosines, share)


def _coefficients(
    ranks: Sequence[Ranks], loads: Floats, box: list[int]
) -> Iterator[tuple[Indices, Floats]]:
    """Yield sets of inputs, and for each a box of the coefficients of the loads."""
    positions = np.arange(len(ranks))
    if len(box) == 1:
        mains = [rank.cosines(box[0]) @ np.bincount(rank.bins, loads) for rank in ranks]
        yield positions[:, None], np.array(mains, np.float32)
        return
    cosines = np.array([rank.cosines(box[-1])[:, rank.bins[: len(loads)]] for rank in ranks])
    for first in positions:
        loaded, others = cosines[first, : box[0]] * loads, np.delete(positions, first)
        if len(box) == 2:
            coef = (cosines.reshape(-1, len(loads)) @ loaded.T).reshape(len(ranks), *box[::-1])
            yield np.column_stack([np.full_like(others, first), others]), coef[others].mT
        elif len(later := cosines[first + 1 :]) > 1:
            flat = later.reshape(-1, len(loads))
            coef = (loaded[:, None] * flat).reshape(-1, len(loads)) @ flat.T
            second, third = np.triu_indices(len(later), 1)
            coef = coef.reshape(box[0], *later.shape[:2] * 2)[:, second, :, third]
            yield first + np.column_stack([0 * second, second + 1, third + 1]), coef
