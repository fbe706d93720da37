"""The marginal likelihood of the least-squares counterpart of the SVR, and its derivatives.

Each input's kernels are tabulated on a few dozen knots and interpolated to the rows, so that
kᵢ = QᵢTᵢQᵢᵀ. Everything that grows with the rows is then a matrix product with a fixed Qᵢ, and
parameters act only on the small tables Tᵢ, where differencing serves any kernel family.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ..._solver import JITTER
from ..._typing import Floats, Indices
from ._gram import Gram, Part


class Derivatives(NamedTuple):
    """The derivatives of the negative log-likelihood in some parameters."""

    gradient: Floats
    information: Floats
    """The average of the observed and expected information, which stands in for the Hessian."""


class Likelihood:
    """The Gaussian model y ~ N(0, 1 + K + noise / weights) at one set of parameters."""

    def __init__(
        self, parts: Sequence[Part], order_weights: Floats, noise: float, y: Floats, weights: Floats
    ) -> None:
        self.noise, self.weights = noise, weights
        self.gram = Gram(parts, order_weights, len(y), noise / float(weights.max()))
        covariance = self.gram.upper()
        covariance += 1
        self.jitter = JITTER * float(np.trace(covariance))
        covariance[np.diag_indices_from(covariance)] += noise / weights + self.jitter
        self.root = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        self.coef = linalg.cho_solve(
            (self.root, True), y.astype(self.root.dtype), check_finite=False
        )
        self.loss = float(y @ self.coef / 2 + np.log(np.diag(self.root), dtype=float).sum())

    @cached_property
    def precision(self) -> Floats:
        """The upper triangle of the inverse of the covariance, with zeros below."""
        return linalg.get_lapack_funcs("potri", [self.root])(self.root, lower=True)[0].T

    @property
    def mean_squared_error(self) -> float:
        """The weighted mean of the squared error at each row, given the others."""
        return float(np.average((self.coef / self.precision.diagonal()) ** 2, weights=self.weights))

    def squared_errors(self, units: Indices) -> Floats:
        """Return the weighted squared error in the mean of each unit of rows, given the others."""
        members = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        upper = members.multiply(members @ self.precision).sum(axis=1)
        precisions = 2 * upper - members @ self.precision.diagonal()
        weights = members @ self.weights
        return (members @ self.coef / precisions) ** 2 * weights / weights.mean()

    def derivatives(
        self, changes: Sequence[Mapping[int, Floats]], n_parameters: int
    ) -> Derivatives:
        """Differentiate in the parameters, then in log w₂, log w₃, … and log noise.

        `changes` holds, for each part, the derivative of its table by the parameter's number.
        A change dK moves the loss by ½ tr(P dK) − ½ αᵀ dK α, where P is the precision and α the
        coefficients. The information needs only the vectors dK α.
        """
        coef, noise = self.coef, self.noise / self.weights
        precision, diagonal = self.precision.copy(), self.precision.diagonal()
        # The jitter is a multiple of the trace, so it follows every change.
        np.fill_diagonal(precision, diagonal + JITTER * (diagonal.sum() - coef @ coef))
        traces, dK_alpha = self.gram.derivatives(precision, coef, changes, n_parameters)
        traces, dK_alpha = np.append(traces, diagonal @ noise), np.vstack([dK_alpha, noise * coef])
        moved = dK_alpha.T.astype(self.root.dtype)
        whitened = linalg.solve_triangular(self.root, moved, lower=True, check_finite=False)
        whitened = whitened.astype(float)
        return Derivatives((traces - dK_alpha @ coef) / 2, whitened.T @ whitened / 2)
