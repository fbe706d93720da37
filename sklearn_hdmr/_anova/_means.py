"""The mean m(x) of a kernel under a measure, at a cost that does not grow with its nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial.polynomial import polyval

from .._arrays import Floats
from .._inputs import Measure
from ..kernels._base import Family
from ..kernels._families import (
    MATERN_POLYNOMIALS,
    Exponential,
    Gaussian,
    Matern,
    Polynomial,
    Profile,
)

# The lattice's pitch, in length scales, and its reach, in cells. They keep the error below 1e-17.
_PITCH, _REACH = 0.35, 18


def prepared_mean(family: Family, measure: Measure) -> Callable[[Floats], Floats]:
    """Return a function that equals ``family.mean(x, measure)`` to round-off.

    For an exponential kernel on a normal input, it equals the quadrature and not the closed form.
    """
    if type(family) is Gaussian:
        return _Bumps.of(family, measure)
    if type(family) is Matern or (type(family) is Exponential and not measure.uniform):
        return _Sweeps.of(family, measure)
    if type(family) is Polynomial:
        return np.polynomial.Polynomial(family._mean_coefficients(measure))
    if type(family) is Profile:
        return partial(_profile_mean, family, float(measure.weights @ family.shape(measure.nodes)))
    return partial(family.mean, measure=measure)


def _profile_mean(profile: Profile, level: float, x: Floats) -> Floats:
    return 1 + profile.shape(x) * level


@dataclass
class _Bumps:
    """The function Σ heights × exp(rate (x − places)²)."""

    places: Floats
    heights: Floats
    rate: float

    @classmethod
    def of(cls, family: Gaussian, measure: Measure) -> _Bumps:
        """Return m(x), from exp(−(x − t)²/2l²) ∝ Σ exp(−(x − c)²/l²) exp(−(t − c)²/l²).

        The sum is over a lattice of c, and its second factor has a mean that does not depend on x.
        """
        length = family.length_scale
        assert length is not None
        occupied = np.unique(np.rint(measure.nodes / (_PITCH * length)))
        places = _PITCH * length * np.unique(occupied[:, None] + np.arange(-_REACH, _REACH + 1))
        means = Gaussian(length / np.sqrt(2)).mean(places, measure)
        return cls(places, means * _PITCH / np.sqrt(np.pi / 2), -1 / length**2)

    def __call__(self, x: Floats) -> Floats:
        return np.exp(self.rate * (x[:, None] - self.places) ** 2) @ self.heights


@dataclass
class _Sweeps:
    """m(x) for the kernel p(r) exp(−r), where r = rate |x − z| and p is a polynomial.

    The mass on one side of a node adds up to q(r) exp(−r) at the distance r beyond that node, with
    q of the same degree. `from_below` and `from_above` hold its coefficients for each node.
    """

    nodes: Floats
    from_below: Floats
    from_above: Floats
    rate: float

    @classmethod
    def of(cls, family: Exponential | Matern, measure: Measure) -> _Sweeps:
        assert family.length_scale is not None
        nu = family.nu if isinstance(family, Matern) else 0.5
        rate = (2 * nu) ** 0.5 / family.length_scale
        nodes = np.r_[measure.nodes[0], measure.nodes, measure.nodes[-1]]
        coef = np.outer(MATERN_POLYNOMIALS[nu], np.r_[0, measure.weights, 0])
        below, above = _sweep(rate * nodes, coef), _sweep(-rate * nodes[::-1], coef[:, ::-1])
        return cls(nodes, below, above[:, ::-1], rate)

    def __call__(self, x: Floats) -> Floats:
        after = self.nodes[1:-1].searchsorted(x) + 1
        means = np.zeros(x.shape)
        for node, side in ((after - 1, self.from_below), (after, self.from_above)):
            r = self.rate * np.abs(x - self.nodes[node])
            means += polyval(r, side[:, node], tensor=False) * np.exp(-r)
        return means


def _sweep(places: Floats, coef: Floats) -> Floats:
    """Add to each place's polynomial q those of all earlier places, by a doubling prefix scan."""
    coef, reach = coef.copy(), 1
    while reach < len(places):
        gap = places[reach:] - places[:-reach]
        moved = coef[:, :-reach] * np.exp(-gap)
        # Horner's scheme turns q(r) into q(r + gap).
        for lowest in range(len(moved) - 1):
            for power in reversed(range(lowest, len(moved) - 1)):
                moved[power] += gap * moved[power + 1]
        coef[:, reach:] += moved
        reach *= 2
    return coef
