"""Shapley effects, and full and independent indices, under a Gaussian copula.

With the normal scores in some order, z = Lε, where L is the Cholesky factor of their correlation.
Redrawing all but the first k of the ε redraws the other inputs given the first k. So one chain of
d + 1 predictions estimates what each input adds to Var E[y | those before it].
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from ..._anova import balanced_orders
from ..._floats import TINY
from ..._inputs import Input, Marginal, normal_scores
from ..._runtime import blas_threads, memory_blocks, warn_caller
from ..._typing import Floats, Indices
from .._response import Response
from ._sensitivity import constant_model_error
from ._shares import Shares, aligned

_SHARES = "first_order", "total_order", "shapley"
_ERRORS = tuple(f"{name}_error" for name in _SHARES)
# Each point factors a correlation matrix, at the cube of the number of inputs.
_MAX_INPUTS = 200
# Independent replicates of so many points are drawn until the standard errors are this small.
_N_POINTS, _LEAST_REPLICATES, _TOLERANCE = 2**9, 8, 1.5e-3
# Or until the work is that of a few seconds, in the units of `Mixture.cost`.
_MAX_COST, _COST_OF_A_DRAW = 4e9, 40
# Standard errors that are still above this get a warning.
_ROUGH = 0.03


@dataclass(frozen=True, repr=False, eq=False)
class ShapleyEffects(Shares):
    """Shares of a model's variance when its inputs are dependent.

    It prints as a table. For a 2-D y, the shares, their errors and `variance` have a leading axis
    of targets.

    Attributes
    ----------
    shapley : ndarray of shape (n_features,)
        Each input's fair share, with what it has in common with others split evenly. They sum to 1.
    first_order : ndarray of shape (n_features,)
        The full first-order index: what the input alone tells of y, also through other inputs.
    total_order : ndarray of shape (n_features,)
        The independent total index: what stays unknown when all the other inputs are known. Under
        dependence it can be below `first_order`.
    shapley_error, first_order_error, total_order_error : ndarray of shape (n_features,)
        The standard errors of the sampling. They leave out the model's own error.
    variance : float
        The variance of the model under the dependent inputs.
    correlation : ndarray of shape (n_features, n_features)
        That of the copula.
    feature_names : list of str
        The names of the inputs.
    target_names : list of str or None
        The names of the columns of a 2-D y.
    aggregated : ShapleyEffects
        For a 2-D y, the shares of the summed variance of all targets.
    """

    shapley: Floats
    first_order: Floats
    total_order: Floats
    shapley_error: Floats
    first_order_error: Floats
    total_order_error: Floats
    variance: float | Floats
    correlation: Floats
    feature_names: list[str]
    target_names: list[str] | None = None

    _BY_TARGET = *_SHARES, *_ERRORS, "variance"

    def _columns(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in _SHARES + _ERRORS}

    def _table(self) -> list[str]:
        columns = []
        titles = "full first order", "independent total", "Shapley"
        for title, name in zip(titles, _SHARES, strict=True):
            pairs = zip(getattr(self, name), getattr(self, f"{name}_error"), strict=True)
            columns.append([title, *(f"{share:.3f} ± {error:.3f}" for share, error in pairs)])
        return [
            f"Shares for dependent inputs (variance {self.variance:.4g}; ± the sampling error)",
            *aligned(["input", *self.feature_names], columns),
        ]


def shapley_effects(
    response: Response, inputs: list[Input], correlation: Floats, rng: np.random.Generator
) -> ShapleyEffects:
    """Return the shares under the inputs' distributions, tied by the correlation."""
    working, n_outputs = response.mixture.working, len(response.mixture.offsets)
    if not working:
        raise constant_model_error()
    # An input that the model ignores still has a share if it is correlated with another.
    used = np.union1d(working, np.flatnonzero(np.count_nonzero(correlation, axis=0) > 1))
    if len(used) > _MAX_INPUTS:
        raise ValueError(
            f"{len(used)} inputs have an effect or a correlation, and the limit for Shapley "
            f"effects is {_MAX_INPUTS}. Give a correlation that is zero for the rest, or drop them."
        )
    marginals = {i: Marginal(inputs[i]) for i in working}

    def predict(scores: Floats) -> Floats:
        X = np.zeros((len(inputs), scores[..., 0].size))
        for i, marginal in marginals.items():
            X[i] = marginal(special.ndtr(scores[..., used.searchsorted(i)]).ravel())
        return response.predict(X.T).reshape(*scores.shape[:-1], n_outputs)

    own = correlation[np.ix_(used, used)]
    cost = 4 * _N_POINTS * len(used) * (response.mixture.cost + _COST_OF_A_DRAW * len(used))
    with blas_threads():
        pilot = predict(rng.standard_normal((_N_POINTS, len(used))) @ np.linalg.cholesky(own).T)
        centre, ranges = pilot.mean(axis=0), np.ptp(pilot, axis=0)
        varies = ranges > response.resolution() * (centre if response.link == "log" else 1)
        if not varies.any():
            raise constant_model_error()
        units = np.where(varies, ranges, np.inf)
        replicates: list[Floats] = []
        while len(replicates) < max(_LEAST_REPLICATES, _MAX_COST / cost):
            replicates.append(_replicate(lambda z: (predict(z) - centre) / units, own, rng))
            if len(replicates) >= _LEAST_REPLICATES:
                found, errors, variance = _ratios(np.array(replicates))
                if errors.max() < _TOLERANCE:
                    break

    if errors.max() > _ROUGH:
        warn_caller(
            f"The shares have sampling errors of up to {errors.max():.2g}, since a few extreme "
            "values hold most of the variance of y. Fit log y as the target and share out its "
            "variance, or for independent inputs use sobol_indices."
        )
    shares = np.zeros((6, n_outputs, len(inputs)))
    shares[..., used] = np.r_[found, errors].swapaxes(1, 2)
    effects = ShapleyEffects(
        **dict(zip(_SHARES + _ERRORS, shares, strict=True)),
        variance=variance * ranges * ranges,
        correlation=correlation,
        feature_names=response.names,
        target_names=response.target_names or ["y"],
    )
    return effects if response.target_names else effects.of_target(0)


