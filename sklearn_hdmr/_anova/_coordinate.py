"""The map from an input's physical units to the value that kernels see.

With p the position within the range, from 0 to 1, the map has three steps:

    warp          v = log(1 + (exp(warp) − 1) p) / warp
    saturate      u = arctan(saturation (v − median) / half the interquartile range of v)
    standardise   (u − mean) / standard deviation
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats
from .._inputs import Measure

# Keeps polynomial kernels finite far outside the data. In units of the input's range.
_FARTHEST = 1e4
# Stands for a warp or a saturation of zero, at which its formula would be 0/0.
_STRAIGHT = 2.0**-100
# The cap on one value's mass in the quartiles. Without it, a common value such as zero would draw
# the quartiles together.
_LARGEST_ATOM = 0.02
# A warp of about this size can come from the scatter of a small, even sample.
CHANCE_WARP = 3.0
MAX_WARP = 30.0


class Coordinate(NamedTuple):
    """The fields are numbers for one input, or columns for several inputs at once."""

    low: Any
    width: Any
    warp: Any
    median: Any = 0.0
    steepness: Any = _STRAIGHT
    centre: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def of(cls, measure: Measure, warp: float, saturation: float = 0.0) -> Coordinate:
        """Return the coordinate in which the measure has zero mean and unit variance."""
        bend = cls(measure.low, measure.high - measure.low or 1.0, warp or _STRAIGHT)
        if measure.uniform and not (warp or saturation):
            return bend._replace(centre=0.5, scale=12**-0.5)
        if measure.normal and not (warp or saturation):
            mean, deviation = np.array(measure.normal) - (bend.low, 0)
            return bend._replace(centre=mean / bend.width, scale=deviation / bend.width)
        if saturation:
            bend = bend._saturated(quartiles(measure), saturation)
        # Tails are clipped to the range, so that a heavy one cannot set the scale.
        bulk = bend(np.minimum(np.maximum(measure.nodes, measure.low), measure.high))
        centre = float(measure.weights @ bulk)
        deviation = float(measure.weights @ (bulk - centre) ** 2) ** 0.5
        return bend._replace(centre=centre, scale=deviation or 1.0)

    @classmethod
    def bent(cls, low: Any, width: Any, warp: Any, middle: Floats, saturation: Any) -> Coordinate:
        """Return the warp and saturation steps for several inputs, whose quartiles are `middle`."""
        bend = cls(low, width, np.where(warp, warp, _STRAIGHT))
        if not saturation.any():
            return bend
        bend = bend._saturated(middle, saturation)
        return bend._replace(steepness=np.where(saturation, bend.steepness, _STRAIGHT))

    def _saturated(self, middle: Floats, saturation: Any) -> Coordinate:
        first, median, third = self(middle)
        steepness = 2 * saturation / np.where(third == first, 1.0, third - first)
        return self._replace(median=median, steepness=steepness)

    @classmethod
    def straight(cls, origin: float) -> Coordinate:
        """Return the coordinate x − origin."""
        return cls(origin, 1.0, _STRAIGHT)

    def __call__(self, x: Floats) -> Floats:
        bounded = np.arctan(self.steepness * (self._warped(x)[0] - self.median)) / self.steepness
        return (bounded - self.centre) / self.scale

    def slope(self, x: Floats) -> Floats:
        """Return the derivative of the coordinate."""
        bent, rate = self._warped(x)
        flattening = 1 + (self.steepness * (bent - self.median)) ** 2
        return rate / self.warp / flattening / self.scale / self.width

    def _warped(self, x: Floats) -> tuple[Floats, Floats]:
        """Return v, and `warp` times its derivative in p."""
        reach = _FARTHEST * self.width
        position = np.minimum(np.maximum(x - self.low, -reach), reach) / self.width
        # Straight beyond the range, where the logarithm would meet its singularity.
        inside, rate = np.minimum(np.maximum(position, 0), 1), np.expm1(self.warp)
        rise = rate * inside
        rate = rate / (1 + rise)
        return (np.log1p(rise) + rate * (position - inside)) / self.warp, rate

    def inverse(self, t: Floats) -> Floats:
        """Return the physical values that have these coordinates."""
        bounded = t * self.scale + self.centre
        bent = np.tan(self.steepness * bounded) / self.steepness + self.median
        within, rate = np.clip(bent, 0, 1), np.expm1(self.warp)
        rise = np.expm1(self.warp * within)
        return self.low + self.width * (rise + (1 + rise) * self.warp * (bent - within)) / rate

    def carry(self, measure: Measure) -> Measure:
        """Return the measure that this coordinate was made for, as kernels see it."""
        straight = self.warp == self.steepness == _STRAIGHT
        return replace(
            measure,
            nodes=self(measure.nodes),
            uniform=(-(3**0.5), 3**0.5) if measure.uniform and straight else None,
            normal=(0.0, 1.0) if measure.normal and straight else None,
        )


def quartiles(measure: Measure) -> Floats:
    """Return the three quartiles, with common values counting for no more than the others."""
    mass = np.minimum(measure.weights, _LARGEST_ATOM)
    return np.interp([0.25, 0.5, 0.75], (np.cumsum(mass) - mass / 2) / mass.sum(), measure.nodes)


def natural_warp(measure: Measure) -> float:
    """Return the warp that brings the median to the middle of the range, shrunk if it is slight."""
    median = quartiles(measure)[1]
    below, above = median - measure.low, measure.high - median
    warp = 2 * (np.log(above) - np.log(below)) if min(below, above) > 0 else 0.0
    return float(np.clip(warp**3 / (warp**2 + CHANCE_WARP**2), -MAX_WARP, MAX_WARP))
