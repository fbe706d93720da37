"""Find the short waves that a tuned form has taken for noise, and tune it again to see them.

The residuals are expanded in the cosines cos(π k u) of each input's rank u, and in products of two
or three such. Were they noise, each squared coefficient would have the mean 1. If the first N have
the mean m, then giving those a variance of their own gains N (m − 1 − log m) / 2 in log likelihood.
The best number of cosines tells how short a kernel must be, and how close its knots.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._floats import TINY
from ..._typing import Floats, Indices
from ._comparison import MEASURED, likeliest
from ._search import Optimum, Search

# In log likelihood: more than noise gains in one subset of the inputs, in a box of any size.
_CLEAR_GAIN = 8.0
# A Gaussian kernel that follows k cosines has about the length `_LENGTH` / k, and needs
# `_KNOTS` × k knots.
_LENGTH, _KNOTS = 2.0, 3


class _Scan(NamedTuple):
    """The cosines of the first input of a wave and of each other, and the most inputs to search."""

    n_first: int
    n_other: int
    max_inputs: float


# For waves in one, two and three inputs. The cost grows as that power of the number of inputs.
_SCANS = _Scan(170, 0, np.inf), _Scan(64, 12, 64), _Scan(6, 6, 12)


class Wave(NamedTuple):
    """Its gain in log likelihood, and the number of cosines by the position of each input."""

    gain: float
    counts: dict[int, int]


def find_waves(search: Search, form: Optimum) -> list[Wave]:
    """Return the clear waves in the form's residuals, from the weakest to the strongest."""
    if form.unexplained <= MEASURED:
        return []
    ranks, n_rows = _ranks(search), len(search.rows)
    angles = np.outer((np.arange(n_rows) + 0.5) / n_rows, np.arange(1, _SCANS[0].n_first + 1))
    cosines = 2**0.5 * np.cos(np.pi * angles, dtype=np.float32)
    residuals = form.likelihood.coef / np.sqrt(search.weights[search.rows])
    loads = (residuals / (np.linalg.norm(residuals) + TINY)).astype(np.float32)
    waves = []
    for n_others, scan in enumerate(_SCANS):
        if not n_others < len(ranks) <= scan.max_inputs:
            break
        others = list(combinations(ranks, n_others))
        factors = {i: cosines[own, : scan.n_other].T for i, own in ranks.items()}
        loaded = np.array([reduce(_outer, (factors[i] for i in own), loads) for own in others])
        # Selecting a subset of the inputs costs the logarithm of their number in evidence.
        least = _CLEAR_GAIN + np.log(len(ranks) * len(others))
        for first, own in ranks.items():
            coef = np.tensordot(loaded, cosines[own, : scan.n_first], 1)
            gains = _gains(coef**2, n_rows)
            for k in np.flatnonzero(gains.reshape(len(others), -1).max(axis=1) > least):
                if first not in others[k]:
                    box = np.add(np.unravel_index(gains[k].argmax(), gains[k].shape), 1).tolist()
                    counts = dict(zip((*others[k], first), box, strict=True))
                    waves.append(Wave(float(gains[k].max()), counts))
    return sorted(waves, key=lambda wave: wave.gain)


def resolving(search: Search, waves: Sequence[Wave]) -> Search:
    """Return the search with enough knots for the waves."""
    knots = list(search.knots)
    for wave in reversed(waves):
        for position, count in wave.counts.items():
            knots[position] = knots[position].refined(_KNOTS * count)
    return replace(search, knots=knots)


def with_short_lengths(search: Search, best: Optimum, waves: Sequence[Wave]) -> Optimum:
    """Tune the form again from the lengths of the waves that join inputs. Return the better."""
    # Each input takes its length from its strongest wave, which comes last.
    counts = {i: n for wave in waves if len(wave.counts) > 1 for i, n in wave.counts.items()}
    if not counts:
        return best
    start = best.template.copy()
    for position, count in counts.items():
        start.inputs[position].shared.families()[0].set_params(length_scale=_LENGTH / count)
    return likeliest([best, search.run(best.template, start, target=best.loss)])


def _ranks(search: Search) -> dict[int, Indices]:
    """Return the ranks of the rows along each input that has a coordinate."""
    # Ties are broken at random, since the order of the rows may follow another input.
    shuffled = np.random.default_rng(0).permutation(len(search.rows))
    return {
        position: np.lexsort([shuffled, own.x[search.rows]]).argsort()
        for position, own in enumerate(search.knots)
        if own.is_curve
    }


def _outer(left: Floats, right: Floats) -> Floats:
    """Return all products of two sets of functions, which have the rows along their last axis."""
    return left[..., None, :] * right


def _gains(squares: Floats, n_rows: int) -> Floats:
    """Return the gain of each box of leading coefficients, along all axes but the first."""
    sums, sizes = squares, np.ones_like(squares[:1])
    for axis in range(1, squares.ndim):
        sums, sizes = sums.cumsum(axis), sizes.cumsum(axis)
    means = np.maximum(sums / sizes, 1)
    # With as many coefficients as rows, any residuals would be a wave.
    return sizes * (means - 1 - np.log(means)) / 2 * (2 * sizes <= n_rows)
