"""Solve the SVR for a complete kernel: on its matrix, or for a large table on explicit features."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._anova import FeatureMap, FullKernel, Surrogate, compress
from .._arrays import Floats, Indices, standardisation
from .._inputs import Input, Rows
from .._solver import (
    JITTER,
    Block,
    Loss,
    NormalEquations,
    Solution,
    fitted_values,
    solve_feature_svr,
    solve_kernel_svr,
)
from ._large_table import LargeTable
from ._processes import FeatureProcess, KernelProcess, with_replicates
from ._stencil import Stencil

# What the expansion may leave out, as a share of the median leave-one-out error.
_TRUNCATION = 0.003
# Features are kept between passes over the rows if they take no more bytes than this.
_MAX_KEPT_BYTES = 2**29


class Solved(NamedTuple):
    """The function `intercept + surrogate`, and the dual solution at the rows `support`."""

    surrogate: Surrogate
    support: Indices
    solution: Solution
    errors: Floats
    """At each row: its leave-one-out error, or for a large table its residual."""
    process: FeatureProcess | None = None
    """The Gaussian process of a large table, whose rows the model does not keep."""

    def held_out_errors(self, rows: Rows) -> Floats:
        """Return the error at each training row, were it left out."""
        if self.process is None:
            return self.errors
        return self.process.held_out(rows.X, with_replicates(rows, self.errors))[0]


def solve_on_matrix(
    kernel: FullKernel,
    rows: Rows,
    loss: Loss,
    on_step: Callable[[], object],
    *,
    is_final: bool,
    stated_noise: float = np.inf,
) -> Solved:
    """Solve exactly. A final model is then expanded, unless it is the paper's ε-insensitive SVR.

    The expansion errs by far less than the fit, and by no more than any noise that was stated.
    """
    support, solution, errors = solve_kernel_svr(
        lambda centres: partial(kernel.matrix, Z=centres),
        *rows[:3],
        loss,
        on_step,
        leave_one_out=True,
    )
    centres, tolerance = rows.X[support], 0.0
    if is_final and loss.noise:
        tolerance = min(_TRUNCATION * float(np.median(np.abs(errors))), stated_noise)
    return Solved(compress(kernel, centres, solution.coef, tolerance), support, solution, errors)


def solve_on_stencil(kernel: FullKernel, stencil: Stencil, loss: Loss, *, is_final: bool) -> Solved:
    """Fit runs and their derivatives, by least squares with the ridge equivalent to `loss`."""
    runs = np.unique(stencil.runs)
    centre, scale = standardisation(stencil.y[runs])
    process = KernelProcess(kernel, stencil.X, stencil.weights, loss.ridge(), stencil.operator)
    coef, errors = process.solve((stencil.y - centre) / scale, stencil.runs)
    coef, errors = scale * coef, scale * errors
    intercept = centre + process.constant * coef.sum()
    solution = Solution(np.bincount(stencil.runs, coef).astype(float), intercept, 1, True)
    tolerance = is_final * _TRUNCATION * float(np.median(np.abs(errors)))
    return Solved(compress(kernel, stencil.X, coef, tolerance), runs, solution, errors)


def solve_on_features(
    kernel: FullKernel, inputs: list[Input], rows: Rows, loss: Loss, on_step: Callable[[], object]
) -> Solved:
    """Solve for the kernel that the features hold. Without a tube, that is one ridge regression."""
    table, mean_weight = LargeTable.of(rows, inputs), float(rows.weights.mean())
    centre, scale = standardisation(rows.y)
    loss = Loss(loss.C * mean_weight / scale, loss.epsilon / scale, loss.noise / mean_weight)
    feature_map = table.feature_map(kernel, max(loss.ridge(), JITTER))
    # The loss is quadratic for all errors up to noise × C. By default that is y's range.
    is_quadratic = not loss.epsilon and loss.noise * loss.C > 0.999 * np.ptp(table.y)
    blocks = _passes(feature_map, table.X, table.precision(loss.noise) if is_quadratic else float)
    equations = NormalEquations(blocks(), table.y, table.weights)
    if is_quadratic:
        noise, fit = loss.noise, equations.solve(loss.noise)
        coef, errors = fit.coef, table.y - fitted_values(blocks(), fit.coef)
        solution = Solution(errors * table.weights / noise, coef[-1], 1, True)
    else:
        solution, coef = solve_feature_svr(blocks, table.y, table.weights, loss, on_step)
        errors = table.y - fitted_values(blocks(), coef)
        # The posterior is that of the least-squares fit with the equivalent ridge.
        fit = equations.solve(noise := max(loss.ridge(errors), JITTER))
    support = np.flatnonzero(solution.coef)
    solution = solution._replace(
        coef=scale * solution.coef[support], intercept=float(centre + scale * coef[-1])
    )
    process = FeatureProcess(feature_map, fit.root, noise)
    return Solved(feature_map.surrogate(scale * coef), support, solution, scale * errors, process)


def _passes(feature_map: FeatureMap, X: Floats, dtype: DTypeLike) -> Callable[[], Iterable[Block]]:
    """Return the function that starts a pass over the features of all rows."""
    if len(X) * feature_map.size * np.dtype(dtype).itemsize > _MAX_KEPT_BYTES:
        return partial(feature_map.blocks, X, dtype)
    return list(feature_map.blocks(X, dtype)).__iter__
