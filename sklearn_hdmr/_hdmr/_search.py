"""Maximise the posterior of one form of kernel, by damped Fisher scoring."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from .._typing import Floats, Indices
from ._descent import Descent, G
from ._knots import Knots
from ._likelihood import Likelihood
from ._model import KernelModel
from ._objective import Objective
from ._prior import Parameter

# A challenger is dropped if this many more steps at its present pace would not reach its target.
_PATIENCE = 8
G.update(half=500, frac=0.5, tol=1e-3, pat=8, jump=0.5)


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

    def information_by_input(self) -> Floats:
        """Return how much the fit draws on each input: the information about its weights."""
        used = np.zeros(len(self.model.inputs))
        for parameter, information in zip(self.parameters, self.information, strict=True):
            used[parameter.position] += information * (parameter.name == "weight")
        return used


@dataclass
class Search:
    """The rows to tune on, with y standardised."""

    knots: Sequence[Knots]
    y: Floats
    weights: Floats
    rows: Indices
    on_step: Callable[[], object]

    def objective(self, template: KernelModel, start: KernelModel) -> Objective:
        """Return the posterior of what `template` leaves as None, around a copy of `start`."""
        return Objective(template, deepcopy(start), self.knots, self.rows, self.y, self.weights)

    def untuned(self, template: KernelModel) -> tuple[KernelModel, Likelihood]:
        """Return the template at the centre of the prior."""
        objective = self.objective(template, template)
        return objective.model, objective.likelihood(objective.start(1.0))

    def run(
        self,
        template: KernelModel,
        start: KernelModel | None = None,
        noise: float = 0.03,
        *,
        target: float = np.inf,
        max_steps: int = 60,
    ) -> Optimum:
        """Learn what `template` leaves as None, from the values in `start` where it has them.

        The search gives up when its pace shows that the loss will stay above `target`.
        """
        if start is None and len(self.rows) > G["half"]:
            # Most steps are spent getting near the optimum, which half the rows can do.
            half = np.random.default_rng(0).permutation(self.rows)[
                : int(len(self.rows) * G["frac"])
            ]
            rough = replace(self, rows=np.sort(half)).run(template)
            start, noise = rough.model, rough.likelihood.noise
        descent = Descent(self.objective(template, start or template), noise)
        losses = [descent.loss]
        while len(losses) <= max_steps and descent.step():
            self.on_step()
            losses.append(descent.loss)
            pace = -np.diff(losses[-3:]).mean()
            # A gain of 0.0004 for each row is worth 0.04% of the error.
            if pace < G["tol"] * len(self.rows):
                break
            if len(losses) > 3 and descent.loss + descent.occam() - G["pat"] * pace > target:
                break

        prior = descent.prior
        free = slice(len(prior.parameters))
        return Optimum(
            template,
            descent.objective.model,
            descent.likelihood,
            descent.loss + descent.occam(),
            prior.parameters,
            np.diag(descent.information)[free],
            np.diag(np.linalg.inv(descent.information + prior.precision))[free],
        )
