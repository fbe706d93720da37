"""The knots on which tuning tabulates an input's kernels."""

from functools import lru_cache

import numpy as np
from scipy import interpolate

from .._typing import Floats
from ..kernels import Family
from ..kernels._coordinate import Coordinate
from ..kernels._measure import Measure
from ..kernels._terms import ABSENCE, absence_measure, unit_gain, view_of, views
from ._distributions import Input
from ._model import MAX_WARP


def spread(values: Floats, size: int) -> Floats:
    """Return points that span the ascending values: half evenly, half as densely as they lie."""
    position = (values - values[0]) / (values[-1] - values[0]) + np.linspace(0, 1, len(values))
    return np.interp(np.linspace(0, 2, size), position, values)


def _natural_warp(values: Floats, measure: Measure) -> float:
    """Return the warp that centres the values if they crowd one end of the range, or else zero."""
    if len(values) < 3:
        return 0.0
    middle = float(np.median(values))
    below, above = middle - measure.low, measure.high - middle
    warp = 2 * (np.log(above) - np.log(below)) if min(below, above) > 0 else 0.0
    return float(np.clip(warp, -MAX_WARP, MAX_WARP)) if abs(warp) > 10 else 0.0


class Knots:
    """A few values of one input, and the matrix that interpolates from them to the rows.

    An input with few distinct values uses those, and is exact.
    """

    def __init__(self, column: Input, x: Floats, size: int) -> None:
        absent = np.isnan(x)
        values = np.unique(x[~absent])
        self.measure = column.measure if column.is_category else column.measure.coarsened(size)
        self.is_category, self.n_distinct = column.is_category, len(values)
        self.natural_warp = 0.0 if column.is_category else _natural_warp(values, column.measure)
        # A spline of high degree breaks down on knots that are spread over orders of magnitude.
        grid = spread(values, size) if len(values) > 1 else np.arange(2.0)
        gaps = np.diff(grid)
        self.is_even = bool(gaps.max() < 1e4 * gaps.min())
        if column.is_category or len(values) <= size:
            self.interpolation = (x[:, None] == values).astype(float)
        else:
            values = np.unique(grid)
            degree = 5 if self.is_even else 1
            spline = interpolate.make_interp_spline(values, np.eye(len(values)), k=degree)
            self.interpolation = np.zeros((len(x), len(values)))
            self.interpolation[~absent] = spline(x[~absent])
        if absent.any():
            values = np.r_[values, np.nan]
            self.interpolation = np.column_stack([self.interpolation, absent])
        self.values = values
        # A kernel shorter than the gaps between knots would be tuned on an alias of itself.
        self.shortest_length = 5 / size
        self._coordinate = lru_cache(maxsize=4)(self._standardised)

    def unit_table(self, family: Family, warp: float) -> Floats:
        """Return the family on the knots, with zero mean and unit variance."""
        view, size = view_of(family), len(self.values)
        measure = absence_measure(self.measure) if view == ABSENCE else self.measure
        seen = self._coordinate(warp)[view]
        nodes = measure.nodes if view == ABSENCE else seen[size:]
        among_nodes = family.evaluate(nodes[:, None], nodes)
        at_nodes = among_nodes @ measure.weights
        total = measure.weights @ at_nodes
        gain = unit_gain(
            measure.weights @ among_nodes.diagonal(), measure.weights @ at_nodes**2 / total
        )
        raw = family.evaluate(seen[:size, None], np.concatenate([seen[:size], nodes]))
        means = raw[:, size:] @ measure.weights
        table = (raw[:, :size] - means[:, None] * (means / total)) * gain
        if view != ABSENCE and np.isnan(self.values[-1]):
            table[-1] = table[:, -1] = 0
        return table

    def _standardised(self, warp: float) -> tuple[Floats, Floats, Floats]:
        """Return the views of the knots, followed by the nodes of the measure."""
        points = np.concatenate([self.values, self.measure.nodes])
        return views(points, Coordinate.of(self.measure, warp))
