"""The mean m(x) of a kernel under a measure, at a cost that does not grow with its nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._typing import Floats
from ._base import Family
from ._families import Exponential, Gaussian
from ._measure import Measure

# In length scales, and in cells: the pitch and the reach at which the error is below 1e-17.
_PITCH, _REACH = 0.35, 18


def prepared_mean(family: Family, measure: Measure) -> Callable[[Floats], Floats]:
    """Return a function that equals ``family.mean(x, measure)`` to round-off."""
    if type(family) is Gaussian:
        return Bumps.of(family, measure)
    if type(family) is Exponential and not measure.uniform and len(measure.nodes) > 64:
        return _Sweeps.of(family, measure)
    return partial(family.mean, measure=measure)


@dataclass
class Bumps:
    """The function Σ heights × exp(rate (x − places)²). A leading axis holds several of them."""

    places: Floats
    heights: Floats
    rate: Any

    @classmethod
    def of(cls, family: Gaussian, measure: Measure) -> "Bumps":
        """Return m(x), from exp(−(x − t)²/2l²) ∝ Σ exp(−(x − c)²/l²) exp(−(t − c)²/l²).

        The sum is over a lattice of c, and its second factor has a mean that is free of x.
        """
        length = family.length_scale
        assert length is not None
        occupied = np.unique(np.rint(measure.nodes / (_PITCH * length)))
        places = _PITCH * length * np.unique(occupied[:, None] + np.arange(-_REACH, _REACH + 1))
        means = Gaussian(length / np.sqrt(2)).mean(places, measure)
        return cls(places, means * _PITCH / np.sqrt(np.pi / 2), -1 / length**2)

    def __call__(self, x: Floats) -> Floats:
        return (np.exp(self.rate * (x[..., None] - self.places) ** 2) * self.heights).sum(axis=-1)


@dataclass
class _Sweeps:
    """m(x) for the exponential kernel, from the mass on each side as felt at the nearest node."""

    nodes: Floats
    from_below: Floats
    from_above: Floats
    length: float

    @classmethod
    def of(cls, family: Exponential, measure: Measure) -> "_Sweeps":
        length = family.length_scale
        assert length is not None
        nodes = np.r_[-np.inf, measure.nodes, np.inf]
        decays = np.exp(-np.diff(nodes) / length).tolist()
        below, above = ([0.0, *measure.weights.tolist(), 0.0] for _ in range(2))
        for i, decay in enumerate(decays):
            below[i + 1] += decay * below[i]
            above[-i - 2] += decays[-i - 1] * above[-i - 1]
        return cls(nodes, np.array(below), np.array(above), length)

    def __call__(self, x: Floats) -> Floats:
        after = self.nodes.searchsorted(x)
        below = self.from_below[after - 1] * np.exp((self.nodes[after - 1] - x) / self.length)
        return below + self.from_above[after] * np.exp((x - self.nodes[after]) / self.length)
