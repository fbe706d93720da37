"""Solve an SVR for any kernel function: exactly for few rows, on landmarks for many."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._typing import Floats, Indices
from ._interior_point import Solution, solve_svr
from ._landmarks import MAX_ENTRIES, KernelAt, choose_landmarks
from ._systems import JITTER, DenseSystem, LowRankSystem

MAX_DENSE_ROWS = 4000
_N_PROBES = 2000
# Under Gaussian noise the ε-insensitive loss is most efficient at ε = 0.612σ, and C = 1.5/σ then
# gives it the mean curvature of the squared loss.
BEST_TUBE, BEST_PENALTY = 0.612, 1.5


class KernelFit(NamedTuple):
    """The rows at which a solution has a kernel, and its coefficients for them."""

    support: Indices
    solution: Solution
    probes: Indices
    """Some rows at random, if the solution is on landmarks."""
    errors: Floats
    """The error at each probe, had that row been left out."""


def solve_kernel_svr(
    kernel_at: KernelAt,
    X: Floats,
    y: Floats,
    bound: Floats,
    epsilon: float,
    on_step: Callable[[], object] = lambda: None,
) -> KernelFit:
    """Solve the SVR whose row i has the penalty C = bound[i]."""
    if len(y) <= MAX_DENSE_ROWS:
        gram = kernel_at(X)(X)
        # The coefficients sum to zero, so a constant changes nothing, except that round-off in the
        # means of a zero-mean kernel can no longer make it indefinite.
        gram += 1e-3 * gram.diagonal().mean()
        solution = solve_svr(DenseSystem(gram), y, bound, epsilon, sparse=True, on_step=on_step)
        support = np.flatnonzero(solution.coef)
        solution = solution._replace(coef=solution.coef[support])
        return KernelFit(support, solution, support[:0], y[:0])

    shuffled = np.random.default_rng(0).permutation(len(y))
    support, landmarks = choose_landmarks(kernel_at, X, y, bound, epsilon, shuffled)
    kernel = kernel_at(X[support])

    # Past the memory limit, random shares of the rows each stand for all, and are averaged.
    shares = np.array_split(shuffled, -(-len(y) * len(support) // MAX_ENTRIES))
    solutions: list[Solution] = []
    for rows in shares:
        system = LowRankSystem(landmarks, kernel(X[rows]))
        scaled, tol = len(shares) * bound[rows], min(1e-4, 1 / len(rows))
        solution = solve_svr(system, y[rows], scaled, epsilon, tol=tol, on_step=on_step)
        if not solutions:
            pulls = _self_pulls(system, solution, y[rows], scaled, epsilon) / len(shares)
        solutions.append(solution._replace(coef=system.landmark_coef(solution.coef)))
        del system  # Two feature matrices at once would double the peak memory.
    coef, intercepts, n_iter, converged = zip(*solutions, strict=True)
    solution = Solution(np.mean(coef, 0), float(np.mean(intercepts)), max(n_iter), all(converged))
    probes = shuffled[: len(pulls)]
    errors = y[probes] - kernel(X[probes]) @ solution.coef - solution.intercept + pulls
    return KernelFit(support, solution, probes, errors)


def equivalent_ridge(residuals: Floats, epsilon: float) -> float:
    """Return C times the noise variance of the least-squares fit that is as stiff as the SVR."""
    return BEST_PENALTY * max(epsilon / BEST_TUBE, 1.48 * float(np.median(np.abs(residuals))))


def _self_pulls(
    system: LowRankSystem, solution: Solution, y: Floats, bound: Floats, epsilon: float
) -> Floats:
    """Return how far each of the first rows has drawn the fit towards itself."""
    residuals = y - system.multiply(solution.coef) - solution.intercept
    ridge = equivalent_ridge(residuals, epsilon) / bound + JITTER * system.norm + 1e-300
    probes = system.features[:_N_PROBES]
    variance = np.einsum("ij,ji->i", probes, system.factor_features(1 / ridge)(probes.T))
    leverage = variance / ridge[:_N_PROBES]
    return solution.coef[:_N_PROBES] * variance / np.maximum(1 - leverage, 1e-6)
