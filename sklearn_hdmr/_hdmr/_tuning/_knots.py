"""The knots on which the exact likelihood tabulates an input's kernels."""

from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np
from scipy import interpolate

from ..._anova import STANDARD, Coordinate, quartiles, view_of, views
from ..._arrays import TINY, Floats, Mask
from ...kernels import Exponential, Gaussian, InputKernel, Matern, Polynomial
from ._column import TuningColumn

LEAST_KNOTS, _MOST_KNOTS = 12, 320
# _MIN_DENSITY is the fewest knots per unit of 1 / length scale. A search starts with twice as many,
# and with more where the noise is below _FINE_NOISE times the variance.
_MIN_DENSITY, _FINE_NOISE = 5, 1e-3
# The error of interpolation above which tuning would work on an alias of the kernel
_MAX_ALIASING = 0.01


def least_size(kernel: InputKernel, noise: float) -> int:
    """Return the number of knots that the kernel and the noise call for."""
    families = [family for family, _ in kernel.terms() if family.weight != 0]
    is_rich = len(families) > 1 or any(isinstance(family, Exponential) for family in families)
    size = LEAST_KNOTS * (1 + is_rich)
    shortest = min([np.inf, *(getattr(f, "length_scale", None) or np.inf for f in families)])
    # The squared error of a quintic spline falls as the twelfth power of the density.
    density = 2 * _MIN_DENSITY * max(_FINE_NOISE / noise, 1) ** (1 / 12)
    while size < min(density / shortest, _MOST_KNOTS):
        size *= 2
    return size


def covering_points(values: Floats, size: int) -> Floats:
    """Return points that span the ascending values: half evenly, half as densely as they lie."""
    position = (values - values[0]) / (values[-1] - values[0]) + np.linspace(0, 1, len(values))
    return np.interp(np.linspace(0, 2, size), position, values)


class Knots:
    """A few values of one input, and the matrix that interpolates from them to its first rows.

    An input with few distinct values uses those, and is exact. The knots are followed by further
    `points` for the part of the distribution that they cannot reach, as beyond the rows.
    """

    def __init__(self, column: TuningColumn, n_rows: int, size: int) -> None:
        self.column, self.x = column, column.x[:n_rows]
        is_present, measure = ~np.isnan(self.x), column.measure
        values = np.unique(present := self.x[is_present])
        self._is_exact = not column.is_curve or len(values) <= size
        loads: Callable[[Floats], Floats]
        if self._is_exact:
            is_reached, loads = np.isin(measure.nodes, values), partial(_indicators, values)
        else:
            is_reached = (values[0] <= measure.nodes) & (measure.nodes <= values[-1])
            values, loads = self._spline(values, size)
        n_absent = int(not is_present.all())
        self.values = np.r_[values, [np.nan] * n_absent]
        self.interpolation = 1.0 * np.outer(~is_present, np.isnan(self.values))
        self.interpolation[is_present, : len(values)] = loads(present)
        # A spline's loads die away into subnormal numbers, on which some processors are very slow.
        self.interpolation[np.abs(self.interpolation) < np.finfo(float).eps] = 0

        further, further_mass = _unreached(column, ~is_reached, size)
        self.points = np.r_[self.values, further]
        knot_mass = measure.weights[is_reached] @ loads(measure.nodes[is_reached])
        self.mass = np.r_[knot_mass, [0.0] * n_absent, further_mass]
        """The quadrature weights of the points, for a mean over the values that are present."""
        self.quartiles = quartiles(measure)
        self.shortest_length = _MIN_DENSITY / size
        """A kernel shorter than the gaps between knots would be tuned on an alias of itself."""

    def resolves(self, kernel: InputKernel) -> bool:
        """Tell whether terms with no length scale, such as periodic ones, are interpolated well."""
        families = [
            copy(family)
            for family, _ in kernel.terms()
            if view_of(family) == STANDARD
            and not isinstance(family, Gaussian | Matern | Exponential | Polynomial)
        ]
        if self._is_exact or not families:
            return True
        self.column.fill_in(kernel := copy(kernel))
        axis = Coordinate.of(self.column.measure, kernel.warp or 0.0, kernel.saturation or 0.0)
        rows = ~np.isnan(self.x)
        at_rows, at_knots = (views(x, axis)[STANDARD][:, None] for x in (self.x[rows], self.values))
        centres = at_rows[:: 1 + len(at_rows) // 8, 0]
        for family in families:
            for name, limits in family.ranges.items():
                setattr(family, name, getattr(family, name) or limits.typical)
            exact = family.evaluate(at_rows, centres)
            interpolated = self.interpolation[rows] @ family.evaluate(at_knots, centres)
            if np.std(interpolated - exact) > _MAX_ALIASING * np.std(exact):
                return False
        return True

    def _spline(self, values: Floats, size: int) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return knots that span the values, and the function that interpolates from them.

        The spline runs along an axis on which every likely coordinate is smooth.
        """
        column, measure = self.column, self.column.measure
        natural = Coordinate.of(measure, column.natural_warp, column.natural_saturation)
        straight = Coordinate.of(measure, 0.0)

        def axis(x: Floats) -> Floats:
            return natural(x) + np.arcsinh(straight(x) / 4)

        first, last = natural(values[[0, -1]])
        between = natural.inverse(np.linspace(first, last, 4 * size)[1:-1])
        grid = np.union1d(values, between.clip(values[0], values[-1]))
        knots = np.interp(covering_points(axis(values), size), axis(grid), grid)
        places, distinct = np.unique(axis(knots), return_index=True)
        degree = min(5, len(places) - 1)
        spline = interpolate.make_interp_spline(places, np.eye(len(places)), degree)
        return knots[distinct], lambda x: spline(axis(x))


def _indicators(values: Floats, x: Floats) -> Floats:
    return (x[:, None] == values).astype(float)


def _unreached(column: TuningColumn, is_unreached: Mask, size: int) -> tuple[Floats, Floats]:
    """Return a quadrature rule for these nodes, as dense as a whole rule of `size` nodes."""
    measure = column.measure
    nodes, weights = measure.nodes[is_unreached], measure.weights[is_unreached]
    position = np.clip((measure.nodes - measure.low) / (measure.high - measure.low or 1.0), 0, 1)
    bins = np.floor((position + np.cumsum(measure.weights)) / 2 * size)[is_unreached]
    _, firsts, groups = np.unique(bins, return_index=True, return_inverse=True)
    mass = np.bincount(groups, weights).astype(float)
    if column.source.is_category:
        return nodes[firsts], mass
    return np.bincount(groups, weights * nodes) / (mass + TINY), mass
