"""The knots on which tuning tabulates an input's kernels."""

import numpy as np
from scipy import interpolate

from .._typing import Floats
from ..kernels import Family, InputKernel
from ..kernels._input_basis import Coordinate, UnitTerm
from ..kernels._measure import Measure
from ._distributions import Input
from ._likelihood import Tables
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
        self.n_distinct = len(values)
        self.natural_warp = 0.0 if column.is_category else _natural_warp(values, column.measure)
        # A spline of high degree breaks down on knots that are spread over orders of magnitude.
        gaps = np.diff(spread(values, size)) if len(values) > 1 else np.ones(1)
        self.is_even = bool(gaps.max() < 1e4 * gaps.min())
        if column.is_category or len(values) <= size:
            self.interpolation = (x[:, None] == values).astype(float)
        else:
            values = np.unique(spread(values, size))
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
        self._known: dict[tuple[object, ...], Floats] = {}
        self._coordinate = Coordinate(self.measure, 0.0)

    def tables(self, kernel: InputKernel, only: Family | None = None) -> Tables:
        """Return the kernel on the knots, or `only` one of its terms."""
        tables = np.zeros((2, len(self.values), len(self.values)))
        for family, is_shared in kernel.terms():
            if family.weight and (only is None or family is only):
                table = self._unit_table(family, kernel.warp or 0.0)
                tables[0 if is_shared else 1] += family.weight * table
        return tables

    def _unit_table(self, family: Family, warp: float) -> Floats:
        key = (id(family), warp, *(getattr(family, name) for name in family.ranges))
        if key not in self._known:
            if self._coordinate.warp != warp:
                self._coordinate = Coordinate(self.measure, warp)
            self._known[key] = UnitTerm(family, self._coordinate, self.values).among_centres()
        return self._known[key]

    def forget(self) -> None:
        """Drop the remembered tables, which are told apart by the identity of their family."""
        self._known.clear()
