"""The exact posterior of a linear model whose features are local, by nested dissection.

For y ~ N(Φw, 1/precision) and w ~ N(0, prior), the weights have the precision

    H = Φᵀ diag(precision) Φ + diag(1 / prior).

The rows are halved again and again, and a feature is eliminated in the smallest part that holds
all its rows: it is a pivot of that part. Only the outer features, which have rows outside a part
too, pass up to the next, so every matrix is small. The way back down gives the entries of H⁻¹ on
those same matrices (Takahashi's equations).
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, lapack

from .._arrays import TINY, Floats, Indices
from ._systems import JITTER

# The most rows whose features are made at once, and the nonzeros that are cached for later passes.
_BLOCK_ROWS, _KEPT_ENTRIES = 2**14, 20_000_000
# A part is a leaf once it has at most _LEAF_ROWS rows, and _LEAF_FEATURES features wholly inside.
_LEAF_ROWS, _LEAF_FEATURES = 2048, 80
# Parts of this few rows are not ordered within themselves, so halving them would separate nothing.
_LEAST_ROWS = 8


def halves(start: int, stop: int, size: int) -> list[tuple[int, int]]:
    """Halve a range of rows until no part is larger than `size`."""
    if stop - start <= size:
        return [(start, stop)]
    middle = (start + stop) // 2
    return halves(start, middle, size) + halves(middle, stop, size)


def dissection_order(X: Floats) -> Indices:
    """Return the order of the rows in which each half of each half is a compact region."""
    order = np.argsort(X[:, 0], kind="stable")
    if X.shape[1] == 1:
        return order
    # Rounded, so that the units of X do not decide between the equal coordinates of a grid.
    X, edges = np.round((X - X.min(axis=0)) / (np.ptp(X, axis=0).max() or 1), 11), np.r_[0, len(X)]
    while (sizes := np.diff(edges)).max() > _LEAST_ROWS:
        points, starts = X[order], edges[:-1]
        widths = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
        part = np.repeat(np.arange(len(sizes)), sizes)
        widest = widths.round(9).argmax(axis=1)[part]
        order = order[np.lexsort([points[np.arange(len(X)), widest], part])]
        edges = np.union1d(edges, starts + sizes // 2)
    return order


class SparseDesign:
    """The features of rows that are in `dissection_order`, made a block at a time."""

    def __init__(self, features: Callable[[slice], sparse.csr_array], n_rows: int) -> None:
        self.features, self.n_rows = features, n_rows
        self.ranges = halves(0, n_rows, _BLOCK_ROWS)
        self._kept: dict[int, sparse.csr_array] = {}

    def block(self, start: int, stop: int) -> sparse.csr_array:
        """Return the features of one of the `ranges`."""
        if (matrix := self._kept.get(start)) is None:
            matrix = self.features(slice(start, stop))
            if sum(kept.nnz for kept in self._kept.values()) < _KEPT_ENTRIES:
                self._kept[start] = matrix
        return matrix

    def __iter__(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        return ((slice(*rows), self.block(*rows)) for rows in self.ranges)

    def __matmul__(self, weights: Floats) -> Floats:
        return np.concatenate([matrix @ weights for _, matrix in self])

    @cached_property
    def spans(self) -> tuple[Indices, Indices]:
        """The first and the last row of each feature. One without rows begins after it ends."""
        size = self.block(*self.ranges[0]).shape[1]
        first, last = np.full(size, self.n_rows), np.full(size, -1)
        for rows, matrix in self:
            row = np.repeat(np.arange(rows.start, rows.stop), np.diff(matrix.indptr))
            columns = matrix.indices.astype(np.intp)
            np.minimum.at(first, columns, row)
            np.maximum.at(last, columns, row)
        return first, last


class _Front(NamedTuple):
    """A part of the rows. Given outer weights x, the pivot weights are N(−slopes·x, rootᵀroot)."""

    pivots: Indices
    root: Floats
    slopes: Floats
    children: list[tuple[_Front, Indices]]
    """Each child, with the places of its outer features among this front's features."""
    probes: tuple[Indices, Floats] | None
    """The rows whose precision is zero, and their features."""


