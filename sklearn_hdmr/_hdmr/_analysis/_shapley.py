"""Shapley effects, and full and independent indices, of dependent inputs.

Put the inputs in some order, and redraw all but the first k given those, for each k in turn. That
chain of d + 1 predictions estimates what each input adds to Var E[y | the inputs before it].
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..._anova import balanced_orders
from ..._arrays import TINY, Floats, Indices, memory_blocks
from ..._inputs import quantile_rows
from ..._runtime import blas_threads, warn_caller
from .._response import Response
from .._uncertainty import closed_fraction, errors_in_y, n_points, share_bounds
from ._conditioning import Conditioning
from ._population import Population
from ._result import PerInputResult, aligned, dependence_notice, q2_line
from ._sensitivity import checked_q2, constant_model_error

_SHARES = "first_order", "total_order", "shapley"
_ERRORS = tuple(f"{name}_error" for name in _SHARES)
_INTERVALS = tuple(f"{name}_interval" for name in _SHARES)
# Each point factorises a correlation matrix, at a cost that is cubic in the number of inputs.
_MAX_INPUTS = 200
# Independent replicates of _N_POINTS points are drawn until the standard errors reach _TOLERANCE,
_N_POINTS, _MIN_REPLICATES, _TOLERANCE = 2**9, 8, 1.5e-3
# or until the work reaches _MAX_COST: a few seconds, in the units of `Mixture.cost`.
_MAX_COST, _COST_OF_A_DRAW = 4e9, 40
# Standard errors that are still above this get a warning.
_WARN_ABOVE = 0.03
# The pairs of points that estimate each share's derivative in the function, for the intervals
_N_INTERVAL_PAIRS = 2**12


@dataclass(frozen=True, repr=False, eq=False)
class ShapleyEffects(PerInputResult):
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
        The correlation of the inputs' normal scores.
    feature_names : list of str
        The names of the inputs.
    target_names : list of str or None
        The names of the columns of a 2-D y.
    aggregated : ShapleyEffects
        For a 2-D y, the shares of the summed variance of all targets.
    dependent_features : list of str
        The declared inputs that were taken as independent, though the training rows disagree.
    confidence_level : float or None
        The level that was asked for. Without one, the rest are None.
    shapley_interval, first_order_interval, total_order_interval : ndarray of shape (n_features, 2)
        Bounds on the shares of the true function, which count the sampling too.
    q2 : float or None
        The R² on held-out rows.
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
    dependent_features: list[str] = field(default_factory=list)
    confidence_level: float | None = None
    shapley_interval: Floats | None = None
    first_order_interval: Floats | None = None
    total_order_interval: Floats | None = None
    q2: float | Floats | None = None

    _BY_TARGET = *_SHARES, *_ERRORS, *_INTERVALS, "variance", "q2"

    def _columns(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in _SHARES + _ERRORS} | self._bounds(_SHARES)

    def _table(self) -> list[str]:
        columns = []
        titles = "full first order", "independent total", "Shapley"
        for title, name in zip(titles, _SHARES, strict=True):
            pairs = zip(getattr(self, name), getattr(self, f"{name}_error"), strict=True)
            columns.append([title, *(f"{share:.3f} ± {error:.3f}" for share, error in pairs)])
            columns += self._interval_cells(getattr(self, f"{name}_interval"))
        return [
            f"Shares for dependent inputs (variance {self.variance:.4g}; ± the sampling error)",
            *([] if self.q2 is None else [q2_line(self.q2)]),
            *aligned(["input", *self.feature_names], columns),
        ]

    def _notices(self) -> list[list[str]]:
        return [dependence_notice(self.dependent_features)] * bool(self.dependent_features)


def shapley_effects(
    response: Response, population: Population, level: float | None, rng: np.random.Generator
) -> ShapleyEffects:
    """Return the shares in the population, and with a level their intervals."""
    working, n_outputs = response.mixture.working, len(response.mixture.offsets)
    if not working:
        raise constant_model_error()
    # An input that the model ignores still has a share if it depends on another.
    inputs = Conditioning(population, working)
    if (size := len(inputs.used)) > _MAX_INPUTS:
        raise ValueError(
            f"{size} inputs have an effect or a correlation, and the limit for Shapley effects is "
            f"{_MAX_INPUTS}. Give a correlation that is zero for the rest, or drop them."
        )

    def predict(scores: Floats) -> Floats:
        return response.predict(inputs.rows(scores, working)).reshape(*scores.shape[:-1], n_outputs)

    cost = size * (response.mixture.cost + _COST_OF_A_DRAW * size) + 4 * inputs.cost
    with blas_threads():
        pilot = predict(inputs.pairs(_N_POINTS, rng)[0])
        centre, ranges = pilot.mean(axis=0), np.ptp(pilot, axis=0)
        varies = ranges > response.resolution() * (centre if response.link == "log" else 1)
        if not varies.any():
            raise constant_model_error()
        units = np.where(varies, ranges, np.inf)
        chains = _Chains(inputs, lambda scores: (predict(scores) - centre) / units, rng)
        replicates: list[Floats] = []
        while len(replicates) < max(_MIN_REPLICATES, _MAX_COST / (6 * _N_POINTS * cost)):
            replicates.append(chains.at(*inputs.pairs(_N_POINTS, rng))[0])
            if len(replicates) >= _MIN_REPLICATES:
                found, errors, variance = _ratios(np.array(replicates))
                if errors.max() < _TOLERANCE:
                    break

    if errors.max() > _WARN_ABOVE:
        warn_caller(
            f"The shares have sampling errors of up to {errors.max():.2g}, since a few extreme "
            "values hold most of the variance of y. Fit log y as the target and share out its "
            "variance, or for independent inputs use sobol_indices."
        )
    shares = np.zeros((6, n_outputs, len(population.inputs)))
    shares[..., inputs.used] = np.r_[found, errors].swapaxes(1, 2)
    fields: dict[str, Any] = dict(zip(_SHARES + _ERRORS, shares, strict=True))
    if level is not None:
        bounds = np.zeros((3, *shares.shape[1:], 2))
        with blas_threads(len(response.posterior.targets)):
            used_bounds = _bounds(response, chains, found, errors, units * np.sqrt(variance), level)
        bounds[:, :, inputs.used] = used_bounds.swapaxes(1, 2) * varies[:, None, None]
        q2 = checked_q2(response, variance * (ranges / ranges.max()) ** 2)
        fields |= dict(zip(_INTERVALS, bounds, strict=True), confidence_level=level, q2=q2)
    effects = ShapleyEffects(
        **fields,
        variance=variance * ranges * ranges,
        correlation=inputs.whole,
        feature_names=response.names,
        dependent_features=population.declared_dependent,
        target_names=response.output_names,
    )
    return effects if response.target_names else effects.of_target(0)


def _ratios(replicates: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the shares, their standard errors, and the variance that they are shares of."""
    totals = replicates[:, -1:].sum(axis=2, keepdims=True)
    variance = np.maximum(totals.mean(axis=0), TINY)
    shares = replicates.mean(axis=0) / variance
    errors = np.std(replicates - shares * totals, axis=0, ddof=1) / np.sqrt(len(totals)) / variance
    return shares, errors, variance.ravel()


