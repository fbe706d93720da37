"""The functions of one input from which a fitted model is made.

Each is a combination of the input's own kernels, ψⱼ(x) = Σₙ sₙⱼ k(x, zₙ) + Σₙ mₙⱼ a(x, zₙ), and so
has zero mean. Within the input's range and a margin, a cubic spline stands in for that sum: it is
faster, and free of the sum's round-off. Beyond, the sum itself continues it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._arrays import Floats, Indices, Mask, memory_blocks
from ..kernels import Categorical
from ..kernels._gaps import cut, is_kept, uncut
from ._coordinate import Coordinate
from ._terms import SHARED, InputTerms

# How far a table reaches beyond each end of the range, as a share of that range.
MARGIN = 0.2
# The finite-difference step, in standard deviations of the coordinate. It is the cube root of the
# round-off in a sum of kernels.
_DIFFERENCE_STEP = 1e-3
_TABLE_SIZES = 256, 1024, 4096
# Maps the six values around a cell to the coefficients of its cubic Hermite polynomial, whose
# slopes at both ends are five-point differences.
_HERMITE = (
    np.array(
        [
            [1, -7, 16, -16, 7, -1],
            [-2, 15, -28, 20, -6, 1],
            [1, -8, 0, 8, -1, 0],
            [0, 0, 12, 0, 0, 0],
        ]
    )
    / 12
)
NO_INPUT = -1
# A block has about _BLOCK_FLOATS floats, to stay in cache, but at least _LEAST_ROWS rows, to pay
# for its NumPy calls.
_BLOCK_FLOATS, _LEAST_ROWS = 2**16, 128


class Table(NamedTuple):
    """Cubic polynomials on even cells of the input's coordinate."""

    axis: Coordinate
    """Maps a value, with its gaps cut out, to its position in cells."""
    pieces: Floats
    """Of shape (n_cells + 2, n_functions, 4), by descending power.

    The last two are constant: the values at the upper end, and at NaN.
    """


@dataclass
class Basis:
    """Functions of one input, given by their coefficients (`loads`) on kernels at centres."""

    terms: InputTerms
    centres: Floats
    loads: Floats
    """Of shape (2, n_centres, n_functions), on the shared and the main-effect kernel."""
    n_cells: int = 0
    """The size of the table. With 0, the kernels are always summed directly."""
    is_raw: bool = False
    """Whether the shared kernel at each centre is a function too. Those come first."""

    @property
    def size(self) -> int:
        """The number of functions."""
        return self.loads.shape[2] + self.is_raw * len(self.centres)

    def sums(self, x: Floats) -> Floats:
        """Return the functions without the table, of shape (n_values, size)."""
        values = np.empty((len(x), self.size))
        n_raw = self.size - self.loads.shape[2]
        kernels_at, loads = self._merged
        for rows in memory_blocks(len(x), loads.shape[1], 2**17):
            kernels = kernels_at(x[rows])
            values[rows, :n_raw] = kernels[SHARED, :, :n_raw]
            values[rows, n_raw:] = (kernels @ loads).sum(axis=0)
        return values

    def __call__(self, x: Floats) -> Floats:
        """Return the functions, of shape (n_values, size)."""
        return self._read(self.table, x) if self.n_cells else self.sums(x)

    def slopes(self, x: Floats) -> Floats:
        """Return the derivatives of the functions, which are zero for levels and missing values.

        A family gives only its values, so without a table the sums are differenced.
        """
        slopes, gaps = np.zeros((len(x), self.size)), self.terms.gaps
        if self.terms.has_levels:
            return slopes
        is_summed, cut_x = ~np.isnan(x), cut(x, gaps)
        if self.n_cells:
            cells, fractions, is_summed = locate(self.table.axis(cut_x), self.n_cells)
            # The upper end is a constant piece of its own, but has the slope of the last cell.
            is_end = cells == self.n_cells
            cubed, squared, linear, _ = np.moveaxis(self.table.pieces[cells - is_end], -1, 0)
            t = (fractions + is_end)[:, None]
            rates = np.nan_to_num(self.table.axis.slope(cut_x) * is_kept(x, gaps))
            slopes = ((3 * cubed * t + 2 * squared) * t + linear) * rates[:, None]
        summed_x = x[is_summed]
        steps = _DIFFERENCE_STEP / self.terms.coordinate.slope(cut_x[is_summed])
        steps = np.minimum(steps, MARGIN * self.terms.coordinate.width)
        below, above = summed_x - steps, summed_x + steps
        slopes[is_summed] = (self.sums(above) - self.sums(below)) / (above - below)[:, None]
        return slopes

    def combined(self, coef: Floats) -> Basis:
        """Return the basis of the combinations that the columns of `coef` give."""
        return replace(self, loads=self.loads @ coef)

    def tabulated(self, x: Floats, sums: Floats, scales: Floats, least: int = 64) -> Basis:
        """Return the basis with the smallest table that matches `sums` at x, or else no table.

        The errors, times the `scales`, must have a norm below 1.
        """
        sizes = [least, *(size for size in _TABLE_SIZES if size > least)]
        for n_cells in _level_cells(self) if self.terms.has_levels else sizes:
            trial = replace(self, n_cells=n_cells)
            # The largest table gets a looser tolerance, since without it each call sums kernels.
            if np.linalg.norm((trial(x) - sums) * scales) < (4 if n_cells == sizes[-1] else 1):
                return trial
        return self

    @cached_property
    def table(self) -> Table:
        axis = table_axis(self.terms, self.n_cells)
        nodes = uncut(axis.inverse(np.arange(-2.0, self.n_cells + 3)), self.terms.gaps)
        values = self.sums(np.r_[nodes.round() if self.terms.has_levels else nodes, np.nan])
        around = sliding_window_view(values[:-1], 6, axis=0)
        pieces = np.zeros((self.n_cells + 2, self.size, 4))
        np.matmul(around, _HERMITE.T, out=pieces[:-2])
        pieces[-2:, :, -1] = values[[-4, -1]]
        # Interpolation has moved each mean a little off zero.
        nodes, mass = self.terms.measure.with_missing()
        means = mass @ self._read(Table(axis, pieces), nodes)
        pieces[:-1, :, -1] -= means / (1 - self.terms.measure.missing)
        return Table(axis, pieces)

    @cached_property
    def _merged(self) -> tuple[Callable[[Floats], Floats], Floats]:
        """The kernels and their loads, with equal centres merged unless the basis `is_raw`."""
        centres, places = np.unique(self.centres, return_inverse=True)
        if self.is_raw or len(centres) == len(places):
            return self.terms.against(self.centres), self.loads
        loads = np.zeros((2, len(centres), self.loads.shape[2]))
        np.add.at(loads.swapaxes(0, 1), places, self.loads.swapaxes(0, 1))
        return self.terms.against(centres), loads

    def _read(self, table: Table, x: Floats) -> Floats:
        cells, fractions, is_beyond = locate(table.axis(cut(x, self.terms.gaps)), self.n_cells)
        values = cubic(table.pieces[cells], fractions[:, None])
        values[is_beyond] = self.sums(x[is_beyond])
        return values


