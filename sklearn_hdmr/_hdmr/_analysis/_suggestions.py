"""The next runs: a greedy batch that lowers the posterior variance most, on average over inputs.

A run at c lowers the variance at x by C(x, c)² / (C(c, c) + noise), whatever its result. So the
whole batch is chosen before any of it is run, with a rank-one update of C after each choice.

A kernel that was tuned on few runs is too sure of what does not matter, and takes what it cannot
resolve for noise. So an exact process that treats all inputs alike counts too, which keeps the runs
apart in every input.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, stats
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from ..._floats import TINY
from ..._inputs import Column
from ..._runtime import blas_threads
from ..._solver import standardisation
from ..._typing import Floats, Indices, Mask
from .._response import Response
from ._aiming import doubtful_points
from ._limit_state import LimitState
from ._pool import pool
from ._population import Population
from ._scores import ScoreSpace, input_scores

MAX_SUGGESTIONS = 1000
# The points over which the variance is averaged: more for more runs, within these limits
_N_POINTS = 256, 1024
# The most of the caller's candidates that are compared
_MAX_CANDIDATES = 2048
# The modes that count: those whose errors weigh most among the outputs.
_MAX_MODES = 6
# The variance of the neutral process, beside that of the fitted ones, and its noise.
_DOUBT, _NEUTRAL_NOISE = 0.5, 1e-6
# The points at which the modes' errors are compared. That only ranks them, so a few are enough.
_N_PROBES = 128
# The odds of a crash are this power of the ratio of the distances to a good and to a crashed run.
_SHARPNESS = 6


class _Process(NamedTuple):
    """A posterior covariance among the rows on offer, and the weight of each point's variance."""

    covariance: Floats
    noise: float
    weights: Floats


def suggested_rows(
    response: Response,
    population: Population,
    columns: list[Column],
    candidates: Floats | None,
    state: LimitState | None,
    n_runs: int,
    rng: np.random.Generator,
) -> tuple[Floats, Indices]:
    """Return encoded rows, the most useful first, and their positions among any candidates.

    With a limit `state`, they are for its probability of failure.
    """
    n_points = int(np.clip(2 << (len(response.sample["y"]) + 4 * n_runs).bit_length(), *_N_POINTS))
    with blas_threads():
        aim = (
            _failure_aim(state, population, n_points, rng)
            if state
            else _average_aim(response, pool(population, columns, n_points, rng))
        )
    X, order = aim.rows, np.arange(len(aim.rows))
    if candidates is not None:
        is_new = _novelty(candidates, response)
        order = np.lexsort([rng.random(len(candidates)), ~is_new[0], ~is_new[1]])[:_MAX_CANDIDATES]
        X = np.r_[X[: len(aim.neutral_weights)], candidates[order]]
    # Without candidates, the points that stand for the inputs are on offer too.
    n_hidden = len(X) - len(order)
    is_distinct, is_new = np.pad(_novelty(X[n_hidden:], response), [(0, 0), (n_hidden, 0)])
    is_open = is_distinct if _may_repeat(response) else is_new
    is_bound = candidates is not None or (response.stated_noise == 0).all()
    if is_open.sum() < n_runs and (is_bound or not is_distinct.any()):
        raise ValueError(
            f"{n_runs} runs were asked for, but only {is_open.sum()} can be found that have not "
            "been made. Ask for fewer, or widen the distributions or the candidates."
        )
    with blas_threads():
        processes, success = _processes(response, X, aim)
        chosen = _greedy_batch(processes, success, is_distinct, is_open.copy(), n_runs)
    return X[chosen], order[chosen - n_hidden]


class _Aim(NamedTuple):
    """Rows to offer. The variance counts at the leading ones, with these weights."""

    rows: Floats
    weights: Floats
    """On the variance of each mode."""
    neutral_weights: Floats
    coordinates: Callable[[Floats], Floats]
    """From rows to where the neutral process sees them, with unit variance in each input."""


