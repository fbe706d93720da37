"""Numerical evaluation of the kernels of one input against a fixed set of centres."""

from dataclasses import replace

import numpy as np

from .._typing import Floats, Mask
from ._base import Family
from ._families import Missing, Profile
from ._hdmr_kernel import InputKernel
from ._measure import Measure

# Keeps polynomial kernels finite far outside the data. In units of the input's range.
_FARTHEST = 1e4


class Coordinate:
    """The map from an input's physical units to the standardised, warped value that kernels see."""

    def __init__(self, measure: Measure, warp: float) -> None:
        self.physical = measure
        self.low, self.width, self.warp = measure.low, measure.high - measure.low or 1.0, warp
        # Tails are clipped to the range, so that a heavy one cannot set the scale.
        nodes = self._bend(measure.nodes)
        bulk = nodes.clip(0, 1)
        self.centre = float(measure.weights @ bulk)
        self.scale = float(np.sqrt(measure.weights @ (bulk - self.centre) ** 2)) or 1.0
        uniform = normal = None
        if measure.uniform and not warp:
            self.centre, self.scale, uniform = 0.5, 12**-0.5, (-(3**0.5), 3**0.5)
        if measure.normal and not warp:
            self.centre = (measure.normal[0] - self.low) / self.width
            self.scale, normal = measure.normal[1] / self.width, (0.0, 1.0)
        nodes = (nodes - self.centre) / self.scale
        self.measure = replace(measure, nodes=nodes, uniform=uniform, normal=normal)

    def _bend(self, x: Floats) -> Floats:
        reach = _FARTHEST * self.width
        position = (x - self.low).clip(-reach, reach) / self.width
        if not self.warp:
            return position
        # Straight beyond the range, where the logarithm would meet its singularity.
        inside, rate = position.clip(0, 1), np.expm1(self.warp)
        slope = rate / (1 + rate * inside)
        return (np.log1p(rate * inside) + slope * (position - inside)) / self.warp

    def __call__(self, x: Floats) -> Floats:
        return (self._bend(x) - self.centre) / self.scale


class UnitTerm:
    """One family made zero-mean, scaled to unit variance, and paired with fixed centres.

    It takes values in physical units. It is zero at NaN, which averages the input out.
    """

    def __init__(self, family: Family, coordinate: Coordinate, centres: Floats) -> None:
        self.family, self.coordinate = family, coordinate
        measure = coordinate.physical if isinstance(family, Profile) else coordinate.measure
        if isinstance(family, Missing):
            odds = np.array([1 - measure.missing, measure.missing])
            measure = Measure(np.array([0.0, 1.0]), odds, 0.0, 1.0)
        self.measure = measure
        self.centres, absent = self._read(centres)
        self.means = family.mean(self.centres, measure)
        at_nodes = family.mean(measure.nodes, measure)
        exact = measure.uniform or measure.normal
        self.total = family.grand_mean(measure) if exact else float(measure.weights @ at_nodes)
        diagonal = measure.weights @ family.evaluate(measure.nodes, measure.nodes)
        self.variance = float(diagonal - measure.weights @ at_nodes**2 / self.total)
        # A constant input leaves nothing but round-off.
        self.gains = ~absent * (1 / self.variance if self.variance > 1e-12 * diagonal else 0.0)

    def __call__(self, x: Floats) -> Floats:
        """Return the matrix between x and the centres."""
        x, absent = self._read(x)
        return self._centred(x, self.family.mean(x, self.measure)) * ~absent[:, None]

    def among_centres(self) -> Floats:
        """Return the matrix between the centres."""
        return self._centred(self.centres, self.means) * (self.gains > 0)[:, None]

    def _centred(self, x: Floats, means: Floats) -> Floats:
        raw = self.family.evaluate(x[:, None], self.centres)
        return (raw - means[:, None] * (self.means / self.total)) * self.gains

    def _read(self, x: Floats) -> tuple[Floats, Mask]:
        """Return the values that the family acts on, and where there are none."""
        absent = np.isnan(x)
        if isinstance(self.family, Missing):
            return absent.astype(float), np.zeros_like(absent)
        values = x if isinstance(self.family, Profile) else self.coordinate(x)
        return np.where(absent, self.measure.nodes[0], values), absent


class InputBasis:
    """The kernels of one input, each centred at fixed values."""

    def __init__(self, kernel: InputKernel, measure: Measure, centres: Floats) -> None:
        self.measure = measure
        coordinate = Coordinate(measure, kernel.warp or 0.0)
        self.values, self.index = np.unique(centres, return_inverse=True)
        self.terms = [
            (UnitTerm(family, coordinate, self.values), family.weight, shared)
            for family, shared in kernel.terms()
            if family.weight
        ]

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the shared and main-effect kernels, each of shape (len(x), n_centres)."""
        values, index = np.unique(x, return_inverse=True)
        shared, main = np.zeros((2, len(values), len(self.values)))
        for term, weight, is_shared in self.terms:
            total = shared if is_shared else main
            total += weight * term(values)
        return shared[index].take(self.index, axis=1), main[index].take(self.index, axis=1)
