"""Replicates: rows that are equal, exactly or up to rounding, and so cannot validate each other."""

from itertools import accumulate
from operator import mul

import numpy as np
from scipy import ndimage

from .._arrays import Floats, Indices, Mask
from ._targets import Rows

# Two values of a column are one number, rounded in two ways, if the gap between them is below
# _SHARE_OF_GAPS times the local gap, and below _SHARE_OF_RANGE times the column's range.
_SHARE_OF_GAPS, _SHARE_OF_RANGE = 0.1, 1e-3
# The local gap at a value is the mean of this many gaps around it.
_GAPS_AROUND = 21
# The local gap is capped at this many times the mean gap on the denser side of the value.
_MAX_GAP_RATIO = 3.0
# A value with more significant digits counts as unrounded: tuning cannot see its rounding error.
_ROUNDED_DIGITS = 9
# The folds of the cross-validation. With fewer points than folds, rows are held out one by one.
N_FOLDS = 5


def point_numbers(X: Floats) -> Indices:
    """Label each row by its distinct point, counting from 0 in order of first appearance."""
    numbers = np.zeros(len(X), dtype=np.intp)
    for x in X.T:
        ranks = _value_numbers(x)
        _, first, numbers = np.unique(
            numbers * (ranks.max() + 1) + ranks, return_index=True, return_inverse=True
        )
        if len(first) == len(X):
            break
    return np.argsort(np.argsort(first))[numbers]


def fills_grid(X: Floats, n_points: int) -> bool:
    """Tell whether the points fill most of a grid, on which independent draws repeat each other."""
    grid_sizes = accumulate((int(_value_numbers(x).max()) + 1 for x in X.T), mul)
    return all(size < 2 * n_points for size in grid_sizes)


def held_out_units(X: Floats) -> Indices:
    """Return a cross-validation group for each row. A group is held out together.

    Replicates share a group, unless the points fill a grid, so that new rows would repeat them too,
    or there are fewer points than folds.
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
        around = np.minimum(around, _MAX_GAP_RATIO * one_side)
    tolerance = np.minimum(_SHARE_OF_GAPS * around, _SHARE_OF_RANGE * gaps.sum())
    is_new = np.ones(len(values), dtype=bool)
    is_new[1 : len(gaps) + 1] = gaps > tolerance
    return np.cumsum(is_new)[position] - 1
