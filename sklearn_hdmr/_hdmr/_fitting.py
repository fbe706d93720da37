"""From encoded rows to a model: learn what was not given, then solve the SVR."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._runtime import Progress, blas_threads
from .._solver import KernelFit, Loss, solve_kernel_svr, standardisation
from .._typing import Floats
from .._validation import Rows
from ..kernels._basis import Basis
from ..kernels._terms import InputTerms
from ._distributions import Input
from ._model import KernelModel, resolve_kernel
from ._replicates import observations
from ._tuning import learn


class Settings(NamedTuple):
    """The estimator's parameters that bear on the fit. A C or epsilon of None is learned."""

    kernel: Any
    max_order: int | None
    C: float | None
    epsilon: float | None


class Fit(NamedTuple):
    """A complete kernel, on the rows that support its solution."""

    model: KernelModel
    loss: Loss
    basis: Basis
    svr: KernelFit
    observed: Rows
    """The separate observations among the rows."""

    def predict(self, X: Floats) -> Floats:
        return self.svr.solution.intercept + self.basis.predict(X, self.svr.solution.coef)


def fit_rows(
    settings: Settings,
    inputs: list[Input],
    rows: Rows,
    progress: Progress,
    observed: Rows | None = None,
    *,
    leave_one_out: bool = False,
) -> Fit:
    """Fit the model. `observed` are the observations among the rows, if the caller has them."""
    observed = observed or observations(rows)
    kernel, max_order, C, epsilon = settings
    model = resolve_kernel(kernel, max_order, inputs)
    is_sharp = model.noise is None and C is not None and epsilon is not None
    if not model.is_complete() or (model.noise is None and not is_sharp):
        with blas_threads():
            model = learn(model, inputs, observed, auto=isinstance(kernel, str), progress=progress)
    if is_sharp:
        model = replace(model, noise=None)
    loss = _loss(model.noise or 0.0, C, epsilon, rows)

    progress.stage("solving")
    pairs = zip(inputs, model.inputs, strict=True)
    terms = [InputTerms(own, column.resolved_measure(own)) for column, own in pairs]
    basis = Basis(terms, model.order_weights, rows.X[:1])
    with blas_threads(len(rows.y)):
        svr = solve_kernel_svr(
            basis.at, rows.X, rows.y, rows.weights, loss, progress.step, leave_one_out=leave_one_out
        )
    return Fit(model, loss, basis.at(rows.X[svr.support]), svr, observed)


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
