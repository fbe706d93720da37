"""From encoded rows to a model: learn what was not given, then solve the SVR."""

from typing import Any, NamedTuple

from .._runtime import Progress, blas_threads
from .._solver import KernelFit, solve_kernel_svr
from .._typing import Floats
from .._validation import Rows
from ..kernels._basis import Basis
from ..kernels._terms import InputTerms
from ._distributions import Input
from ._learning import learn
from ._model import KernelModel, resolve_kernel


class Settings(NamedTuple):
    """The estimator's parameters that bear on the fit. A C or epsilon of None is learned."""

    kernel: Any
    max_order: int | None
    C: float | None
    epsilon: float | None


class Fit(NamedTuple):
    """A complete kernel, on the rows that support its solution."""

    model: KernelModel
    C: float
    epsilon: float
    basis: Basis
    svr: KernelFit

    def predict(self, X: Floats) -> Floats:
        return self.svr.solution.intercept + self.basis.predict(X, self.svr.solution.coef)


def fit_rows(settings: Settings, inputs: list[Input], rows: Rows, progress: Progress) -> Fit:
    """Fit the model."""
    kernel, max_order, C, epsilon = settings
    model = resolve_kernel(kernel, max_order, inputs)
    if C is None or epsilon is None or not model.is_complete():
        with blas_threads():
            model, tuned_C, tuned_epsilon = learn(
                model, inputs, rows, auto=isinstance(kernel, str), progress=progress
            )
        C = tuned_C if C is None else C
        epsilon = tuned_epsilon if epsilon is None else epsilon

    progress.stage("solving")
    pairs = zip(inputs, model.inputs, strict=True)
    terms = [InputTerms(own, column.resolved_measure(own)) for column, own in pairs]
    basis = Basis(terms, model.order_weights, rows.X[:1])
    with blas_threads(len(rows.y)):
        svr = solve_kernel_svr(basis.at, rows.X, rows.y, C * rows.weights, epsilon, progress.step)
    return Fit(model, C, epsilon, basis.at(rows.X[svr.support]), svr)