def locate(positions: Floats, n_cells: int | Indices) -> tuple[Indices, Floats, Mask]:
    """Return each position's cell, its fraction of that cell, and whether it is off the table."""
    is_beyond = (positions < 0) | (positions > n_cells)
    # fmin sends NaN to the last cell.
    positions = np.fmin(np.maximum(positions, 0), n_cells + 1)
    cells = positions.astype(np.intp)
    return cells, positions - cells, is_beyond


def cubic(pieces: Floats, fractions: Floats) -> Floats:
    """Evaluate polynomials whose four coefficients lie along the last axis."""
    values = pieces[..., 0] * fractions
    for power in (1, 2):
        values += pieces[..., power]
        values *= fractions
    values += pieces[..., 3]
    return values


def table_axis(terms: InputTerms, n_cells: int) -> Coordinate:
    """Return the coordinate that runs from 0 to `n_cells` across the range and its margins."""
    coordinate = terms.coordinate
    if terms.has_levels:
        return Coordinate.straight(-1.0)
    reach = np.array([-MARGIN, 0, 1, 1 + MARGIN])
    below, low, high, above = coordinate(coordinate.low + coordinate.width * reach)
    # At the steep end of a warp, a slight margin in x would take up most of the cells.
    margin = MARGIN * (high - low)
    first, last = max(below, low - margin), min(above, high + margin)
    # The stencils reach two cells beyond each end, which must still be values of the coordinate.
    cell = (last - first) / (n_cells + 4)
    centre = coordinate.centre + (first + 2 * cell) * coordinate.scale
    return coordinate._replace(centre=centre, scale=coordinate.scale * cell)


def range_values(terms: InputTerms, count: int, centres: Floats) -> Floats:
    """Return even values across an input's table, or its levels, and NaN if it can be missing."""
    if terms.has_levels:
        return np.unique(np.r_[centres, terms.measure.nodes])
    values = uncut(table_axis(terms, count - 1).inverse(np.arange(float(count))), terms.gaps)
    return np.r_[values, [np.nan] * bool(terms.measure.missing)]


