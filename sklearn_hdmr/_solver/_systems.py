"""Representations of a kernel matrix K that can solve with K plus a diagonal."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg

from .._arrays import Floats, Indices

type Solve = Callable[[Floats], Floats]

# Added to K's diagonal, relative to its norm. Near 1e-14, round-off makes K indefinite and the
# solver diverges.
JITTER = 1e-12
# The rows that are scaled at once, so that the features are never copied whole.
_BLOCK_ROWS = 4096


class System(Protocol):
    """What the interior-point loop needs of a kernel matrix."""

    norm: float
    """An upper bound on the largest eigenvalue of K."""

    def multiply(self, coef: Floats) -> Floats:
        """Return K @ coef."""

    def factor(self, diagonal: Floats) -> Solve:
        """Return the function that applies the inverse of K + diag(diagonal)."""


class DenseSystem:
    """K held in full, and solved by Cholesky factorisation."""

    def __init__(self, gram: Floats) -> None:
        self.gram = gram
        self.norm = float(np.trace(gram))

    def multiply(self, coef: Floats) -> Floats:
        return self.gram @ coef

    def factor(self, diagonal: Floats) -> Solve:
        return _cholesky(self.gram.copy(), diagonal)

    def leave_one_out_errors(self, y: Floats, ridges: Floats) -> Floats:
        """Return each row's error under ridge regression with an intercept on the other rows."""
        if len(y) < 2:
            return np.zeros(1)
        root = linalg.cholesky(self.gram + np.diag(ridges), lower=True, check_finite=False)
        whitening = linalg.lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        constant = whitening.sum(axis=1)
        whitening -= np.outer(constant, constant @ whitening / (constant @ constant))
        columns = whitening / np.einsum("ij,ij->j", whitening, whitening)
        return whitening @ (y - y.mean()) @ columns


class FeatureSystem(ABC):
    """K = ΦΦᵀ, solved in the space of the features by Woodbury's identity."""

    norm: float

    @abstractmethod
    def project(self, coef: Floats) -> Floats:
        """Return Φᵀ @ coef, the weights of the features."""

    @abstractmethod
    def expand(self, weights: Floats) -> Floats:
        """Return Φ @ weights."""

    @abstractmethod
    def factor_features(self, precision: Floats) -> Solve:
        """Return the function that applies the inverse of I + Φᵀ diag(precision) Φ."""

    def multiply(self, coef: Floats) -> Floats:
        return self.expand(self.project(coef))

    def factor(self, diagonal: Floats) -> Solve:
        precision = 1 / diagonal
        solve = self.factor_features(precision)
        return lambda rhs: precision * (rhs - self.expand(solve(self.project(precision * rhs))))


class Landmarks(NamedTuple):
    """The candidates that span a kernel, and the Cholesky factor of the kernel among them."""

    chosen: Indices
    root: Floats

    @classmethod
    def of(cls, gram: Floats, faint: float = 0.0) -> Landmarks:
        """Choose by pivoted Cholesky, until no candidate's residual variance exceeds `faint`."""
        tolerance = max(faint, JITTER * gram.max())
        root, pivots, rank, _ = linalg.lapack.dpstrf(
            gram.T, tolerance, lower=True, overwrite_a=True
        )
        size = max(rank, 1)
        root[0, 0] = root[0, 0] or 1.0  # A kernel that is zero everywhere
        return cls(pivots[:size].astype(np.intp) - 1, np.tril(root[:size, :size]))

    def first(self, size: int) -> Landmarks:
        """Return the first `size` landmarks, or all if there are fewer."""
        return Landmarks(self.chosen[:size], self.root[:size, :size].copy())


class LowRankSystem(FeatureSystem):
    """The Nyström approximation of K, from `cross`, the kernel between all rows and landmarks."""

    def __init__(self, landmarks: Landmarks, cross: Floats) -> None:
        self.root = landmarks.root
        self.features = linalg.solve_triangular(
            self.root, cross.T, lower=True, overwrite_b=True, check_finite=False
        ).T
        self.norm = float(np.einsum("ij,ij->", self.features, self.features))

    def project(self, coef: Floats) -> Floats:
        return coef @ self.features

    def expand(self, weights: Floats) -> Floats:
        return self.features @ weights

    def factor_features(self, precision: Floats) -> Solve:
        return _cholesky(self.normal_matrix(precision), np.ones(len(self.root)))

    def normal_matrix(self, precision: Floats) -> Floats:
        """Return Φᵀ diag(precision) Φ."""
        rank = len(self.root)
        normal = np.zeros((rank, rank))
        for start in range(0, len(precision), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = self.features[rows] * np.sqrt(precision[rows, None])
            normal += block.T @ block
        return normal

    def landmark_coef(self, coef: Floats) -> Floats:
        """Return the same function as a combination of kernels at the landmarks alone."""
        return linalg.solve_triangular(self.root, self.project(coef), lower=True, trans="T")


def _cholesky(matrix: Floats, diagonal: Floats) -> Solve:
    """Factor matrix + diag(diagonal), overwriting the matrix."""
    matrix[np.diag_indices_from(matrix)] += diagonal
    factor = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    return lambda rhs: linalg.cho_solve(factor, rhs, check_finite=False)
