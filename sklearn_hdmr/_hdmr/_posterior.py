"""How far the model may be from the truth.

The Gaussian process with the same kernel and stiffness says where the error is large and how it
is correlated. Its size is then set so that it covers the errors on held-out rows.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special

from .._runtime import memory_blocks
from .._solver import JITTER
from .._typing import Floats
from ..kernels._basis import Basis
from ._calibration import N_FOLDS, Sample

_LEVEL = 0.95
H = dict(power=1.0)


class Posterior:
    """Variances are in units of `scale` squared."""

    def __init__(self, basis: Basis, sample: Sample, ridge: float) -> None:
        """Condition on the sample, in which a row of unit weight has the noise `ridge`."""
        X, weights, errors = sample["X"], sample["weights"], sample["errors"]
        assert errors is not None
        self.basis = basis.at(X)
        covariance = self.basis(X)
        self.constant = float(covariance.diagonal().mean()) or 1.0
        covariance += self.constant
        jitter = JITTER * float(np.trace(covariance))
        self.noise = ridge / weights.mean() + jitter
        # Each row of a subsample stands for those that were not kept.
        own_noise = ridge * sample["share"] / weights + jitter
        covariance[np.diag_indices_from(covariance)] += own_noise
        self.root = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)

        inverse = linalg.lapack.dtrtri(self.root, lower=True)[0]
        left_out = 1 / np.einsum("ij,ij->j", inverse, inverse)
        if H["power"] != 1:
            for fold in range(N_FOLDS):
                block = inverse[:, fold::N_FOLDS]
                folded = np.diag(np.linalg.inv(block.T @ block))
                left_out[fold::N_FOLDS] = (
                    folded ** (1 - H["power"]) * left_out[fold::N_FOLDS] ** H["power"]
                )
        tried = ~np.isnan(errors)
        expected = np.sqrt(np.maximum(left_out - own_noise, 0) + self.noise)
        scores = np.abs(errors / expected)[tried]
        self.scale = _upper_quantile(scores, weights[tried]) / special.ndtri((1 + _LEVEL) / 2)

    def variance(self, X: Floats, subset: Sequence[int] | None = None) -> Floats:
        """Return the variance of the function at each row, or of its component on `subset`."""
        constant = self.constant if subset is None else 0
        variance = self.basis.diagonal(X, subset) + constant
        for rows in memory_blocks(len(X), len(self.root), 2**22):
            variance[rows] -= self._explained(self.basis(X[rows], subset) + constant)
        return np.maximum(variance, 0)

    def variance_of_sums(self, X: Floats, loads: Floats) -> Floats:
        """Return the variance of Σ loads × f(X), for each row of `loads`."""
        prior = np.einsum("ij,ij->i", loads @ (self.basis.at(X)(X) + self.constant), loads)
        return np.maximum(prior - self._explained(loads @ (self.basis(X) + self.constant)), 0)

    def _explained(self, cross: Floats) -> Floats:
        whitened = linalg.solve_triangular(self.root, cross.T, lower=True, check_finite=False)
        return np.einsum("ij,ij->j", whitened, whitened)


def _upper_quantile(scores: Floats, weights: Floats) -> float:
    """Return the score that one more like these exceeds with a chance of at most 1 − level."""
    order = np.argsort(scores)
    rank = np.searchsorted(np.cumsum(weights[order]), _LEVEL * (weights.sum() + weights.mean()))
    return float(scores[order[min(int(rank), len(scores) - 1)]])
