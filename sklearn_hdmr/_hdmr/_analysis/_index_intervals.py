"""Intervals for Sobol indices, from the model's conditional means at some points."""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from ..._anova import Conditional, drawn_nodes
from ..._floats import TINY
from ..._inputs import Measure
from ..._typing import Floats
from .._response import Response
from .._uncertainty import closed_fraction, errors_in_y, n_points, share_bounds


class IndexIntervals:
    """`deviations` are the outputs' standard deviations under `measures`, or inf if constant."""

    def __init__(self, response: Response, measures: Sequence[Measure], deviations: Floats) -> None:
        self._response, self._deviations, self._n_inputs = response, deviations, len(measures)
        rules = [measure.with_missing() for measure in measures]
        cube = stats.qmc.Sobol(len(rules), rng=0).random(n_points(response.posterior))
        nodes = drawn_nodes({i: mass for i, (_, mass) in enumerate(rules)}, cube)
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
        return self._bounds(shares, parts.reshape(-1, *whole.shape), fractions, level)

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
        return self._bounds(shares, np.array(parts), np.array(fractions), level)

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
