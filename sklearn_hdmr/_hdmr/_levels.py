"""Which inputs of a designed experiment are interpolated by a polynomial between their levels."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._anova import InputTerms
from .._arrays import Floats
from .._inputs import Input
from ..kernels import InputKernel, Profile
from ..kernels._levels import MAX_LEVELS, Interpolation, Levels
from ._kernel_model import copied
from ._tuning import Score, is_better

# Interpolation may amplify errors at the levels this many times as much as on even levels. That
# admits three levels whose gaps are as 2 to 5.
_UNEVEN = 1.5
# Fewer levels than this cannot tell a peak from a polynomial.
_MIN_TESTABLE_LEVELS = 5
# The number of rows through which the model's curves along an input are taken.
_N_CURVES = 32


def given_levels(kernel: InputKernel, x: Floats) -> Levels | None:
    """Return the kernel's levels, or none if a value of x lies off them and so can show more."""
    if kernel.levels is None:
        return None
    levels = tuple(kernel.levels)
    return levels if levels and Interpolation(levels).holds(x) else ()


def candidate_levels(kernel: InputKernel, column: Input, x: Floats) -> Levels:
    """Return the kernel's levels, or else the values of x if they are few, repeated and even."""
    if kernel.levels is not None:
        return kernel.levels
    levels = tuple(np.unique(x[~np.isnan(x)]).tolist())
    if column.is_category or not 2 <= len(levels) <= min(MAX_LEVELS, len(x) / 2):
        return ()
    interpolation = Interpolation(levels)
    even = Interpolation(range(len(levels)))
    is_stable = interpolation.lebesgue_constant() < _UNEVEN * even.lebesgue_constant()
    return levels if is_stable and interpolation.moved(column.measure).weights.min() > 0 else ()


def on_levels(column: Input, levels: Levels) -> Input:
    """Return the input for tuning: its plain kernels equal the interpolated ones at the levels."""
    if not levels:
        return column
    return replace(column, measure=Interpolation(levels).moved(column.measure))


def is_in_doubt(levels: Levels | None) -> bool:
    """Tell whether y must confirm the polynomial: one of high degree, or one in log x."""
    return bool(levels and (len(levels) >= _MIN_TESTABLE_LEVELS or Interpolation(levels).is_log))


def is_polynomial(
    predict: Callable[[Floats], Floats],
    X: Floats,
    position: int,
    kernel: InputKernel,
    column: Input,
) -> bool:
    """Tell whether a polynomial predicts each level from the others better than the kernel does.

    The test is on the model's curves along the input, through some rows, at the inner levels.
    """
    levels = np.array(kernel.levels)
    points = np.tile(X[:_N_CURVES], (len(levels), 1, 1))
    points[..., position] = levels[:, None]
    curves = predict(points.reshape(-1, X.shape[1])).reshape(len(levels), -1)

    kernel = copied(kernel)
    for family, _ in kernel.terms():
        # A profile was made from these very curves.
        if isinstance(family, Profile):
            family.weight = 0.0
    covariance = InputTerms(kernel, column.measure).against(levels)(levels).sum(axis=0)
    covariance = 1 + covariance / (covariance.trace() or 1.0) + 1e-12 * np.eye(len(levels))
    precision = np.linalg.inv(covariance)
    by_kernel = precision @ (curves - curves.mean(axis=0)) / precision.diagonal()[:, None]
    by_polynomial = Interpolation(levels).leave_one_out_errors(curves)
    unit = np.ptp(curves) or 1.0
    kernel_score, polynomial_score = (
        Score.of(np.linalg.norm(errors[1:-1] / unit, axis=1))
        for errors in (by_kernel, by_polynomial)
    )
    # The kernel's length scale was tuned on these levels.
    return not is_better(kernel_score._replace(n_parameters=1.5), polynomial_score)
