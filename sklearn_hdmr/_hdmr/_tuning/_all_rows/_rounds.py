"""Tune a kernel on all the rows of a large table.

A round truncates the kernel to its strongest products, takes one pass over the rows, and then a few
steps whose cost is free of the rows. Rounds grow, so that the first, poor kernels cost little.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...._anova import FeatureMap, FullKernel, InputTerms, Truncation
from ...._solver import NormalEquations, RidgeFit
from ...._typing import Floats
from ..._large_table import LargeTable
from ..._model import KernelModel
from .._knots import InputRange
from .._prior import Prior
from ._eigenvalues import Eigenvalues, without

# A round takes steps until one gains less than this for each row, about 0.1% of the error.
_MAX_STEPS, _TOLERANCE = 6, 1e-3
# In variances of y: the first guess at the noise, and the least. Nor is it below so many times the
# round-off of the features, which is all that a smaller error would measure.
_START_NOISE, _LEAST_NOISE, _ROUND_OFFS = 0.1, 1e-12, 100
# The nodes of each input's distribution while tuning, since each round makes its terms afresh.
_N_NODES = 128
# A round needs no more products than this many for each degree of freedom that the last one used,
# unless they are few. Nor do more rows than this for each product change much of what it finds.
_PRODUCTS_A_FREEDOM, _AMPLE_SIZE, _ROWS_A_PRODUCT = 2, 600, 100
# In log evidence: what a term must gain, since its weight and length can fit some noise.
_TERM_COST = 2.0


class _Round(NamedTuple):
    equations: NormalEquations
    eigenvalues: Eigenvalues
    change: Floats
    coef: Floats


class Rounds:
    """Learns what the template leaves as None. Warps stay as the distributions suggest them."""

    def __init__(
        self,
        template: KernelModel,
        ranges: Sequence[InputRange],
        table: LargeTable,
        on_step: Callable[[], object],
    ) -> None:
        self.template, self.ranges = template.copy(), ranges
        self.table, self.on_step = table, on_step
        for kernel, own in zip(self.template.inputs, ranges, strict=True):
            own.fill_in(kernel)
        self._measures = [
            own.column.measure.coarsened(_N_NODES) if own.is_curve else own.column.measure
            for own in ranges
        ]
        self.freedom = 0
        self.move_to(self.template, template.noise or _START_NOISE)

    def move_to(self, model: KernelModel, noise: float) -> None:
        """Go on from a copy of this model, with the prior's centre for what it leaves as None."""
        self.model, self.noise = model.copy(), noise
        self._prior = Prior(self.template, self.model, self.ranges)
        self._values = self._prior.start(self.model, noise)
        self._prior.write(self.model, self._values)

    def kernel(self) -> FullKernel:
        """Return the present kernel, under coarse distributions."""
        terms = list(map(InputTerms, self.model.copy().inputs, self._measures))
        return FullKernel(terms, np.array(self.model.order_weights))

    def final_truncation(self) -> Truncation:
        """Return the products on which the present kernel would be solved."""
        return self.table.truncation(self.kernel(), self.noise, self.table.n_products)

    def run(self, size: int, *, all_rows: bool = False) -> None:
        """Take a round on up to so many products, and on as many rows as those can use.

        This sets `truncation`, the degrees of `freedom` that the fit used, and `loss`, the negative
        log evidence for each row.
        """
        size = min(size, max(_PRODUCTS_A_FREEDOM * self.freedom, _AMPLE_SIZE))
        self.truncation = self.table.truncation(self.kernel(), self.noise, size)
        rows = self.table if all_rows else self.table.sample(_ROWS_A_PRODUCT * size)
        self.has_all_rows = rows is self.table
        equations = self._equations(FeatureMap.of(self.truncation), rows)
        eigenvalues = Eigenvalues(self.truncation, self.model, self._prior, self._values)
        change, self.loss = np.zeros_like(self._values), np.inf
        for _ in range(_MAX_STEPS):
            fit = equations.solve(self.noise * np.exp(-eigenvalues.log_ratios(change)))
            before, self.loss = self.loss, fit.loss(len(rows.y), self.noise) / len(rows.y)
            freedoms = self._learn_noise(fit, len(rows.y))
            change = eigenvalues.step(change, freedoms, fit.coef[:-1])
            self.on_step()
            if before - self.loss < _TOLERANCE:
                break
        self.freedom = int(freedoms.sum())
        self._last = _Round(equations, eigenvalues, change, fit.coef)
        self._values = self._values + change
        self._prior.write(self.model, self._values)

    def predict(self, X: Floats) -> Floats:
        """Return the last round's fit, up to a constant."""
        return FeatureMap.of(self.truncation).surrogate(self._last.coef).predict(X)

    def prune(self) -> None:
        """Remove the terms that, in the last round, did not earn what their parameters cost."""
        (equations, eigenvalues, change, _), n_rows = self._last, len(self.table.y)

        def solve(removed: list[int]) -> RidgeFit:
            ratios = np.exp(eigenvalues.log_ratios(without(change, removed)))
            return equations.solve(self.noise / np.maximum(ratios, 1e-20))

        fit = solve([])
        costs = eigenvalues.removal_costs(change, fit.freedoms()[:-1], fit.coef[:-1])
        idle = sorted((k for k in costs if costs[k] < _TERM_COST), key=costs.__getitem__)
        # Two terms can each look idle beside the other, so the evidence has the last word.
        loss, pending = fit.loss(n_rows, self.noise), [idle]
        removed: list[int] = []
        while pending:
            group = pending.pop()
            found = solve(removed + group).loss(n_rows, self.noise)
            if found < loss + _TERM_COST + sum(max(costs[k], 0) for k in group):
                loss, removed = found, removed + group
            elif len(group) > 1:
                pending += [group[len(group) // 2 :], group[: len(group) // 2]]
        for k in removed:
            self._prior.parameters[k].owner.weight = 0.0

    def rescale(self, n_landmarks: int) -> None:
        """Learn the noise, and the size of all the interactions together, on landmarks.

        This sets `loss` too.
        """
        table, truncation = self.table, self.final_truncation()
        is_free = not any(self.template.order_weights[1:])
        feature_map = table.landmarks(truncation, self.noise, n_landmarks / table.n_products)
        equations, scale = self._equations(feature_map, table), 1.0
        is_landmark = np.arange(feature_map.size - 1) >= len(feature_map.products.inputs)
        for _ in range(_MAX_STEPS // 2):
            fit = equations.solve(self.noise / np.where(is_landmark, scale, 1))
            self.loss = fit.loss(len(table.y), self.noise) / len(table.y)
            freedoms = self._learn_noise(fit, len(table.y))
            if is_free:
                scale = float((1 + fit.coef[:-1] ** 2 @ is_landmark) / (1 + freedoms @ is_landmark))
        self.model.order_weights[1:] = [scale * own for own in self.model.order_weights[1:]]
        self.move_to(self.model, self.noise)

    def _equations(self, feature_map: FeatureMap, rows: LargeTable) -> NormalEquations:
        blocks = feature_map.blocks(rows.X, self.table.precision(self.noise))
        return NormalEquations(blocks, rows.y, rows.weights)

    def _learn_noise(self, fit: RidgeFit, n_rows: int) -> Floats:
        """Take the squared error for each degree of freedom that is left. Return those in use."""
        freedoms = fit.freedoms()
        round_off = max(_LEAST_NOISE, _ROUND_OFFS * float(np.finfo(fit.root.dtype).eps))
        noise = max(fit.squared_error / max(n_rows - float(freedoms.sum()), 1), round_off)
        self.noise = self.template.noise or noise
        return freedoms[:-1]
