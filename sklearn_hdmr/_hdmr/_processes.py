"""The Gaussian process with the kernel and ridge of a fitted SVR.

It says where the SVR's error is large, and how it is correlated. Its variances are in the units
of the kernel: calibration finds the factor that turns them into those of y. `KernelProcess` works
on the kernel matrix and `FeatureProcess` on explicit features, with the same methods.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from .._anova import FeatureMap, FullKernel, TabulatedKernel
from .._arrays import Floats, Indices, memory_blocks
from .._inputs import Rows, held_out_units
from .._runtime import blas_threads
from .._solver import JITTER
from ._stencil import differenced

# The relative error that tabulated kernels may cause in a variance, and the rows that check it.
_TABLE_ERROR, _N_CHECKS = 0.02, 64
# The variances, as shares of the noise, below which tables may leave things out: each is tried.
_FAINT = 1e-2, 1e-3, 1e-4, 1e-6
# Features can fall short of the kernel by this share of it through their tables alone.
_FEATURE_ERROR = 1e-4
# A leverage is kept this far below 1, at which a held-out error would be infinite.
_LEAST_FREEDOM = 1e-6


class KernelProcess:
    """Conditioned on the rows X, which hold the part `share` of the training weight.

    A row of unit weight has the noise variance `ridge`, and a typical new row has `noise`. With the
    `operator` of a stencil, X are its points, and the noise is on what the operator gives.
    """

    def __init__(
        self,
        kernel: FullKernel,
        X: Floats,
        weights: Floats,
        ridge: float,
        operator: sparse.csr_array | None = None,
        share: float = 1.0,
    ) -> None:
        self.kernel, self.X, self.ridge = kernel, X, ridge
        prior = kernel.matrix(X, X)
        self.constant = float(prior.diagonal().mean()) or 1.0
        prior += self.constant
        prior = prior if operator is None else differenced(prior, operator)
        # Round-off can leave the matrix indefinite, and then the jitter grows.
        for jitter in JITTER * float(np.trace(prior)) * 10.0 ** np.arange(13):
            # Each row of a subsample stands for those that were not kept.
            self.row_noise, covariance = ridge * share / weights + jitter, prior.copy("F")
            covariance[np.diag_indices_from(covariance)] += self.row_noise
            root, has_failed = linalg.lapack.dpotrf(covariance, lower=True, overwrite_a=True)
            if not has_failed:
                break
        self.noise = ridge / weights.mean() + jitter
        whitening = linalg.lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        self._whitening = np.asfortranarray(whitening if operator is None else whitening @ operator)
        self.may_tabulate = False

    def solve(self, y: Floats, groups: Indices) -> tuple[Floats, Floats]:
        """Return the dual coefficients, and the error at each group's first row, if held out."""
        white = self._whitening @ y
        blocks = (self._whitening[:, groups == group] for group in np.unique(groups))
        errors = [np.linalg.lstsq(block, white)[0][0] for block in blocks]
        return white @ self._whitening, np.array(errors)

    def variance(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return the variance of the function at each row, or of its component on `subset`."""
        return self._variance(X, subset, self._tables if self.may_tabulate and not subset else None)

    @cached_property
    def _tables(self) -> TabulatedKernel | None:
        """The coarsest tables that give about the exact variances. A rough kernel has none."""
        shuffled = np.random.default_rng(0).permuted(self.X, axis=0)
        X = np.r_[self.X[:_N_CHECKS], shuffled[:_N_CHECKS]]
        with blas_threads(len(self.X)):
            exact = self._variance(X, (), None) + self.noise
            for faint in _FAINT:
                tables = TabulatedKernel(self.kernel, self.X, faint * self.noise / self.constant)
                if np.allclose(self._variance(X, (), tables) + self.noise, exact, _TABLE_ERROR, 0):
                    return tables
        return None

    def _variance(self, X: Floats, subset: Sequence[int], tables: TabulatedKernel | None) -> Floats:
        constant, variance = 0 if subset else self.constant, np.full(len(X), np.nan)
        if tables:
            for rows in memory_blocks(len(X), len(self.X) + tables.features.size, 2**17):
                cross, diagonal = tables(X[rows])
                cross += constant
                variance[rows] = diagonal + constant - self._explained(cross.T)
        exact = np.flatnonzero(np.isnan(variance))
        for block in memory_blocks(len(exact), len(self.X), 2**22):
            X_block = X[exact[block]]
            explained = self._explained(self.kernel.matrix(X_block, self.X, subset) + constant)
            variance[exact[block]] = self.kernel.diagonal(X_block, subset) + constant - explained
        return np.maximum(variance, 0)

    def leave_one_out_variance(self) -> Floats:
        """Return the variance of the function at each of its own rows, given the others."""
        precisions = np.einsum("ij,ij->j", self._whitening, self._whitening)
        return np.maximum(1 / precisions - self.row_noise, 0)

    def covariance(self, X: Floats, Z: Floats | None = None) -> Floats:
        """Return the covariance of the function between X and Z, or among X with its `variance`."""
        left = right = self.whitened(self.kernel.matrix(X, self.X) + self.constant)
        if Z is not None and Z is not X:
            right = self.whitened(self.kernel.matrix(Z, self.X) + self.constant)
        covariance = self.kernel.matrix(X, X if Z is None else Z)
        covariance += self.constant
        covariance -= left @ right.T
        if Z is None:
            # Tables and round-off move the variances a little.
            variances, noise = self.variance(X), self.noise
            factors = np.sqrt((variances + noise) / (covariance.diagonal().clip(0) + noise))
            covariance *= factors * factors[:, None]
            np.fill_diagonal(covariance, variances)
        return covariance

    def fitted(self, X: Floats, whitened: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return at X the fits to other targets, whose whitened values are the columns given."""
        cross = self.kernel.matrix(X, self.X, subset) + (0 if subset else self.constant)
        return self.whitened(cross) @ whitened

    def _explained(self, cross: Floats) -> Floats:
        """Return the variance that the rows explain. This may overwrite `cross`."""
        whitened = self.whitened(cross)
        return np.einsum("ij,ij->i", whitened, whitened)

    def whitened(self, cross: Floats) -> Floats:
        """Return vectors over the training rows with unit covariance. This may overwrite them."""
        return linalg.blas.dtrmm(
            1.0, self._whitening, cross, side=1, lower=1, trans_a=1, overwrite_b=1
        )


def with_replicates(rows: Rows, residuals: Floats) -> Floats:
    """Return each row's residual, and the weight and weighted residual of all its replicates."""
    units, weights = held_out_units(rows.X), rows.weights / rows.weights.mean()
    totals = [np.bincount(units, values)[units] for values in (weights, weights * residuals)]
    return np.column_stack([residuals, *totals])


class FeatureProcess:
    """Conditioned on all the rows of a large table, through the weights of its features.

    `root` is the lower Cholesky factor of their precision times `noise`.
    """

    def __init__(self, feature_map: FeatureMap, root: Floats, noise: float) -> None:
        self.feature_map, self.root, self.noise = feature_map, root, noise

    def variance(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return the variance of the function at each row, or of its component on `subset`."""
        return np.asarray(self._variances(X, subset).sum(axis=0))

    def covariance(self, X: Floats, Z: Floats | None = None) -> Floats:
        """As `KernelProcess.covariance`. What the features leave out is taken as independent."""

        def whitened(X: Floats) -> Floats:
            return np.hstack([self._whitened(phi) for _, phi in self.feature_map.blocks(X, float)])

        left = whitened(X)
        covariance = self.noise * (left.T @ (left if Z is None else whitened(Z)))
        if Z is None:
            np.fill_diagonal(covariance, self.variance(X))
        return covariance

    def held_out(self, X: Floats, residuals: Floats) -> tuple[Floats, Floats]:
        """Return the error at training rows, and its expected variance, without their replicates.

        `residuals` are those that `with_replicates` gives.
        """
        (variances, omitted), (residual, weights, sums) = self._variances(X), residuals.T
        variances /= np.maximum(1 - variances * weights / self.noise, _LEAST_FREEDOM)
        return residual + variances * sums / self.noise, variances + omitted + self.noise

    def to_state(self) -> dict[str, Any]:
        """Return what the kernel does not determine, as plain data."""
        packed = linalg.get_lapack_funcs("trttp", [self.root])(self.root, uplo="L")[0]
        return {"features": self.feature_map.to_state(), "root": packed, "noise": self.noise}

    @classmethod
    def from_state(cls, kernel: FullKernel, state: dict[str, Any]) -> FeatureProcess:
        """Undo `to_state`."""
        feature_map, packed = FeatureMap.from_state(kernel, state["features"]), state["root"]
        root = linalg.get_lapack_funcs("tpttr", [packed])(feature_map.size, packed, uplo="L")[0]
        return cls(feature_map, root, state["noise"])

    def _variances(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return the variance of the features' part, and the prior variance of all the rest."""
        prior = (1 - _FEATURE_ERROR) * self.feature_map.kernel.diagonal(X, subset)
        variances = np.empty((2, len(X)))
        for rows, phi in self.feature_map.blocks(X, float, subset):
            kept = np.einsum("ij,ij->j", phi[:-1], phi[:-1])
            variances[:, rows] = self._weight_variance(phi), np.maximum(prior[rows] - kept, 0)
        return variances

    def _weight_variance(self, features: Floats) -> Floats:
        whitened = self._whitened(features)
        return self.noise * np.einsum("ij,ij->j", whitened, whitened)

    def _whitened(self, features: Floats) -> Floats:
        return linalg.solve_triangular(self._double_root, features, lower=True, check_finite=False)

    @cached_property
    def _double_root(self) -> Floats:
        """The root in double precision, so that a variance is smooth and the same in any batch."""
        return self.root.astype(float, copy=False)


type Process = KernelProcess | FeatureProcess
