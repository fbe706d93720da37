"""Solve an SVR for any kernel function: exactly for few rows, on landmarks for many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._typing import Floats, Indices
from ._interior_point import Solution, solve_svr
from ._landmarks import MAX_ENTRIES, KernelAt, choose_landmarks, row_ridges
from ._loss import Loss
from ._systems import DenseSystem, LowRankSystem, System

# Each step of a dense solve factors the kernel matrix, at a cost of n_rows³.
MAX_DENSE_ROWS = 4000


class KernelFit(NamedTuple):
    """The rows that are a solution's kernel centres, and its coefficients for them."""

    support: Indices
    solution: Solution
    errors: Floats
    """With `leave_one_out`, the error at each row were it left out. Otherwise it is empty."""


def solve_kernel_svr(
    kernel_at: KernelAt,
    X: Floats,
    y: Floats,
    weights: Floats,
    loss: Loss,
    on_step: Callable[[], object] = lambda: None,
    *,
    leave_one_out: bool = False,
) -> KernelFit:
    """Solve the SVR on weighted rows. `leave_one_out` needs a dense fit, and factors it again."""

    def solve(system: System, y: Floats, weights: Floats, **options: Any) -> Solution:
        bound, softness = loss.C * weights, loss.noise / weights
        return solve_svr(
            system, y, bound, loss.epsilon, softness=softness, on_step=on_step, **options
        )

    errors: Floats = np.empty(0)
    if leave_one_out or len(y) <= MAX_DENSE_ROWS:
        gram = kernel_at(X)(X)
        # The coefficients sum to zero, so a constant changes nothing, except that round-off in the
        # means of a zero-mean kernel can no longer make it indefinite.
        gram += 1e-3 * gram.diagonal().mean()
        system = DenseSystem(gram)
        solution = solve(system, y, weights, sparse=True)
        if leave_one_out:
            residuals = y - system.multiply(solution.coef) - solution.intercept
            errors = system.leave_one_out_errors(y, row_ridges(system, loss, weights, residuals))
        support = np.flatnonzero(solution.coef)
        return KernelFit(support, solution._replace(coef=solution.coef[support]), errors)

    shuffled = np.random.default_rng(0).permutation(len(y))
    support, landmarks = choose_landmarks(kernel_at, X, y, weights, loss, shuffled)
    kernel = kernel_at(X[support])

    # Past the memory limit, fit random parts of the rows, each weighted up to all, and average.
    shares = np.array_split(shuffled, -(-len(y) * len(support) // MAX_ENTRIES))
    solutions: list[Solution] = []
    for rows in shares:
        low_rank, scaled = LowRankSystem(landmarks, kernel(X[rows])), len(shares) * weights[rows]
        solution = solve(low_rank, y[rows], scaled, tol=min(1e-4, 1 / len(rows)))
        solutions.append(solution._replace(coef=low_rank.landmark_coef(solution.coef)))
        del low_rank  # Two feature matrices at once would double the peak memory.
    coef, intercepts, n_iter, converged = zip(*solutions, strict=True)
    solution = Solution(np.mean(coef, 0), float(np.mean(intercepts)), max(n_iter), all(converged))
    return KernelFit(support, solution, errors)
