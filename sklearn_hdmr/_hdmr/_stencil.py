"""Derivatives as differences: each is (f(x + h) − f(x)) / h for a short step h along its input.

So the runs and their derivatives are D f(points), with a sparse lower triangular D. A kernel matrix
K on the points becomes D K Dᵀ, and any family of kernels serves without a formula for its slopes.
A derivative is in units of y for each standard deviation of its input, and has the noise of a run.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._anova import Coordinate, natural_warp
from .._arrays import Floats, Indices
from .._inputs import Input, Rows
from .._solver import MAX_DENSE_ROWS

# The step h, in standard deviations. A difference has an error of about h / 2, and its kernel one
# of round-off / h².
_STEP = 2e-3


class Stencil(NamedTuple):
    """The runs, and then a point for each derivative, in a random order."""

    X: Floats
    y: Floats
    """The value at each point, extrapolated along the tangent at its run."""
    weights: Floats
    runs: Indices
    """The position of each point's run."""
    operator: sparse.csr_array | None
    """D, or None without derivatives."""

    @classmethod
    def of(cls, rows: Rows, inputs: Sequence[Input]) -> Stencil:
        """Take the known derivatives. If too many, sample them in favour of steep inputs."""
        n_runs = len(rows.y)
        if rows.gradients is None:
            return cls(rows.X, rows.y, rows.weights, np.arange(n_runs), None)
        steps = np.transpose(list(map(_steps, inputs, rows.X.T)))
        rises = steps * rows.gradients
        runs, columns = np.nonzero(~np.isnan(rises))
        sizes = np.nansum(np.abs(rises), axis=0) / np.bincount(columns, None, len(inputs)).clip(1)
        rng = np.random.default_rng(0)
        kept = np.argsort(-sizes[columns] / rng.standard_exponential(len(runs)), kind="stable")
        kept = rng.permutation(np.sort(kept[: MAX_DENSE_ROWS - n_runs]))
        cells, points = (runs[kept], columns[kept]), n_runs + np.arange(len(kept))
        runs = np.r_[np.arange(n_runs), cells[0]]
        X, y = rows.X[runs], rows.y[runs]
        X[points, cells[1]] += steps[cells]
        y[points] += rises[cells]
        rates = np.full(len(kept), 1 / _STEP)
        operator = sparse.diags_array(np.r_[np.ones(n_runs), rates])
        bases = sparse.coo_array((rates, (points, cells[0])), operator.shape)
        return cls(X, y, rows.weights[runs], runs, (operator - bases).tocsr())


def differenced(matrix: Floats, operator: sparse.csr_array) -> Floats:
    """Return D K Dᵀ, plus the variance of a difference's own error at a curvature of one."""
    matrix = operator @ (operator @ matrix).T
    matrix[np.diag_indices_from(matrix)] += (operator.diagonal() > 1) * (_STEP / 2) ** 2
    return matrix


def _steps(column: Input, x: Floats) -> Floats:
    """Return a step from each value toward the median, or NaN where a derivative has no use."""
    if column.is_category or column.is_constant:
        return np.full(len(x), np.nan)
    measure = column.measure
    lengths = _STEP / Coordinate.of(measure, natural_warp(measure)).slope(x)
    # The steps after rounding to floating point, which matters far from zero
    return np.asarray((x + np.where(x > measure.median, -lengths, lengths)) - x)
