"""The tables of a kernel's terms on their knots, and the tables' derivatives.

A table is so small that a NumPy call on it is mostly overhead. So the tables of many terms are
stacked, and only a family's own formula is called once for each.
"""

from collections.abc import Sequence
from math import exp
from typing import NamedTuple

import numpy as np

from ..._anova import ABSENCE, STANDARD, Coordinate, view_of
from ..._typing import Floats, Indices
from ...kernels import Family, InputKernel
from ...kernels._zero_mean import unit_tables
from ._knots import Knots
from ._prior import Parameter

# The finite-difference step. The precision matrix amplifies the round-off of a short step, but a
# long one errs enough to stall a search along the ridge where weight and length trade off.
DIFFERENCE = 0.002
# The variants of a coordinate, as changes in its warp and its log saturation
_VARIANTS = DIFFERENCE * np.array([(0, 0), (1, 0), (-1, 0), (0, 1)])
_MORE_WARP, _LESS_WARP, _MORE_SATURATION = 1, 2, 3


class TunedTerm(NamedTuple):
    """A family of one input, and the free parameters that move its table, by their numbers."""

    family: Family
    kernel: InputKernel
    knots: Knots
    parameters: dict[int, Parameter]


class _Probe(NamedTuple):
    """A table to compute: a term's, in a variant of its coordinate or with a parameter raised."""

    term: int
    variant: int = 0
    raised: Parameter | None = None


class Stack:
    """The tables of some terms, padded to one size. They follow the kernels' present values."""

    def __init__(self, terms: Sequence[TunedTerm]) -> None:
        self._terms, size = terms, max(len(term.knots.points) for term in terms)
        measures = [term.knots.column.measure for term in terms]
        self._low, self._high = np.array([(m.low, m.high) for m in measures]).T[..., None]
        self._quartiles = np.array([term.knots.quartiles for term in terms]).T[:, None, :, None]
        self._points, self._mass, self._is_seen = np.zeros((3, len(terms), size))
        for k, term in enumerate(terms):
            cells = k, slice(len(term.knots.points))
            self._points[cells], self._mass[cells], self._is_seen[cells] = _view(term)
        self._points = np.where(self._is_seen, self._points, self._low)
        self._is_standard = np.array([[view_of(term.family) == STANDARD] for term in terms])

        # A change is the difference of two tables, each a term's, a probe's or all zeros.
        self._probes: list[_Probe] = []
        changes = [
            self._change(k, p) for k, term in enumerate(terms) for p in term.parameters.values()
        ]
        self._owners, self._above, self._below, n_steps = (
            np.array(changes, np.intp).reshape(-1, 4).T
        )
        self._spans = np.where(n_steps, DIFFERENCE * n_steps, 1.0)

        self._units = np.zeros((len(terms) + len(self._probes) + 1, size, size))
        self._is_bending = any(probe.variant for probe in self._probes)
        self._seen = self._coordinates()
        self._varying = [_Probe(k) for k in sorted({probe.term for probe in self._probes})]
        self._stale = [_Probe(k) for k in range(len(terms))]

    def tables(self) -> Floats:
        """Return each term's table, with zero mean and the variance of its weight."""
        if self._is_bending:
            self._seen = self._coordinates()
        self._units[[probe.term for probe in self._stale]] = self._evaluate(self._stale)
        self._stale = self._varying
        return self._units[: len(self._terms)] * self._weights()

    def changes(self) -> Floats:
        """Return the derivatives of the last tables, term by term and parameter by parameter."""
        self._units[len(self._terms) : -1] = self._evaluate(self._probes)
        changes = self._units[self._above]
        changes -= self._units[self._below]
        changes *= self._weights()[self._owners] / self._spans[:, None, None]
        return changes

    def _change(self, term: int, parameter: Parameter) -> tuple[int, int, int, int]:
        """Add a derivative's probes. Return the term, two tables, and the steps between them."""
        first = len(self._terms) + len(self._probes)
        if parameter.name == "weight":
            return term, term, -1, 0
        # One side is enough for most parameters, but a warp often has a sharp optimum at zero.
        if parameter.name == "warp":
            self._probes += [_Probe(term, _MORE_WARP), _Probe(term, _LESS_WARP)]
            return term, first, first + 1, 2
        is_saturation = parameter.name == "saturation"
        self._probes.append(
            _Probe(term, _MORE_SATURATION) if is_saturation else _Probe(term, raised=parameter)
        )
        return term, first, term, 1

    def _weights(self) -> Floats:
        return np.array([term.family.weight for term in self._terms])[:, None, None]

    def _evaluate(self, probes: Sequence[_Probe]) -> Floats:
        tables = np.empty((len(probes), *self._units.shape[1:]))
        for table, (k, variant, raised) in zip(tables, probes, strict=True):
            family, points = self._terms[k].family, self._seen[variant, k]
            if raised:
                value = getattr(family, raised.name)
                setattr(family, raised.name, value * exp(DIFFERENCE))
            table[:] = family.evaluate(points[:, None], points)
            if raised:
                setattr(family, raised.name, value)
        owners: Indices = np.array([probe.term for probe in probes], np.intp)
        return unit_tables(tables, self._mass[owners], self._is_seen[owners])

    def _coordinates(self) -> Floats:
        """Return the points as each term sees them, in each variant of the coordinate."""
        bends = np.array([(term.kernel.warp, term.kernel.saturation) for term in self._terms])
        warps = bends[:, :1] + _VARIANTS[:, :1, None]
        saturations = bends[:, 1:] * np.exp(_VARIANTS[:, 1:, None])
        width = np.where(self._high > self._low, self._high - self._low, 1.0)
        bend = Coordinate.bent(self._low, width, warps, self._quartiles, saturations)
        bent = bend(np.hstack([self._low, self._high, self._points]))
        # As in `Coordinate.of`, tails are clipped so that a heavy one cannot set the scale.
        bulk = np.minimum(np.maximum(bent[..., 2:], bent[..., :1]), bent[..., 1:2])
        centre = np.sum(self._mass * bulk, axis=-1, keepdims=True)
        # A period needs the exact variance, so the rule's negative weights count, unless a strong
        # warp lets them cancel the rest.
        terms = self._mass * (bulk - centre) ** 2
        variance = np.maximum(terms.sum(axis=-1), terms.clip(0).sum(axis=-1) / 2)[..., None]
        standard = (bent[..., 2:] - centre) / np.sqrt(np.where(variance, variance, 1.0))
        return np.where(self._is_standard, standard, self._points)


def _view(term: TunedTerm) -> tuple[Floats, Floats, Floats]:
    """Return the points as the family takes them, their mass, and at which of them it acts."""
    knots, is_absent = term.knots, np.isnan(term.knots.points)
    if view_of(term.family) != ABSENCE:
        return knots.points, knots.mass, ~is_absent
    missing = knots.column.measure.missing
    mass = np.where(is_absent, missing, (1 - missing) * knots.mass)
    return is_absent, mass, np.ones_like(mass)
