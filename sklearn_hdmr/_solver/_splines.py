"""B-splines on a lattice of one to three inputs, of which only the cells in use are stored.

A spline of order k is nearly a Gaussian, and a point meets only k of them along each input. Points
here are in units of the lattice's pitch, and a cell's key packs its coordinates into one integer.
"""

from functools import cache
from math import comb, factorial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._arrays import Floats, Indices

Keys = NDArray[np.int64]

# The bits of each coordinate, so that three fit in a 64-bit key.
_BITS = 21
_STRIDES = 2 ** (_BITS * np.array([2, 1, 0], dtype=np.int64))


def extent(n_inputs: int) -> float:
    """Return how far from zero a lattice reaches, in cells."""
    return 2.0**52 if n_inputs == 1 else 2.0 ** (_BITS - 1) - 16


def touched_cells(points: Floats, order: int) -> Keys:
    """Return the ascending cells whose splines touch any of the points."""
    corners = _corners(np.floor(points))
    corners = np.unique(corners[np.r_[True, corners[1:] != corners[:-1]][: len(corners)]])
    return np.unique(_stencil(points.shape[1], order)[:, None] + corners)


def padded(cells: Keys, order: int) -> Keys:
    """Add `order` padding cells before each run of cells, and after the last.

    One search then finds all the cells that a point meets along the last input. Where they are
    missing it lands on padding cells, which must have no weight.
    """
    return np.unique(np.r_[cells, np.iinfo(np.int64).max] - np.arange(order + 1)[:, None])


def coordinates(cells: Keys, n_inputs: int) -> Floats:
    """Return the coordinates of cells, none of them negative, of shape (n_cells, n_inputs)."""
    whole = cells[:, None] // _STRIDES[-n_inputs:]
    whole[:, 1:] %= 2**_BITS
    return whole.astype(float)


def spline_taps(
    keys: Keys, points: Floats, order: int, axis: int | None = None
) -> tuple[Indices, Floats]:
    """Return the places in `padded` keys that each point meets, and the splines' values there.

    Both have shape (order ** n_inputs, n_points). With `axis`, the values are derivatives along it.
    """
    n_points, n_inputs = points.shape
    reach = extent(n_inputs) + 8
    points = np.minimum(np.maximum(points, -reach), reach)
    whole = np.floor(points)
    lines = _stencil(n_inputs, order)[::order, None, None] + _corners(whole)
    places = np.searchsorted(keys, lines) + np.arange(order)[:, None]
    values = None
    for i, fraction in enumerate((points - whole).T):
        highest, *others = _polynomials(order, i == axis)
        pieces = np.repeat(highest, n_points, axis=1)
        for coefficients in others:
            pieces *= fraction
            pieces += coefficients
        values = pieces if values is None else (values[:, None] * pieces).reshape(-1, n_points)
    assert values is not None
    return places.reshape(-1, n_points), values


def tap_matrix(places: Indices, values: Floats, n_columns: int) -> sparse.csr_array:
    """Return taps as a matrix with a row for each point."""
    n_taps, n_points = values.shape
    starts = np.arange(0, values.size + 1, n_taps, dtype=np.int32)
    columns = places.T.astype(np.int32, order="C").ravel()
    return sparse.csr_array((values.T.ravel(), columns, starts), shape=(n_points, n_columns))


def spline_spectrum(order: int, n_inputs: int) -> Floats:
    """Return even samples of the eigenvalues of the splines' Gram matrix, with a mean of one."""
    frequencies = (np.arange(4) + 0.5) / 8 + np.arange(-2, 2)[:, None]
    along = (np.sinc(frequencies) ** (2 * order)).sum(axis=0)
    values = np.prod(np.meshgrid(*[along] * n_inputs), axis=0).ravel()
    return values / values.mean()


def _corners(whole: Floats) -> Keys:
    return whole.astype(np.int64) @ _STRIDES[-whole.shape[1] :]


@cache
def _stencil(n_inputs: int, order: int) -> Keys:
    """Return the keys of the cells that a point meets, relative to the first."""
    return _STRIDES[-n_inputs:] @ np.indices((order,) * n_inputs).reshape(n_inputs, -1)


@cache
def _polynomials(order: int, differentiate: bool) -> Floats:
    """Return the splines within a cell, by descending power: (n_powers, order, 1)."""
    t = np.polynomial.Polynomial([0, 1])
    pieces = [
        sum((-1) ** i * comb(order, i) * (t + last - i) ** (order - 1) for i in range(last + 1))
        for last in reversed(range(order))
    ]
    coefficients = np.array([piece.deriv(int(differentiate)).coef[::-1] for piece in pieces])  # type: ignore[union-attr]
    return coefficients.T[..., None] / factorial(order - 1)
