"""The marginal likelihood of the least-squares counterpart of the SVR, and its derivatives.

Each input's kernels are tabulated on a few dozen knots and interpolated to the rows, so that
kᵢ = QᵢTᵢQᵢᵀ. Everything that grows with the rows is then a matrix product with a fixed Qᵢ, and
parameters act only on the small tables Tᵢ, where differencing serves any kernel family.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ..._solver import JITTER
from ..._typing import Floats, Indices
from ._gram import Changes, Gram, Parts, StencilGram


class Derivatives(NamedTuple):
    """The derivatives of the negative log-likelihood in some parameters."""

    gradient: Floats
    information: Floats
    """The average of the observed and expected information, which stands in for the Hessian."""


class Likelihood:
    """The Gaussian model y ~ N(0, 1 + K + noise / weights) at one set of parameters."""

    def __init__(
        self,
        parts: Sequence[Parts],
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
        self, changes: Sequence[Changes], numbers: Sequence[int], n_parameters: int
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
