"""From encoded rows to a model: learn what was not given, then solve the SVR."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._anova import FullKernel, InputTerms
from .._arrays import Floats, standardisation
from .._inputs import Input, Measure, Rows, observations
from .._runtime import Progress, blas_threads
from .._solver import MAX_DENSE_ROWS, Loss
from ..kernels import InputKernel
from ._kernel_model import KernelModel, resolve_kernel
from ._large_table import MAX_KERNEL_ROWS
from ._levels import candidate_levels, given_levels, is_in_doubt, is_polynomial, on_levels
from ._log_inputs import for_log_link
from ._noise import learn_precisions
from ._solving import Solved, solve_on_features, solve_on_matrix, solve_on_stencil
from ._stencil import Stencil
from ._tuning import EXACT, Score, is_better, learn

# A quadrature rule is fine enough if a finer one moves no kernel's mean by more than this share.
_RESOLVED = 2e-4
# The ε-tube can shift the fit by ε, so the default ε is this share of the standard error of the
# mean of all rows.
_EPSILON_SHARE = 0.1
# The number of rows that is enough to show the shape along an input with few levels.
_SAMPLE_ROWS = 400
# The noise of a deterministic simulator, in standard deviations of y: about the round-off.
_MIN_NOISE = 1e-6
# Weighting divides the variance of a mean by the mean precision. Above this, a new fit pays.
_MIN_MEAN_PRECISION = 2.0
# Weights count as even if this share equals their median, since merged duplicates weigh more.
_EVEN_SHARE = 0.75


class Settings(NamedTuple):
    """The estimator's parameters that bear on the fit. A C or epsilon of None is learned."""

    kernel: Any
    max_order: int | None
    C: float | None
    epsilon: float | None
    link: str = "identity"
    """The link that was applied to y."""
    noise: tuple[float, ...] | None = None
    """The standard deviation of the noise in each output, on the link's scale. None learns it."""

    def along(self, direction: Floats) -> Settings:
        """Return the settings for the one target that is this combination of the outputs."""
        noise = self.noise and (float(np.hypot.reduce(direction * self.noise, initial=0)),)
        return self._replace(noise=noise)


class Fit(NamedTuple):
    """A complete kernel and loss, and the SVR that they give."""

    model: KernelModel
    loss: Loss
    svr: Solved
    precisions: Floats | None = None
    """Where the noise varies, the factor on each row's weight."""

    def weighted(self, rows: Rows) -> Rows:
        """Return the training rows with the weights that they had in the solve."""
        return _weighted(rows, self.precisions)

    def predict(self, X: Floats) -> Floats:
        return self.svr.solution.intercept + self.svr.surrogate.predict(X)


def fit_rows(
    settings: Settings,
    inputs: list[Input],
    rows: Rows,
    progress: Progress,
    observed: Rows | None = None,
    *,
    is_final: bool = True,
    cache: dict[Any, Any] | None = None,
) -> Fit:
    """Fit the model. `observed` are the observations among the rows, if the caller has them.

    `cache` holds what tuning derives from X alone, for other targets on the same rows.
    """
    problem = _Problem(settings, inputs, rows, observed or observations(rows), progress, is_final)
    must_reweight = problem.template.noise_varies
    if must_reweight and problem.is_tuned:
        return problem.reweighted(problem.template)
    # Each output may know other derivatives, and so have other points.
    cache = {} if cache is None or rows.gradients is not None else cache
    model = problem.tuned(cache)
    progress.stage("solving")
    fit = problem.solved(model)
    if not (must_reweight or (problem.is_default and _may_reweight(fit.svr, fit.loss, rows))):
        return fit
    precisions = problem.precisions(fit)
    if not (must_reweight or _are_worthwhile(precisions, fit.svr.errors)):
        return fit
    progress.restart()
    challenger = problem.reweighted(
        problem.tuned(cache, problem.refined_precisions(fit.model, precisions))
    )
    scores = (_score(candidate, rows) for candidate in (challenger, fit))
    return challenger if must_reweight or is_better(*scores) else fit


