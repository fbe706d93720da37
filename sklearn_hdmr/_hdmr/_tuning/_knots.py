"""The knots on which tuning tabulates an input's kernels."""

from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np
from scipy import interpolate

from ..._anova import Coordinate, quartiles, view_of, views
from ..._floats import TINY
from ..._inputs import Input, Measure
from ..._typing import Floats, Mask
from ...kernels import Categorical, InputKernel, Profile
from ...kernels._gaps import Gaps, cut_measure
from .._model import MAX_WARP

# How far the range of a light-tailed input reaches from its median, in halves of the interquartile
# range. That of a normal input reaches 5.5.
_LIGHT_TAIL = 6.0
# A warp of about this size can come from the scatter of a small, even sample.
_CHANCE_WARP = 3.0
# The error of interpolation above which tuning would work on an alias of the kernel.
_ALIASED = 0.01


def knot_count(n_rows: int, n_inputs: int) -> int:
    """Return the knots for each input: half as many in all as the rows, and at least 32."""
    return max(32, n_rows // max(4, 2 * n_inputs))


def covering_points(values: Floats, size: int) -> Floats:
    """Return points that span the ascending values: half evenly, half as densely as they lie."""
    position = (values - values[0]) / (values[-1] - values[0]) + np.linspace(0, 1, len(values))
    return np.interp(np.linspace(0, 2, size), position, values)


def _natural_warp(measure: Measure) -> float:
    """Return the warp that brings the median to the middle of the range, shrunk if it is slight."""
    median = quartiles(measure)[1]
    below, above = median - measure.low, measure.high - median
    warp = 2 * (np.log(above) - np.log(below)) if min(below, above) > 0 else 0.0
    return float(np.clip(warp**3 / (warp**2 + _CHANCE_WARP**2), -MAX_WARP, MAX_WARP))


def _natural_saturation(measure: Measure, warp: float) -> float:
    """Return the saturation that makes the tails light after the warp: zero if they already are."""
    reach = _reach(measure, warp, np.array([measure.low, measure.high]))
    return (1 - _LIGHT_TAIL / reach) ** 0.5 if reach > _LIGHT_TAIL else 0.0


def _reach(measure: Measure, warp: float, points: Floats) -> float:
    """Return how far the points reach from the median, in halves of the interquartile range."""
    first, median, third, *warped = Coordinate.of(measure, warp)(np.r_[quartiles(measure), points])
    return float(2 * np.abs(np.array(warped) - median).max() / (third - first or np.inf))


class InputRange:
    """What the distribution of an input, and its distinct values, suggest for its kernel."""

    shortest_length = 0.0

    def __init__(self, column: Input, values: Floats, gaps: Gaps = ()) -> None:
        self.column, self.n_distinct = column, len(values)
        self.natural_warp = self.natural_saturation = self.line_saturation = 0.0
        if self.is_curve:
            self._ends = float(values[0]), float(values[-1])
            measure = cut_measure(column.measure, gaps)
            self.natural_warp = _natural_warp(measure)
            # The logarithm is taken if the distribution suggests about as much.
            doubt = _CHANCE_WARP + 0.4 * self.natural_warp
            if column.log_warp and not gaps and abs(column.log_warp - self.natural_warp) < doubt:
                self.natural_warp = column.log_warp
            else:
                self.natural_saturation = _natural_saturation(measure, self.natural_warp)
            if _natural_saturation(measure, 0.0):
                # Nearly straight across the rows, and level at three times their reach.
                self.line_saturation = 0.5 / _reach(measure, 0.0, values[[0, -1]])

    @property
    def is_curve(self) -> bool:
        """Whether the input has enough values for its coordinate to matter."""
        return not self.column.is_category and self.n_distinct > 2

    def fill_in(self, kernel: InputKernel) -> None:
        """Give the kernel the natural warp and saturation, where it has none yet."""
        if kernel.warp is None:
            kernel.warp = self.natural_warp
        if kernel.saturation is None:
            kernel.saturation = self.natural_saturation

    def line(self) -> Profile:
        """Return the shape that is straight in the input's own values, which no warp bends."""
        return Profile.through(np.linspace(*self._ends, 6), np.linspace(-1, 1, 6))


class Knots(InputRange):
    """A few values of one input, and the matrix that interpolates from them to the rows.

    An input with few distinct values uses those, and is exact. The knots are followed by further
    `points` for the part of the distribution that they cannot reach, as beyond the rows.
    """

    def __init__(self, column: Input, x: Floats, size: int) -> None:
        self.x, self.size = x, size
        is_present, measure = ~np.isnan(x), column.measure
        super().__init__(column, values := np.unique(x[is_present]))
        if self.is_curve and len(values) > size:
            is_reached = (values[0] <= measure.nodes) & (measure.nodes <= values[-1])
            values, loads = self._spline(values, size)
        else:
            is_reached, loads = np.isin(measure.nodes, values), partial(_indicators, values)
        n_absent = int(not is_present.all())
        self.values = np.r_[values, [np.nan] * n_absent]
        self.interpolation = np.tile(1.0 * np.isnan(self.values), (len(x), 1))
        self.interpolation[is_present] = np.pad(loads(x[is_present]), [(0, 0), (0, n_absent)])

        further, further_mass = _unreached(column, ~is_reached, size)
        self.points = np.r_[self.values, further]
        own_mass = measure.weights[is_reached] @ loads(measure.nodes[is_reached])
        self.mass = np.r_[own_mass, [0.0] * n_absent, further_mass]
        """The rule that averages a function on the points over the values that are present."""
        self.quartiles = quartiles(measure)
        # A kernel shorter than the gaps between knots would be tuned on an alias of itself.
        self.shortest_length = 5 / size

    def refined(self, size: int) -> "Knots":
        """Return at least this many knots, or as many as there are values."""
        return Knots(self.column, self.x, size) if self.size < min(size, self.n_distinct) else self

    def interpolation_error(self, kernel: InputKernel) -> float:
        """Return how far the knots miss the kernel's terms at the rows, for their typical values.

        It is the largest RMS error in K(·, z), for a few z, as a share of its standard deviation.
        """
        rows = np.flatnonzero(~np.isnan(self.x))
        self.fill_in(kernel := copy(kernel))
        coordinate = Coordinate.of(
            self.column.measure, kernel.warp or 0.0, kernel.saturation or 0.0
        )
        at_rows, at_knots = views(self.x[rows], coordinate), views(self.values, coordinate)
        errors = [0.0]
        for family, _ in kernel.terms() if self.is_curve else []:
            if isinstance(family, Categorical):
                continue
            typical = {k: r.typical for k, r in family.ranges.items() if getattr(family, k) is None}
            family, view = copy(family), view_of(family)
            for name, value in typical.items():
                setattr(family, name, value)
            centres = at_rows[view][:: 1 + len(rows) // 8]
            exact = family.evaluate(at_rows[view][:, None], centres)
            found = self.interpolation[rows] @ family.evaluate(at_knots[view][:, None], centres)
            errors.append(float(np.std(found - exact) / (np.std(exact) or 1.0)))
        return max(errors)

    def _spline(self, values: Floats, size: int) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return knots that span the values, and the function that interpolates from them.

        That is done along an axis on which every likely coordinate is smooth.
        """
        measure = self.column.measure
        natural = Coordinate.of(measure, self.natural_warp, self.natural_saturation)
        straight = Coordinate.of(measure, 0.0)

        def axis(x: Floats) -> Floats:
            return natural(x) + np.arcsinh(straight(x) / 4)

        first, last = natural(values[[0, -1]])
        between = natural.inverse(np.linspace(first, last, 4 * size)[1:-1])
        grid = np.union1d(values, between.clip(values[0], values[-1]))
        knots = np.interp(covering_points(axis(values), size), axis(grid), grid)
        places, distinct = np.unique(axis(knots), return_index=True)
        spline = interpolate.make_interp_spline(
            places, np.eye(len(places)), min(5, len(places) - 1)
        )
        return knots[distinct], lambda x: spline(axis(x))


def _indicators(values: Floats, x: Floats) -> Floats:
    return (x[:, None] == values).astype(float)


def _unreached(column: Input, is_unreached: Mask, size: int) -> tuple[Floats, Floats]:
    """Return a rule for these nodes, as fine as one of `size` nodes for all would be there."""
    measure = column.measure
    nodes, weights = measure.nodes[is_unreached], measure.weights[is_unreached]
    position = np.clip((measure.nodes - measure.low) / (measure.high - measure.low or 1.0), 0, 1)
    bins = np.floor((position + np.cumsum(measure.weights)) / 2 * size)[is_unreached]
    _, firsts, groups = np.unique(bins, return_index=True, return_inverse=True)
    mass = np.bincount(groups, weights).astype(float)
    if column.is_category:
        return nodes[firsts], mass
    return np.bincount(groups, weights * nodes) / (mass + TINY), mass


def resolving_knots(column: Input, x: Floats, kernel: InputKernel, size: int) -> Knots:
    """Return at least `size` knots, and enough for what the kernel fixes, such as a period."""
    knots = Knots(column, x, size)
    while knots.size < knots.n_distinct and knots.interpolation_error(kernel) > _ALIASED:
        knots = knots.refined(2 * knots.size)
    return knots
