"""The Gaussian process with the kernel and ridge of a fitted SVR.

It says where the SVR's error is large, and how it is correlated. Its variances are in the units
of the kernel: calibration finds the factor that turns them into those of y.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from .._runtime import memory_blocks
from .._solver import JITTER
from .._typing import Floats
from ..kernels._basis import Basis


class Posterior:
    """Conditioned on the rows X, which hold the part `share` of the training weight.

    A row of unit weight has the noise variance `ridge`, and a typical new row has `noise`.
    """

    def __init__(
        self, basis: Basis, X: Floats, weights: Floats, ridge: float, share: float = 1.0
    ) -> None:
        self.basis, self.ridge = basis.at(X), ridge
        covariance = self.basis(X)
        self.constant = float(covariance.diagonal().mean()) or 1.0
        covariance += self.constant
        jitter = JITTER * float(np.trace(covariance))
        self.noise = ridge / weights.mean() + jitter
        # Each row of a subsample stands for those that were not kept.
        self.own_noise = ridge * share / weights + jitter
        covariance[np.diag_indices_from(covariance)] += self.own_noise
        self.root = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)

    def variance(self, X: Floats, subset: Sequence[int] | None = None) -> Floats:
        """Return the variance of the function at each row, or of its component on `subset`."""
        constant = self.constant if subset is None else 0
        variance = self.basis.diagonal(X, subset) + constant
        for rows in memory_blocks(len(X), len(self.root), 2**22):
            variance[rows] -= self._explained(self.basis(X[rows], subset) + constant)
        return np.maximum(variance, 0)

    def leave_one_out_variance(self) -> Floats:
        """Return the variance of the function at each of its own rows, given the others."""
        inverse = linalg.lapack.dtrtri(self.root, lower=True)[0]
        return np.maximum(1 / np.einsum("ij,ij->j", inverse, inverse) - self.own_noise, 0)

    def variance_of_sums(self, X: Floats, loads: Floats) -> Floats:
        """Return the variance of Σ loads × f(X), for each row of `loads`."""
        prior = np.einsum("ij,ij->i", loads @ (self.basis.at(X)(X) + self.constant), loads)
        return np.maximum(prior - self._explained(loads @ (self.basis(X) + self.constant)), 0)

    def _explained(self, cross: Floats) -> Floats:
        whitened = linalg.solve_triangular(self.root, cross.T, lower=True, check_finite=False)
        return np.einsum("ij,ij->j", whitened, whitened)
