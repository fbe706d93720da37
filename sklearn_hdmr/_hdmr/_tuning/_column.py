"""One input as tuning sees it: with its gaps cut out, free of units, and rounded.

Near an exact fit, round-off decides where a search stops. Rounding to about six digits is far
below any noise that tuning can resolve, and lets the same data in other units take the same path.
"""

from dataclasses import replace

import numpy as np

from ..._anova import CHANCE_WARP, Coordinate, natural_warp, quartiles
from ..._arrays import Floats, Indices
from ..._inputs import Input, Measure, empirical_measure
from ...kernels import InputKernel, Profile
from ...kernels._gaps import Gaps, cut, cut_measure

# The binary digits that are kept
_N_BITS = 21
# How far the range of a light-tailed input reaches from its median, in halves of the interquartile
# range. That of a normal input reaches 5.5.
_LIGHT_TAIL = 6.0
# The least gap that is cut, in widths of a typical cluster. One width is left on each side, for new
# rows just beyond a cluster and for the change from one cluster to the next.
_WIDE = 3.0
# Fewer values than this can lie close together by chance.
_CLUSTER_SIZE = 5


def rounded(values: Floats) -> Floats:
    """Round values of about unit size. Small ones keep their digits, since a warp may need them."""
    step = np.ldexp(1.0, np.maximum(np.frexp(values)[1], -_N_BITS) - _N_BITS)
    return np.rint(values / step) * step


class TuningColumn:
    """The values `x` of an input, its `measure`, and the coordinate that they suggest.

    The origin is the median and the unit is the range, unless `kernel` reads the physical values.
    """

    def __init__(self, source: Input, x: Floats, kernel: InputKernel, gaps: Gaps = ()) -> None:
        self.source, self._origin, self._unit = source, 0.0, 1.0
        self.x, self.measure = cut(x, gaps), cut_measure(source.measure, gaps)
        has_profile = any(isinstance(family, Profile) for family, _ in kernel.terms())
        if not (source.is_category or has_profile or np.isnan(x).all()):
            self._remove_units(cut_measure(source.observed or source.measure, gaps))
        values = np.unique(self.x[~np.isnan(self.x)])
        self.n_distinct = len(values)
        self.is_curve = not source.is_category and self.n_distinct > 2
        """Whether the input has enough values for its coordinate to matter."""
        self.natural_warp = self.natural_saturation = self.line_saturation = self.line_warp = 0.0
        if self.is_curve:
            self._ends = values[[0, -1]]
            self._suggest_coordinate(None if gaps else source.log_warp)

    def fill_in(self, kernel: InputKernel) -> None:
        """Give the kernel the natural warp and saturation, where it has none yet."""
        if kernel.warp is None:
            kernel.warp = self.natural_warp
        if kernel.saturation is None:
            kernel.saturation = self.natural_saturation

    def line(self) -> Profile:
        """Return the shape that is straight in the input's values, which no warp bends."""
        return Profile.through(np.linspace(self._ends[0], self._ends[1], 6), np.linspace(-1, 1, 6))

    def restore_units(self, kernel: InputKernel) -> None:
        """Put the profiles that were learned on this column into physical units."""
        for family, _ in kernel.terms():
            if isinstance(family, Profile):
                family.knots = tuple(self._origin + self._unit * knot for knot in family.knots)

    def _remove_units(self, measure: Measure) -> None:
        self._origin = float(np.nanmedian(self.x))
        self._unit = self.measure.high - self.measure.low or 1.0
        physical = self.x, measure.nodes, np.array([measure.low, measure.high])
        self.x, nodes, (low, high) = (rounded((x - self._origin) / self._unit) for x in physical)
        merged = empirical_measure(nodes, measure.weights)
        weights = merged.weights.astype(np.float32).astype(float)
        self.measure = replace(
            merged, weights=weights / weights.sum(), low=low, high=high, missing=measure.missing
        )

    def _suggest_coordinate(self, log_warp: float | None) -> None:
        measure = self.measure
        self.natural_warp = natural_warp(measure)
        # Use the warp of log x if it is close to the warp that the distribution suggests.
        if log_warp and abs(log_warp - self.natural_warp) < CHANCE_WARP + 0.4 * self.natural_warp:
            self.natural_warp = self.line_warp = log_warp
        else:
            self.natural_saturation = _natural_saturation(measure, self.natural_warp)
        if not self.line_warp and _natural_saturation(measure, 0.0):
            # Nearly straight across the rows, and flat at three times their reach.
            self.line_saturation = 0.5 / _reach(measure, 0.0, self._ends)


def _natural_saturation(measure: Measure, warp: float) -> float:
    """Return the saturation that makes the tails light after the warp: zero if they already are."""
    reach = _reach(measure, warp, np.array([measure.low, measure.high]))
    return (1 - _LIGHT_TAIL / reach) ** 0.5 if reach > _LIGHT_TAIL else 0.0


def _reach(measure: Measure, warp: float, points: Floats) -> float:
    """Return how far the points reach from the median, in halves of the interquartile range."""
    first, median, third, *warped = Coordinate.of(measure, warp)(np.r_[quartiles(measure), points])
    return float(2 * np.abs(np.array(warped) - median).max() / (third - first or np.inf))


def wide_gaps(measure: Measure) -> Gaps:
    """Return the empty stretches that dwarf the clusters between them, less a margin.

    A length scale cannot both resolve a cluster and span a gap a thousand times as wide. But
    clusters may also be the levels of a design, measured with some error, and then only the gaps
    matter. So the evidence decides.
    """
    nodes, steps = measure.nodes, np.diff(measure.nodes)
    breaks = np.sort(np.argsort(-steps, kind="stable")[: len(nodes) // _CLUSTER_SIZE])
    # Dropping a break joins two clusters, beside which further breaks may no longer be wide.
    while not (is_wide := steps[breaks] > _WIDE * (width := _typical_width(nodes, breaks))).all():
        breaks = breaks[is_wide]
    # The scattered values of a heavy tail are no second cluster: the saturation deals with them.
    masses = np.sort(np.add.reduceat(measure.weights, np.r_[0, breaks + 1]))
    if not len(breaks) or masses[-2] < (_CLUSTER_SIZE - 0.5) * np.median(measure.weights):
        return ()
    # Past a lone value, the range reaches as far again as the gap before it.
    values = np.r_[measure.low, nodes, measure.high]
    wide = np.flatnonzero(np.diff(values) > _WIDE * width)
    starts, ends = values[wide] + width, values[wide + 1] - width
    return tuple(zip(starts.tolist(), ends.tolist(), strict=True))


def _typical_width(nodes: Floats, breaks: Indices) -> float:
    """Return the median, over the nodes, of the width of a node's cluster."""
    first, last = np.r_[0, breaks + 1], np.r_[breaks, len(nodes) - 1]
    return float(np.median(np.repeat(nodes[last] - nodes[first], last - first + 1)))
