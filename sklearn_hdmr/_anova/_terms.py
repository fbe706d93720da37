"""One input's shared and main-effect kernels: sums of zero-mean terms, in physical units."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._arrays import Floats
from .._inputs import Measure
from ..kernels import Categorical, Family, InputKernel, Missing, Profile
from ..kernels._base import ZeroMean
from ..kernels._gaps import cut, cut_measure, uncut
from ..kernels._levels import Interpolation
from ._coordinate import Coordinate
from ._means import prepared_mean

# What a family sees of an input: its coordinate, its own value, or whether it is missing.
STANDARD, PHYSICAL, ABSENCE = range(3)
# The roles of a term: in every order, or in the main effect alone.
SHARED, MAIN = range(2)
Kernels = Callable[[Floats], Floats]
# A remainder is already centred if its mean has less variance than this, in variances of y.
_ROUND_OFF = 1e-14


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


def view_measures(measure: Measure, coordinate: Coordinate) -> tuple[Measure, Measure, Measure]:
    """Return the distribution of each view."""
    absence = Measure(np.arange(2.0), np.array([1 - measure.missing, measure.missing]), 0.0, 1.0)
    return coordinate.carry(measure), measure, absence


class CentredTerm(NamedTuple):
    """A family with zero mean, scaled to the variance of its weight."""

    kernel: ZeroMean
    gain: float
    view: int
    role: int


class InputTerms:
    """The terms of one input that have a weight, under its distribution.

    All but `Missing` are zero at NaN, which averages the input out.
    """

    def __init__(self, kernel: InputKernel, measure: Measure) -> None:
        self.measure, self.gaps = measure, () if kernel.gaps is None else kernel.gaps
        levels = () if kernel.levels is None else kernel.levels
        interpolation = Interpolation(levels) if len(levels) else None
        measure = cut_measure(interpolation.moved(measure) if interpolation else measure, self.gaps)
        self.coordinate = Coordinate.of(measure, kernel.warp or 0.0, kernel.saturation or 0.0)
        measures = view_measures(measure, self.coordinate)
        self.terms = []
        for family, is_shared in kernel.terms():
            if family.weight:
                view, role = view_of(family), SHARED if is_shared else MAIN
                centred = ZeroMean(family, measures[view], prepared_mean(family, measures[view]))
                gain = family.weight * centred.unit_gain
                self.terms.append(CentredTerm(centred, gain, view, role))
        self._between = interpolation and Between(
            interpolation, self.measure, self._against, self._diagonal
        )

    @property
    def interacts(self) -> bool:
        """Whether the input has a shared kernel."""
        return any(term.role == SHARED for term in self.terms)

    @property
    def has_levels(self) -> bool:
        """Whether a term compares values for equality, so that it cannot be interpolated."""
        return any(type(term.kernel.family) is Categorical for term in self.terms)

    def coarse(self, measure: Measure, size: int) -> Measure:
        """Return a quadrature rule of about `size` nodes for a measure. Levels are not merged."""
        if self.has_levels or len(measure.nodes) <= size:
            return measure
        # Grouped in the coordinate, since the steep end of a warp spans many lengths of the kernel.
        joined = cut_measure(measure, self.gaps)
        low, high = self.coordinate(np.array([joined.low, joined.high]))
        mapped = replace(self.coordinate.carry(joined), low=low, high=high)
        coarse = mapped.coarsened(size)
        nodes = uncut(np.interp(coarse.nodes, mapped.nodes, joined.nodes), self.gaps)
        return replace(coarse, nodes=nodes, low=measure.low, high=measure.high)

    def against(self, centres: Floats) -> Callable[[Floats], Floats]:
        """Return the function from x to both kernels, of shape (2, n_values, n_centres)."""
        against = self._between.against if self._between else self._against
        distinct, places = np.unique(centres, return_inverse=True)
        if 2 * len(distinct) > len(centres):
            return against(centres)
        kernels = against(distinct)
        return lambda x: kernels(x).take(places, axis=-1)

    def diagonal(self, x: Floats) -> Floats:
        """Return both kernels between each value and itself, of shape (2, n_values)."""
        return self._between.diagonal(x) if self._between else self._diagonal(x)

    def _against(self, centres: Floats) -> Callable[[Floats], Floats]:
        at_centres = self._views(centres)
        matrices = [term.kernel.against(at_centres[term.view]) for term in self.terms]
        gains = [_gain(term, at_centres) for term in self.terms]

        def kernels(x: Floats) -> Floats:
            x_views, values = self._views(x), np.zeros((2, len(x), len(centres)))
            absent = np.isnan(x)
            for term, matrix, gain in zip(self.terms, matrices, gains, strict=True):
                block = matrix(x_views[term.view]) * gain
                if term.view != ABSENCE:
                    block[absent] = 0
                values[term.role] += block
            return values

        return kernels

    def _diagonal(self, x: Floats) -> Floats:
        x_views, values = self._views(x), np.zeros((2, len(x)))
        for term in self.terms:
            values[term.role] += term.kernel.diagonal(x_views[term.view]) * _gain(term, x_views)
        return values

    def _views(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        return views(cut(x, self.gaps), self.coordinate)


def _gain(term: CentredTerm, x_views: tuple[Floats, Floats, Floats]) -> Floats:
    """Return the term's gain at each value. It is 0 at a missing value, except for `Missing`."""
    return term.gain * (1 - x_views[ABSENCE] * (term.view != ABSENCE))


