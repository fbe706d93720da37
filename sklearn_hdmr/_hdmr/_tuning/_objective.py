"""The likelihood of one form of kernel, as a function of the vector of its free parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._anova import STANDARD, view_of
from ..._typing import Floats, Indices
from ...kernels import Family, InputKernel
from .._model import KernelModel
from ._gram import Part
from ._knots import Knots
from ._likelihood import Derivatives, Likelihood
from ._prior import Parameter, Prior

# Wide, since round-off in a table is amplified by the precision, and truncation error is not.
_DIFFERENCE = 0.02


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
        self.model, self.knots, self.y, self.weights = model, knots, y[rows], weights[rows]
        self.template = template
        self.prior = Prior(template, model, knots)
        # The terms in use, by their input's position and whether they are shared
        self.parts: dict[tuple[int, bool], list[Any]] = {}
        for position, (blank, kernel) in enumerate(zip(template.inputs, model.inputs, strict=True)):
            if kernel.warp is None:
                kernel.warp = knots[position].natural_warp
            if kernel.saturation is None:
                kernel.saturation = knots[position].natural_saturation
            for (given, _), (family, is_shared) in zip(blank.terms(), kernel.terms(), strict=True):
                if given.weight != 0:
                    self.parts.setdefault((position, is_shared), []).append(family)
        self.interpolation = {i: knots[i].interpolation[rows] for i, _ in self.parts}
        self._units: dict[int, Floats] = {}

    def start(self, noise: float) -> Floats:
        """Return the vector for the model as it stands."""
        return self.prior.start(self.model, self.template.noise or noise)

    def likelihood(self, values: Floats) -> Likelihood:
        """Return the likelihood at the values."""
        self.prior.write(self.model, values)
        parts = []
        for (position, is_shared), families in self.parts.items():
            for family in families:
                if id(family) not in self._units or family.ranges or view_of(family) == STANDARD:
                    self._units[id(family)] = self._unit_table(position, family)
            table: Any = sum(family.weight * self._units[id(family)] for family in families)
            parts.append(Part(self.interpolation[position], table, is_shared))
        weights = np.array(self.model.order_weights, dtype=float)
        return Likelihood(parts, weights, float(np.exp(values[-1])), self.y, self.weights)

    def derivatives(self, values: Floats, likelihood: Likelihood) -> Derivatives:
        """Return the derivatives of the likelihood, which must be the last one made."""
        changes: dict[tuple[int, bool], dict[int, Any]] = {part: {} for part in self.parts}
        for number, parameter in enumerate(self.prior.parameters):
            for is_shared in (True, False):
                part = parameter.position, is_shared
                moved = [f for f in self.parts.get(part, []) if _moves(parameter, f)]
                if moved:
                    changes[part][number] = sum(
                        family.weight * self._change(parameter, values[number], family)
                        for family in moved
                    )
        return likelihood.derivatives(list(changes.values()), len(self.prior.parameters))

    def _unit_table(self, position: int, family: Family) -> Floats:
        return self.knots[position].unit_table(family, self.model.inputs[position])

    def _change(self, parameter: Parameter, value: float, family: Family) -> Floats:
        """Return the derivative of a term's table in a parameter, over the term's weight."""
        if parameter.name == "weight":
            return self._units[id(family)]
        parameter.write(value + _DIFFERENCE)
        above, below, span = (
            self._unit_table(parameter.position, family),
            self._units[id(family)],
            1,
        )
        # One side is enough for a length, but a warp often has a sharp optimum at zero.
        if parameter.name == "warp":
            parameter.write(value - _DIFFERENCE)
            below, span = self._unit_table(parameter.position, family), 2
        parameter.write(value)
        return (above - below) / (span * _DIFFERENCE)


def _moves(parameter: Parameter, family: Family) -> bool:
    return (
        view_of(family) == STANDARD
        if isinstance(parameter.owner, InputKernel)
        else family is parameter.owner
    )