def _level_cells(basis: Basis) -> list[int]:
    """Return the size of a table with a node at each level, if the levels are plain codes."""
    terms = basis.terms
    levels = np.r_[basis.centres[~np.isnan(basis.centres)], terms.measure.nodes]
    are_codes = np.isin(levels, np.arange(2 * len(levels))).all() and not len(terms.gaps)
    only_levels = all(isinstance(term.kernel.family, Categorical) for term in terms.terms)
    return [int(levels.max()) + 3] if are_codes and only_levels else []


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Split rows whose features, and the work on them, take `width` floats each."""
    return memory_blocks(n_rows, width, max(_BLOCK_FLOATS, _LEAST_ROWS * width))


class Features:
    """The bases of several inputs, by position, evaluated together in few NumPy calls.

    Their functions fill the rows of an array with a column for each row of X. The last holds ones.
    """

    def __init__(self, bases: Mapping[int, Basis]) -> None:
        self.bases = bases
        self._tabulated = [i for i, basis in bases.items() if basis.n_cells]
        self._summed = [i for i, basis in bases.items() if not basis.n_cells]
        order = self._tabulated + self._summed
        sizes = np.array([bases[i].size for i in order], dtype=np.intp)
        self.size = int(sizes.sum()) + 1
        self._starts = np.zeros(max(order, default=0) + 2, dtype=np.intp)
        self._starts[[*order, NO_INPUT]] = np.r_[0, sizes.cumsum()]

        tables = [bases[i].table for i in self._tabulated]
        fields = np.reshape([table.axis for table in tables], (-1, len(Coordinate._fields)))
        self._axes = Coordinate(*fields.T[..., None])
        self._n_cells = np.array([bases[i].n_cells for i in self._tabulated])[:, None]
        self._gaps = {k: g for k, i in enumerate(self._tabulated) if len(g := bases[i].terms.gaps)}
        self._pieces = np.vstack([np.empty((0, 4)), *(t.pieces.reshape(-1, 4) for t in tables)])
        # The piece of a feature for a cell is at first + stride × cell.
        sizes = sizes[: len(tables)]
        self._strides, self._owners = sizes[:, None], np.repeat(np.arange(len(tables)), sizes)
        skipped = np.cumsum(np.r_[0, sizes * (self._n_cells[:, 0] + 1)], dtype=np.intp)
        self._firsts = (skipped[self._owners] + np.arange(sizes.sum()))[:, None]

    def rows(self, inputs: Indices, degrees: Indices) -> Indices:
        """Return the row of each (input, function index). NO_INPUT gives the row of ones."""
        return self._starts[inputs] + degrees

    def span(self, position: int) -> slice:
        """Return the rows of an input's functions."""
        start = int(self._starts[position])
        return slice(start, start + self.bases[position].size)

    def __call__(self, X: Floats) -> Floats:
        return self.with_reach(X)[0]

    def with_reach(self, X: Floats) -> tuple[Floats, Mask]:
        """Return the features, and for each table which rows lie beyond it."""
        features = np.empty((self.size, len(X)))
        features[-1] = 1
        columns = X.T[self._tabulated]
        for k, gaps in self._gaps.items():
            columns[k] = cut(columns[k], gaps)
        cells, fractions, is_beyond = locate(self._axes(columns), self._n_cells)
        places = (cells * self._strides).take(self._owners, axis=0)
        places += self._firsts
        pieces = self._pieces.take(places, axis=0)
        features[: len(places)] = cubic(pieces, fractions.take(self._owners, axis=0))
        chosen = [(i, slice(None)) for i in self._summed]
        chosen += [
            (self._tabulated[k], is_beyond[k]) for k in np.flatnonzero(is_beyond.any(axis=1))
        ]
        for i, rows in chosen:
            features[self.span(i), rows] = self.bases[i].sums(X[rows, i]).T
        return features, is_beyond

    def slopes(self, X: Floats) -> Floats:
        """Return the derivative of each feature in its own input."""
        slopes = np.zeros((self.size, len(X)))
        for i, basis in self.bases.items():
            slopes[self.span(i)] = basis.slopes(X[:, i]).T
        return slopes

    def to_state(self) -> list[tuple[int, dict[str, Any]]]:
        """Return the bases without their kernels, as plain data."""
        fields = "centres", "loads", "n_cells", "is_raw"
        return [(i, {name: getattr(b, name) for name in fields}) for i, b in self.bases.items()]

    @classmethod
    def from_state(
        cls, inputs: Sequence[InputTerms], state: list[tuple[int, dict[str, Any]]]
    ) -> Features:
        """Undo `to_state`."""
        return cls({i: Basis(inputs[i], **fields) for i, fields in state})
