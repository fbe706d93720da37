"""What the neighbours of each row tell without a model: its spacing, its copies and its noise."""

from copy import copy
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from .._arrays import TINY, Floats, Indices, Mask
from .._inputs import Rows
from .._runtime import blas_threads
from .._solver import dissection_order, tap_matrix
from ._spectra import Signal, average_repeats

# The most inputs of a lattice, on which a point meets a number of splines exponential in them.
MAX_FIELD_INPUTS = 3
# Beyond this, a tree visits most rows anyway. scikit-learn's default switches here too.
_MAX_TREE_INPUTS = 15
# The rows from which one local noise level is taken.
_PATCH = 64
# A row below _NEGLIGIBLE × its neighbours' weight is left out. A row is a copy of its nearest if
# they differ by under _COPY_IN_Y in y and _COPY_IN_X in x, relative to its farthest neighbours.
_NEGLIGIBLE, _COPY_IN_Y, _COPY_IN_X = 1e-3, 1e-3, 0.02
# Lone values that are more common than this belong to the tail of the noise.
_COMMON = 0.005
# In standard deviations: how far Gaussian noise appears to reach. `Tail` counts what lies beyond.
_GAUSSIAN_REACH = 6.0
# A misfit that is this many times the median of its patch is taken for signal, and not for noise.
_SIGNAL_MISFIT = 5
# A y with fewer different values than this for each row is a count, whose ties are no copies.
_COUNT_LEVELS = 0.05
# Copies are merged if they exceed both shares: of the rows with a close neighbour, and of all rows.
_COPIES_OF_CLOSE, _COPIES_OF_ALL = 0.5, 0.1
# The spacing is a mean of _NEARBY_GAPS gaps, each cut to _HOLE × the third widest around it.
_NEARBY_GAPS, _HOLE = 9, 3
# A rounded y has over _FEW_LEVELS values. It flickers if over _FLICKERS of its runs are lone blips.
_FEW_LEVELS, _FLICKERS = 6, 0.1
# Its pace is steady if it has over _FEW_RUNS runs, whose log lengths typically change by < _STEADY.
_FEW_RUNS, _STEADY = 16, 0.35
# A short signal still gets up to _FEW_PATCHES patches, of at least _SMALL_PATCH rows.
_FEW_PATCHES, _SMALL_PATCH = 6, 16
# A patch keeps its own noise level if |log(level / overall level)| exceeds this / √(its rows).
_PATCH_MARGIN = 8
# The tail's size and its reach are these multiples of the largest lone value that is common.
_TAIL_SIZE, _TAIL_REACH = 5, 10
# Beyond _REACH_KNEE standard deviations the reach grows with that value's square, but it is at most
# _BEYOND_HIGHEST times the height of the highest lone value.
_REACH_KNEE, _BEYOND_HIGHEST = 1.5, 1.5
# The typical weight is at most this quantile of the weights.
_TYPICAL_QUANTILE = 0.95


def nearest_rows(X: Floats, count: int, probes: Floats | None = None) -> tuple[Floats, Indices]:
    """Return the distances and positions of the rows nearest to each probe, or to each row."""
    if X.shape[1] <= _MAX_TREE_INPUTS:
        return NearestNeighbors(n_neighbors=count, algorithm="kd_tree").fit(X).kneighbors(probes)
    # scikit-learn's exhaustive search sets and restores the BLAS limit itself.
    with blas_threads(wait=True):
        return NearestNeighbors(n_neighbors=count, algorithm="brute").fit(X).kneighbors(probes)


class Tail(NamedTuple):
    """How far the noise may carry one row."""

    size: float = 0.0
    """In the units of y, for a weight of 1."""
    reach: float = 0.0
    """In standard deviations, beyond what Gaussian noise would."""


