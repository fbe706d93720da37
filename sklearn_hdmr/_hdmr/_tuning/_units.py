"""The data as tuning sees it: free of units, and rounded.

Near an exact fit, round-off decides where a search stops. Rounding to about six digits is far
below any noise that tuning can resolve, and lets the same data in other units take the very same
path.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._inputs import Input, empirical_measure
from ..._typing import Floats
from ...kernels import InputKernel, Profile
from ...kernels._gaps import Gaps, cut, cut_measure

# The binary digits that are kept, and the least power of two that they may count from.
_DIGITS, _LEAST_EXPONENT = 21, -21


def rounded(values: Floats) -> Floats:
    """Round values of about unit size. Small ones keep their digits, since a warp may need them."""
    step = np.ldexp(1.0, np.maximum(np.frexp(values)[1], _LEAST_EXPONENT) - _DIGITS)
    return np.rint(values / step) * step


class Unit(NamedTuple):
    """The gaps that tuning cuts out of one input, and the origin and unit for what remains."""

    gaps: Gaps
    origin: float = 0.0
    size: float | None = None
    """None leaves the values as they are."""

    @classmethod
    def of(cls, column: Input, kernel: InputKernel, x: Floats, gaps: Gaps) -> "Unit":
        """Return the median and the range, unless the kernel reads the input's own values."""
        has_profile = any(isinstance(family, Profile) for family, _ in kernel.terms())
        if column.is_category or np.isnan(x).all() or has_profile:
            return cls(gaps)
        measure = cut_measure(column.measure, gaps)
        return cls(gaps, float(np.nanmedian(cut(x, gaps))), measure.high - measure.low or 1.0)

    def convert(self, x: Floats) -> Floats:
        """Return physical values in this unit."""
        x = cut(x, self.gaps)
        return x if self.size is None else rounded((x - self.origin) / self.size)

    def convert_input(self, column: Input) -> Input:
        """Return the input with its measure in this unit."""
        if self.size is None:
            return replace(column, measure=cut_measure(column.measure, self.gaps))
        old = column.observed or column.measure
        low, high = self.convert(np.array([old.low, old.high])).tolist()
        measure = empirical_measure(self.convert(old.nodes), old.weights)
        weights = measure.weights.astype(np.float32).astype(float)
        measure = replace(
            measure, weights=weights / weights.sum(), low=low, high=high, missing=old.missing
        )
        return replace(column, measure=measure)

    def restore_profiles(self, kernel: InputKernel) -> None:
        """Put the profiles that were learned in this unit into the input's own."""
        for family, _ in kernel.terms():
            if isinstance(family, Profile) and self.size is not None:
                family.knots = tuple(self.origin + self.size * knot for knot in family.knots)
