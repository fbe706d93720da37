"""Shares of a fitted model's variance by the names of its inputs, and their intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special, stats

from ..._anova import AnyVariances, Conditional, ExponentialVariances, drawn_nodes, variances_of
from ..._arrays import TINY, Floats
from ..._inputs import Input, Measure
from ..._runtime import blas_threads, warn_caller
from .._link import inverse_link
from .._response import Response
from .._uncertainty import closed_fraction, errors_in_y, n_points, share_bounds
from ._indices import GroupIndex, SobolIndices
from ._population import changed_inputs
from ._result import ShareTable

# Below this Q², the indices describe too little of y to be given without a warning.
_POOR_Q2 = 0.7
# The ratio between the ends of the middle 90% of y at which the log link is pointed out.
_WIDE_SPAN = 30.0


def model_mean(response: Response) -> Floats:
    """Return the mean of each output under the fit's distributions."""
    mixture, changed = response.mixture, changed_inputs(response)
    measures = [changed.get(i, column).measure for i, column in enumerate(response.inputs)]
    if response.link == "log":
        with blas_threads():
            return inverse_link(ExponentialVariances(mixture, measures).log_mean, "log")
    shift = Conditional(mixture, measures, np.ones(1)).mean if changed else 0
    return mixture.offsets + shift


def constant_model_error() -> ValueError:
    """Return the error for a model that has no variance in any output."""
    return ValueError(
        "The model is constant, so there is no variance to share out. Check that X varies, that y "
        "varies by more than epsilon, and that max_order is high enough for y."
    )


class Sensitivity:
    """Sobol indices under the fit's distributions, or `changed` ones. A constant output gets 0."""

    def __init__(self, response: Response, changed: Mapping[int, Input]) -> None:
        mixture, resolution = response.mixture, response.resolution()
        self._response, self._names = response, response.names
        self._measures = [
            changed.get(i, column).measure for i, column in enumerate(response.inputs)
        ]
        self._variances: AnyVariances
        with blas_threads():
            if response.link == "log":
                self._variances = ExponentialVariances(mixture, self._measures)
                units = inverse_link(self._variances.log_mean, "log")
                resolution = units * np.maximum(resolution, 1e-7)
            else:
                # In a unit of the size of y, since the square of an extreme y would overflow.
                units = np.where(resolution, 1e6 * resolution, 1.0)
                self._variances = variances_of(mixture, self._measures, changed, units)
            total = self._variances.total.clip(0)
        self._varies = units * total**0.5 > resolution
        if not self._varies.any():
            raise constant_model_error()
        self._deviations = units * total**0.5 * self._varies
        self._totals = np.where(self._varies, total, np.inf)

    def indices(self, level: float | None, *, may_suggest_log: bool) -> SobolIndices:
        """Return the indices of single inputs and pairs."""
        variances, response = self._variances, self._response
        with blas_threads(), np.errstate(over="ignore"):
            shares = np.minimum(np.array([variances.main, variances.containing]) / self._totals, 1)
            indices = SobolIndices(
                first_order=shares[0].T,
                total_order=shares[1].T,
                second_order=(variances.pairs / self._totals).T,
                shapley=(variances.shapley / self._totals).T,
                variance=self._deviations * self._deviations,
                feature_names=self._names,
                dependent_features=[self._names[i] for i in response.layout.dependent],
                target_names=response.output_names,
                spans_decades=may_suggest_log and self._spans_decades(),
            )
        if level is not None:
            indices = self._with_intervals(indices, shares, level)
        return indices if response.target_names else indices.of_target(0)

    def of_groups(self, groups: Mapping[str, list[int]], level: float | None) -> ShareTable:
        """Return the closed and the total index of each group."""
        variances, indices, shaped = self._variances, {}, self._response.shaped
        with blas_threads():
            for label, inside in groups.items():
                outside = [i for i in range(len(self._names)) if i not in inside]
                closed = np.clip(variances.closed(inside) / self._totals, 0, 1)
                total = self._varies - variances.closed(outside) / self._totals
                indices[label] = GroupIndex(shaped(closed), shaped(np.clip(total, closed, 1)))
        columns: dict[str, Any] = {
            name: [getattr(index, name) for index in indices.values()]
            for name in GroupIndex._fields
        }
        if level is not None and indices:
            checked_q2(self._response, self._weights())
            shares = np.reshape(list(indices.values()), (2 * len(indices), -1))
            with blas_threads(len(self._response.posterior.targets)):
                bounds = self._points().of_groups(list(groups.values()), shares, level)
            for name, by_group in ("closed", bounds[::2]), ("total", bounds[1::2]):
                columns |= {f"{name}_low": by_group[..., 0], f"{name}_high": by_group[..., 1]}
                for index, interval in zip(indices.values(), by_group, strict=True):
                    setattr(index, f"{name}_interval", shaped(interval.T).T)
        return ShareTable(indices, "group", columns, self._response.target_names)

    def largest(self, count: int) -> ShareTable:
        """Return the largest components whose share of all the variance is above 1e-6."""
        with blas_threads():
            ranked = self._variances.largest(count, self._weights() / self._totals)
        shares = {
            tuple(self._names[i] for i in subset): self._response.shaped(variance / self._totals)
            for subset, variance in ranked
        }
        shares = {names: share if share.ndim else float(share) for names, share in shares.items()}
        columns = {"share": list(shares.values())}
        return ShareTable(shares, "component", columns, self._response.target_names)

    def _weights(self) -> Floats:
        weights = np.square(self._deviations / self._deviations.max())
        return weights / weights.sum()

    def _spans_decades(self) -> bool:
        if not (known := self._response.known_posterior) or (known.targets <= 0).any():
            return False
        low, high = np.quantile(known.targets, [0.05, 0.95], axis=0)
        return bool((high > _WIDE_SPAN * low).any())

    def _with_intervals(self, indices: SobolIndices, shares: Floats, level: float) -> SobolIndices:
        with blas_threads(len(self._response.posterior.targets)):
            first, total = np.split(self._points().of_inputs(np.concatenate(shares), level), 2)
        return replace(
            indices,
            confidence_level=level,
            first_order_interval=first.swapaxes(0, 1),
            total_order_interval=total.swapaxes(0, 1),
            q2=checked_q2(self._response, self._weights()),
        )

    def _points(self) -> IndexIntervals:
        deviations = np.where(self._varies, self._deviations, np.inf)
        return IndexIntervals(self._response, self._measures, deviations)