class SparsePosterior:
    """The mean and the variance of each weight, and the covariance of Φw at zero-precision rows.

    A feature whose prior variance is zero costs nothing.
    """

    def __init__(self, design: SparseDesign, prior: Floats, precision: Floats, y: Floats) -> None:
        self.design, self.precision, self.y = design, precision, y
        first, last = design.spans
        used = np.flatnonzero((prior > 0) & (first <= last))
        self._first, self._last, self._used = first[used], last[used], used
        self.prior = prior.copy()
        """The prior variances, lowered where round-off could not resolve them."""
        self.log_determinant = 0.0
        """log det H, less the log determinant of the prior's precision."""
        self.mean, self.variance = np.zeros(len(prior)), prior.copy()
        # A leaf's cost includes all the features that touch it, so it should have as many pivots.
        features_a_row = np.sum(self._last - self._first + 1) / design.n_rows
        self._leaf_features = max(_LEAF_FEATURES, features_a_row)
        self._information = np.zeros(len(used) + 1)
        self._places = np.empty(len(used) + 1, dtype=np.int32)
        self._top = self._eliminate(0, design.n_rows, np.arange(len(used)), None)[0]
        self.diagonal = np.bincount(used, self._information[:-1], len(prior))
        """The diagonal of Φᵀ diag(precision) Φ, for the features in use."""
        # y is carried as one more feature, whose weight is known to be −1.
        self._substitute(self._top, -np.ones(1), np.zeros((1, 1)))

    @cached_property
    def determined(self) -> Floats:
        """The share of each weight's prior variance that the rows have removed."""
        return ((self.prior - self.variance) / (self.prior + TINY)).clip(0, 1)

    def roots(self) -> list[tuple[Indices, Floats]]:
        """Return rows of zero precision, and the loads of Φw there on standard normal variables.

        Each pair has variables of its own, so the covariance is the sum of their products.
        """
        found = []

        def outer_loads(front: _Front) -> tuple[Indices, Floats]:
            size, width = len(front.pivots), len(front.pivots) + front.slopes.shape[1]
            rows, loads = front.probes or (np.empty(0, np.intp), np.empty((0, width)))
            for child, places in front.children:
                child_rows, child_loads = outer_loads(child)
                rows = np.r_[rows, child_rows]
                loads = np.r_[loads, np.zeros((len(child_rows), width))]
                loads[len(rows) - len(child_rows) :, places] = child_loads
            if size and len(rows):
                found.append((rows, loads[:, :size] @ front.root.T))
            return rows, loads[:, size:] - loads[:, :size] @ front.slopes

        outer_loads(self._top)
        return found

    def negative_log_evidence(self, residual: Floats) -> float:
        """Return −log p(y) up to a constant, given y − Φ `mean`, if no precision is zero."""
        penalty = self.mean**2 @ (1 / (self.prior + TINY))
        fit = self.precision @ residual**2 - np.log(self.precision).sum()
        return float(fit + penalty + self.log_determinant) / 2

    def _eliminate(
        self, start: int, stop: int, inside: Indices, block: tuple[int, sparse.csr_array] | None
    ) -> tuple[_Front, Indices, Floats]:
        """Return a part's front, its outer features, and their precision (Schur complement)."""
        if block is None and stop - start <= _BLOCK_ROWS:
            block = start, self.design.block(start, stop)[:, self._used]
        children, probes = [], None
        is_small = stop - start <= _LEAF_ROWS and len(inside) <= self._leaf_features
        if block is not None and (is_small or stop - start <= _LEAST_ROWS):
            pivots = inside
            outer, matrix, probes = self._leaf(start, stop, pivots, *block)
        else:
            middle = (start + stop) // 2
            is_left, is_right = self._last[inside] < middle, self._first[inside] >= middle
            parts = (
                self._eliminate(start, middle, inside[is_left], block),
                self._eliminate(middle, stop, inside[is_right], block),
            )
            pivots = inside[~(is_left | is_right)]
            outer = self._arrange(pivots, np.concatenate([part[1] for part in parts]))
            size = len(pivots) + len(outer)
            matrix = np.zeros((size, size))
            for front, child_outer, precision in parts:
                places = self._places[child_outer].astype(np.intp)
                cells = (size * places[:, None] + places).ravel()
                np.add.at(matrix.ravel(), cells, precision.ravel())
                children.append((front, places))

        size = len(pivots)
        root, slopes, rest = np.empty((0, 0)), matrix[:size, size:].copy(), matrix[size:, size:]
        if size:
            features = self._used[pivots]
            ridge = np.maximum(1 / self.prior[features], JITTER * self._information[pivots])
            self.prior[features] = 1 / ridge
            root, failure = lapack.dpotrf(matrix[:size, :size] + np.diag(ridge), lower=True)
            if failure:
                raise linalg.LinAlgError("The precision of the weights is not positive definite.")
            self.log_determinant += float(np.log(root.diagonal() ** 2 / ridge).sum())
            # The inverse is faster than a solve, but too inexact to keep the rest definite.
            whitened = blas.dtrsm(1.0, root, slopes.T, side=1, lower=True, trans_a=True)
            rest = rest - whitened @ whitened.T
            root = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
            slopes = blas.dtrmm(1.0, root, whitened, side=1, lower=True, overwrite_b=True).T
        return _Front(pivots, root, slopes, children, probes), outer, rest

    def _leaf(
        self, start: int, stop: int, pivots: Indices, offset: int, block: sparse.csr_array
    ) -> tuple[Indices, Floats, tuple[Indices, Floats] | None]:
        starts = block.indptr[start - offset : stop - offset + 1]
        columns, values = (part[starts[0] : starts[-1]] for part in (block.indices, block.data))
        is_touched = np.zeros(len(self._places), dtype=bool)
        is_touched[columns] = is_touched[-1] = True
        outer = self._arrange(pivots, np.flatnonzero(is_touched))
        shape = stop - start, len(pivots) + len(outer)
        rows = sparse.csr_array((values, self._places[columns], starts - starts[0]), shape)
        dense, precision = rows.toarray(), self.precision[start:stop]
        probe_rows = np.flatnonzero(precision == 0)
        probes = (start + probe_rows, dense[probe_rows]) if len(probe_rows) else None
        dense[:, -1] = self.y[start:stop]
        dense *= np.sqrt(precision)[:, None]
        matrix = dense.T @ dense
        self._information[np.concatenate([pivots, outer])] += matrix.diagonal()
        return outer, matrix, probes

    def _arrange(self, pivots: Indices, touched: Indices) -> Indices:
        """Give a front's features their places, the pivots first, and return the outer ones."""
        self._places[touched] = -1
        self._places[pivots] = np.arange(len(pivots))
        outer = np.unique(touched[self._places[touched] < 0])
        self._places[outer] = np.arange(len(pivots), len(pivots) + len(outer))
        return outer

    def _substitute(self, front: _Front, mean: Floats, covariance: Floats) -> None:
        """Extend the moments of a part's outer weights to all the weights within it."""
        if size := len(front.pivots):
            inverse = front.root
            cross, features = front.slopes @ -covariance, self._used[front.pivots]
            mean = np.concatenate([front.slopes @ -mean, mean])
            self.mean[features] = mean[:size]
            given_outer = np.vecdot(inverse.T, inverse.T)
            self.variance[features] = given_outer - np.vecdot(cross, front.slopes)
            if front.children:
                inner = inverse.T @ inverse - cross @ front.slopes.T
                covariance = np.block([[inner, cross], [cross.T, covariance]])
        for child, places in front.children:
            self._substitute(child, mean[places], covariance.take(places, 0).take(places, 1))
