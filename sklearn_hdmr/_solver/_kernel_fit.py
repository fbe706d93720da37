"""Solve an SVR for any kernel function: exactly for few rows, on landmarks for many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from .._arrays import Floats, Indices
from ._interior_point import Solution, solve_svr
from ._loss import Loss
from ._systems import JITTER, DenseSystem, Landmarks, LowRankSystem, System

# Each step of a dense solve factors the kernel matrix, at a cost of n_rows³.
MAX_DENSE_ROWS = 4000
# The number of candidate rows, and the most landmarks. A step costs rows × landmarks².
_CANDIDATES, _MAX_LANDMARKS = 4500, 3000
# The most entries in a feature matrix: 2.4 GB.
MAX_ENTRIES = 300_000_000
# Residuals above this multiple of the loss's expected error hold structure, and not just noise.
_NOISE_MARGIN = 1.16

type KernelAt = Callable[[Floats], Callable[[Floats], Floats]]
"""Given centres, the function from rows to their kernel matrix against those centres."""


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


def choose_landmarks(
    kernel_at: KernelAt, X: Floats, y: Floats, weights: Floats, loss: Loss, shuffled: Indices
) -> tuple[Indices, Landmarks]:
    """Return the rows that serve as landmarks, and their factor. `shuffled` lists all rows."""
    candidates = landmark_candidates(X, shuffled, _CANDIDATES)
    # A residual kernel variance below this is too small for this many rows to detect.
    faint = 8 * loss.ridge() / float(weights.sum())
    landmarks = Landmarks.of(kernel_at(X[candidates])(X[candidates]), faint).first(_MAX_LANDMARKS)
    for size in (_MAX_LANDMARKS // 8, _MAX_LANDMARKS // 4, _MAX_LANDMARKS // 2):
        if size >= len(landmarks.chosen):
            break
        fewer, rows = landmarks.first(size), shuffled[: MAX_ENTRIES // size]
        cross = kernel_at(X[candidates[fewer.chosen]])(X[rows])
        if not _more_landmarks_help(LowRankSystem(fewer, cross), y[rows], weights[rows], loss):
            landmarks = fewer
        del cross  # Two feature matrices at once would double the peak memory.
    return candidates[landmarks.chosen], landmarks


def row_ridges(
    system: System, loss: Loss, weights: Floats, residuals: Floats | float = 0.0
) -> Floats:
    """Return each row's ridge in the least-squares fit that regularises as much as the SVR."""
    return loss.ridge(residuals) / weights + JITTER * system.norm + 1e-100


def _more_landmarks_help(system: LowRankSystem, y: Floats, weights: Floats, loss: Loss) -> bool:
    """Tell whether more than noise is left, or the later half of the landmarks explains y."""
    unit, expected = np.ptp(y) or 1.0, loss.expected_error(y, weights)
    y = (y - y.mean()) / unit
    precision = 1 / row_ridges(system, loss, weights)
    normal = system.normal_matrix(precision) + np.eye(len(system.root))
    root = linalg.cholesky(normal, lower=True)
    # The intercept is the generalised least-squares mean of y.
    ones, loads = (
        linalg.solve_triangular(root, system.project(precision * v), lower=True) for v in (1, y)
    )
    intercept = (precision @ y - ones @ loads) / (precision.sum() - ones @ ones)
    explained = (loads - intercept * ones) ** 2
    noise = (precision @ (y - intercept) ** 2 - explained.sum()) / len(y)
    if noise * np.mean(1 / precision) > (_NOISE_MARGIN * expected / unit) ** 2:
        return True
    later = slice(len(root) // 2, None)
    by_chance = 1 - root.diagonal()[later] ** -2.0
    limit = by_chance.sum() + 3 * np.sqrt(2 * by_chance @ by_chance)
    return bool(explained[later].sum() >= noise * limit)


def landmark_candidates(X: Floats, shuffled: Indices, count: int) -> Indices:
    """Return random rows, led by those that hold a column's extreme or rare values."""
    rarity = np.full(len(shuffled), np.inf)
    for x in X[shuffled].T:
        values, first, counts = np.unique(x, return_index=True, return_counts=True)
        chosen = slice(None) if len(values) <= count // 2 else [0, -1]
        rarity[first[chosen]] = np.minimum(rarity[first[chosen]], counts[chosen])
    rare = np.flatnonzero(np.isfinite(rarity))
    rare = rare[np.argsort(rarity[rare], kind="stable")[: count // 2]]
    return shuffled[np.r_[rare, np.setdiff1d(np.arange(len(shuffled))[:count], rare)][:count]]
