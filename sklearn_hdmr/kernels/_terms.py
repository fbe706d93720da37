"""The terms of one input's kernel, made zero-mean and scaled to unit variance."""

import numpy as np

from .._typing import Floats
from ._base import Family
from ._coordinate import Coordinate
from ._families import Categorical, Missing, Profile
from ._gaps import cut, cut_measure
from ._hdmr_kernel import InputKernel
from ._means import prepared_mean
from ._measure import Measure

# What a family sees of an input: its coordinate, its own value, or whether it is missing.
STANDARD, PHYSICAL, ABSENCE = range(3)


def view_of(family: Family) -> int:
    """Return what the family sees of its input."""
    if isinstance(family, Missing):
        return ABSENCE
    return PHYSICAL if isinstance(family, Profile | Categorical) else STANDARD


def views(x: Floats, coordinate: Coordinate) -> tuple[Floats, Floats, Floats]:
    """Return the three views of x. The first two hold a harmless number where it is missing."""
    absent = np.isnan(x)
    filled = np.where(absent, coordinate.low, x)
    return coordinate(filled), filled, absent.astype(float)


def presence(seen: tuple[Floats, Floats, Floats], view: int) -> Floats:
    """Return 1 where a term on this view has something to see, and 0 elsewhere."""
    return 1 - seen[ABSENCE] * (view != ABSENCE)


def absence_measure(measure: Measure) -> Measure:
    """Return the distribution of whether the input is missing."""
    return Measure(np.arange(2.0), np.array([1 - measure.missing, measure.missing]), 0.0, 1.0)


def unit_gain(diagonal: float, explained: float) -> float:
    """Return 1/variance, given the means of K(x, x) and of m(x)²/M."""
    # A constant input leaves nothing but round-off.
    return 1 / (diagonal - explained) if diagonal - explained > 1e-12 * diagonal else 0.0


class Term:
    """The kernel ``gain × (K(x, z) − mean(x) mean(z) / total)``, on the family's view."""

    def __init__(self, family: Family, is_shared: bool, measure: Measure) -> None:
        self.family, self.is_shared, self.measure = family, is_shared, measure
        self.mean = prepared_mean(family, measure)
        means = self.mean(measure.nodes)
        exact = measure.uniform or measure.normal
        self.total = family.grand_mean(measure) if exact else float(measure.weights @ means)
        diagonal = float(measure.weights @ family.evaluate(measure.nodes, measure.nodes))
        explained = float(measure.weights @ means**2) / self.total
        self.gain = (family.weight or 0.0) * unit_gain(diagonal, explained)


class InputTerms:
    """The terms of one input that have a weight, under its distribution."""

    def __init__(self, kernel: InputKernel, measure: Measure) -> None:
        self.measure, self.gaps = measure, () if kernel.gaps is None else kernel.gaps
        measure = cut_measure(measure, self.gaps)
        self.coordinate = Coordinate.of(measure, kernel.warp or 0.0, kernel.saturation or 0.0)
        measures = self.coordinate.carry(measure), measure, absence_measure(measure)
        self.terms = [
            Term(family, is_shared, measures[view_of(family)])
            for family, is_shared in kernel.terms()
            if family.weight
        ]

    def diagonal(self, x: Floats) -> Floats:
        """Return the shared and the main-effect kernel between each value and itself."""
        seen, kernels = views(cut(x, self.gaps), self.coordinate), np.zeros((2, len(x)))
        for term in self.terms:
            view = view_of(term.family)
            own = seen[view]
            centred = term.family.evaluate(own, own) - term.mean(own) ** 2 / term.total
            kernels[0 if term.is_shared else 1] += term.gain * centred * presence(seen, view)
        return kernels
