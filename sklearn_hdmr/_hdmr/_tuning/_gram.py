"""The kernel matrix that tuning works on, and how it answers to changes in its tables.

Only upper triangles are computed, in tiles that stay in cache. Detail far below the noise changes
nothing, so the noise sets the rank of each table, about ten for a smooth kernel, and whether
single precision will do.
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
_TILES = {np.float64: 112, np.float32: 160}


class Part(NamedTuple):
    """The shared or the main-effect kernel of one input, Q T Qᵀ."""

    interpolation: Floats
    table: Floats
    is_shared: bool


class _Change(NamedTuple):
    """The derivatives of a part in its parameters, each of them basis @ core @ basisᵀ."""

    numbers: list[int]
    basis: Floats
    cores: Floats


class Gram:
    """K = Σ main-effect parts + Σ wᵣ eᵣ(shared parts), for rows whose least noise is `noise`."""

    def __init__(
        self, parts: Sequence[Part], order_weights: Floats, n_rows: int, noise: float
    ) -> None:
        self.parts, self.order_weights, self.n_rows = parts, order_weights, n_rows
        self.tolerance = max(1e-14, 1e-3 * noise / n_rows)
        self.shared = [i for i, part in enumerate(parts) if part.is_shared]
        roots = [part.interpolation @ thin_root(part.table, self.tolerance) for part in parts]
        diagonals = [np.einsum("ij,ij->i", root, root) for root in roots]
        sums = symmetric_sums([diagonals[i] for i in self.shared], len(order_weights), (n_rows,))
        mains = sum(own for own, part in zip(diagonals, parts, strict=True) if not part.is_shared)
        round_off = 3e-6 * np.mean(1 + mains + order_weights @ sums) * np.sqrt(n_rows)
        self.dtype: Any = np.float32 if round_off < noise else np.float64
        self.roots = [root.astype(self.dtype, copy=False) for root in roots]
        size = ceil(n_rows / ceil(n_rows / _TILES[self.dtype]))
        blocks = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
        self.tiles = list(combinations_with_replacement(blocks, 2))
        self.sums = [self._sums(*tile) for tile in self.tiles]

    def upper(self) -> Floats:
        """Return a matrix whose upper triangle is that of K."""
        mains = [r for r, part in zip(self.roots, self.parts, strict=True) if not part.is_shared]
        main = np.hstack([np.zeros((self.n_rows, 1), self.dtype), *mains])
        matrix = blas.get_blas_funcs("syrk", [main])(1.0, main.T, trans=True, lower=True).T
        weights = self.order_weights.astype(self.dtype)
        for tile, sums in zip(self.tiles, self.sums, strict=True):
            matrix[tile] += (weights @ sums).reshape(matrix[tile].shape)
        return matrix

    def derivatives(
        self,
        precision: Floats,
        coef: Floats,
        changes: Sequence[Mapping[int, Floats]],
        n_parameters: int,
    ) -> tuple[Floats, Floats]:
        """Return tr(P dK) and dK α for each parameter, then for log w₂, log w₃, ….

        `precision` is the upper triangle of P, with zeros below.
        """
        n_derivatives = n_parameters + len(self.order_weights) - 1
        traces, dK_alpha = np.zeros(n_derivatives), np.zeros((n_derivatives, self.n_rows))
        # With the diagonal halved, a sum over the triangle is half of that over all of P.
        precision[np.diag_indices_from(precision)] /= 2
        reduced = {i: self._reduced(i, own) for i, own in enumerate(changes) if own}
        bases = {i: reduced[i].basis.astype(self.dtype) for i in self.shared if i in reduced}
        responses = self._responses(precision, coef, bases)
        triangular_product = blas.get_blas_funcs("trmm", dtype=self.dtype)
        for i, (numbers, basis, cores) in reduced.items():
            if i in responses:
                weighted, moved = responses[i]
                dK_alpha[numbers] += np.einsum("pij,ij->pi", basis @ cores, moved)
            else:
                weighted = triangular_product(1.0, precision.T, basis.T, side=True, lower=True).T
                dK_alpha[numbers] += cores @ (coef @ basis) @ basis.T
            traces[numbers] += cores.reshape(len(cores), -1) @ (2 * basis.T @ weighted).ravel()

        for (rows, columns), sums in zip(self.tiles, self.sums, strict=True):
            tile = precision[rows, columns]
            traces[n_parameters:] += sums[1:] @ (2 * tile).ravel()
            products = sums[1:].reshape(-1, *tile.shape)
            dK_alpha[n_parameters:, rows] += products @ coef[columns]
            if rows != columns:
                dK_alpha[n_parameters:, columns] += coef[rows] @ products
        traces[n_parameters:] *= self.order_weights[1:]
        dK_alpha[n_parameters:] *= self.order_weights[1:, None]
        return traces, dK_alpha

    def _sums(self, rows: slice, columns: slice) -> Floats:
        """Return e₁, e₂, … on a tile, each flattened."""
        factor = np.empty((rows.stop - rows.start, columns.stop - columns.start), self.dtype)
        roots = (self.roots[i] for i in self.shared)
        factors = (np.dot(root[rows], root[columns].T, out=factor).ravel() for root in roots)
        return symmetric_sums(factors, len(self.order_weights), (factor.size,), self.dtype)

    def _reduced(self, index: int, changes: Mapping[int, Floats]) -> _Change:
        tables = np.array(list(changes.values()))
        # A sum of the tables spans what they all do, barring an accident.
        sizes = np.abs(tables).max(axis=(1, 2), keepdims=True)
        span = _range((tables / np.maximum(sizes, 1e-300)).sum(axis=0), self.tolerance)
        basis = self.parts[index].interpolation @ span
        return _Change(list(changes), basis, span.T @ tables @ span)

    def _responses(
        self, precision: Floats, coef: Floats, bases: Mapping[int, Floats]
    ) -> dict[int, tuple[Floats, Floats]]:
        """Return (P ∘ G) B and G diag(α) B for each shared part, where G = ∂K/∂k.

        Taking k out of every eᵣ makes G a polynomial in −k, with coefficients that all inputs
        share. It cancels where one input dwarfs the rest, which costs only a slower search.
        """
        responses = {i: (np.zeros_like(b), np.zeros_like(b)) for i, b in bases.items()}
        loaded = {i: basis * coef[:, None] for i, basis in bases.items()}
        signs = (-1.0) ** np.arange(len(self.order_weights))
        later = (signs[:, None] * hankel(np.append(self.order_weights[1:], 0))).astype(self.dtype)
        constants = (signs * self.order_weights).astype(self.dtype)
        for (rows, columns), sums in zip(self.tiles, self.sums, strict=True):
            tile = precision[rows, columns].copy()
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
    """Return a thin F with F Fᵀ = table, by pivoted Cholesky factorisation."""
    root, pivots, rank, _ = lapack.dpstrf(table, tol=tolerance * table.max(), lower=True)
    thin = np.empty((len(table), rank))
    thin[pivots - 1] = root[:, :rank] * np.tri(len(table), rank)
    return thin


def _range(table: Floats, tolerance: float) -> Floats:
    """Return an orthonormal basis for the numerical range of a table."""
    packed, _, reflectors, *_ = lapack.dgeqp3(table)
    sizes = np.abs(packed.diagonal())
    rank = max(1, np.count_nonzero(sizes > tolerance * sizes[0]))
    return lapack.dorgqr(packed[:, :rank], reflectors[:rank])[0]
