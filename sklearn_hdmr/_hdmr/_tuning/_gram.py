"""The kernel matrix that tuning works on, and how it answers to changes in its tables.

Only upper triangles are computed, in tiles that stay in cache. Detail far below the covariance's
small eigenvalues changes nothing, so those set the rank of each table, about ten for a smooth
kernel, and whether single precision will do.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations_with_replacement
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, hankel, lapack

from ..._anova import symmetric_sums
from ..._typing import Floats

# The most rows in a tile, in each precision
_TILES = {np.float64: 136, np.float32: 200}
# The error that truncating a table may cause in an eigenvalue, as a share of the resolution
_DETAIL = 1e-2
# Derivatives only steer the search, and may be this many times coarser.
_SLACK = 10
# The round-off in a table, as a share of its diagonal
_LAST_DIGITS = 1e-14
# The error of single precision, with a margin: a share of the diagonal times √rows
_ROUND_OFF = 6e-7
# Up to this many rows, it takes longer to find the range of a part's derivatives than that saves.
_UNREDUCED_ROWS = 200


class Part(NamedTuple):
    """The shared or the main-effect kernel of one input, Q T Qᵀ."""

    interpolation: Floats
    table: Floats
    is_shared: bool


class _Change(NamedTuple):
    """The derivatives of a part in its parameters, each of them basis @ core @ basisᵀ."""

    basis: Floats
    cores: Floats


class Gram:
    """1 + Σ main-effect parts + Σ wᵣ eᵣ(shared parts), without detail far below `resolution`."""

    def __init__(
        self, parts: Sequence[Part], order_weights: Floats, n_rows: int, resolution: float
    ) -> None:
        self.parts, self.order_weights, self.n_rows = parts, order_weights, n_rows
        is_shared = np.array([part.is_shared for part in parts], dtype=bool)
        # The typical size of each part, and of the rest of the products that hold a shared one.
        sizes = np.array([part.table.trace() / len(part.table) for part in parts])
        sums = np.r_[1, symmetric_sums(sizes[is_shared, None], len(order_weights), (1,))[:, 0]]
        gains = np.where(is_shared, max(order_weights @ sums[:-1], 1), 1)
        self.tolerances = np.maximum(_DETAIL * resolution / n_rows / gains, _LAST_DIGITS * sizes)
        roots = [
            part.interpolation @ thin_root(part.table, tolerance)
            for part, tolerance in zip(parts, self.tolerances.tolist(), strict=True)
        ]
        self.shared = [i for i, part in enumerate(parts) if part.is_shared and roots[i].size]
        self.mains = [i for i, part in enumerate(parts) if not part.is_shared and roots[i].size]
        diagonal = 1 + sizes[~is_shared].sum() + order_weights @ sums[1:]
        is_coarse = _ROUND_OFF * diagonal * np.sqrt(n_rows) < resolution
        self.dtype: Any = np.float32 if is_coarse else np.float64
        self.roots = [root.astype(self.dtype, copy=False) for root in roots]
        size = ceil(n_rows / ceil(n_rows / _TILES[self.dtype]))
        blocks = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
        self.tiles = list(combinations_with_replacement(blocks, 2))
        self.sums = [self._sums(*tile) for tile in self.tiles]

    def upper(self) -> Floats:
        """Return a matrix whose upper triangle is that of 1 + K."""
        main = np.hstack(
            [np.ones((self.n_rows, 1), self.dtype), *(self.roots[i] for i in self.mains)]
        )
        matrix = blas.get_blas_funcs("syrk", [main])(1.0, main.T, trans=True, lower=True).T
        weights = self.order_weights.astype(self.dtype)
        for tile, sums in zip(self.tiles, self.sums, strict=True):
            matrix[tile] += (weights @ sums).reshape(matrix[tile].shape)
        return matrix

    def derivatives(
        self, upper: Floats, coef: Floats, changes: Sequence[Floats]
    ) -> tuple[Floats, Floats]:
        """Return ⟨upper, dK⟩ and dK α for each change of each part, then for log w₂, log w₃, ….

        `upper` has zeros below its diagonal.
        """
        starts = np.cumsum([0, *map(len, changes)]).tolist()
        n_derivatives = starts[-1] + len(self.order_weights) - 1
        traces, dK_alpha = np.zeros(n_derivatives), np.zeros((n_derivatives, self.n_rows))
        shared, mains = (
            {i: self._reduced(i, changes[i]) for i in own if len(changes[i])}
            for own in (self.shared, self.mains)
        )
        responses = self._responses(upper, coef, {i: own.basis for i, own in shared.items()})
        triangular_product = blas.get_blas_funcs("trmm", dtype=self.dtype)
        for i, (basis, cores) in (shared | mains).items():
            own = slice(starts[i], starts[i + 1])
            if i in shared:
                weighted, moved = responses[i]
                dK_alpha[own] = np.einsum("pij,ij->pi", basis @ cores.astype(self.dtype), moved)
            else:
                weighted = triangular_product(1.0, upper.T, basis.T, side=True, lower=True).T
                dK_alpha[own] = cores @ (coef @ basis) @ basis.T
            traces[own] = cores.reshape(len(cores), -1) @ (basis.T @ weighted).ravel()

        orders = slice(starts[-1], None)
        for (rows, columns), sums in zip(self.tiles, self.sums, strict=True):
            tile = upper[rows, columns]
            traces[orders] += sums[1:] @ tile.ravel()
            products = sums[1:].reshape(-1, *tile.shape)
            dK_alpha[orders, rows] += products @ coef[columns]
            if rows != columns:
                dK_alpha[orders, columns] += coef[rows] @ products
        traces[orders] *= self.order_weights[1:]
        dK_alpha[orders] *= self.order_weights[1:, None]
        return traces, dK_alpha

    def _sums(self, rows: slice, columns: slice) -> Floats:
        """Return e₁, e₂, … on a tile, each flattened."""
        factor = np.empty((rows.stop - rows.start, columns.stop - columns.start), self.dtype)
        roots = (self.roots[i] for i in self.shared)
        factors = (np.dot(root[rows], root[columns].T, out=factor).ravel() for root in roots)
        return symmetric_sums(factors, len(self.order_weights), (factor.size,), self.dtype)

    def _reduced(self, index: int, changes: Floats) -> _Change:
        basis = self.parts[index].interpolation
        if self.n_rows > _UNREDUCED_ROWS:
            # A sum of the tables spans what they all do, barring an accident.
            span = _range(changes.sum(axis=0), _SLACK * self.tolerances[index])
            basis, changes = basis @ span, span.T @ changes @ span
        return _Change(basis.astype(self.dtype, copy=False), changes)

    def _responses(
        self, upper: Floats, coef: Floats, bases: Mapping[int, Floats]
    ) -> dict[int, Floats]:
        """Return (upper ∘ G) B and G diag(α) B for each shared part, where G = ∂K/∂k.

        Taking k out of every eᵣ makes G a polynomial in −k, with coefficients that all inputs
        share. It cancels where one input dwarfs the rest, which costs only a slower search.
        """
        responses = {i: np.zeros((2, *b.shape), self.dtype) for i, b in bases.items()}
        loaded = {i: basis * coef[:, None] for i, basis in bases.items()}
        signs = (-1.0) ** np.arange(len(self.order_weights))
        later = (signs[:, None] * hankel(np.append(self.order_weights[1:], 0))).astype(self.dtype)
        constants = (signs * self.order_weights).astype(self.dtype)
        for (rows, columns), sums in zip(self.tiles, self.sums, strict=True):
            tile = upper[rows, columns].copy()
            lower = (later[:-1] @ sums + constants[:-1, None]).reshape(-1, *tile.shape)
            factor, slope = np.empty_like(tile), np.full_like(tile, constants[-1])
            for i, (weighted, moved) in responses.items():
                np.dot(self.roots[i][rows], self.roots[i][columns].T, out=factor)
                partial = constants[-1]
                for term in lower[::-1]:
                    partial = np.add(np.multiply(partial, factor, out=slope), term, out=slope)
                moved[rows] += slope @ loaded[i][columns]
                if rows != columns:
                    moved[columns] += slope.T @ loaded[i][rows]
                weighted[rows] += np.multiply(slope, tile, out=factor) @ bases[i][columns]
        return responses


def thin_root(table: Floats, tolerance: float) -> Floats:
    """Return a thin F with F Fᵀ within `tolerance` of the table: its pivoted Cholesky factor."""
    root, pivots, rank, _ = lapack.dpstrf(table, tol=tolerance, lower=True)
    # LAPACK takes the first pivot however small it is.
    rank *= root[0, 0] ** 2 > tolerance
    thin, places = np.empty((len(table), rank)), np.arange(len(table))
    thin[pivots - 1] = root[:, :rank] * (places[:, None] >= places[:rank])
    return thin


def _range(table: Floats, tolerance: float) -> Floats:
    """Return an orthonormal basis for the numerical range of a table."""
    packed, _, reflectors, *_ = lapack.dgeqp3(table)
    sizes = np.abs(packed.diagonal())
    rank = max(1, np.count_nonzero(sizes > tolerance))
    return lapack.dorgqr(packed[:, :rank], reflectors[:rank])[0]