def _average_aim(response: Response, X: Floats) -> _Aim:
    """Weigh each output by its variance, at the typical rows that are the first half of X."""
    predicted = response.predict(X[: len(X) // 2])
    units = np.array([standardisation(own)[1] for own in predicted.T])
    slopes = predicted / units if response.link == "log" else np.ones_like(predicted) / units
    scale = slopes.max(axis=0)
    loadings = _mode_units(response) * response.posterior.loadings * scale
    weights = np.square(loadings) @ np.square(slopes / scale).T
    return _Aim(X, weights, np.ones(len(predicted)), _ranks)


def _failure_aim(
    state: LimitState, population: Population, count: int, rng: np.random.Generator
) -> _Aim:
    """Weigh the points that may be on the wrong side by the inverse of their own variance."""
    response = state.response

    scores = partial(input_scores, population.inputs)
    runs = scores(np.r_[response.sample["X"], response.crashed])

    def deviation(X: Floats) -> Floats:
        return np.sqrt(1 + _NEUTRAL_NOISE - np.sum(_neutral_loads(scores(X), runs) ** 2, axis=0))

    X, slopes = doubtful_points(state, ScoreSpace(population), deviation, count, rng)
    weights = np.pad(np.square(_mode_units(response) * slopes), [(0, 0), (0, count)])
    return _Aim(X, weights, np.r_[np.zeros(count), deviation(X[count:]) ** -2], scores)


def _processes(response: Response, X: Floats, aim: _Aim) -> tuple[list[_Process], Floats]:
    """Return those of the modes that err most and the neutral one, and each row's chance to run.

    They need no calibration, since a choice does not depend on the scale.
    """
    modes, n_points, probes = response.posterior.modes, len(aim.neutral_weights), X[:_N_PROBES]
    variances = np.array([mode.process.covariance(probes, probes).trace() for mode in modes])
    kept = np.argsort(-variances * aim.weights.mean(axis=1))[:_MAX_MODES]
    parts = [
        (np.ascontiguousarray(modes[k].process.covariance(X, X)), modes[k].process.noise, weights)
        for k, weights in zip(kept, aim.weights[kept], strict=True)
    ]
    runs = response.sample["X"]
    places = aim.coordinates(np.r_[X, runs, response.crashed])
    new, good, bad = np.split(places, [len(X), len(X) + len(runs)])
    loads, success = _neutral_loads(new, np.r_[good, bad]), _chance_of_success(new, good, bad)
    neutral = _neutral_kernel(new, new) - loads.T @ loads
    error = sum(own @ (matrix.diagonal()[:n_points].clip(0)) for matrix, _, own in parts) or 1.0
    share = _DOUBT * error / (aim.neutral_weights @ neutral.diagonal()[:n_points])
    parts.append((neutral, _NEUTRAL_NOISE, share * aim.neutral_weights))
    return [_Process(*own, weights * success[:n_points]) for *own, weights in parts], success


def _greedy_batch(
    processes: list[_Process], success: Floats, is_distinct: Mask, is_open: Mask, n_runs: int
) -> Indices:
    """Return the positions of the best open rows. This uses up the covariances."""
    is_unused, chosen = is_distinct.copy(), []
    for _ in range(n_runs):
        gains = success**2 * sum(
            weights @ np.square(matrix[: len(weights)]) / (matrix.diagonal().clip(0) + noise)
            for matrix, noise, weights in processes
        )
        # A point is repeated only when the inputs have no other.
        is_unused = is_unused if is_unused.any() else is_distinct.copy()
        allowed = is_open if is_open.any() else is_unused
        chosen.append(best := int(np.where(allowed, gains, -1).argmax()))
        is_open[best] = is_unused[best] = False
        for matrix, noise, _ in processes:
            row = matrix[best].copy()
            linalg.blas.dger(-1 / (max(row[best], 0) + noise), row, row, a=matrix.T, overwrite_a=1)
    return np.array(chosen)


def _novelty(X: Floats, response: Response) -> Mask:
    """Mark one of each row that has not crashed, and then those of them that were never run."""

    def is_first(known: Floats) -> Mask:
        first = np.unique(np.nan_to_num(np.r_[known, X], nan=np.inf), axis=0, return_index=True)[1]
        return np.isin(len(known) + np.arange(len(X)), first)

    crashed = response.crashed
    return np.array([is_first(crashed), is_first(np.r_[crashed, response.sample["X"]])])


def _may_repeat(response: Response) -> bool:
    """Tell whether y is known to be noisy: by the caller's word, or by replicates that disagree."""
    sample = np.nan_to_num(response.sample["X"], nan=np.inf)
    return bool((response.stated_noise > 0).any()) or len(np.unique(sample, axis=0)) < len(sample)


def _chance_of_success(X: Floats, good: Floats, bad: Floats) -> Floats:
    """Return for each row the chance that it runs, by the nearest runs that did and did not."""
    if not len(bad):
        return np.ones(len(X))
    to_good, to_bad = (euclidean_distances(X, own).min(axis=1) ** _SHARPNESS for own in (good, bad))
    return np.asarray(to_bad / (to_good + to_bad + TINY))


def _neutral_kernel(A: Floats, B: Floats) -> Floats:
    """Return a Gaussian kernel whose one length is the typical distance between two rows."""
    return np.asarray(rbf_kernel(A, B, gamma=0.5 / A.shape[1]))


def _neutral_loads(X: Floats, runs: Floats) -> Floats:
    """Return L, such that the runs take LᵀL from the neutral covariance at X."""
    prior = _neutral_kernel(runs, runs) + _NEUTRAL_NOISE * np.eye(len(runs))
    root = linalg.cholesky(prior, lower=True)
    return np.asarray(linalg.solve_triangular(root, _neutral_kernel(runs, X), lower=True))


def _ranks(X: Floats) -> Floats:
    ranks = stats.rankdata(np.nan_to_num(X, nan=np.inf), axis=0)
    return np.asarray(ranks / np.maximum(ranks.std(axis=0), 1))


def _mode_units(response: Response) -> Floats:
    """Return as a column the standard deviation of each mode's target, which is its kernel's unit."""
    return np.array([[standardisation(mode.sample["y"])[1]] for mode in response.posterior.modes])
