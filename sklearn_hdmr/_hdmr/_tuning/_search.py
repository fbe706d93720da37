"""Maximise the posterior of one form of kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._floats import TINY
from ..._typing import Floats, Indices
from .._model import KernelModel
from ._descent import Descent
from ._knots import Knots
from ._likelihood import Likelihood
from ._objective import Objective
from ._prior import Parameter

# A challenger is dropped if this many more steps at its recent best would not reach its target.
_PATIENCE = 6
# The least gain that is worth a step at `_PRICED_ROWS` rows, for each degree of freedom of the fit.
# The error of estimation grows with those, so this is about the same share of it at any noise.
# With more rows a step costs more, and must gain more in proportion.
_TOLERANCE, _PRICED_ROWS = 3e-3, 300
# However stiff a fit is, it counts as having this share of the rows in degrees of freedom.
_LEAST_FREEDOM = 0.1
# A coarse search has this many times the tolerance.
_COARSE = 3
_FEW_ROWS = 500
START_NOISE = 0.03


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
    sketch: "Optimum | None" = None
    """The optimum on half of the rows that this one started from, if it did."""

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

    @property
    def variance(self) -> float:
        """The weighted variance of y."""
        return float(np.cov(self.y[self.rows], aweights=self.weights[self.rows], ddof=0)) + TINY

    def coarse(self) -> "Search":
        """Return the search that stops sooner, for a form that will be tuned again or is simple."""
        return replace(self, tolerance=_COARSE * _TOLERANCE)

    def objective(self, template: KernelModel, start: KernelModel) -> Objective:
        """Return the posterior of what `template` leaves as None, around a copy of `start`."""
        return Objective(template, start.copy(), self.knots, self.rows, self.y, self.weights)

    def untuned(self, template: KernelModel, noise: float = 1.0) -> tuple[KernelModel, Likelihood]:
        """Return the template at the centre of the prior."""
        objective = self.objective(template, template)
        return objective.model, objective.likelihood(objective.start(noise))

    def half(self) -> "Search":
        """Return the coarse search on a random half of the rows, whose steps cost about a fifth."""
        half = np.random.default_rng(0).permutation(self.rows)[: len(self.rows) // 2]
        return replace(self.coarse(), rows=np.sort(half))

    def sketched(
        self,
        template: KernelModel,
        start: KernelModel | None = None,
        noise: float = START_NOISE,
        **limits: Any,
    ) -> Optimum:
        """Like `run`, but with many rows from the optimum on half of them.

        That saves most of the steps, but takes structure that only all the rows show for noise.
        """
        if not self.has_many_rows:
            return self.run(template, start, noise, **limits)
        sketch = self.half().sketched(template, start, noise)
        return replace(self.resume(sketch, **limits), sketch=sketch)

    def resume(
        self, optimum: Optimum, template: KernelModel | None = None, **limits: Any
    ) -> Optimum:
        """Go on from an optimum, under its own template or one with another prior."""
        noise = optimum.likelihood.noise
        return self.run(template or optimum.template, optimum.model, noise, **limits)

    def run(
        self,
        template: KernelModel,
        start: KernelModel | None = None,
        noise: float = START_NOISE,
        *,
        target: float = np.inf,
        max_steps: int = 60,
        enough: float = 0.0,
    ) -> Optimum:
        """Learn what `template` leaves as None, from the values in `start` where it has them.

        The search gives up when its pace shows that the loss will stay above `target`. It
        pauses once the mean squared leave-one-out error is below `enough`.
        """
        descent = Descent(self.objective(template, start or template), noise)
        units, gains = np.unique(self.units[self.rows], return_inverse=True)[1], [np.inf]
        while len(gains) <= max_steps:
            tolerance = self._least_gain(descent.likelihood)
            gain, expected = descent.step(tolerance)
            self.on_step()
            gains.append(gain)
            if max(gain, expected) < tolerance or sum(gains[-2:]) < tolerance:
                break
            if enough and descent.likelihood.squared_errors(units).mean() < enough:
                break
            hope = _PATIENCE * max(gains[-2:])
            may_give_up = len(gains) > 3 and target < np.inf
            if may_give_up and descent.loss + descent.laplace()[1] - hope > target:
                break
        else:
            descent.differentiate()

        free = slice(len(descent.prior.parameters))
        covariance, occam = descent.laplace()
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

    def _least_gain(self, likelihood: Likelihood) -> float:
        freedom = likelihood.freedom + _LEAST_FREEDOM * len(self.rows)
        return self.tolerance * freedom * len(self.rows) / _PRICED_ROWS
