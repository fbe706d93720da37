"""The next runs: a greedy batch that lowers the posterior variance most, on average over inputs.

A run at c lowers the variance at x by C(x, c)² / (C(c, c) + noise), whatever its result. So the
whole batch is chosen before any of it is run, with a rank-one update of C after each choice.

A kernel that was tuned on few runs is too sure of what does not matter, and takes what it cannot
resolve for noise. So an exact process that treats all inputs alike counts too, which keeps the runs
apart in every input.
"""

import numpy as np
from scipy import linalg, stats
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from ..._floats import TINY
from ..._inputs import Column
from ..._runtime import blas_threads
from ..._solver import standardisation
from ..._typing import Floats, Indices, Mask
from .._response import Response
from ._pool import pool
from ._population import Population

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


def suggested_rows(
    response: Response,
    population: Population,
    columns: list[Column],
    candidates: Floats | None,
    n_runs: int,
    rng: np.random.Generator,
) -> tuple[Floats, Indices]:
    """Return encoded rows, the most useful first, and their positions among any candidates."""
    n_points = int(np.clip(2 << (len(response.sample["y"]) + 4 * n_runs).bit_length(), *_N_POINTS))
    X, order = pool(population, columns, n_points, rng), np.arange(2 * n_points)
    if candidates is not None:
        is_new = _novelty(candidates, response)
        order = np.lexsort([rng.random(len(candidates)), ~is_new[0], ~is_new[1]])[:_MAX_CANDIDATES]
        X = np.r_[X[:n_points], candidates[order]]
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
    chosen = _greedy_batch(response, X, n_points, is_distinct, is_open.copy(), n_runs)
    return X[chosen], order[chosen - n_hidden]


def _greedy_batch(
    response: Response, X: Floats, n_points: int, is_distinct: Mask, is_open: Mask, n_runs: int
) -> Indices:
    """Return the positions of the best open rows. The first `n_points` stand for the inputs."""
    runs, crashed = response.sample["X"], response.crashed
    ranks = stats.rankdata(np.nan_to_num(np.r_[X, runs, crashed], nan=np.inf), axis=0)
    ranks /= np.maximum(ranks.std(axis=0), 1) * np.sqrt(2 * X.shape[1])
    new, good, bad = np.split(ranks, [len(X), len(X) + len(runs)])
    is_unused, chosen = is_distinct.copy(), []
    with blas_threads():
        success = _chance_of_success(new, good, bad)
        covariances, noises, weights = _weighted_processes(response, X, n_points)
        neutral = _neutral_covariance(new, np.r_[good, bad])
        error = weights.mean(axis=1) @ [max(own.trace(), 0) for own in covariances]
        weights = np.r_[weights, np.full((1, n_points), _DOUBT * (error or 1) / neutral.trace())]
        covariances, noises = [*covariances, neutral], np.r_[noises, _NEUTRAL_NOISE]
        weights *= success[:n_points]
        for _ in range(n_runs):
            gains = success**2 * sum(
                own @ np.square(covariance[:n_points]) / (covariance.diagonal().clip(0) + noise)
                for covariance, noise, own in zip(covariances, noises, weights, strict=True)
            )
            # A point is repeated only when the inputs have no other.
            is_unused = is_unused if is_unused.any() else is_distinct.copy()
            allowed = is_open if is_open.any() else is_unused
            chosen.append(best := int(np.where(allowed, gains, -1).argmax()))
            is_open[best] = is_unused[best] = False
            for covariance, noise in zip(covariances, noises, strict=True):
                row = covariance[best].copy()
                linalg.blas.dger(
                    -1 / (max(row[best], 0) + noise), row, row, a=covariance.T, overwrite_a=1
                )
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


def _neutral_covariance(X: Floats, runs: Floats) -> Floats:
    """Return the posterior at X of a Gaussian kernel with one length."""
    prior = rbf_kernel(runs, gamma=1) + _NEUTRAL_NOISE * np.eye(len(runs))
    root = linalg.cholesky(prior, lower=True)
    whitened = linalg.solve_triangular(root, rbf_kernel(runs, X, gamma=1), lower=True)
    return np.asarray(rbf_kernel(X, gamma=1) - whitened.T @ whitened)


def _weighted_processes(
    response: Response, X: Floats, n_points: int
) -> tuple[list[Floats], Floats, Floats]:
    """Return for some modes the covariance, the noise, and the weight of each point's variance.

    They need no calibration, since a choice does not depend on the scale.
    """
    posterior, points = response.posterior, X[:n_points]
    predicted = response.predict(points)
    units = np.array([standardisation(own)[1] for own in predicted.T])
    slopes = predicted / units if response.link == "log" else np.ones_like(predicted) / units
    # A kernel's unit is the variance of its target.
    sizes = np.array([standardisation(mode.sample["y"])[1] for mode in posterior.modes])
    scale = slopes.max(axis=0)
    weights = np.square(sizes[:, None] * posterior.loadings * scale) @ np.square(slopes / scale).T
    probes = points[:_N_PROBES]
    variances = np.array([m.process.covariance(probes, probes).trace() for m in posterior.modes])
    kept = np.argsort(-variances * weights.mean(axis=1))[:_MAX_MODES]
    processes = [posterior.modes[k].process for k in kept]
    covariances = [np.ascontiguousarray(process.covariance(X, X)) for process in processes]
    return covariances, np.array([process.noise for process in processes]), weights[kept]
