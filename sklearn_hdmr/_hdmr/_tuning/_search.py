"""Maximise the posterior of one form of kernel."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from ..._typing import Floats, Indices
from .._model import KernelModel
from ._descent import Descent
from ._knots import Knots
from ._likelihood import Likelihood
from ._objective import Objective
from ._prior import Parameter

# A challenger is dropped if this many more steps at its recent best would not reach its target.
_PATIENCE = 6
# The least gain for each row that is worth a step: about 0.04% of the error.
_TOLERANCE = 4e-4
_FEW_ROWS = 500
_START_NOISE = 0.03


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

    n_effective: float
    """The effective number of parameters: each counts as far as the rows fix it, not the prior."""
    squared_errors: Floats
    """For each row, or each set of replicates, given all the others."""

    @property
    def unexplained(self) -> float:
        """The mean squared leave-one-out error, as a share of the variance of y."""
        return float(self.squared_errors.mean())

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
    units: Indices
    """Rows with the same number are replicates, which are held out together."""
    rows: Indices
    on_step: Callable[[], object]
    tolerance: float = _TOLERANCE

    @property
    def has_many_rows(self) -> bool:
        """Whether a step costs enough to plan around."""
        return len(self.rows) > _FEW_ROWS

    def coarse(self) -> "Search":
        """Return the search that stops while a step still gains about 0.3% of the error."""
        return replace(self, tolerance=8 * _TOLERANCE)

    def objective(self, template: KernelModel, start: KernelModel) -> Objective:
        """Return the posterior of what `template` leaves as None, around a copy of `start`."""
        return Objective(template, deepcopy(start), self.knots, self.rows, self.y, self.weights)

    def untuned(self, template: KernelModel, noise: float = 1.0) -> tuple[KernelModel, Likelihood]:
        """Return the template at the centre of the prior."""
        objective = self.objective(template, template)
        return objective.model, objective.likelihood(objective.start(noise))

    def head_start(
        self, template: KernelModel, start: KernelModel | None = None
    ) -> tuple[KernelModel, float]:
        """Return a start and a noise for `run`: with many rows, the optimum on half of them.

        That saves most of the steps, but takes structure that only all the rows show for noise.
        """
        if not self.has_many_rows:
            return start or template, _START_NOISE
        half = np.sort(np.random.default_rng(0).permutation(self.rows)[: len(self.rows) // 2])
        coarse = replace(self.coarse(), rows=half)
        optimum = coarse.run(template, *coarse.head_start(template, start))
        return optimum.model, optimum.likelihood.noise

    def run(
        self,
        template: KernelModel,
        start: KernelModel | None = None,
        noise: float = _START_NOISE,
        *,
        target: float = np.inf,
        max_steps: int = 60,
    ) -> Optimum:
        """Learn what `template` leaves as None, from the values in `start` where it has them.

        The search gives up when its pace shows that the loss will stay above `target`.
        """
        descent = Descent(self.objective(template, start or template), noise)
        gains: list[float] = []
        while len(gains) < max_steps and (gain := descent.step()):
            self.on_step()
            gains.append(gain)
            if np.mean(gains[-2:]) < self.tolerance * len(self.rows):
                break
            hope = _PATIENCE * max(gains[-2:])
            may_give_up = len(gains) >= 3 and target < np.inf
            if may_give_up and descent.loss + descent.laplace()[1] - hope > target:
                break

        free = slice(len(descent.prior.parameters))
        covariance, occam = descent.laplace()
        units = np.unique(self.units[self.rows], return_inverse=True)[1]
        return Optimum(
            template,
            descent.objective.model,
            descent.likelihood,
            descent.loss + occam,
            descent.prior.parameters,
            np.diag(descent.information)[free],
            np.diag(covariance)[free],
            float(np.vdot(covariance, descent.information)),
            descent.likelihood.squared_errors(units) + 1e-30,
        )
