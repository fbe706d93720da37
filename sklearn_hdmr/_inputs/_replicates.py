"""Rows that repeat each other, exactly or but for rounding, and so cannot vouch for each other."""

from itertools import accumulate
from operator import mul

import numpy as np
from scipy import ndimage

from .._typing import Floats, Indices, Mask
from ._targets import Rows

# Two values of a column are one number, rounded in two ways, if the gap between them is below
# these shares of the gaps around it and of the column's range.
_SHARE_OF_GAPS, _SHARE_OF_RANGE = 0.1, 1e-3
# The number of gaps whose mean is the size of those around a value.
_GAPS_AROUND = 21
# The gaps around a value count as no more than this many times those on its denser side.
_LOPSIDED = 3.0
# A copy with more decimal digits than this differs by less than tuning can see.
_ROUNDED_DIGITS = 9
# The folds of the cross-validation. With fewer points than folds, rows are held out one by one.
N_FOLDS = 5


def point_numbers(X: Floats) -> Indices:
    """Return the number of each row's point, counting from 0 in the order of the rows."""
    numbers = np.zeros(len(X), dtype=np.intp)
    for x in X.T:
        own = _value_numbers(x)
        _, first, numbers = np.unique(
            numbers * (own.max() + 1) + own, return_index=True, return_inverse=True
        )
        if len(first) == len(X):
            break
    return np.argsort(np.argsort(first))[numbers]


def fills_grid(X: Floats, n_points: int) -> bool:
    """Tell whether the points fill most of a grid, on which independent draws repeat each other."""
    grid_sizes = accumulate((int(_value_numbers(x).max()) + 1 for x in X.T), mul)
    return all(size < 2 * n_points for size in grid_sizes)


def held_out_units(X: Floats) -> Indices:
    """Return a number for each row. Rows with the same number are held out together.

    Replicates are, unless new rows would repeat their points too, or there are hardly any points.
    """
    points = point_numbers(X)
    n_points = int(points.max()) + 1
    return np.arange(len(X)) if n_points < N_FOLDS or fills_grid(X, n_points) else points


def observations(rows: Rows) -> Rows:
    """Return the separate observations, from which the noise can be estimated.

    A rounded copy of a row says as little about the noise as an exact one, and is merged likewise.
    The least rounded copy stands for the others, so that adding copies changes nothing.
    """
    table = np.column_stack([rows.X, rows.y])
    numbers, n_rounded = point_numbers(table), np.zeros(len(table))
    has_copy = np.bincount(numbers)[numbers] > 1
    n_rounded[has_copy] = _is_rounded(table[has_copy]).sum(axis=1)
    order = np.argsort(n_rounded, kind="stable")
    merged = rows.take(order[np.unique(numbers[order], return_index=True)[1]])
    merged = merged._replace(weights=np.bincount(numbers, rows.weights).astype(float))
    return merged.with_ties_restored(int(point_numbers(merged.X).max()) + 1)


def _is_rounded(values: Floats) -> Mask:
    """Tell which values fit in single precision, or in a few decimal digits."""
    with np.errstate(all="ignore"):
        digits = values * 10 ** (_ROUNDED_DIGITS - np.ceil(np.log10(np.abs(values))))
        return (values.astype(np.float32) == values) | (np.abs(digits - np.rint(digits)) < 1e-6)


def _value_numbers(x: Floats) -> Indices:
    """Return the rank of each value among those that differ by more than rounding."""
    values, position = np.unique(x, return_inverse=True)
    gaps = np.diff(values[~np.isnan(values)])
    around = ndimage.uniform_filter1d(gaps, _GAPS_AROUND)
    # A wide gap between two clusters would pass their nearest values off as copies. It lies on one
    # side of them only, whereas copies have true gaps on both sides.
    for origin in (-(_GAPS_AROUND // 2), _GAPS_AROUND // 2):
        one_side = ndimage.uniform_filter1d(gaps, _GAPS_AROUND, origin=origin)
        around = np.minimum(around, _LOPSIDED * one_side)
    tolerance = np.minimum(_SHARE_OF_GAPS * around, _SHARE_OF_RANGE * gaps.sum())
    is_new = np.ones(len(values), dtype=bool)
    is_new[1 : len(gaps) + 1] = gaps > tolerance
    return np.cumsum(is_new)[position] - 1
