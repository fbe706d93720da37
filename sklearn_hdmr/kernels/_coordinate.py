"""The map from an input's physical units to the standardised, warped value that kernels see."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._typing import Floats
from ._measure import Measure

# Keeps polynomial kernels finite far outside the data. In units of the input's range.
_FARTHEST = 1e4
# Stands for a warp of zero, at which the formula would be 0/0.
_STRAIGHT = 2.0**-100


class Coordinate(NamedTuple):
    """The fields are numbers for one input, or columns for several inputs at once."""

    low: Any
    width: Any
    warp: Any
    centre: Any = 0.0
    scale: Any = 1.0

    @classmethod
    def of(cls, measure: Measure, warp: float) -> "Coordinate":
        """Return the coordinate in which the measure has zero mean and unit variance."""
        bend = cls(measure.low, measure.high - measure.low or 1.0, warp or _STRAIGHT)
        if measure.uniform and not warp:
            return cls(*bend[:3], 0.5, 12**-0.5)
        if measure.normal and not warp:
            mean, deviation = measure.normal
            return cls(*bend[:3], (mean - bend.low) / bend.width, deviation / bend.width)
        # Tails are clipped to the range, so that a heavy one cannot set the scale.
        bulk = np.minimum(np.maximum(bend(measure.nodes), 0), 1)
        centre = float(measure.weights @ bulk)
        return cls(*bend[:3], centre, float(measure.weights @ (bulk - centre) ** 2) ** 0.5 or 1.0)

    def __call__(self, x: Floats) -> Floats:
        reach = _FARTHEST * self.width
        position = np.minimum(np.maximum(x - self.low, -reach), reach) / self.width
        # Straight beyond the range, where the logarithm would meet its singularity.
        inside, rate = np.minimum(np.maximum(position, 0), 1), np.expm1(self.warp)
        rise = rate * inside
        bent = (np.log1p(rise) + rate / (1 + rise) * (position - inside)) / self.warp
        return (bent - self.centre) / self.scale

    def carry(self, measure: Measure) -> Measure:
        """Return the measure that this coordinate was made for, as kernels see it."""
        straight = self.warp == _STRAIGHT
        return replace(
            measure,
            nodes=self(measure.nodes),
            uniform=(-(3**0.5), 3**0.5) if measure.uniform and straight else None,
            normal=(0.0, 1.0) if measure.normal and straight else None,
        )
