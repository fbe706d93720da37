"""The next runs: a greedy batch that lowers the posterior variance most, on average over inputs.

A run at c lowers the variance at x by C(x, c)² / (C(c, c) + noise), whatever its result. So the
whole batch is chosen before any of it is run, with a rank-one update of C after each choice.

A kernel that was tuned on few runs is too sure of what does not matter, and takes what it cannot
resolve for noise. So a noise-free, isotropic "neutral" process counts too, which keeps the runs
apart in every input. For a probability of failure, only the points and their weights differ.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg, special, stats
from sklearn.metrics.pairwise import rbf_kernel

from ..._arrays import HUGE, Floats, Indices, standardisation
from ..._inputs import input_scores
from ..._runtime import warn_caller
from .._response import Response
from ._limit_state import LimitState
from ._particles import resampled
from ._pool import Offer, chance_of_success, pool
from ._population import Population, ScoreSpace
from ._rare_events import sample_failures

MAX_SUGGESTIONS = 1000
# The points over which the variance is averaged: more for more runs, within these limits
_N_POINTS = 256, 1024
# The most modes that are used: those whose errors weigh most among the outputs
_MAX_MODES = 6
# The neutral process's weighted variance, as a fraction of the fitted modes', and its nugget
_NEUTRAL_SHARE, _NEUTRAL_NOISE = 0.5, 1e-6
# The points at which the modes' errors are compared. That only ranks them, so a few are enough.
_N_PROBES = 128
# The sizes of the importance samples
_SAMPLE_SIZES = 2**12, 2**12
# In standard deviations of y. _MIN_ERROR is a floor on the model's error, which samples of these
# sizes resolve. _NEUTRAL_ERROR is the prior error of the neutral process.
_MIN_ERROR, _NEUTRAL_ERROR = 0.003, 4.0
# The cap on the radius, in normal scores, beyond which hidden failures are sought
_FARTHEST = 5.0


class _Process(NamedTuple):
    """A posterior covariance among the rows on offer, and the weight of each point's variance."""

    covariance: Floats
    noise: float
    weights: Floats


def runs_for_variance(
    response: Response,
    population: Population,
    state: LimitState | None,
    candidates: Floats | None,
    n_runs: int,
    rng: np.random.Generator,
) -> Offer:
    """Return the rows on offer, with the most useful taken in turn.

    With a limit `state`, the rows are aimed at its probability of failure.
    """
    n_points = int(np.clip(2 << (len(response.sample["y"]) + 4 * n_runs).bit_length(), *_N_POINTS))
    if state:
        aim = _failure_aim(state, population, n_points, rng)
    else:
        aim = _average_aim(response, pool(response, population, n_points, rng))
    offer = Offer(response, aim.rows, len(aim.neutral_weights), candidates, n_runs, rng)
    processes, success = _processes(response, offer.rows, aim)
    for _ in range(n_runs):
        gains = sum(
            weights @ np.square(matrix[: len(weights)]) / (matrix.diagonal().clip(0) + noise)
            for matrix, noise, weights in processes
        )
        best = offer.take(success**2 * gains)
        for matrix, noise, _ in processes:
            row = matrix[best].copy()
            linalg.blas.dger(-1 / (max(row[best], 0) + noise), row, row, a=matrix.T, overwrite_a=1)
    return offer


class _Aim(NamedTuple):
    """Rows to offer. The variance is averaged over the leading rows, with these weights."""

    rows: Floats
    weights: Floats
    """The weight of each mode's variance at each leading row."""
    neutral_weights: Floats
    coordinates: Callable[[Floats], Floats]
    """Maps rows to the neutral process's coordinates, with unit variance in each input."""


