"""The exact likelihood of one form of kernel, as a function of the vector of its parameters."""

from collections import defaultdict
from collections.abc import Sequence
from math import exp, log2
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._anova import ABSENCE, STANDARD, Coordinate, view_of
from ..._arrays import Floats, Indices
from ...kernels import Family, InputKernel
from ...kernels._base import unit_tables
from .._kernel_model import KernelModel
from ._knots import LEAST_KNOTS, Knots
from ._likelihood import Derivatives, FactoredKernels, Likelihood, TableDerivatives
from ._prior import Parameter, Prior

# The finite-difference step. The precision matrix amplifies the round-off of a short step, but a
# long one errs enough to stall a search along the ridge where weight and length trade off.
DIFFERENCE = 0.002
# The variants of a coordinate, as changes in its warp and its log saturation
_VARIANTS = DIFFERENCE * np.array([(0, 0), (1, 0), (-1, 0), (0, 1)])
_MORE_WARP, _LESS_WARP, _MORE_SATURATION = 1, 2, 3


class _Group:
    """The terms of inputs with about as many knots, whose tables are computed together."""

    def __init__(self, terms: dict[tuple[bool, int], list[TunedTerm]]) -> None:
        """`terms` are keyed by whether they are shared, and by the position of their input."""
        by_part = [terms[key] for key in sorted(terms)]
        self._stack = TableStack([term for part in by_part for term in part])
        self._starts = np.cumsum([0, *map(len, by_part[:-1])])
        numbers = [[k for term in part for k in term.parameters] for part in by_part]
        self.numbers = [k for part in numbers for k in part]
        """The parameter to which each change belongs."""
        owners = np.repeat(np.arange(len(by_part)), list(map(len, numbers)))
        matrices = [part[0].knots.interpolation for part in by_part]
        self._size = max(matrix.shape[1] for matrix in matrices)
        self._interpolations = np.zeros((len(by_part), len(matrices[0]), self._size))
        for padded, matrix in zip(self._interpolations, matrices, strict=True):
            padded[:, : matrix.shape[1]] = matrix
        n_mains = sum(not is_shared for is_shared, _ in terms)
        self._roles = []
        for is_shared, parts in enumerate([slice(0, n_mains), slice(n_mains, len(by_part))]):
            if parts.start < parts.stop:
                changes = slice(*owners.searchsorted([parts.start, parts.stop]))
                self._roles.append((bool(is_shared), parts, changes, owners[changes] - parts.start))

    def parts(self) -> list[FactoredKernels]:
        tables = np.add.reduceat(self._stack.tables()[:, : self._size, : self._size], self._starts)
        return [
            FactoredKernels(self._interpolations[span], tables[span], is_shared)
            for is_shared, span, *_ in self._roles
        ]

    def changes(self) -> list[TableDerivatives]:
        tables = self._stack.changes()[:, : self._size, : self._size]
        return [TableDerivatives(tables[span], owners) for *_, span, owners in self._roles]


class Objective:
    """Writes each vector into `model`, and tabulates that on the knots."""

    def __init__(
        self,
        template: KernelModel,
        model: KernelModel,
        noise: float,
        knots: Sequence[Knots],
        y: Floats,
        weights: Floats,
        operator: sparse.csr_array | None = None,
    ) -> None:
        self._operator = operator
        self.template, self.model, self.y, self.weights = template, model, y, weights
        self.prior = Prior(template, model, [grid.column for grid in knots])
        moving: dict[int, dict[int, Parameter]] = defaultdict(dict)
        for number, parameter in enumerate(self.prior.parameters):
            moving[id(parameter.owner)][number] = parameter
            if parameter.name == "length_scale":
                self.prior.low[number] = np.log(knots[parameter.position].shortest_length)

        groups: dict[int, dict[tuple[bool, int], list[TunedTerm]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for position, (kernel, grid) in enumerate(zip(model.inputs, knots, strict=True)):
            grid.column.fill_in(kernel)
            size = round(log2(max(len(grid.points) / LEAST_KNOTS, 1)))
            blanks = template.inputs[position].terms()
            for (blank, _), (family, is_shared) in zip(blanks, kernel.terms(), strict=True):
                bends = moving[id(kernel)] if view_of(family) == STANDARD else {}
                if blank.weight != 0:
                    term = TunedTerm(family, kernel, grid, moving[id(family)] | bends)
                    # With one order, a shared kernel is a main effect, which is cheaper.
                    groups[size][is_shared and len(model.order_weights) > 1, position].append(term)
        self._groups = list(map(_Group, groups.values()))
        self.start = self.prior.start(model, noise)

    def likelihood(self, values: Floats, near: Likelihood | None = None) -> Likelihood:
        """Return the likelihood at the values. A nearby one, `near`, sets the precision."""
        self.prior.write(self.model, values)
        parts = [part for group in self._groups for part in group.parts()]
        weights, noise = np.array(self.model.order_weights, dtype=float), float(np.exp(values[-1]))
        least = near.least_variance * min(noise / near.noise, 1) if near else 0.0
        return Likelihood(parts, weights, noise, self.y, self.weights, least, self._operator)

    def derivatives(self, likelihood: Likelihood) -> Derivatives:
        """Return the derivatives of the likelihood, which must be the last one made."""
        changes = [change for group in self._groups for change in group.changes()]
        numbers = [k for group in self._groups for k in group.numbers]
        return likelihood.derivatives(changes, numbers, len(self.prior.parameters))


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


class TableStack:
    """The tables of some terms, padded to one size. They follow the kernels' present values.

    A table is so small that a NumPy call on it is mostly overhead. So the tables of many terms are
    stacked, and only a family's own formula is called once for each.
    """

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
