"""The bases of several inputs, evaluated together, so that one row costs few NumPy calls."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._runtime import memory_blocks
from .._typing import Floats, Indices, Mask
from ..kernels._gaps import cut
from ._basis import Basis, cubic, locate
from ._coordinate import Coordinate
from ._terms import InputTerms

NO_INPUT = -1
# A block has about _BLOCK_FLOATS floats, to stay in cache, but at least _LEAST_ROWS rows, to pay
# for its NumPy calls.
_BLOCK_FLOATS, _LEAST_ROWS = 2**16, 128


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Split rows whose features, and the work on them, take `width` floats each."""
    return memory_blocks(n_rows, width, max(_BLOCK_FLOATS, _LEAST_ROWS * width))


class Features:
    """The functions of the bases, which are keyed by the position of their input.

    They fill the rows of an array that has a column for each row of X. Its last row holds ones.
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