def _average_aim(response: Response, X: Floats) -> _Aim:
    """Weigh each output by its variance, at the typical rows that are the first half of X."""
    predicted = response.predict(X[: len(X) // 2])
    units = np.array([standardisation(y)[1] for y in predicted.T])
    slopes = predicted / units if response.link == "log" else np.ones_like(predicted) / units
    scale = slopes.max(axis=0)
    loadings = _mode_units(response) * response.posterior.loadings * scale
    weights = np.square(loadings) @ np.square(slopes / scale).T
    return _Aim(X, weights, np.ones(len(predicted)), _ranks)


def _failure_aim(
    state: LimitState, population: Population, count: int, rng: np.random.Generator
) -> _Aim:
    """Weigh each point that may be on the wrong side of the threshold by 1 / its variance."""
    response, scores = state.response, partial(input_scores, population.inputs)
    runs = scores(np.r_[response.sample["X"], response.crashed])

    def deviation(X: Floats) -> Floats:
        return np.sqrt(1 + _NEUTRAL_NOISE - np.sum(_neutral_loads(scores(X), runs) ** 2, axis=0))

    X, slopes = _doubtful_points(state, ScoreSpace(population), deviation, count, rng)
    weights = np.pad(np.square(_mode_units(response) * slopes), [(0, 0), (0, count)])
    return _Aim(X, weights, np.r_[np.zeros(count), deviation(X[count:]) ** -2], scores)


def _processes(response: Response, X: Floats, aim: _Aim) -> tuple[list[_Process], Floats]:
    """Return the least certain modes' processes, the neutral one, and each row's chance to run.

    The processes need no calibration, since a choice does not depend on the scale.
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
    loads, success = _neutral_loads(new, np.r_[good, bad]), chance_of_success(new, good, bad)
    neutral = _neutral_kernel(new, new) - loads.T @ loads
    error = sum(w @ (matrix.diagonal()[:n_points].clip(0)) for matrix, _, w in parts) or 1.0
    share = _NEUTRAL_SHARE * error / (aim.neutral_weights @ neutral.diagonal()[:n_points])
    parts.append((neutral, _NEUTRAL_NOISE, share * aim.neutral_weights))
    return [_Process(matrix, noise, w * success[:n_points]) for matrix, noise, w in parts], success


def _neutral_kernel(A: Floats, B: Floats) -> Floats:
    """Return a Gaussian kernel whose one length is the typical distance between two rows."""
    return np.asarray(rbf_kernel(A, B, gamma=0.5 / A.shape[1]))


def _neutral_loads(X: Floats, runs: Floats) -> Floats:
    """Return L, such that the neutral posterior covariance at X is the prior one minus LᵀL."""
    prior = _neutral_kernel(runs, runs) + _NEUTRAL_NOISE * np.eye(len(runs))
    root = linalg.cholesky(prior, lower=True)
    return np.asarray(linalg.solve_triangular(root, _neutral_kernel(runs, X), lower=True))


def _ranks(X: Floats) -> Floats:
    ranks = stats.rankdata(np.nan_to_num(X, nan=np.inf), axis=0)
    return np.asarray(ranks / np.maximum(ranks.std(axis=0), 1))


def _mode_units(response: Response) -> Floats:
    """Return as a column the unit of each mode's kernel."""
    return np.array([[mode.unit] for mode in response.posterior.modes])


def _doubtful_points(
    state: LimitState,
    space: ScoreSpace,
    neutral_deviation: Callable[[Floats], Floats],
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return `count` rows in doubt under the model, then `count` under the neutral process.

    A point's weight is its probability, times the chance that the model puts it on the wrong side
    of the threshold. That chance is computed under the model's error, and again under that of a
    neutral process, which knows only the distance to the runs, and so finds failures that no run
    has hinted at.

    Also return how each mode moves the margin at the model's rows, in units of that margin's error.
    """
    response = state.response
    if undeclared := space.population.undeclared:
        warn_caller(
            f"The columns {undeclared} have no declared distribution. The aimed runs would become "
            "part of it, and raise the probability of failure. Declare their distributions."
        )
    sample = sample_failures(
        lambda u: state.margin(space.rows(u)), space.size, _SAMPLE_SIZES, rng, 0.5
    )
    X = space.rows(sample.scores)
    margins = state.margins(X)
    loadings = response.posterior.loadings[:, state.outputs] / state.units
    deviations = np.array([mode.tuned_deviation(X) for mode in response.posterior.modes])
    units = deviations.max(axis=1, keepdims=True)
    errors = np.sqrt((deviations / units).T ** 2 @ (units * loadings) ** 2 + _MIN_ERROR**2)
    critical = (margins / errors).argmin(axis=1)
    margins, errors = (np.take_along_axis(a, critical[:, None], 1)[:, 0] for a in (margins, errors))

    def chosen(ratios: Floats) -> Indices:
        logs = special.log_ndtr(-np.abs(ratios)) + np.log(sample.weights)
        return resampled(special.softmax(logs), count, rng)

    near = chosen(margins / errors)
    # Unknown failures are sought from 1 inside the reliability index outwards. A half-space as
    # likely as the known failures would begin at that index, and a region with corners nearer.
    radius = min(-special.ndtri(sample.probability), _FARTHEST) - 1
    ratios = sample.margins / (_NEUTRAL_ERROR * neutral_deviation(X))
    hidden = chosen(np.where(np.linalg.norm(sample.scores, axis=1) > radius, ratios, HUGE))
    return X[np.r_[near, hidden]], loadings[:, critical[near]] / errors[near]
