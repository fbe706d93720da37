"""Like terms of several inputs, evaluated together, so that one row costs few NumPy calls.

A stack maps values of shape (n_terms, n_rows) to kernels of shape (n_terms, n_rows, n_centres).
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy import interpolate

from .._typing import Floats
from ._families import Gaussian, Profile
from ._means import Bumps
from ._terms import Term

Stack: TypeAlias = Callable[[Floats], Floats]


def stack_of(terms: Sequence[Term], centres: Floats, present: Floats) -> Stack:
    """Return the stack for terms of one family. It is zero at centres that are not `present`."""
    gains = np.array([term.gain for term in terms])[:, None] * present
    kinds: dict[type, Any] = {Gaussian: _Gaussians, Profile: _Profiles}
    return kinds.get(type(terms[0].family), _Terms)(terms, centres, gains)


class _Terms:
    """Any family, a term at a time."""

    def __init__(self, terms: Sequence[Term], centres: Floats, gains: Floats) -> None:
        self.terms, self.centres, self.gains = terms, centres[:, None], gains[:, None]
        means = [term.mean(z) / term.total for term, z in zip(terms, centres, strict=True)]
        self.offsets = np.array(means)[:, None]

    def __call__(self, x: Floats) -> Floats:
        kernels, means = self._raw(x)
        kernels -= means[..., None] * self.offsets
        kernels *= self.gains
        return kernels

    def _raw(self, x: Floats) -> tuple[Floats, Floats]:
        kernels, means = np.empty((*x.shape, self.centres.shape[-1])), np.empty(x.shape)
        for i, term in enumerate(self.terms):
            kernels[i] = term.family.evaluate(x[i, :, None], self.centres[i])
            means[i] = term.mean(x[i])
        return kernels, means


class _Gaussians(_Terms):
    def __init__(self, terms: Sequence[Any], centres: Floats, gains: Floats) -> None:
        super().__init__(terms, centres, gains)
        size = max(len(term.mean.places) for term in terms)
        padded = np.zeros((2, len(terms), 1, size))
        for i, term in enumerate(terms):
            padded[:, i, 0, : len(term.mean.places)] = term.mean.places, term.mean.heights
        self.means = Bumps(
            padded[0], padded[1], np.array([term.mean.rate for term in terms])[:, None, None]
        )
        self.rates = self.means.rate / 2

    def _raw(self, x: Floats) -> tuple[Floats, Floats]:
        kernels = x[..., None] - self.centres
        kernels *= kernels
        kernels *= self.rates
        return np.exp(kernels, out=kernels), self.means(x)


class _Profiles:
    """Centred, a profile is (g(x) − μ)(g(z) − μ) / (1 + μ²), where μ is the mean of g.

    All the shapes lie side by side in one piecewise polynomial, each on four units of its axis.
    """

    def __init__(self, terms: Sequence[Any], centres: Floats, gains: Floats) -> None:
        self.low, high = np.array([np.take(t.family.knots, [0, -1]) for t in terms]).T[..., None]
        self.width, self.slots = high - self.low, 4.0 * np.arange(len(terms))[:, None]
        means = np.array([t.measure.weights @ t.family.shape(t.measure.nodes) for t in terms])
        pieces = [_pieces(term.family, mean) for term, mean in zip(terms, means, strict=True)]
        starts = [own + slot for (own, _), slot in zip(pieces, self.slots, strict=True)]
        coef = np.hstack([own for _, own in pieces])
        self.shapes = interpolate.PPoly(coef, np.concatenate([*starts, self.slots[-1] + 3]))
        self.loads = (self._centred(centres) * gains / (1 + means[:, None] ** 2))[:, None]

    def __call__(self, x: Floats) -> Floats:
        return self._centred(x)[..., None] * self.loads

    def _centred(self, x: Floats) -> Floats:
        inside = np.minimum(np.maximum(x - self.low, -self.width), 2 * self.width)
        return self.shapes(inside / self.width + self.slots)


def _pieces(profile: Profile, mean: float) -> tuple[Floats, Floats]:
    """Return the starts and Taylor coefficients of g − μ on [−1, 2], with its knots on [0, 1]."""
    knots = (np.array(profile.knots) - profile.knots[0]) / (profile.knots[-1] - profile.knots[0])
    spline, inner = interpolate.BSpline(knots, profile.coef, 5), np.unique(knots)
    factorials = [1, 1, 2, 6, 24, 120]
    coef = np.array([spline(np.r_[0, inner], k) / size for k, size in enumerate(factorials)])
    coef[2:, [0, -1]] = 0
    coef[0] -= mean
    coef[0, 0] -= coef[1, 0]
    return np.r_[-1, inner], coef[::-1]