class _Problem:
    """The rows and settings of one fit, and the steps that it is made of."""

    def __init__(
        self,
        settings: Settings,
        inputs: list[Input],
        rows: Rows,
        observed: Rows,
        progress: Progress,
        is_final: bool,
    ) -> None:
        kernel, max_order, self.C, self.epsilon, link, noise = settings
        self.inputs = list(map(for_log_link, inputs)) if link == "log" else inputs
        self.rows, self.observed, self.progress, self.is_final = rows, observed, progress, is_final
        template = resolve_kernel(kernel, max_order, self.inputs)
        unit = standardisation(rows.y)[1]
        self.stated_noise = max(noise[0], _MIN_NOISE * unit) if noise else np.inf
        if noise:
            # A thousand times the spread of y leaves nothing but the mean.
            variance = min(self.stated_noise / unit, 1e3) ** 2
            template.noise = variance * float(np.median(observed.weights))
        self.template = template.with_levels(list(map(given_levels, template.inputs, observed.X.T)))
        self.is_auto = isinstance(kernel, str)
        self.is_default = self.is_auto and self.C is None and self.epsilon is None and not noise
        has_noise = self.template.noise is not None
        self.is_exact_svr = not has_noise and self.C is not None and self.epsilon is not None
        self.is_tuned = self.template.is_complete() and (has_noise or self.is_exact_svr)
        # The paper's SVR is exact for as long as its matrix can be solved.
        is_dense = self.is_exact_svr or rows.gradients is not None
        self.is_large = len(rows.y) > (MAX_DENSE_ROWS if is_dense else MAX_KERNEL_ROWS)

    def tuned(self, cache: dict[Any, Any], precisions: Floats | None = None) -> KernelModel:
        """Return the complete kernel, learned with the rows' weights times `precisions`."""
        if self.is_tuned:
            return self.template
        factors = None if precisions is None else precisions[self.rows.places_of(self.observed)]
        observed = _weighted(self.observed, factors)
        levels = list(map(candidate_levels, self.template.inputs, self.inputs, observed.X.T))
        # Derivatives show the shape between the levels of a design.
        levels = levels if observed.gradients is None else [()] * len(levels)
        template = self.template.with_levels([()] * len(levels))
        inputs = list(map(on_levels, self.inputs, levels))
        with blas_threads():
            model = learn(
                template, inputs, observed, auto=self.is_auto, progress=self.progress, cache=cache
            )
            return self._without_poor_levels(model.with_levels(levels), observed)

    def _without_poor_levels(self, model: KernelModel, rows: Rows) -> KernelModel:
        """Drop an input's levels if a fit to a sample shows that its effect is no polynomial."""
        tested = [
            i
            for i in model.working_inputs()
            if self.template.inputs[i].levels is None and is_in_doubt(model.inputs[i].levels)
        ]
        if not tested:
            return model
        sample = rows.take(np.random.default_rng(0).permutation(len(rows.y))[:_SAMPLE_ROWS])
        loss = _loss(model.noise or 0.0, None, None, sample)
        trial = solve_on_matrix(self._kernel(model), sample, loss, lambda: None, is_final=False)
        for i in tested:
            kernel, predict = model.inputs[i], trial.surrogate.predict
            if not is_polynomial(predict, sample.X, i, kernel, self.inputs[i]):
                kernel.levels = ()
        return model

    def _kernel(self, model: KernelModel) -> FullKernel:
        terms = list(map(_resolved_terms, model.inputs, self.inputs))
        return FullKernel(terms, np.array(model.order_weights, dtype=float))

    def solved(
        self, model: KernelModel, precisions: Floats | None = None, *, is_trial: bool = False
    ) -> Fit:
        """Solve the SVR. A trial is not expanded, since it predicts only once."""
        model = replace(model, noise=None) if self.is_exact_svr else model
        epsilon = 0.0 if self.is_large and self.epsilon is None else self.epsilon
        loss = _loss(model.noise or 0.0, self.C, epsilon, self.rows)
        full = self._kernel(model)
        rows, on_step = _weighted(self.rows, precisions), self.progress.step
        is_final = self.is_final and not is_trial
        # Features are made by many small calls to both BLAS libraries.
        with blas_threads(0 if self.is_large else len(rows.y)):
            if self.is_large:
                svr = solve_on_features(full, self.inputs, rows, loss, on_step)
            elif rows.gradients is not None:
                svr = solve_on_stencil(full, Stencil.of(rows, self.inputs), loss, is_final=is_final)
            else:
                svr = solve_on_matrix(
                    full, rows, loss, on_step, is_final=is_final, stated_noise=self.stated_noise
                )
        return Fit(model, loss, svr, precisions)

    def precisions(self, fit: Fit) -> Floats:
        """Return the inverse of each row's noise variance, estimated from the fit's errors."""
        X, y, errors = self.rows.X, self.rows.y, fit.svr.errors
        predicted = y - errors if self.is_large else fit.predict(X)
        return learn_precisions(self.inputs, X, predicted, errors)

    def refined_precisions(self, model: KernelModel, precisions: Floats) -> Floats:
        """Refit and estimate the precisions again: at quiet rows, the first errors were misfit."""
        return self.precisions(self.solved(model, precisions, is_trial=True))

    def reweighted(self, model: KernelModel) -> Fit:
        """Solve with weights derived from the kernel alone, so the kernel reproduces the fit."""
        precisions = self.refined_precisions(
            model, self.precisions(self.solved(model, is_trial=True))
        )
        return self.solved(replace(model, noise_varies=True), precisions)


