"""The marginal likelihood of the least-squares counterpart of the SVR, and its derivatives.

Each input's kernels are tabulated on a few dozen knots and interpolated to the rows, so that
kᵢ = QᵢTᵢQᵢᵀ. Everything that grows with the rows is then a matrix product with a fixed Qᵢ, and
parameters act only on the small tables Tᵢ, where differencing serves any kernel family.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._solver import JITTER
from .._typing import Floats
from ._gram import Gram, Part


class Slopes(NamedTuple):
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

    def leave_one_out_variance(self) -> Floats:
        """Return the variance of each row given the others."""
        inverse = linalg.get_lapack_funcs("trtri", [self.root])(self.root, lower=True)[0]
        return 1 / np.einsum("ij,ij->j", inverse, inverse)

    def slopes(self, changes: Sequence[Mapping[int, Floats]], n_parameters: int) -> Slopes:
        """Differentiate in the parameters, then in log w₂, log w₃, … and log noise.

        `changes` holds, for each part, the derivative of its table by the parameter's number.
        A change dK moves the loss by ½ tr(P dK) − ½ αᵀ dK α, where P is the precision and α the
        coefficients. The information needs only the vectors dK α.
        """
        coef, noise = self.coef, self.noise / self.weights
        precision = linalg.get_lapack_funcs("potri", [self.root])(self.root, lower=True)[0].T
        diagonal = precision.diagonal().copy()
        # The jitter is a multiple of the trace, so it follows every change.
        np.fill_diagonal(precision, diagonal + JITTER * (diagonal.sum() - coef @ coef))
        traces, pushes = self.gram.slopes(precision, coef, changes, n_parameters)
        traces, pushes = np.append(traces, diagonal @ noise), np.vstack([pushes, noise * coef])
        moved = pushes.T.astype(self.root.dtype)
        whitened = linalg.solve_triangular(self.root, moved, lower=True, check_finite=False)
        whitened = whitened.astype(float)
        return Slopes((traces - pushes @ coef) / 2, whitened.T @ whitened / 2)