def _ratios(replicates: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the shares, their standard errors, and the variance that they are shares of."""
    totals = replicates[:, -1:].sum(axis=2, keepdims=True)
    variance = np.maximum(totals.mean(axis=0), TINY)
    shares = replicates.mean(axis=0) / variance
    errors = np.std(replicates - shares * totals, axis=0, ddof=1) / np.sqrt(len(totals)) / variance
    return shares, errors, variance.ravel()


def _replicate(
    function: Callable[[Floats], Floats], correlation: Floats, rng: np.random.Generator
) -> Floats:
    """Return the first-order, total and Shapley variances, of shape (3, n_inputs, n_outputs)."""
    size = len(correlation)
    cube = stats.qmc.Sobol(2 * size, rng=rng).random(_N_POINTS)
    normals = normal_scores(cube).reshape(-1, size, 2)
    orders = balanced_orders(size, -(-_N_POINTS // size), rng).reshape(-1, 2, size)[:_N_POINTS]
    sums = []
    for rows in memory_blocks(_N_POINTS, 2 * size**2, 2**18):
        own = normals[rows]
        chains = _gains(function, correlation, own.repeat(2, 0), orders[rows].reshape(-1, size))
        sums.append([*_alone_and_last(function, correlation, own), chains / 2])
    return np.sum(sums, axis=0) / _N_POINTS


def _gains(
    function: Callable[[Floats], Floats], correlation: Floats, normals: Floats, orders: Indices
) -> Floats:
    """Return the sum over the points of what each input adds, in each point's order."""
    places, points = np.argsort(orders, axis=1), np.arange(len(orders))[:, None]
    roots = np.linalg.cholesky(correlation[orders[:, :, None], orders[:, None]])
    columns = roots[points, places].swapaxes(1, 2)
    kept, redrawn = normals[points, orders].T[..., None].swapaxes(1, 2)
    start = np.sum(redrawn * columns, axis=1, keepdims=True)
    chain = function(np.concatenate([start, (kept - redrawn) * columns], axis=1).cumsum(axis=1))
    gains = -np.diff(np.square(chain - chain[:, -1:]) / 2, axis=1)
    return gains[points, places].sum(axis=0)


def _alone_and_last(
    function: Callable[[Floats], Floats], correlation: Floats, normals: Floats
) -> tuple[Floats, Floats]:
    """Return the sums over the points that estimate Var E[y | xᵢ] and E Var[y | the others]."""
    precision, root = np.linalg.inv(correlation), np.linalg.cholesky(correlation)
    kept, other = normals[:, None, :, 0] @ root.T, normals[:, None, :, 1] @ root.T
    at_kept = function(kept)
    alone = function(other + (kept - other).swapaxes(1, 2) * correlation) - function(other)
    # What the other inputs leave of each score is swapped for that of the second point.
    shifts = (other - kept) @ precision / precision.diagonal()
    last = function(kept + shifts * np.eye(len(root))) - at_kept
    return np.sum(at_kept * alone, axis=0), np.sum(last**2, axis=0) / 2