def _weighted(rows: Rows, precisions: Floats | None) -> Rows:
    return rows if precisions is None else rows._replace(weights=rows.weights * precisions)


def _score(fit: Fit, rows: Rows) -> Score:
    with blas_threads():
        errors = fit.svr.held_out_errors(fit.weighted(rows))
    return Score.of(errors / standardisation(rows.y)[1], fit.precisions)


def _resolved_terms(kernel: InputKernel, column: Input) -> InputTerms:
    """Return the terms, under a measure that is fine enough for the shortest length among them."""
    previous: Floats | float = np.inf
    for measure in column.finer_measures():
        if column.distribution is None:
            break
        # Without the closed forms, since the indices use the nodes in any case.
        nodes_only = Measure(measure.nodes, measure.weights, measure.low, measure.high)
        totals = np.array([term.kernel.total for term in InputTerms(kernel, nodes_only).terms])
        if np.allclose(totals, previous, rtol=_RESOLVED, atol=0):
            break
        previous = totals
    return InputTerms(kernel, measure)


def _loss(noise: float, C: float | None, epsilon: float | None, rows: Rows) -> Loss:
    """Fill in C and epsilon so that the fit estimates the mean of y, however skewed its noise."""
    if C is None:
        # The loss stays quadratic over the whole range of y.
        C = float(np.ptp(rows.y) or 1.0) / noise
    if epsilon is None:
        scale = standardisation(rows.y)[1] if np.ptp(rows.y) else 0.0
        epsilon = _EPSILON_SHARE * scale * float(noise / rows.weights.sum()) ** 0.5
    return Loss(C, epsilon, noise)


def _may_reweight(svr: Solved, loss: Loss, rows: Rows) -> bool:
    """Tell whether most of the error is noise, and the caller has not weighted the rows already."""
    # A large table that needs this many features errs by what they miss, and not by noise.
    if svr.process and svr.process.feature_map.size > MAX_KERNEL_ROWS:
        return False
    squared_error = np.mean((svr.errors / standardisation(rows.y)[1]) ** 2)
    is_even = np.mean(rows.weights == np.median(rows.weights)) > _EVEN_SHARE
    return bool(is_even and 2 * loss.noise / rows.weights.mean() > squared_error > EXACT)


def _are_worthwhile(precisions: Floats, errors: Floats) -> bool:
    """Tell whether the weights vary enough, and leave errors that are about symmetric.

    Under skewed noise, a region seems quiet where its rare large values happen to be lacking, so
    weights would pull the fit off the mean.
    """
    weighted = Score.of(errors / (np.abs(errors).max() or 1.0), precisions)
    return precisions.mean() > _MIN_MEAN_PRECISION and weighted.is_symmetric
