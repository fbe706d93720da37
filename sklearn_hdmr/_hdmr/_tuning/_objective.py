"""The likelihood of one form of kernel, as a function of the vector of its free parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._anova import STANDARD, view_of
from ..._typing import Floats, Indices
from ...kernels import Family, InputKernel
from .._model import KernelModel
from ._gram import Part
from ._knots import Knots
from ._likelihood import Derivatives, Likelihood
from ._prior import Parameter, Prior
from ._tables import Stack, Term

# Tables are stacked with those whose sizes round to the same multiple of this.
_PADDING = 16


class _Place(NamedTuple):
    """Where a part's terms and changes lie in their stack, and how its knots reach the rows."""

    interpolation: Floats
    is_shared: bool
    stack: int
    terms: slice
    changes: slice

    def crop(self, tables: Floats) -> Floats:
        """Return the tables on the knots alone."""
        size = self.interpolation.shape[1]
        return tables[:, :size, :size]


class Objective:
    """Writes each vector into `model`, and tabulates that on the knots."""

    def __init__(
        self,
        template: KernelModel,
        model: KernelModel,
        knots: Sequence[Knots],
        rows: Indices,
        y: Floats,
        weights: Floats,
    ) -> None:
        self.template, self.model, self.y, self.weights = template, model, y[rows], weights[rows]
        self.prior = Prior(template, model, knots)
        parameters: list[dict[int, Parameter]] = [{} for _ in knots]
        for number, parameter in enumerate(self.prior.parameters):
            parameters[parameter.position][number] = parameter

        stacks: dict[int, list[Term]] = {}
        self._places: list[_Place] = []
        self._numbers: list[int] = []
        for blank, kernel, own, free in zip(
            template.inputs, model.inputs, knots, parameters, strict=True
        ):
            own.fill_in(kernel)
            size, interpolation = round(len(own.points) / _PADDING), own.interpolation[rows]
            for is_shared in (True, False):
                if terms := _terms(blank, kernel, own, free, is_shared):
                    stack = stacks.setdefault(size, [])
                    first, numbers = sum(len(term.parameters) for term in stack), _numbers(terms)
                    spans = (
                        slice(len(stack), len(stack) + len(terms)),
                        slice(first, first + len(numbers)),
                    )
                    self._places.append(_Place(interpolation, is_shared, size, *spans))
                    self._numbers += numbers
                    stack += terms
        self._stacks = {size: Stack(terms) for size, terms in stacks.items()}

    def start(self, noise: float) -> Floats:
        """Return the vector for the model as it stands."""
        return self.prior.start(self.model, self.template.noise or noise)

    def likelihood(self, values: Floats, near: Likelihood | None = None) -> Likelihood:
        """Return the likelihood at the values. One that is `near` tells how precise it must be."""
        self.prior.write(self.model, values)
        tables = {size: stack.tables() for size, stack in self._stacks.items()}
        parts = [
            Part(
                own.interpolation, own.crop(tables[own.stack][own.terms]).sum(axis=0), own.is_shared
            )
            for own in self._places
        ]
        weights, noise = np.array(self.model.order_weights, dtype=float), float(np.exp(values[-1]))
        least = near.least_variance * min(noise / near.noise, 1) if near else 0.0
        return Likelihood(parts, weights, noise, self.y, self.weights, least)

    def derivatives(self, likelihood: Likelihood) -> Derivatives:
        """Return the derivatives of the likelihood, which must be the last one made."""
        stacked = {size: stack.changes() for size, stack in self._stacks.items()}
        changes = [own.crop(stacked[own.stack][own.changes]) for own in self._places]
        return likelihood.derivatives(changes, self._numbers, len(self.prior.parameters))


def _terms(
    blank: InputKernel,
    kernel: InputKernel,
    knots: Knots,
    free: dict[int, Parameter],
    is_shared: bool,
) -> list[Term]:
    """Return the shared or the main-effect terms that are in use."""

    def moving(family: Family) -> dict[int, Parameter]:
        bent = kernel if view_of(family) == STANDARD else None
        return {k: own for k, own in free.items() if own.owner is family or own.owner is bent}

    return [
        Term(family, kernel, knots, moving(family))
        for (given, _), (family, role) in zip(blank.terms(), kernel.terms(), strict=True)
        if given.weight != 0 and role == is_shared
    ]


def _numbers(terms: Sequence[Term]) -> list[int]:
    return [number for term in terms for number in term.parameters]