class Neighbours:
    """Rows in `dissection_order`, with the nearest others to each. A typical weight is 1."""

    def __init__(self, rows: Rows) -> None:
        # Replicates arrive sorted by y, which would make their noise look like a ramp.
        rows = rows.take(np.random.default_rng(0).permutation(len(rows.y)))
        rows = rows.take(dissection_order(rows.X))
        self.X, self.y, self.origin = rows.X, rows.y, rows.origin
        self.weights = rows.weights / _typical(rows.weights)
        self.counts = np.minimum(self.weights, 1)
        """How far each row counts in estimating the noise."""
        self.covariates = self.X[:, :0]
        self.near = _nearest(self.X)
        """Of shape (n_neighbours, n_rows), from the nearest to the farthest."""

    @classmethod
    def of_observations(cls, rows: Rows) -> Neighbours:
        """Leave out the rows that are far lighter than those around, and merge near copies."""
        self = cls(rows)
        if len(self.near) < 4:
            return self
        rows, index = Rows(self.X, self.y, self.weights, self.origin), np.arange(len(self.y))
        if (is_light := self.weights < _NEGLIGIBLE * self.ranked(self.weights)[-2]).any():
            return cls.of_observations(rows.take(~is_light))
        if (is_held := _held_readings(self.X, self.y)).any():
            return cls.of_observations(rows.take(~is_held))
        nearest = np.take_along_axis(self.near, self.distances.argmin(axis=0)[None], 0)[0]
        is_close = self.distances.min(axis=0) < _COPY_IN_X * self.distances.max(axis=0)
        changes = np.abs(self.y[self.near] - self.y).max(axis=0)
        is_copy = is_close & (np.abs(self.y[nearest] - self.y) < _COPY_IN_Y * changes)
        # Chance makes a few such pairs, and many among counts. A logger makes them of most rows.
        is_count = len(np.unique(self.y)) < _COUNT_LEVELS * len(index)
        if is_count or is_copy.mean() <= max(_COPIES_OF_CLOSE * is_close.mean(), _COPIES_OF_ALL):
            return self
        links = sparse.coo_array(
            (is_copy, (index, np.where(is_copy, nearest, index))), (len(index),) * 2
        )
        group = connected_components(links, directed=False)[1]
        merged = rows.take(np.unique(group, return_index=True)[1])
        weights = np.bincount(group, self.weights).astype(float)
        return cls.of_observations(merged._replace(weights=weights))

    def with_target(self, y: Floats) -> Neighbours:
        """Return the same rows with another y."""
        other = copy(self)
        other.y = y
        return other

    def part(self, chosen: Mask, shares: Floats | float = 1.0) -> Neighbours:
        """Return some of the rows, with shares of their weights. `origin` is their place here."""
        rows = Rows(self.X, self.y, self.weights * shares, np.arange(len(self.y)))
        other = Neighbours(rows.take(chosen))
        other.covariates = self.covariates[other.origin]
        return other

    def with_guesses(self, seen: Floats, shares: Floats) -> Neighbours:
        """Return the rows with weights × `shares`, and counts toward the noise level × `seen`."""
        other = copy(self)
        other.__dict__.pop("contrasts", None)
        other.weights, other.counts = self.weights * shares, self.counts * seen.clip(_NEGLIGIBLE)
        return other

    def signal(self) -> tuple[Signal, Indices]:
        """Return the means at the distinct values of a single input, and each row's place there."""
        signal = average_repeats(self.X[:, 0], self.y, self.weights)
        return signal, signal.x.searchsorted(self.X[:, 0])

    def ranked(self, values: Floats) -> Floats:
        """Return the values at the `near` rows, ascending for each row."""
        return np.sort(values[self.near.T], axis=1).T

    @cached_property
    def distances(self) -> Floats:
        """The distance to each of the `near` rows."""
        return reduce(np.hypot, (np.abs(x[self.near] - x) for x in self.X.T))

    @cached_property
    def spacing(self) -> Floats:
        """The pitch of a grid that resolves as much as the rows around each row."""
        n_near, n_inputs = self.near.shape[0], self.X.shape[1]
        if not n_near:
            return np.ones(1)
        if n_inputs > 1:
            ball = (np.pi, 4 * np.pi / 3)[n_inputs > 2]
            local = self.distances[-1] * (ball / n_near) ** (1 / n_inputs)
        else:
            points, place = np.unique(self.X[:, 0], return_inverse=True)
            gaps = np.diff(points) if len(points) > 1 else np.ones(1)
            # The mean of nearby gaps, in which a hole counts for little more than the rest.
            gaps = np.minimum(gaps, _HOLE * np.sort(_windows(gaps, _NEARBY_GAPS, "reflect"))[:, -3])
            means = _windows(gaps, _NEARBY_GAPS, "reflect").mean(axis=1)
            local = means[np.minimum(place, len(means) - 1)]
        # Rows that are scattered evenly differ by this much through chance alone.
        local = np.clip(np.median(local), local / 2, 2 * local)
        # They also come in close pairs, which resolve finer detail than a grid would.
        nearest = self.distances.min(axis=0)
        ratios = (nearest / (local + TINY))[nearest > 0]
        return local * np.clip(ratios.mean() if len(ratios) else 1.0, 0.5, 1)

    @property
    def rounding(self) -> float:
        """The square of the largest error that rounding can have made in y, or else zero.

        On a slow signal those errors run together, and would pass for detail if they were given
        only their variance. A y of very few levels is taken to be exact, and so is one that neither
        flickers between levels nor passes through them at a steady pace.
        """
        values = np.unique(self.y)
        if not _FEW_LEVELS < len(values) <= len(self.y) / 2:
            return 0.0
        before, after = self.y[self.near[:2]]
        runs = np.diff(np.flatnonzero(np.diff(self.y)))
        flickers = np.sum((before == after) & (before != self.y)) > _FLICKERS * len(runs)
        is_steady = len(runs) > _FEW_RUNS and np.median(np.abs(np.diff(np.log(runs)))) < _STEADY
        return float(np.diff(values).min() / 2) ** 2 if flickers or is_steady else 0.0

    def noise(self, y: Floats, tail: Tail) -> Floats:
        """Return the variance of the noise at each row, for a weight of 1.

        Misfits far above those around are taken for signal, unless they are within the tail.
        """
        n_patches = max(len(y) // _PATCH, min(len(y) // _SMALL_PATCH, _FEW_PATCHES), 1)
        patch = np.arange(len(y)) * n_patches // len(y)
        rows = np.arange(len(y) // n_patches) + patch.searchsorted(np.arange(n_patches))[:, None]
        squares, counts = (self.contrasts @ y)[rows] ** 2, self.counts[rows]
        usual = np.median(squares, axis=1, keepdims=True)
        limit = np.maximum(_SIGNAL_MISFIT**2 * usual, tail.size**2)
        counts = counts * (squares <= limit)
        totals = counts.sum(axis=1)
        local = (counts * squares).sum(axis=1) / totals
        # Neighbouring contrasts share their rows, so a patch has few degrees of freedom.
        tolerance = np.exp((_PATCH_MARGIN + tail.reach) / np.sqrt(totals.clip(0.1)))
        overall = np.median(local[totals >= totals.max() / 10])
        is_usual = (local <= overall * tolerance) & (local * tolerance >= overall)
        overall = local @ (totals * is_usual) / (totals @ is_usual or 1.0)
        return ndimage.maximum_filter1d(np.where(is_usual, overall, local), 3)[patch]

    def roughness(self, Y: Floats) -> Floats:
        """Return the variance of white noise that would be as rough as each column."""
        return self.counts @ (self.contrasts @ Y) ** 2 / self.counts.sum()

    def tail(self, y: Floats) -> Tail:
        """Judge the tail of the noise by the lone values that are too common to be events."""
        if len(self.near) < 4:
            return Tail()
        around = y[self.near[:6]]
        low, high = around.min(axis=0), around.max(axis=0)
        lone = (np.maximum(low - y, y - high) - (high - low)).clip(0) * np.sqrt(self.weights)
        rank = len(y) - 3 - int(_COMMON * len(y))
        size = _TAIL_SIZE * float(np.partition(lone, rank)[rank])
        if not size:
            return Tail()
        noise = self.noise(y, Tail(size))
        stride = min(_PATCH, 1 + len(y) // _SMALL_PATCH)
        # One far value raises the noise of three patches, and of twice as many in a mirror.
        width, ends = (15, "reflect") if stride == _PATCH else (7, "edge")
        typical = np.median(_windows(noise[::stride], width, ends), axis=1).repeat(stride)[: len(y)]
        deviations = np.sqrt(np.where(typical > 0, typical, noise.mean() or 1.0))
        common = float(np.partition(lone / deviations, rank)[rank])
        heights = np.abs(y - around.mean(axis=0)) * np.sqrt(self.weights) * (lone > 0)
        highest = float(np.max(heights / np.maximum(deviations, (high - low) / 4)))
        # The further the common lone values reach, the faster the rare ones outgrow them.
        reach = min(_TAIL_REACH * common * max(common / _REACH_KNEE, 1), _BEYOND_HIGHEST * highest)
        return Tail(size, np.sqrt(max(reach**2 - _GAUSSIAN_REACH**2, 0)))

    @cached_property
    def contrasts(self) -> sparse.csr_array:
        """For each row, a sum over its neighbours that ignores smooth trends, of unit variance."""
        (n_rows, n_inputs), index = self.X.shape, np.arange(len(self.y))
        if n_rows < (3 if n_inputs == 1 else _n_neighbours(n_inputs) + 1):
            return sparse.csr_array((n_rows, n_rows))
        if n_inputs == 1:
            size = min(5, n_rows // 2 + 2)
            rows = (index - size // 2).clip(0, n_rows - size) + np.arange(size)[:, None]
            values = _divided_differences(self.X[rows, 0])
        else:
            rows = np.vstack([index, self.near])
            blocks = np.array_split(rows, 1 + n_rows // 4096, axis=1)
            # With more inputs than a field, a dozen neighbours can fix only a level.
            X = self.X if n_inputs <= MAX_FIELD_INPUTS else self.X[:, :0]
            values = np.hstack([_polynomial_misfits(X[block.T]) for block in blocks])
        values /= np.sqrt((values**2 / self.weights[rows]).sum(axis=0) + TINY)
        return tap_matrix(rows, values, n_rows)


def _held_readings(X: Floats, y: Floats) -> Mask:
    """Find the rows of a signal that only repeat the last reading, as filling forward makes them.

    Counts and rounded values repeat by chance, and then often change by their least step too. The
    treads of an exact staircase are few, or long and uneven.
    """
    is_held = np.r_[False, (np.diff(y) == 0) & (np.diff(X[:, 0]) > 0)] & (X.shape[1] == 1)
    readings, lengths = y[~is_held], np.diff(np.r_[np.flatnonzero(~is_held), len(y)])
    if len(readings) < 2 * _FEW_RUNS or is_held.mean() < _FLICKERS:
        return np.zeros_like(is_held)
    values, counts = np.unique(readings, return_counts=True)
    is_least = np.abs(np.diff(readings)) < 1.5 * np.diff(values).min(initial=np.inf)
    is_continuous = max(is_least.mean(), counts.max() / len(readings)) < _FLICKERS / 2
    return is_held & (is_continuous and np.mean(lengths <= np.bincount(lengths).argmax() + 1) > 0.5)


def _windows(values: Floats, width: int, ends: Any) -> Floats:
    """Return the window around each value."""
    return sliding_window_view(np.pad(values, width // 2, mode=ends), width)


def _typical(weights: Floats) -> float:
    """Return the weighted median of the weights, which a few heavy rows cannot decide."""
    ordered = np.sort(weights)
    median = int(np.cumsum(ordered).searchsorted(ordered.sum() / 2))
    return float(ordered[min(median, int(_TYPICAL_QUANTILE * (len(ordered) - 1)))])


def _n_neighbours(n_inputs: int) -> int:
    """Return twice the terms of a quadratic in the inputs of a field."""
    return (n_inputs + 1) * (n_inputs + 2) if n_inputs <= MAX_FIELD_INPUTS else 12


def _nearest(X: Floats) -> Indices:
    n_rows, n_inputs = X.shape
    count, index = min(_n_neighbours(n_inputs), n_rows - 1), np.arange(n_rows)
    if not count:
        return np.empty((0, 1), dtype=np.intp)
    if n_inputs > 1:
        # Rounded, so that the units of X do not decide between equally near points of a grid.
        return nearest_rows(np.round(X / (np.ptp(X) or 1.0), 10), count)[1].T
    near = index + np.array([-1, 1, -2, 2, -3, 3])[:count, None]
    for end in {*index[:3], *index[-3:]}:
        others = index[max(end - count, 0) : end + count + 1]
        near[:, end] = others[np.argsort(np.abs(others - end), kind="stable")[1 : count + 1]]
    return near


def _divided_differences(x: Floats) -> Floats:
    """Return the weights of the divided difference on each column of ascending points."""
    x = (x - x[0]) / (x[-1] - x[0] + TINY)
    products = np.ones_like(x)
    for j, k in zip(*np.triu_indices(len(x), 1), strict=True):
        gap = np.maximum(x[k] - x[j], 1e-10)
        products[j] *= -gap
        products[k] *= gap
    return 1 / products


def _polynomial_misfits(points: Floats) -> Floats:
    """Return the weights of the misfit of a quadratic at the first of each set of points."""
    n_inputs = points.shape[2]
    pairs = np.array(list(combinations_with_replacement(range(n_inputs + 1), 2)))
    offsets = points - points[:, :1]
    offsets /= np.abs(offsets).max(axis=(1, 2), keepdims=True, initial=TINY)
    linear = np.insert(offsets, 0, 1, axis=2)
    design = linear[..., pairs[:, 0]] * linear[..., pairs[:, 1]]
    normal = design.swapaxes(1, 2) @ design + 1e-9 * np.eye(len(pairs))
    fit = design @ np.linalg.solve(normal, np.eye(len(pairs))[None, :, :1])
    return np.eye(points.shape[1], 1) - fit[..., 0].T
