"""The marginal likelihood of the least-squares counterpart of the SVR, and its derivatives.

Each input's kernels are tabulated on a few dozen knots and interpolated to the rows, so that
kᵢ = QᵢTᵢQᵢᵀ. Everything that grows with the rows is then a matrix product with a fixed Qᵢ, and
parameters act only on the small tables Tᵢ, where differencing serves any kernel family.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, combinations_with_replacement
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas, hankel

from ..._anova import symmetric_sums
from ..._arrays import Floats, Indices
from ..._solver import JITTER
from .._stencil import differenced

# The bytes of a tile of all the shared kernels together
_TILE_BYTES = 2**19
# The error of single precision, with a margin: a share of the diagonal times √rows
_ROUND_OFF = 6e-7


class Derivatives(NamedTuple):
    """The derivatives of the negative log-likelihood in some parameters."""

    gradient: Floats
    information: Floats
    """The average of the observed and expected information, which stands in for the Hessian."""


class Likelihood:
    """The Gaussian model y ~ N(0, 1 + K + noise / weights) at one set of parameters."""

    def __init__(
        self,
        parts: Sequence[FactoredKernels],
        order_weights: Floats,
        noise: float,
        y: Floats,
        weights: Floats,
        least_variance: float = 0.0,
        operator: sparse.csr_array | None = None,
    ) -> None:
        self.noise, self.weights = noise, weights
        resolution = max(noise / float(weights.max()), least_variance)
        self.gram = (
            Gram(parts, order_weights, len(y), resolution)
            if operator is None
            else StencilGram(parts, order_weights, operator)
        )
        cholesky, solve = linalg.get_lapack_funcs(["potrf", "potrs"], dtype=self.gram.dtype)
        # Round-off can leave the matrix indefinite, and then the jitter grows.
        for self.jitter_share in JITTER * 100.0 ** np.arange(7):
            covariance = self.gram.upper()
            self.jitter = self.jitter_share * float(np.trace(covariance))
            covariance.flat[:: len(y) + 1] += noise / weights + self.jitter
            self.root, has_failed = cholesky(covariance.T, lower=True, overwrite_a=True)
            if not has_failed:
                break
        self.coef = solve(self.root, y.astype(self.root.dtype), lower=True)[0]
        self.loss = float(y @ self.coef / 2 + np.log(np.diag(self.root), dtype=float).sum())

    @cached_property
    def precision(self) -> Floats:
        """The upper triangle of the inverse of the covariance, with zeros below."""
        return linalg.get_lapack_funcs("potri", [self.root])(self.root, lower=True)[0].T

    @cached_property
    def least_variance(self) -> float:
        """The typical size of the covariance's smaller eigenvalues, which is at least the noise.

        With many inputs or a rough kernel it is far more, and the kernel matrix can be that coarse.
        """
        squares = 2 * np.linalg.norm(self.precision) ** 2 - np.sum(self.precision.diagonal() ** 2)
        return float(np.sqrt(len(self.coef) / squares))

    @property
    def freedom(self) -> float:
        """The degrees of freedom of the fit: the trace of the hat matrix."""
        ridges = self.noise / self.weights + self.jitter
        return float(np.sum(1 - self.precision.diagonal() * ridges))

    @property
    def mean_squared_error(self) -> float:
        """The weighted mean of the squared error at each row, given the others."""
        return float(np.average((self.coef / self.precision.diagonal()) ** 2, weights=self.weights))

    def held_out_errors(self, units: Indices) -> Floats:
        """Return the weighted error in the mean of each unit of rows, given the others."""
        upper = self.precision.diagonal().astype(float)
        shared = np.flatnonzero(np.bincount(units)[units] > 1)
        is_mate = units[shared, None] == units
        upper[shared] = np.sum(self.precision[shared], axis=1, dtype=float, where=is_mate)
        precisions = np.bincount(units, 2 * upper - self.precision.diagonal())
        weights = np.bincount(units, self.weights)
        return np.bincount(units, self.coef) / precisions * np.sqrt(weights / weights.mean())

    def derivatives(
        self, changes: Sequence[TableDerivatives], numbers: Sequence[int], n_parameters: int
    ) -> Derivatives:
        """Differentiate in the parameters, then in log w₂, log w₃, … and log noise.

        `changes` holds a stack of derivatives for each part's table, and `numbers` tells for each
        of them in turn to which parameter it belongs.

        A change dK moves the loss by ½ tr(P dK) − ½ αᵀ dK α, where P is the precision and α the
        coefficients. The information needs only the vectors dK α.
        """
        coef, noise = self.coef, self.noise / self.weights
        diagonal = self.precision.diagonal().copy()
        # The jitter is a multiple of the trace, so it follows every change. With the diagonal
        # halved, a sum over the triangle is half of that over all of P.
        by_jitter = self.jitter_share * (diagonal.sum() - coef @ coef)
        np.fill_diagonal(self.precision, (diagonal + by_jitter) / 2)
        traces, dK_alpha = self.gram.derivatives(self.precision, coef, changes)
        np.fill_diagonal(self.precision, diagonal)

        owners = np.array([*numbers, *n_parameters + np.arange(len(self.gram.order_weights))])
        traces = np.bincount(owners, np.append(2 * traces, diagonal @ noise)).astype(float)
        by_change = np.vstack([dK_alpha, noise * coef])
        dK_alpha = np.zeros((len(traces), len(coef)))
        for owner, change in zip(owners.tolist(), by_change, strict=True):
            dK_alpha[owner] += change
        moved = dK_alpha.T.astype(self.root.dtype)
        whitened = linalg.solve_triangular(self.root, moved, lower=True, check_finite=False)
        whitened = whitened.astype(float)
        return Derivatives((traces - dK_alpha @ coef) / 2, whitened.T @ whitened / 2)


class FactoredKernels(NamedTuple):
    """The shared or the main-effect kernels of some inputs, each Q T Qᵀ, along a first axis."""

    interpolations: Floats
    tables: Floats
    is_shared: bool


class TableDerivatives(NamedTuple):
    """Derivatives of tables, and the number of the table that each belongs to."""

    tables: Floats
    owners: Indices


class Gram:
    """1 + Σ main-effect kernels + Σ wᵣ eᵣ(shared kernels), with errors far below `resolution`.

    Only upper triangles are computed, in tiles that stay in cache, and in single precision if its
    round-off is far below the covariance's small eigenvalues.

    Shared kernels need two orders or more.
    """

    def __init__(
        self,
        parts: Sequence[FactoredKernels],
        order_weights: Floats,
        n_rows: int,
        resolution: float,
    ) -> None:
        self.order_weights, self.n_rows = order_weights, n_rows
        self._shared = [k for k, part in enumerate(parts) if part.is_shared]
        self._mains = [k for k, part in enumerate(parts) if not part.is_shared]
        sides = [(part.interpolations @ part.tables, part.interpolations) for part in parts]
        shared, mains = (
            [row for k in role for row in np.einsum("inj,inj->in", *sides[k])]
            for role in (self._shared, self._mains)
        )
        sums = symmetric_sums(shared, len(order_weights), (n_rows,))
        diagonal = np.linalg.norm(1 + sum(mains) + order_weights @ sums)
        self.dtype: Any = np.float32 if _ROUND_OFF * diagonal < resolution else np.float64
        self._sides: list[list[Floats]] = [
            [side.astype(self.dtype, copy=False) for side in pair] for pair in sides
        ]
        max_side = (_TILE_BYTES / np.dtype(self.dtype).itemsize / max(len(shared), 1)) ** 0.5
        size = ceil(n_rows / ceil(n_rows / max_side))
        blocks = [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
        self._tiles = list(combinations_with_replacement(blocks, 2))
        self._kept: dict[tuple[int, int, int], Floats] = {}
        self._may_keep = n_rows**2 * len(shared) < 16 * _TILE_BYTES
        self._sums = [self._symmetric_sums(*tile) for tile in self._tiles]

    def upper(self) -> Floats:
        """Return a matrix whose upper triangle is that of 1 + K."""
        ones = np.ones((self.n_rows, 1), self.dtype)
        left, right = (
            np.hstack([ones, *chain(*(self._sides[k][side] for k in self._mains))])
            for side in (0, 1)
        )
        matrix = np.zeros((self.n_rows, self.n_rows), self.dtype)
        weights = self.order_weights.astype(self.dtype)
        for (rows, columns), sums in zip(self._tiles, self._sums, strict=True):
            mains = left[rows] @ right[columns].T
            np.add(mains, (weights @ sums).reshape(mains.shape), out=matrix[rows, columns])
        return matrix

    def derivatives(
        self, upper: Floats, coef: Floats, changes: Sequence[TableDerivatives]
    ) -> tuple[Floats, Floats]:
        """Return ⟨upper, dK⟩ and dK α for each change of each part, then for log w₂, log w₃, ….

        `upper` has zeros below its diagonal.
        """
        traces, dK_alpha = [], []
        responses, by_order = self._responses(upper, coef)
        for k, (tables, owners) in enumerate(changes):
            basis = self._sides[k][1]
            if k in responses:
                weighted, moved = responses[k]
                loaded = basis[owners] @ tables.astype(self.dtype, copy=False)
                dK_alpha.append(np.einsum("pnj,pnj->pn", loaded, moved[owners]))
            else:
                multiply = blas.get_blas_funcs("trmm", [upper])
                flat = multiply(1.0, upper.T, np.hstack(list(basis)).T, side=1, lower=1).T
                weighted = flat.reshape(self.n_rows, len(basis), -1).swapaxes(0, 1)
                loads = (tables @ (coef @ basis)[owners, :, None]).astype(self.dtype, copy=False)
                dK_alpha.append((basis[owners] @ loads)[..., 0])
            traces.append(np.einsum("pij,pij->p", tables, (basis.mT @ weighted)[owners]))
        return np.concatenate([*traces, by_order[0]]), np.vstack([*dK_alpha, by_order[1]])

    def _kernels(self, k: int, rows: slice, columns: slice) -> Floats:
        """Return a tile of some shared kernels. A small matrix caches them for derivatives."""
        if (kernels := self._kept.get(key := (k, rows.start, columns.start))) is None:
            loaded, basis = self._sides[k]
            kernels = loaded[:, rows] @ basis[:, columns].mT
            if self._may_keep:
                self._kept[key] = kernels
        return kernels

    def _symmetric_sums(self, rows: slice, columns: slice) -> Floats:
        """Return e₁, e₂, … on a tile, each flattened."""
        size = (rows.stop - rows.start) * (columns.stop - columns.start)
        factors = chain(*(self._kernels(k, rows, columns).reshape(-1, size) for k in self._shared))
        return symmetric_sums(factors, len(self.order_weights), (size,), self.dtype)

    def _responses(
        self, upper: Floats, coef: Floats
    ) -> tuple[dict[int, Floats], tuple[Floats, Floats]]:
        """Return (upper ∘ G) Q and G diag(α) Q for the shared parts, where G = ∂K/∂k.

        Taking k out of every eᵣ makes G a polynomial in −k, with coefficients that all inputs
        share. It cancels where one input dwarfs the rest, which costs only a slower search.
        """
        weights = self.order_weights
        bases = {k: self._sides[k][1] for k in self._shared}
        responses = {k: np.zeros((2, *basis.shape), self.dtype) for k, basis in bases.items()}
        loaded = {k: basis * coef[:, None] for k, basis in bases.items()}
        signs = (-1.0) ** np.arange(len(weights))
        later = (signs[:, None] * hankel(np.append(weights[1:], 0))).astype(self.dtype)
        constants = (signs * weights).astype(self.dtype)
        traces, dK_alpha = np.zeros(len(weights) - 1), np.zeros((len(weights) - 1, self.n_rows))
        for (rows, columns), sums in zip(self._tiles, self._sums, strict=True):
            tile = upper[rows, columns].copy()
            lower = (later[:-1] @ sums + constants[:-1, None]).reshape(-1, *tile.shape)
            for k, (weighted, moved) in responses.items():
                kernels, dK_dk = self._kernels(k, rows, columns), constants[-1]
                for term in lower[::-1]:
                    dK_dk *= kernels
                    dK_dk += term
                moved[:, rows] += dK_dk @ loaded[k][:, columns]
                if rows != columns:
                    moved[:, columns] += dK_dk.mT @ loaded[k][:, rows]
                dK_dk *= tile
                weighted[:, rows] += dK_dk @ bases[k][:, columns]
            traces += sums[1:] @ tile.ravel()
            products = sums[1:].reshape(-1, *tile.shape)
            dK_alpha[:, rows] += products @ coef[columns]
            if rows != columns:
                dK_alpha[:, columns] += coef[rows] @ products
        return responses, (traces * weights[1:], dK_alpha * weights[1:, None])


class StencilGram(Gram):
    """D (1 + K) Dᵀ, for the `operator` D of a stencil. Its differences need double precision."""

    def __init__(
        self, parts: Sequence[FactoredKernels], order_weights: Floats, operator: sparse.csr_array
    ) -> None:
        super().__init__(parts, order_weights, operator.shape[0], 0.0)
        self._operator = operator

    def upper(self) -> Floats:
        """Return the whole matrix."""
        matrix = np.triu(super().upper())
        matrix += np.triu(matrix, 1).T
        return differenced(matrix, self._operator)

    def derivatives(
        self, upper: Floats, coef: Floats, changes: Sequence[TableDerivatives]
    ) -> tuple[Floats, Floats]:
        """As `Gram.derivatives`, by moving D onto the other factor of each product."""
        transposed = self._operator.T
        moved = transposed @ (transposed @ upper).T
        moved = np.triu(moved) + np.triu(moved.T, 1)
        traces, dK_alpha = super().derivatives(moved, transposed @ coef, changes)
        return traces, dK_alpha @ transposed
