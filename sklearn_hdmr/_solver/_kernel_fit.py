"""Solve an SVR for any kernel function: exactly for few rows, on landmarks for many."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._typing import Floats, Indices
from ._interior_point import Solution, solve_svr
from ._systems import DenseSystem, LowRankSystem

MAX_DENSE_ROWS = 4000
MAX_ROWS = 250_000
_MAX_LANDMARKS = 2000
# The size of the feature matrix: 1 GB.
_MAX_ENTRIES = 125_000_000

KernelAt: TypeAlias = Callable[[Floats], Callable[[Floats], Floats]]
"""Given centres, the function from rows to their kernel matrix against those centres."""


def solve_kernel_svr(
    kernel_at: KernelAt,
    X: Floats,
    y: Floats,
    bound: Floats,
    epsilon: float,
    on_step: Callable[[], object] = lambda: None,
) -> tuple[Indices, Solution]:
    """Return the rows at which the solution has a kernel, and its coefficients for them."""
    if len(y) <= MAX_DENSE_ROWS:
        dense = DenseSystem(kernel_at(X)(X))
        solution = solve_svr(dense, y, bound, epsilon, sparse=True, on_step=on_step)
        support = np.flatnonzero(solution.coef)
        return support, solution._replace(coef=solution.coef[support])

    landmarks, system = landmark_system(kernel_at, X)
    solution = solve_svr(system, y, bound, epsilon, tol=1e-6, on_step=on_step)
    return landmarks, solution._replace(coef=system.landmark_coef(solution.coef))


def landmark_system(kernel_at: KernelAt, X: Floats) -> tuple[Indices, LowRankSystem]:
    """Return the rows that serve as landmarks, and the system on them. Few rows all serve."""
    n_landmarks = min(_MAX_LANDMARKS, _MAX_ENTRIES // len(X))
    candidates = np.random.default_rng(0).permutation(len(X))[:n_landmarks]
    gram = kernel_at(X[candidates])(X[candidates])
    system = LowRankSystem(gram, lambda chosen: kernel_at(X[candidates[chosen]])(X))
    return candidates[system.landmarks], system
