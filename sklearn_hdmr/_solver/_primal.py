"""Regression on explicit features Φ, whose rows come in blocks, at a cost linear in the rows.

Under the quadratic loss the weights solve (Φᵀ W Φ + diag(ridges)) c = Φᵀ W y. One pass over the
rows gives both products, and each further choice of ridges costs one Cholesky factorisation.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._arrays import Floats
from ._interior_point import Solution, solve_svr
from ._loss import Loss
from ._systems import FeatureSystem, Solve

# Added to the diagonal, in units of its round-off, since features can be nearly collinear.
_JITTERS = 16, 256, 4096


class Block(NamedTuple):
    """Some rows, and their features, of shape (n_features, n_rows). The last feature is 1."""

    rows: slice
    features: Floats


def fitted_values(blocks: Iterable[Block], coef: Floats) -> Floats:
    """Return Φ c at all the rows."""
    return np.concatenate([coef.astype(phi.dtype) @ phi for _, phi in blocks], dtype=float)


class RidgeFit(NamedTuple):
    """The posterior of weights whose prior variances are noise / ridges."""

    coef: Floats
    root: Floats
    """The lower Cholesky factor of Φᵀ W Φ + diag(ridges)."""
    ridges: Floats
    misfit: float
    """The weighted sum of the squared residuals, plus the ridges' penalty."""

    @property
    def squared_error(self) -> float:
        """The weighted sum of the squared residuals."""
        return max(self.misfit - float(self.ridges @ self.coef**2), 0.0)

    def freedoms(self) -> Floats:
        """Return how far the rows fix each weight: 1 − posterior variance / prior variance."""
        inverse = linalg.get_lapack_funcs("trtri", [self.root])(self.root, lower=True)[0]
        return (1 - self.ridges * np.einsum("ij,ij->j", inverse, inverse)).clip(0)

    def loss(self, n_rows: int, noise: float) -> float:
        """Return the negative log evidence, up to a constant."""
        occam = 2 * np.log(self.root.diagonal(), dtype=float).sum() - np.log(self.ridges[:-1]).sum()
        return float(self.misfit / noise + (n_rows - 1) * np.log(noise) + occam) / 2


class NormalEquations:
    """Φᵀ W Φ and Φᵀ W y, in the precision of the features."""

    def __init__(self, blocks: Iterable[Block], y: Floats, weights: Floats) -> None:
        self.total = float(weights @ y**2)
        self.gram: Floats = np.empty(0)
        for rows, features in blocks:
            if not len(self.gram):
                self.gram = np.zeros((len(features),) * 2, features.dtype, order="F")
                self.moments = np.zeros(len(features))
            self.moments += features @ (weights[rows] * y[rows]).astype(features.dtype)
            scaled = features * np.sqrt(weights[rows], dtype=features.dtype)
            update = linalg.get_blas_funcs("syrk", [scaled])
            update(1.0, scaled.T, 1.0, self.gram, trans=True, lower=True, overwrite_c=True)

    def retarget(self, blocks: Iterable[Block], y: Floats, weights: Floats) -> None:
        """Replace y, keeping the same features and weights."""
        self.total = float(weights @ y**2)
        self.moments = np.sum([phi @ (weights[rows] * y[rows]) for rows, phi in blocks], axis=0)

    def solve(self, ridges: Floats | float) -> RidgeFit:
        """Solve with these ridges on all weights but the last, which is the intercept."""
        round_off = np.finfo(self.gram.dtype).eps * self.gram.diagonal().astype(float)
        for jitter in _JITTERS:
            added, matrix = jitter * round_off, self.gram.copy(order="F")
            added[:-1] += ridges
            matrix[np.diag_indices_from(matrix)] += added
            cholesky = linalg.get_lapack_funcs("potrf", [matrix])
            root, failed = cholesky(matrix, lower=True, overwrite_a=True)
            if not failed:
                break
        else:
            raise linalg.LinAlgError("The normal equations are not positive definite.")
        moments = self.moments.astype(root.dtype)
        coef = linalg.cho_solve((root, True), moments, check_finite=False).astype(float)
        return RidgeFit(coef, root, added, self.total - float(coef @ self.moments))


class _BlockSystem(FeatureSystem):
    """K = ΦΦᵀ. Its constant feature changes nothing, since the dual coefficients sum to zero."""

    def __init__(self, blocks: Callable[[], Iterable[Block]]) -> None:
        self.blocks = blocks
        self.norm = sum(float(np.vdot(features, features)) for _, features in blocks())

    def project(self, coef: Floats) -> Floats:
        return np.sum([features @ coef[rows] for rows, features in self.blocks()], axis=0)

    def expand(self, weights: Floats) -> Floats:
        return fitted_values(self.blocks(), weights)

    def factor_features(self, precision: Floats) -> Solve:
        gram = NormalEquations(self.blocks(), precision, precision).gram
        root = linalg.cho_factor(gram + np.eye(len(gram)), lower=True, check_finite=False)
        return lambda rhs: linalg.cho_solve(root, rhs, check_finite=False)


def solve_feature_svr(
    blocks: Callable[[], Iterable[Block]],
    y: Floats,
    weights: Floats,
    loss: Loss,
    on_step: Callable[[], object],
) -> tuple[Solution, Floats]:
    """Return the SVR's dual solution, and the features' weights. The features must be float64."""
    system = _BlockSystem(blocks)
    solution = solve_svr(
        system,
        y,
        loss.C * weights,
        loss.epsilon,
        softness=loss.noise / weights,
        tol=min(1e-6, 1 / len(y)),
        sparse=True,
        on_step=on_step,
    )
    coef = system.project(solution.coef)
    coef[-1] += solution.intercept
    return solution, coef
