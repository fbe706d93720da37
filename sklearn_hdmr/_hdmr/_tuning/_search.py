"""Maximise the posterior of one form of kernel, on a sample of the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..._arrays import Floats, Indices
from ...kernels import Gaussian, InputKernel, Profile
from .._kernel_model import KernelModel
from .._large_table import MAX_KERNEL_ROWS
from ._column import TuningColumn
from ._descent import Descent
from ._knots import Knots, least_size
from ._objective import Objective
from ._on_features import FeatureObjective, suits_features
from ._prior import Parameter
from ._rule import EXACT, Score
from ._scan import Effect, Ranks, scan

# In variances of y: the noise from which a search starts
START_NOISE = 0.1
# A step must gain _TOLERANCE + _TOLERANCE_BY_SIZE × rows × degrees of freedom in log likelihood:
# the error of estimation grows with the degrees of freedom, and the cost of a step with the rows.
_TOLERANCE, _TOLERANCE_BY_SIZE = 0.7, 1e-5
# A search gives up if this many more steps at its best recent gain would not reach its target.
_PATIENCE = 6
# The most rows on which every form is tried
_FEW_ROWS = 500
# Above this many degrees of freedom per row, a fit can pass through single rows.
_FLEXIBLE_FREEDOM = 2 / 3


@dataclass
class Optimum:
    """A tuned kernel, and what the tuning learned about it."""

    template: KernelModel
    model: KernelModel
    noise: float
    coef: Floats
    """The dual coefficients: each row's weighted residual over the noise."""
    score: Score
    loss: float
    """The negative log evidence."""
    occam: float
    """What the parameters cost in log evidence, by Laplace's approximation."""
    parameters: list[Parameter]
    information: Floats
    """How much the rows say about each parameter. For a weight, half its degrees of freedom."""

    @property
    def error(self) -> float:
        """The mean squared leave-one-out error, as a share of the variance of y."""
        return self.score.squared_error

    def with_penalty(self, loss: float, n_parameters: float = 0.0) -> Optimum:
        """Return the optimum with the cost of further choices that were made on the same rows."""
        score = self.score._replace(
            log_variance=self.score.log_variance + 2 * loss / len(self.coef),
            n_parameters=self.score.n_parameters + n_parameters,
        )
        return replace(self, score=score, loss=self.loss + loss, occam=self.occam + loss)