class _Chains(NamedTuple):
    """Samples the chains of predictions. `function` maps scores to roughly centred outputs."""

    inputs: Conditioning
    function: Callable[[Floats], Floats]
    rng: np.random.Generator

    def at(self, kept: Floats, other: Floats, numbers: Indices) -> tuple[Floats, Floats]:
        """Return the first-order, total and Shapley variances, and their parts at the kept points.

        The first has the shape (3, n_inputs, n_outputs). The second has an axis of points after the
        inputs, and is a noisy estimate of half the derivative of each variance in the function.
        """
        count, size = kept.shape
        # Each point takes an order and its reverse.
        orders = balanced_orders(size, -(-count // size), self.rng)[: 2 * count]
        twice, variances, parts = np.arange(count).repeat(2), [], []
        for rows in memory_blocks(count, 2 * (size**2 + self.inputs.cost // 8), 2**18):
            pairs = slice(2 * rows.start, 2 * rows.stop)
            points, places = twice[pairs], np.argsort(orders[pairs])[..., None]
            *ends, chain = self.inputs.redrawn(
                kept[points], other[points], numbers[points], orders[pairs], self.rng
            )
            alone, last, chain = map(self.function, (ends[0][::2], ends[1][::2], chain))
            y, alone = chain[::2, -1:], alone - chain[::2, :1]
            steps, gains = (
                np.take_along_axis(np.diff(path, axis=1), places, 1)
                .reshape(-1, 2, *alone.shape[1:])
                .mean(axis=1)
                for path in (chain, -np.square(chain - chain[:, -1:]) / 2)
            )
            variances.append(np.sum([y * alone, (y - last) ** 2 / 2, gains], axis=1) / count)
            parts.append(np.array([alone, y - last, steps], dtype=np.float32).swapaxes(1, 2))
        return np.sum(variances, axis=0), np.concatenate(parts, axis=2)


def _bounds(
    response: Response, chains: _Chains, shares: Floats, errors: Floats, units: Floats, level: float
) -> Floats:
    """Return bounds on shares that have these sampling errors. `units` are the outputs' stds."""
    inputs, rng, posterior = chains.inputs, chains.rng, response.posterior
    kept, _, numbers = inputs.pairs(count := n_points(posterior), rng)
    X = quantile_rows(response.inputs, rng.random((count, len(response.inputs))))
    X[:, inputs.used] = inputs.rows(kept, inputs.used.tolist())[:, inputs.used]
    repeats, size, y = _N_INTERVAL_PAIRS // count, len(inputs.used), chains.function(kept)
    parts = sum(chains.at(kept, inputs.pairs(count, rng)[1], numbers)[1] for _ in range(repeats))
    fractions = [closed_fraction(1 / size), 1 - closed_fraction(1 - 1 / size), 1 / size]
    spread = y.std(axis=0) + TINY
    bounds = share_bounds(
        shares.reshape(3 * size, -1),
        np.reshape(parts, (3 * size, *y.shape)) / (repeats * spread),
        np.repeat(fractions, size),
        (y - y.mean(axis=0)) / spread,
        errors_in_y(posterior, response.link, X, response.predict(X) / units, units, rng),
        posterior.n_rows,
        level,
        errors.reshape(3 * size, -1),
    )
    return bounds.reshape(*shares.shape, 2)
