"""The next runs: a greedy batch that lowers the posterior variance most, on average over inputs.

A run at c lowers the variance at x by C(x, c)² / (C(c, c) + noise), whatever its result. So the
whole batch is chosen before any of it is run, with a rank-one update of C after each choice.

A kernel that was tuned on few runs is too sure of what does not matter. So a process that treats
all inputs alike counts too, which keeps the runs apart in every input.
"""

import numpy as np
from scipy import linalg, stats
from sklearn.metrics.pairwise import rbf_kernel

from ..._inputs import MAX_DESIGN_LEVELS, Input, Marginal
from ..._runtime import blas_threads
from ..._solver import standardisation
from ..._typing import Floats
from .._response import Response

MAX_SUGGESTIONS = 1000
# The points over which the variance is averaged. They and as many further out are the candidates.
_N_POINTS = 2**10
# The modes that count: those whose errors weigh most among the outputs.
_MAX_MODES = 6
# The variance of the neutral process, beside that of the fitted ones, and its noise.
_DOUBT, _NEUTRAL_NOISE = 0.5, 1e-6
# The points at which the modes' errors are compared. That only ranks them, so a few are enough.
_N_PROBES = 128


def suggestions(
    response: Response, inputs: list[Input], n_samples: int, rng: np.random.Generator
) -> Floats:
    """Return encoded rows, the most useful first."""
    cubes = [stats.qmc.Sobol(len(inputs), rng=rng).random(_N_POINTS) for _ in range(2)]
    # The best runs lie further out than typical inputs do, as the nodes of a good rule do.
    cubes[1] = np.sin(np.pi / 2 * cubes[1]) ** 2
    X = np.column_stack(list(map(_values, inputs, np.vstack(cubes).T)))
    is_open = np.zeros(len(X), dtype=bool)
    is_open[np.unique(X, axis=0, return_index=True)[1]] = True
    is_distinct, chosen = is_open.copy(), []
    with blas_threads():
        covariances, noises, weights = _weighted_posteriors(response, X)
        neutral = _neutral_covariance(X, response.sample["X"])
        error = weights.mean(axis=1) @ [max(own.trace(), 0) for own in covariances]
        weights = np.r_[weights, np.full((1, _N_POINTS), _DOUBT * (error or 1) / neutral.trace())]
        covariances, noises = [*covariances, neutral], np.r_[noises, _NEUTRAL_NOISE]
        for _ in range(n_samples):
            gains = sum(
                own @ np.square(covariance[:_N_POINTS]) / (covariance.diagonal().clip(0) + noise)
                for covariance, noise, own in zip(covariances, noises, weights, strict=True)
            )
            # A point is repeated only when the inputs have no other.
            is_open = is_open if is_open.any() else is_distinct.copy()
            chosen.append(best := int(np.where(is_open, gains, -1).argmax()))
            is_open[best] = False
            for covariance, noise in zip(covariances, noises, strict=True):
                row = covariance[best].copy()
                linalg.blas.dger(
                    -1 / (max(row[best], 0) + noise), row, row, a=covariance.T, overwrite_a=1
                )
    return X[chosen]


def _values(column: Input, levels: Floats) -> Floats:
    """Return the input's quantiles. They are never missing, and fill the gaps of a sample."""
    nodes, mass = column.measure.nodes, column.measure.weights
    if column.distribution is not None:
        return Marginal(column)(levels)
    if column.is_category or len(nodes) <= MAX_DESIGN_LEVELS:
        return nodes[np.cumsum(mass[:-1]).searchsorted(levels)]
    values = np.interp(levels, np.cumsum(mass) - mass / 2, nodes)
    return values if (nodes % 1).any() else values.round()


def _neutral_covariance(X: Floats, runs: Floats) -> Floats:
    """Return the posterior at X of a Gaussian kernel with one length, on the inputs' ranks."""
    ranks = stats.rankdata(np.nan_to_num(np.r_[X, runs], nan=np.inf), axis=0)
    ranks /= np.maximum(ranks.std(axis=0), 1) * np.sqrt(2 * X.shape[1])
    prior, new = rbf_kernel(ranks, gamma=1), len(X)
    root = linalg.cholesky(prior[new:, new:] + _NEUTRAL_NOISE * np.eye(len(runs)), lower=True)
    whitened = linalg.solve_triangular(root, prior[new:, :new], lower=True)
    return prior[:new, :new] - whitened.T @ whitened


def _weighted_posteriors(response: Response, X: Floats) -> tuple[list[Floats], Floats, Floats]:
    """Return for some modes the covariance, the noise, and the weight of each point's variance."""
    bars, points = response.bars, X[:_N_POINTS]
    predicted = response.predict(points)
    units = np.array([standardisation(own)[1] for own in predicted.T])
    slopes = predicted / units if response.link == "log" else np.ones_like(predicted) / units
    # A kernel's unit is the variance of its target.
    sizes = np.array([standardisation(mode.sample["y"])[1] for mode in bars.modes])
    scale = slopes.max(axis=0)
    weights = np.square(sizes[:, None] * bars.loadings * scale) @ np.square(slopes / scale).T
    variances = np.array([m.posterior.variance(points[:_N_PROBES]).mean() for m in bars.modes])
    kept = np.argsort(-variances * weights.mean(axis=1))[:_MAX_MODES]
    posteriors = [bars.modes[k].posterior for k in kept]
    covariances = [np.ascontiguousarray(posterior.covariance(X)) for posterior in posteriors]
    return covariances, np.array([posterior.noise for posterior in posteriors]), weights[kept]