@dataclass
class Search:
    """The first rows of some columns, which are in a random order. y is standardised."""

    columns: Sequence[TuningColumn]
    y: Floats
    weights: Floats
    units: Indices
    """Rows with the same number are replicates, which are held out together."""
    on_step: Callable[[], object]
    cache: dict[Any, Any] = field(default_factory=dict)
    """The columns' knots and ranks, which other searches and other outputs share."""
    operator: sparse.csr_array | None = None
    """The stencil's operator D, if the columns hold its points and y holds runs and derivatives."""
    on_features: bool = False

    def first(self, n_rows: int, *, on_features: bool = False) -> Search:
        """Return the search on this many of the rows."""
        units = np.unique(self.units[:n_rows], return_inverse=True)[1]
        y, weights = self.y[:n_rows], self.weights[:n_rows]
        operator = None if self.operator is None else self.operator[:n_rows, :n_rows]
        return replace(
            self, y=y, weights=weights, units=units, on_features=on_features, operator=operator
        )

    def smallest(self) -> Search:
        """Return the search on the sample from which the larger ones double."""
        n_rows = min(len(self.y), MAX_KERNEL_ROWS)
        while n_rows > _FEW_ROWS:
            n_rows = -(-n_rows // 2)
        return self if n_rows == len(self.y) else self.first(n_rows)

    def larger(self, sample: Search, tuned: Optimum) -> Search | None:
        """Return the search on twice the sample, or on all rows where features are the cheaper."""
        if (n_rows := min(2 * len(sample.y), len(self.y))) == len(sample.y):
            return None
        # A search on features cannot change profiles, so first make them from the most rows.
        is_slow = n_rows * (1 if tuned.model.has(Profile, is_shared=True) else 2) > MAX_KERNEL_ROWS
        rows = self.columns, self.y, self.weights
        if is_slow and self.operator is None and suits_features(tuned.model, tuned.noise, *rows):
            return self.first(len(self.y), on_features=True)
        return self.first(n_rows) if n_rows <= MAX_KERNEL_ROWS else None

    def on_all_samples(self, template: KernelModel) -> Optimum:
        """Tune one form on ever larger samples."""
        best = (sample := self.smallest()).run(template)
        while larger := self.larger(sample, best):
            best = (sample := larger).resume(best)
        return best

    def untuned(self, template: KernelModel) -> KernelModel:
        """Return the template at the centre of the prior."""
        objective = self.smallest()._objective(template, template, 1.0)
        objective.prior.write(objective.model, objective.start)
        return objective.model

    def resume(self, optimum: Optimum) -> Optimum:
        """Go on from the optimum of a smaller sample."""
        return self.run(optimum.template, optimum.model, optimum.noise)

    def run(
        self,
        template: KernelModel,
        start: KernelModel | None = None,
        noise: float = START_NOISE,
        *,
        target: float = np.inf,
        max_steps: int = 60,
    ) -> Optimum:
        """Learn what `template` leaves as None, from the values in `start` where it has them.

        The search gives up when its pace shows that the loss will stay above `target`.
        """
        descent, n_rows = Descent(self._objective(template, start or template, noise)), len(self.y)
        gains: list[float] = []
        while len(gains) < max_steps:
            size = min(n_rows, MAX_KERNEL_ROWS) * descent.likelihood.freedom
            gain, expected = descent.step(tolerance := _TOLERANCE + _TOLERANCE_BY_SIZE * size)
            self.on_step()
            gains.append(gain)
            is_slow = len(gains) > 1 and sum(gains[-2:]) < tolerance
            noise, error = descent.likelihood.noise, descent.likelihood.mean_squared_error
            if is_slow or max(gain, expected) < tolerance or max(noise, error) < EXACT:
                break
            best_case = descent.loss - _PATIENCE * max(*gains[-2:], expected)
            # While the noise is far above the error, much is still to gain, whatever the pace.
            if target < np.inf and noise < 2 * error and best_case + descent.laplace()[1] > target:
                break

        likelihood, (covariance, occam) = descent.likelihood, descent.laplace()
        model, loss = descent.objective.model, descent.loss + occam
        score = Score(
            2 * loss / n_rows,
            likelihood.held_out_errors(self.units),
            float(np.vdot(covariance, descent.information)),
            is_flexible=model.has(Gaussian) or likelihood.freedom > _FLEXIBLE_FREEDOM * n_rows,
        )
        return Optimum(
            template,
            model,
            likelihood.noise + likelihood.jitter,
            likelihood.coef if self.operator is None else likelihood.coef @ self.operator,
            score,
            loss,
            descent.loss + occam - likelihood.loss,
            descent.prior.parameters,
            np.diag(descent.information),
        )

    def missed(self, optimum: Optimum) -> list[Effect]:
        """Return the effects that the scan finds in the residuals. It cannot read derivatives."""
        if self.operator is not None:
            return []
        ranks = [self._cached(_ranks, column, len(self.y)) for column in self.columns]
        return scan(ranks, optimum.coef / np.sqrt(self.weights))

    def knots(self, position: int, kernel: InputKernel, noise: float) -> Knots:
        """Return knots that resolve an input's kernel."""
        column, size = self.columns[position], least_size(kernel, noise)
        while not (knots := self._cached(Knots, column, len(self.y), size)).resolves(kernel):
            size *= 2
        return knots

    def _objective(
        self, template: KernelModel, start: KernelModel, noise: float
    ) -> Objective | FeatureObjective:
        model, rows = start.copy(), (self.y, self.weights)
        if self.on_features:
            return FeatureObjective(template, model, noise, self.columns, *rows)
        knots = [self.knots(*pair, noise) for pair in enumerate(start.inputs)]
        return Objective(template, model, noise, knots, *rows, self.operator)

    def _cached(self, *call: Any) -> Any:
        if call not in self.cache:
            self.cache[call] = call[0](*call[1:])
        return self.cache[call]


def _ranks(column: TuningColumn, n_rows: int) -> Ranks:
    return Ranks(column.x[:n_rows])
