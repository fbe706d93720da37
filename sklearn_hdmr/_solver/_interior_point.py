"""Mehrotra's predictor-corrector method on the dual of ε-insensitive regression.

With β = a⁺ − a⁻, the problem is

    minimise ½ βᵀKβ − yᵀβ + ε Σ(a⁺ + a⁻)   subject to   Σβ = 0,  0 ≤ a± ≤ C.

Arrays of shape (2, n) hold the a⁺ side in their first row and the a⁻ side in their second.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._arrays import Floats
from ._systems import JITTER, System

MAX_ITER = 100
_SIDES = np.array([[1.0], [-1.0]])
# The duality gap, as a share of the objective, above which a solution is reported as unconverged.
_ACCEPTABLE_GAP = 0.05
# A step goes this share of the way to the boundary, since the iterate must stay strictly inside.
_STEP_SHARE = 0.995
# The most active-set iterations. Together they cost half as much as the interior-point loop.
_MAX_GUESSES = 7
# A diagonal entry that holds a row's coefficient at zero.
_HUGE_DIAGONAL = 1e30


class Solution(NamedTuple):
    """The function K @ coef + intercept, and how the solver reached it."""

    coef: Floats
    intercept: float
    n_iter: int
    converged: bool


class _Point(NamedTuple):
    """An iterate, or a step from one."""

    alpha: Floats
    room: Floats  # C − alpha, kept apart because the subtraction cancels near the bound
    margin: Floats  # multiplier of alpha ≥ 0: the distance inside the tube
    excess: Floats  # multiplier of alpha ≤ C: the distance outside the tube
    intercept: float

    def complementarity(self) -> float:
        return float(np.vdot(self.alpha, self.margin) + np.vdot(self.room, self.excess))

    def longest(self, step: _Point) -> float:
        """Return the step length at which the first variable reaches zero."""
        fastest = min(
            float((change / value).min()) for value, change in zip(self[:4], step[:4], strict=True)
        )
        return -1 / min(fastest, -1e-12)

    def moved(self, step: _Point, length: float) -> _Point:
        return _Point._make(v + length * s for v, s in zip(self, step, strict=True))  # type: ignore[operator]


def solve_svr(
    system: System,
    y: Floats,
    bound: Floats,
    epsilon: Floats | float,
    *,
    softness: Floats | float = 0.0,
    tol: float = 1e-9,
    sparse: bool = False,
    on_step: Callable[[], object] = lambda: None,
) -> Solution:
    """Solve the SVR whose row i has the penalty C = bound[i]. Epsilon too can vary by row.

    `softness` is added to the diagonal of K. It rounds the corner of the loss, which is then
    quadratic from ε to ε + softness × C. `tol` is the duality gap to aim for, as a share of the
    objective. With `sparse`, the rows inside the tube get a coefficient of exactly zero.
    """
    centre, scale = float(y.max() / 2 + y.min() / 2), float(y.max() / 2 - y.min() / 2)
    if scale <= np.min(epsilon) or not (system.norm or np.any(softness)):
        return _constant_solution(y, bound, epsilon)
    problem = _Problem(system, (y - centre) / scale, bound / scale, epsilon / scale, softness)

    with suppress(np.linalg.LinAlgError):
        if sparse and np.all(softness) and (exact := problem.by_active_set(on_step)):
            return Solution(exact.coef * scale, centre + exact.intercept * scale, *exact[2:])

    point = best = problem.start()
    best_gap, n_iter = np.inf, 0
    while n_iter < MAX_ITER:
        coef = point.alpha[0] - point.alpha[1]
        residual = problem.residual(coef, point.intercept)
        gap, objective = problem.gap(coef, residual)
        if gap < best_gap:
            best, best_gap = point, gap
        # Once round-off dominates the true gap, only the complementarity keeps falling.
        if gap < tol or point.complementarity() < 1e-3 * tol * objective:
            break
        try:
            point = problem.advance(point, residual)
        except np.linalg.LinAlgError:
            break
        n_iter += 1
        on_step()

    coef, intercept = best.alpha[0] - best.alpha[1], best.intercept
    converged = min(best_gap, problem.rounded_gap(coef, intercept)) < _ACCEPTABLE_GAP
    if sparse:
        coef, intercept = problem.drop_inactive(best, max(100 * best_gap, 1e-6))
    return Solution(coef * scale, centre + intercept * scale, n_iter, converged)


def warn_if_unconverged(solution: Solution) -> None:
    """Warn, and do not raise: one failed candidate would abort a whole genetic search."""
    if not solution.converged:
        warnings.warn(
            f"The SVR solver stopped short of the optimum after {solution.n_iter} steps, and kept "
            'its best iterate. Lower C, raise epsilon, or leave them as "auto".',
            ConvergenceWarning,
            stacklevel=3,
        )


def _constant_solution(y: Floats, bound: Floats, epsilon: Floats | float) -> Solution:
    """Return the middle of the constants that minimise the ε-insensitive loss."""
    edges = np.concatenate([y - epsilon, y + epsilon])
    order = np.argsort(edges)
    slope = np.cumsum(np.tile(bound / bound.sum(), 2)[order]) - 1
    constant = edges[order][np.searchsorted(slope, [-1e-12, 1e-12])].mean()
    return Solution(np.zeros_like(y), float(constant), 0, True)


class _Problem:
    """The dual problem for a target that lies in [−1, 1]."""

    def __init__(
        self,
        system: System,
        y: Floats,
        bound: Floats,
        epsilon: Floats | float,
        softness: Floats | float,
    ) -> None:
        self.system, self.y, self.bound, self.epsilon = system, y, bound, epsilon
        self.ridge = JITTER * system.norm + softness

    def start(self) -> _Point:
        half = np.tile(self.bound / 2, (2, 1))
        inside = self.epsilon - _SIDES * self.y
        shift = np.abs(self.y).mean()
        return _Point(half, half, np.maximum(inside, 0) + shift, np.maximum(-inside, 0) + shift, 0)

    def residual(self, coef: Floats, intercept: float) -> Floats:
        return self.y - self.system.multiply(coef) - self.ridge * coef - intercept

    def gap(self, coef: Floats, residual: Floats) -> tuple[float, float]:
        """Return the duality gap as a share of the primal objective, and that objective."""
        loss = self.bound @ np.maximum(np.abs(residual) - self.epsilon, 0)
        gap = loss + np.sum(self.epsilon * np.abs(coef)) - coef @ residual
        # Kept off zero, for a target that barely leaves the tube.
        objective = float(coef @ (self.y - residual) / 2 + loss + 1e-9 * self.bound.sum())
        return float(abs(gap / objective)), objective

    def rounded_gap(self, coef: Floats, intercept: float) -> float:
        """Return the gap with the ridge taken as a rounding of the loss, and not as a part of K.

        It is the tighter bound, since `gap` multiplies round-off in the residuals by a large C.
        """
        residual = self.residual(coef, intercept) + self.ridge * coef
        excess = np.maximum(np.abs(residual) - self.epsilon, 0)
        slope = np.minimum(excess / self.ridge, self.bound)
        loss = slope @ (excess - self.ridge * slope / 2)
        gap = loss + np.sum(self.epsilon * np.abs(coef)) + coef @ (self.ridge * coef / 2 - residual)
        return float(abs(gap / (coef @ (self.y - residual) / 2 + loss)))

    def factor(self, diagonal: Floats) -> Callable[[Floats, float], tuple[Floats, float]]:
        """Return the solver of (K + diag(diagonal)) β + b = rhs with Σβ = total."""
        solve = self.system.factor(diagonal + self.ridge)
        constant = solve(np.ones_like(diagonal))

        def bordered(rhs: Floats, total: float) -> tuple[Floats, float]:
            coef = solve(rhs)
            intercept = float((coef.sum() - total) / constant.sum())
            return coef - intercept * constant, intercept

        return bordered

    def by_active_set(self, on_step: Callable[[], object]) -> Solution | None:
        """Return the exact solution if guesses at the signs of β settle, with no row at its bound.

        Given the signs, the problem is a ridge regression. With a narrow tube, the signs of plain
        ridge regression are right at all but a few rows.
        """
        signs, inside = np.zeros_like(self.y), np.zeros(len(self.y), dtype=bool)
        solve = self.factor(_HUGE_DIAGONAL * inside)
        for n_iter in range(1, _MAX_GUESSES + 1):
            coef, intercept = solve(self.y - self.epsilon * signs, 0)
            coef[inside] = 0
            on_step()
            if (np.abs(coef) > self.bound).any():
                break
            residual = self.residual(coef, intercept)
            leaving = np.sign(residual) * (np.abs(residual) > self.epsilon)
            guess = np.where(inside, leaving, np.sign(coef) * (coef * signs >= 0))
            if (guess == signs).all():
                return Solution(coef, intercept, n_iter, True)
            if (inside != (guess == 0)).any():
                inside = guess == 0
                solve = self.factor(_HUGE_DIAGONAL * inside)
            signs = guess
        return None

    def advance(self, point: _Point, residual: Floats) -> _Point:
        """Take one predictor-corrector step."""
        alpha, room, margin, excess, _ = point
        lower, upper = margin / alpha, excess / room
        both = lower.sum(axis=0) + upper.sum(axis=0)
        share = (lower + upper)[::-1] / both
        solve = self.factor(both * share[0] * share[1])
        signed_share = _SIDES * share
        pull = _SIDES * residual - self.epsilon
        imbalance = float(alpha[1].sum() - alpha[0].sum())

        def newton(force: Floats, to_margin: Floats, to_excess: Floats) -> _Point:
            coef, intercept = solve(force[0] * share[0] - force[1] * share[1], imbalance)
            step = signed_share * coef
            step += (force[0] + force[1]) / both
            to_margin -= lower * step
            to_excess += upper * step
            return _Point(step, -step, to_margin, to_excess, intercept)

        affine = newton(pull, -margin, -excess)
        gap_now = point.complementarity()
        length = min(1, point.longest(affine))
        gap_affine = max(0, (1 - length) * gap_now + length**2 * affine.complementarity())
        # In proportion to C, so that a row of weight k follows the same path as k copies of it.
        target = (gap_affine / gap_now) ** 2 * gap_now / (4 * self.bound.sum()) * self.bound
        aim_margin = (target - affine.alpha * affine.margin) / alpha
        aim_excess = (target - affine.room * affine.excess) / room
        del affine  # The peak memory of a long signal is here.
        pull += aim_margin
        pull -= aim_excess
        aim_margin -= margin
        aim_excess -= excess
        step = newton(pull, aim_margin, aim_excess)
        return point.moved(step, min(1, _STEP_SHARE * point.longest(step)))

    def drop_inactive(self, point: _Point, allowed_gap: float) -> tuple[Floats, float]:
        """Move the small coefficients of rows inside the tube onto the support vectors."""
        coef = point.alpha[0] - point.alpha[1]
        residual = self.residual(coef, point.intercept)
        depth = self.epsilon - np.abs(residual)
        inactive = depth * np.abs(coef).max() > np.abs(coef) * self.epsilon
        if inactive.all() or not inactive.any():
            return coef, point.intercept
        curvature = point.margin / point.alpha + point.excess / point.room
        solve = self.factor(np.where(inactive, _HUGE_DIAGONAL, 1 / (1 / curvature).sum(axis=0)))
        dropped = np.where(inactive, coef, 0)
        change, shift = solve(self.system.multiply(dropped), dropped.sum())
        kept = np.where(inactive, 0, np.clip(coef + change, -self.bound, self.bound))
        if self.gap(kept, self.residual(kept, point.intercept + shift))[0] > allowed_gap:
            return coef, point.intercept
        return kept, point.intercept + shift
