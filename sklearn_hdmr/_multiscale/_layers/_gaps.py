"""Wide gaps: the jumps that they may hide, and keeping the bumps near the range of y there.

Exact data that falls steeply into a gap from both sides is continued smoothly, to any depth.
Splines that lie wholly within the gap cancel the overshoot, and touch no row.
"""

import numpy as np
from scipy import special

from ..._arrays import TINY, Floats, Indices
from ..._solver import padded
from .._spectra import Background, Signal
from ._terms import Term, evaluate, new_term, spline_order, spline_pitch

# A wide gap exceeds both _SHARE_OF_SPAN × the span and _MIN_SPACINGS × the median spacing.
_SHARE_OF_SPAN, _MIN_SPACINGS = 0.02, 10
# How far the bumps may go beyond the range of y, as a share of it, and the splines across a gap
_OVERSHOOT, _CELLS = 0.2, 64
# In log evidence: the prior odds against a jump in a gap, and the choice of its size
_JUMP_COST = 7.0


def wide_gaps(x: Floats) -> Indices:
    """Return the position before each wide gap in the ascending x."""
    gaps = np.diff(x)
    usual = np.median(gaps[gaps > 0]) if gaps.any() else 0.0
    return np.flatnonzero(gaps > max(_SHARE_OF_SPAN * np.ptp(x), _MIN_SPACINGS * usual))


def hidden_jumps(signal: Signal) -> Floats:
    """Return the ends of each wide gap, and the RMS size of the jump that it may hide."""
    x, y, weights = signal
    if not len(before := wide_gaps(x)):
        return np.empty((0, 3))
    background = Background.of((x - x[0]) / np.ptp(x), weights, y)
    columns = np.c_[np.arange(len(x))[:, None] > before, y]
    products = columns.T @ background.precision(columns)
    loads, information = products[:-1, -1], products.diagonal()[:-1].clip(TINY)
    gains = loads**2 / information / 2 / max(products[-1, -1] / len(x), TINY)
    sizes = np.abs(loads / information) * np.sqrt(special.expit(gains - _JUMP_COST))
    return np.c_[x[before], x[before + 1], sizes]


def restraints(terms: list[Term], x: Floats, y: Floats) -> list[Term]:
    """Return a further term for each gap in the ascending x where the terms stray too far."""
    order = spline_order(1)
    slow = [term for term in terms if not (term["frequency"] or "column" in term)]
    if len(slow) < 2:
        return []
    margin, found = _OVERSHOOT * np.ptp(y), []
    for before in wide_gaps(x):
        scale = float(x[before + 1] - x[before]) / _CELLS / spline_pitch(1.0, 1)
        first, last = x[before : before + 2] / spline_pitch(scale, 1)
        cells = np.arange(int(first) + order, int(last), dtype=np.int64)
        centres = (cells + 1 - order / 2) * spline_pitch(scale, 1)
        values = np.sum([evaluate(term, centres[:, None]) for term in slow], axis=0)
        edges = np.sum([evaluate(term, x[before : before + 2, None]) for term in slow], axis=0)
        # Beside a tone, the bumps can lie at a level that no sample has.
        low, high = min(y.min(), *edges) - margin, max(y.max(), *edges) + margin
        if (excess := values - values.clip(low, high)).any():
            keys = padded(cells, order)
            culprit = max(slow, key=lambda term: np.ptp(evaluate(term, centres[:, None])))
            found.append(new_term(culprit["layer"], "splines", keys, scale))
            found[-1]["weights"][keys.searchsorted(cells)] = -excess
    return found