class Between:
    """Wraps an input's `against` and `diagonal`, whose first axis is (shared, main effect).

    With the operators of `kernels._levels`, each kernel k becomes T k Tᵀ. The remainders U k Uᵀ of
    both join the main effect's kernel, centred like any other. No row on a level informs them, so
    they leave the prediction alone, and give the error bars their width between the levels.
    """

    def __init__(
        self,
        interpolation: Interpolation,
        measure: Measure,
        against: Callable[[Floats], Kernels],
        diagonal: Kernels,
    ) -> None:
        self._interpolation, self._against, self._diagonal = interpolation, against, diagonal
        is_between = interpolation(measure.nodes)[0] > 0
        self._nodes, self._mass = measure.nodes[is_between], measure.weights[is_between]
        self._total = max(float(self._mass @ self._means(self._nodes)), _ROUND_OFF)

    def against(self, centres: Floats) -> Kernels:
        """Return the function from x to both kernels, of shape (2, n_values, n_centres)."""
        parts, shares = self._parts(centres), self._means(centres) / self._total

        def kernels(x: Floats) -> Floats:
            values, remainder = parts(x)
            values[-1] += remainder
            if shares.any():
                values[-1] -= np.outer(self._means(x), shares)
            return values

        return kernels

    def diagonal(self, x: Floats) -> Floats:
        """Return both kernels between each value and itself, of shape (2, n_values)."""
        if self._interpolation.holds(x):
            return self._diagonal(x)
        (fade, loads), levels = self._interpolation(x), self._interpolation.levels
        plain, at_levels = self._diagonal(x), self._against(levels)
        cross = np.sum(at_levels(x) * loads, axis=-1)
        polynomial = np.sum(loads @ at_levels(levels) * loads, axis=-1)
        values = (1 - fade) ** 2 * plain + 2 * (1 - fade) * cross + polynomial
        values[-1] += np.sum(fade**2 * plain - 2 * fade * cross + polynomial, axis=0)
        values[-1] -= self._means(x) ** 2 / self._total
        return values

    def _parts(self, centres: Floats) -> Callable[[Floats], tuple[Floats, Floats | float]]:
        """Return the function from x to T k Tᵀ for each role, and to U k Uᵀ summed over both."""
        levels, n_centres = self._interpolation.levels, len(centres)
        plain = self._against(np.r_[centres, levels])
        centre_fade, centre_loads = self._interpolation(centres)
        at_levels = plain(levels)

        def on_centres(values: Floats) -> Floats:
            return values[..., :n_centres] * centre_fade - values[..., n_centres:] @ centre_loads.T

        def parts(x: Floats) -> tuple[Floats, Floats | float]:
            values, (fade, loads) = plain(x), self._interpolation(x)
            if not (fade.any() or centre_fade.any()):
                return values[..., :n_centres], 0.0
            removed = fade[:, None] * values - loads @ at_levels
            values -= removed
            return values[..., :n_centres] - on_centres(values), on_centres(removed.sum(axis=0))

        return parts

    def _means(self, x: Floats) -> Floats:
        """Return the mean of the remainder's kernel at each x."""
        means, is_between = np.zeros(len(x)), self._interpolation(x)[0] > 0
        if len(self._nodes) and is_between.any():
            means[is_between] = self._parts(self._nodes)(x[is_between])[1] @ self._mass
        return means