def checked_q2(response: Response, weights: Floats) -> Floats:
    """Return the Q² of each output, and warn if their weighted mean is poor."""
    if (overall := np.average(q2 := response.q2(), weights=weights)) < _POOR_Q2:
        warn_caller(
            "The model predicts little of the variance of y on held-out rows "
            f"(Q² = {overall:.2f}), and the indices describe that part alone. Unless the rest "
            "is noise, they mean little: add rows, or look for a missing input or gross "
            "outliers in y."
        )
    return q2


class IndexIntervals:
    """Intervals for Sobol indices, from the model's conditional means at some points.

    `deviations` are the outputs' standard deviations under `measures`, or inf if constant.
    """

    def __init__(self, response: Response, measures: Sequence[Measure], deviations: Floats) -> None:
        self._response, self._deviations, self._n_inputs = response, deviations, len(measures)
        rules = [measure.with_missing() for measure in measures]
        cube = stats.qmc.Sobol(len(rules), rng=0).random(n_points(response.posterior))
        nodes = drawn_nodes({i: mass for i, (_, mass) in enumerate(rules)}, cube)
        self._varies = np.array([len(grid) > 1 for grid, _ in rules])
        self._X = np.column_stack([grid[nodes[i]] for i, (grid, _) in enumerate(rules)])
        units = np.ones_like(deviations) if response.link == "log" else deviations
        self._model = Conditional(response.mixture, measures, units)
        self._values = self._model.at(nodes)
        self._centred = self._model(self._values) - self._model.mean
        # Under the log link, the mean of y in units of its standard deviation
        self._mean = 1 / (TINY**0.25 + len(cube) * special.softmax(self._centred, 0).std(axis=0))

    def of_inputs(self, shares: Floats, level: float) -> Floats:
        """Return bounds on the first-order indices of all inputs, followed by the total ones."""
        model, values, size = self._model, self._values, self._n_inputs
        parts, whole = np.zeros((2, size, *self._centred.shape)), self._in_y(self._centred)
        effects = model.effects(values, model.means), model.effects(values, values)
        for i, alone, containing in zip(model.masses, *effects, strict=True):
            parts[:, i] = self._in_y(alone), whole - self._in_y(self._centred - containing)
        fractions = np.repeat([closed_fraction(1 / size), 1 - closed_fraction(1 - 1 / size)], size)
        bounds = self._bounds(shares, parts.reshape(-1, *whole.shape), fractions, level)
        return bounds * np.tile(self._varies, 2)[:, None, None]

    def of_groups(self, groups: list[list[int]], shares: Floats, level: float) -> Floats:
        """Return bounds on the closed and the total index of each group in turn."""
        parts, fractions, whole = [], [], self._in_y(self._centred)
        for inside in groups:
            outside, size = {*range(self._n_inputs)} - {*inside}, len(inside) / self._n_inputs
            closed, complement = (
                self._model.given(subset, self._values) for subset in (inside, outside)
            )
            parts += [self._in_y(closed), whole - self._in_y(complement)]
            fractions += [closed_fraction(size), 1 - closed_fraction(1 - size)]
        varies = np.repeat([self._varies[inside].any() for inside in groups], 2)
        return (
            self._bounds(shares, np.array(parts), np.array(fractions), level)
            * varies[:, None, None]
        )

    def _in_y(self, effect: Floats) -> Floats:
        """Return E[y | some inputs] − E[y]. Under the log link, y is taken to be a product."""
        if self._response.link != "log":
            return effect
        return np.asarray(self._mean * (len(effect) * special.softmax(effect, axis=0) - 1))

    def _bounds(self, shares: Floats, parts: Floats, fractions: Floats, level: float) -> Floats:
        posterior, link, units = self._response.posterior, self._response.link, self._deviations
        y, rng, varies = self._in_y(self._centred), np.random.default_rng(0), np.isfinite(units)
        errors = errors_in_y(posterior, link, self._X, (y + self._mean) * varies, units, rng)
        bounds = share_bounds(
            shares, parts, fractions, y, errors, posterior.n_rows, level, 0 * shares
        )
        return bounds * varies[:, None]
