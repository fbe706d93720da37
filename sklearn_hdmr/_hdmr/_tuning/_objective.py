"""The exact likelihood of one form of kernel, as a function of the vector of its parameters."""

from collections import defaultdict
from collections.abc import Sequence
from math import log2

import numpy as np
from scipy import sparse

from ..._anova import STANDARD, view_of
from ..._typing import Floats
from .._model import KernelModel
from ._gram import Changes, Parts
from ._knots import LEAST_KNOTS, Knots
from ._likelihood import Derivatives, Likelihood
from ._prior import Parameter, Prior
from ._tables import Stack, TunedTerm


class _Group:
    """The terms of inputs with about as many knots, whose tables are computed together."""

    def __init__(self, terms: dict[tuple[bool, int], list[TunedTerm]]) -> None:
        """`terms` are keyed by whether they are shared, and by the position of their input."""
        by_part = [terms[key] for key in sorted(terms)]
        self._stack = Stack([term for part in by_part for term in part])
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

    def parts(self) -> list[Parts]:
        tables = np.add.reduceat(self._stack.tables()[:, : self._size, : self._size], self._starts)
        return [
            Parts(self._interpolations[span], tables[span], is_shared)
            for is_shared, span, *_ in self._roles
        ]

    def changes(self) -> list[Changes]:
        tables = self._stack.changes()[:, : self._size, : self._size]
        return [Changes(tables[span], owners) for *_, span, owners in self._roles]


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
