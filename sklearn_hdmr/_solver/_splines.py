"""The Gaussian kernel of two or three inputs as B-splines on a lattice.

Gaussian bumps would need hundreds of features for each row. A cubic B-spline is nearly a Gaussian,
and a row meets only four of them along each input. Points here are in units of the lattice's pitch.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._typing import Floats

Keys = NDArray[np.int64]

# In units of σ. At this pitch, the splines' kernel has the second moment of exp(−‖x − z‖²/σ²).
SPLINE_PITCH = np.sqrt(3) / 2
# A cell's key packs its coordinates into one integer, so they must stay within this of zero.
EXTENT = 2**20 - 16
_STRIDES = 2 ** np.array([42, 21, 0], dtype=np.int64)
# The pieces of the linear and cubic B-splines, by the number of cells that they span.
_POLYNOMIALS = {
    2: np.array([[1.0, 0], [-1, 1]]),
    4: np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6,
}


class SplineLattice:
    """The cells whose splines touch some points. Empty space costs nothing."""

    def __init__(self, points: Floats, width: int = 4) -> None:
        corners, pieces = _locate(points, width)
        corners, index = np.unique(corners, return_inverse=True)
        touched = corners[:, None] + _stencil(points.shape[1], width)
        self.cells: Keys = np.unique(touched)
        columns = np.searchsorted(self.cells, touched).astype(np.int32)[index]
        values = pieces[0].T
        for piece in pieces[1:]:
            values = np.einsum("ni,jn->nij", values, piece, order="C").reshape(len(points), -1)
        starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
        shape = len(points), len(self.cells)
        self.features = sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=shape)

    def gather(self, values: Floats) -> Floats:
        """Share out values from the points to the cells, keeping their sum."""
        return self.features.T @ values

    def scatter(self, values: Floats) -> Floats:
        """Interpolate values from the cells to the points."""
        return self.features @ values


def padded(cells: Keys, weights: Floats) -> tuple[Keys, Floats]:
    """Put four zeros before each run of cells, and after the last, as `sum_splines` needs."""
    keys = np.unique(np.r_[cells, np.iinfo(np.int64).max][:, None] - np.arange(5))
    values = np.zeros(len(keys))
    values[np.searchsorted(keys, cells)] = weights
    return keys, values


def sum_splines(cells: Keys, weights: Floats, points: Floats) -> Floats:
    """Return the sum of the cubic splines on `padded` cells, at any points."""
    corners, pieces = _locate(points.clip(-EXTENT - 8, EXTENT + 8), 4)
    # Thanks to the padding, one search finds all four weights along the last input.
    first = np.searchsorted(cells, _stencil(points.shape[1], 4)[::4, None] + corners)
    values = weights[first + np.arange(4)[:, None, None]].reshape(4, -1, len(points))
    values = (values * pieces[-1][:, None]).sum(axis=0)
    for piece in pieces[:-1]:
        values = (values.reshape(4, -1, len(points)) * piece[:, None]).sum(axis=0)
    return values[0]


def _locate(points: Floats, width: int) -> tuple[Keys, Floats]:
    """Return the key of each point's first cell, and the splines: (n_inputs, width, n_points)."""
    whole = np.floor(points)
    fraction = np.ascontiguousarray((points - whole).T)[:, None]
    highest, *others = _POLYNOMIALS[width][::-1, :, None]
    pieces = highest
    for coefficients in others:
        pieces = pieces * fraction + coefficients
    return whole.astype(np.int64) @ _STRIDES[-points.shape[1] :], pieces


@cache
def _stencil(n_inputs: int, width: int) -> Keys:
    """Return the keys of the cells that a point meets, relative to the first."""
    return _STRIDES[-n_inputs:] @ np.indices((width,) * n_inputs).reshape(n_inputs, -1)
