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
from ._large_table import MAX_KERNEL_ROWS
from ._model import KernelModel, resolve_kernel
from ._solving import Solved, solve_on_features, solve_on_matrix
from ._tuning import learn


class Settings(NamedTuple):
    """The estimator's parameters that bear on the fit. A C or epsilon of None is learned."""

    kernel: Any
    max_order: int | None
    C: float | None
    epsilon: float | None


class Fit(NamedTuple):
    """A complete kernel and loss, and the SVR that they give."""

    model: KernelModel
    loss: Loss
    svr: Solved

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
    kernel, max_order, C, epsilon = settings
    models = [template := resolve_kernel(kernel, max_order, inputs)]
    is_sharp = template.noise is None and C is not None and epsilon is not None
    if not template.is_complete() or (template.noise is None and not is_sharp):
        with blas_threads():
            models = learn(
                template, inputs, observed, auto=isinstance(kernel, str), progress=progress
            )
    # The paper's SVR is exact for as long as its matrix can be solved.
    is_large = len(rows.y) > (MAX_DENSE_ROWS if is_sharp else MAX_KERNEL_ROWS)

    def solve(model: KernelModel) -> Fit:
        model = replace(model, noise=None) if is_sharp else model
        loss = _loss(model.noise or 0.0, C, 0.0 if is_large and epsilon is None else epsilon, rows)
        terms = list(map(_resolved_terms, model.inputs, inputs))
        full = FullKernel(terms, np.array(model.order_weights, dtype=float))
        if is_large:
            svr = solve_on_features(full, inputs, rows, loss, progress.step)
        else:
            svr = solve_on_matrix(full, rows, loss, progress.step, is_final=is_final)
        return Fit(model, loss, svr)

    progress.stage("solving")
    # Features are made by many small calls to both BLAS libraries.
    with blas_threads(0 if is_large else len(rows.y)):
        fits = list(map(solve, models))
        if len(fits) > 1:
            fits.sort(key=lambda fit: float(np.hypot.reduce(fit.svr.held_out_errors(rows))))
    return fits[0]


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
