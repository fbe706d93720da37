"""From encoded rows to a model: learn what was not given, then solve the SVR."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._anova import FullKernel, InputTerms
from .._inputs import Input, Measure, Rows, observations
from .._runtime import Progress, blas_threads
from .._solver import MAX_DENSE_ROWS, Loss, standardisation
from .._typing import Floats
from ..kernels import InputKernel
from ._factors import as_factor
from ._large_table import MAX_KERNEL_ROWS
from ._model import KernelModel, resolve_kernel
from ._noise import learn_precisions
from ._solving import Solved, solve_on_features, solve_on_matrix
from ._tuning import learn
from ._weighting import are_worthwhile, holds_up, may_reweight


class Settings(NamedTuple):
    """The estimator's parameters that bear on the fit. A C or epsilon of None is learned."""

    kernel: Any
    max_order: int | None
    C: float | None
    epsilon: float | None
    link: str = "identity"
    """That which the target has been through."""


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
) -> Fit:
    """Fit the model. `observed` are the observations among the rows, if the caller has them."""
    observed = observed or observations(rows)
    kernel, max_order, C, epsilon, link = settings
    inputs = list(map(as_factor, inputs)) if link == "log" else inputs
    template, auto = resolve_kernel(kernel, max_order, inputs), isinstance(kernel, str)
    is_sharp = template.noise is None and C is not None and epsilon is not None
    is_tuned = template.is_complete() and (template.noise is not None or is_sharp)
    # The paper's SVR is exact for as long as its matrix can be solved.
    is_large = len(rows.y) > (MAX_DENSE_ROWS if is_sharp else MAX_KERNEL_ROWS)

    def tuned(precisions: Floats | None = None) -> list[KernelModel]:
        if is_tuned:
            return [template]
        own = None if precisions is None else precisions[rows.places_of(observed)]
        with blas_threads():
            return learn(template, inputs, _weighted(observed, own), auto=auto, progress=progress)

    def solve(model: KernelModel, precisions: Floats | None = None, *, final: bool) -> Fit:
        model = replace(model, noise=None) if is_sharp else model
        loss = _loss(model.noise or 0.0, C, 0.0 if is_large and epsilon is None else epsilon, rows)
        terms, own = list(map(_resolved_terms, model.inputs, inputs)), _weighted(rows, precisions)
        full = FullKernel(terms, np.array(model.order_weights, dtype=float))
        # Features are made by many small calls to both BLAS libraries.
        with blas_threads(0 if is_large else len(rows.y)):
            if is_large:
                svr = solve_on_features(full, inputs, own, loss, progress.step)
            else:
                svr = solve_on_matrix(full, own, loss, progress.step, is_final=final)
        return Fit(model, loss, svr, precisions)

    def precisions_of(fit: Fit) -> Floats:
        predicted = rows.y - fit.svr.errors if is_large else fit.predict(rows.X)
        return learn_precisions(inputs, rows.X, predicted, fit.svr.errors)

    def sharpened(model: KernelModel, precisions: Floats) -> Floats:
        # Where the noise is low, most of an unweighted fit's error is its own.
        return precisions_of(solve(model, precisions, final=False))

    def reweighted(model: KernelModel) -> Fit:
        # The weights follow from the kernel alone, so that passing it back gives the same model.
        precisions = sharpened(model, precisions_of(solve(model, final=False)))
        return solve(replace(model, noise_varies=True), precisions, final=is_final)

    if is_tuned and template.noise_varies:
        return reweighted(template)
    models = tuned()
    progress.stage("solving")
    fit = _closest([solve(model, final=is_final) for model in models], rows)
    if not (
        template.noise_varies
        or (auto and C is epsilon is None and may_reweight(fit.svr, fit.loss, rows))
    ):
        return fit
    precisions = precisions_of(fit)
    if not template.noise_varies and not are_worthwhile(precisions, fit.svr.errors):
        return fit
    progress.restart()
    challenger = _closest(list(map(reweighted, tuned(sharpened(fit.model, precisions)))), rows)
    errors = (_held_out_errors(own, rows) for own in (challenger, fit))
    return challenger if template.noise_varies or holds_up(*errors) else fit


def _weighted(rows: Rows, precisions: Floats | None) -> Rows:
    return rows if precisions is None else rows._replace(weights=rows.weights * precisions)


def _held_out_errors(fit: Fit, rows: Rows) -> Floats:
    with blas_threads():
        return fit.svr.held_out_errors(fit.weighted(rows)) / standardisation(rows.y)[1]


def _closest(fits: list[Fit], rows: Rows) -> Fit:
    if len(fits) == 1:
        return fits[0]
    return min(fits, key=lambda fit: float(np.linalg.norm(_held_out_errors(fit, rows))))


def _resolved_terms(kernel: InputKernel, column: Input) -> InputTerms:
    """Return the terms, under a measure that is fine enough for the shortest length among them."""
    previous: Floats | float = np.inf
    for measure in column.finer_measures():
        if column.distribution is None:
            break
        # Without the closed forms, since the indices use the nodes in any case.
        nodes_only = Measure(measure.nodes, measure.weights, measure.low, measure.high)
        totals = np.array([term.kernel.total for term in InputTerms(kernel, nodes_only).terms])
        if np.allclose(totals, previous, rtol=2e-4, atol=0):
            break
        previous = totals
    return InputTerms(kernel, measure)


def _loss(noise: float, C: float | None, epsilon: float | None, rows: Rows) -> Loss:
    """Fill in C and epsilon so that the fit estimates the mean of y, however skewed its noise."""
    if C is None:
        # The loss stays quadratic over the whole range of y.
        C = float(np.ptp(rows.y) or 1.0) / noise
    if epsilon is None:
        # A tube can shift the fit by its half-width, so that is kept well below the standard
        # error of a mean of all the rows.
        scale = standardisation(rows.y)[1] if np.ptp(rows.y) else 0.0
        epsilon = 0.1 * scale * float(noise / rows.weights.sum()) ** 0.5
    return Loss(C, epsilon, noise)
