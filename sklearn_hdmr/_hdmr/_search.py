"""Maximise the posterior of one form of kernel, by damped Fisher scoring."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from .._typing import Floats, Indices
from ._knots import Knots
from ._likelihood import Likelihood, Sample, Slopes, Tables
from ._model import KernelModel
from ._prior import Parameter, Prior

_MAX_STEPS = 60
# A challenger is dropped if this many more steps at its present pace would not reach its target.
_PATIENCE = 8
# Wide, since round-off in a table is amplified by the precision, and truncation error is not.
_DIFFERENCE = 0.02


@dataclass
class Optimum:
    """A tuned kernel, and what the tuning learned about it."""

    template: KernelModel
    model: KernelModel
    likelihood: Likelihood
    loss: float
    """The negative log evidence for the form, by Laplace's approximation."""
    parameters: list[Parameter]
    information: Floats
    """How much the rows say about each parameter. For a weight, half its degrees of freedom."""
    variance: Floats
    """The posterior variance of each parameter."""


@dataclass
class Search:
    """The rows to tune on, with y standardised."""

    knots: Sequence[Knots]
    y: Floats
    weights: Floats
    rows: Indices
    on_step: Callable[[], object]

    def untuned(self, template: KernelModel) -> tuple[KernelModel, Likelihood]:
        """Return the template at the centre of the prior."""
        objective = _Objective(self, template, deepcopy(template))
        return objective.model, objective.likelihood(objective.start(1.0))

    def run(
        self,
        template: KernelModel,
        start: KernelModel | None = None,
        noise: float = 0.03,
        *,
        target: float = np.inf,
    ) -> Optimum:
        """Learn what `template` leaves as None, from the values in `start` where it has them.

        The search gives up when its pace shows that the loss will stay above `target`.
        """
        objective = _Objective(self, template, deepcopy(start or template))
        prior = objective.prior
        values = objective.start(noise)
        losses, likelihood = [], objective.likelihood(values)
        damping = 1.0
        while True:
            losses.append(likelihood.loss + prior.loss(values))
            gradient, information = objective.slopes(values, likelihood)
            self.on_step()
            if len(losses) > _MAX_STEPS or _has_stalled(losses, target, len(self.rows)):
                break
            # The information vanishes as a weight goes to zero; the gradient holds the rest.
            hessian = information + prior.precision + np.diag(np.maximum(gradient, 0) / 2)
            found = objective.descend(values, losses[-1], gradient, hessian, damping)
            if found is None:
                break
            values, likelihood, damping = found
        objective.write(values)

        information = information * np.outer(~prior.fixed, ~prior.fixed)
        curvature = information + prior.precision
        occam = (np.linalg.slogdet(curvature)[1] - np.linalg.slogdet(prior.precision)[1]) / 2
        free = slice(len(prior.parameters))
        return Optimum(
            template,
            objective.model,
            likelihood,
            losses[-1] + occam,
            prior.parameters,
            np.diag(information)[free],
            np.diag(np.linalg.inv(curvature))[free],
        )


def _has_stalled(losses: list[float], target: float, n_rows: int) -> bool:
    if len(losses) < 3:
        return False
    pace = (losses[-3] - losses[-1]) / 2
    # A gain of 0.0004 for each row is worth 0.04% of the error.
    return pace < 4e-4 * n_rows or (len(losses) > 3 and losses[-1] - _PATIENCE * pace > target)


class _Objective:
    """The negative log posterior as a function of a vector."""

    def __init__(self, search: Search, template: KernelModel, model: KernelModel) -> None:
        self.model, self.knots = model, search.knots
        self.prior = Prior(template, model, search.knots)
        for kernel, knots in zip(model.inputs, search.knots, strict=True):
            kernel.warp = knots.natural_warp if kernel.warp is None else kernel.warp
        self.active = template.working_inputs()
        rows = search.rows
        interpolation = [search.knots[i].interpolation[rows] for i in self.active]
        self.sample = Sample(interpolation, search.y[rows], search.weights[rows])

    def start(self, noise: float) -> Floats:
        weights = enumerate(self.model.order_weights)
        orders = [0.5**r if weight is None else max(weight, 1e-300) for r, weight in weights]
        values = np.r_[[p.read() for p in self.prior.parameters], np.log([*orders[1:], noise])]
        return np.where(self.prior.fixed, values, values.clip(self.prior.low, self.prior.high))

    def write(self, values: Floats) -> None:
        for parameter, value in zip(self.prior.parameters, values, strict=False):
            parameter.write(value)
        for order, index in enumerate(range(len(self.prior.parameters), len(values) - 1), start=1):
            if not self.prior.fixed[index]:
                self.model.order_weights[order] = float(np.exp(values[index]))

    def likelihood(self, values: Floats) -> Likelihood:
        self.write(values)
        for knots in self.knots:
            knots.forget()
        tables = [self.knots[i].tables(self.model.inputs[i]) for i in self.active]
        weights = np.array(self.model.order_weights, dtype=float)
        return Likelihood(self.sample, tables, weights, float(np.exp(values[-1])))

    def slopes(self, values: Floats, likelihood: Likelihood) -> Slopes:
        changes: dict[int, list[Tables]] = {i: [] for i in self.active}
        for parameter, value in zip(self.prior.parameters, values, strict=False):
            changes[parameter.position].append(self._change(parameter, value))
        return likelihood.slopes(list(changes.values()))

    def descend(
        self, values: Floats, loss: float, gradient: Floats, hessian: Floats, damping: float
    ) -> tuple[Floats, Likelihood, float] | None:
        """Take a Levenberg–Marquardt step. Return the new values, likelihood and damping."""
        prior = self.prior
        gradient = gradient + prior.slope(values)
        blocked = np.where(gradient > 0, values <= prior.low, values >= prior.high)
        free = ~(blocked | prior.fixed)
        for _ in range(8):
            damped = hessian[np.ix_(free, free)] + damping * np.eye(free.sum())
            step = np.zeros_like(values)
            step[free] = -np.linalg.solve(damped, gradient[free]).clip(-3, 3)
            trial = np.where(free, (values + step).clip(prior.low, prior.high), values)
            try:
                likelihood = self.likelihood(trial)
                gain = loss - likelihood.loss - prior.loss(trial)
            except linalg.LinAlgError:
                gain = 0.0
            if gain > 0:
                step = trial - values
                expected = -(gradient @ step + step @ hessian @ step / 2)
                factor = 0.3 if gain > 0.6 * expected else 1 if gain > 0.25 * expected else 2
                return trial, likelihood, damping * factor
            damping = 4 * damping + 0.1
        return None

    def _change(self, parameter: Parameter, value: float) -> Tables:
        """Return the derivative of an input's tables in one of its parameters."""
        knots, kernel = self.knots[parameter.position], self.model.inputs[parameter.position]
        only = None if parameter.name == "warp" else parameter.owner
        if parameter.name == "weight":
            return knots.tables(kernel, only)
        # One side is enough for a length, but a warp often has a sharp optimum at zero.
        shifts, sides = (_DIFFERENCE, 0 if only else -_DIFFERENCE), []
        for shift in shifts:
            parameter.write(value + shift)
            sides.append(knots.tables(kernel, only))
        parameter.write(value)
        return (sides[0] - sides[1]) / (shifts[0] - shifts[1])
