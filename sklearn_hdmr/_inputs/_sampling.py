"""From probabilities to the values of inputs, which may be tied by a Gaussian copula."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from .._arrays import Floats
from ._cells import as_frame
from ._distributions import Input
from ._measure import LAST_SCORE, Measure, is_discrete, quantiles_at

# The quantiles of a continuous input are tabulated at this many even steps in its normal score.
_N_STEPS = 2**11
# The round-off that a correlation matrix may have, in its entries and in its eigenvalues.
_ROUND_OFF = 1e-6


class Marginal:
    """An input as a function of a standard normal score, which resolves both of its tails."""

    def __init__(self, column: Input) -> None:
        self.is_discrete = column.distribution is None or is_discrete(column.distribution)
        if self.is_discrete:
            self._values, mass = _in_order(column.measure)
            self._edges = special.ndtri(np.cumsum(mass[:-1]).clip(0, 1))
        else:
            scores = np.linspace(-LAST_SCORE, LAST_SCORE, _N_STEPS + 1)
            self._values = quantiles_at(column.distribution, scores)
            self._rises = np.diff(self._values, append=self._values[-1])

    def __call__(self, scores: Floats) -> Floats:
        if self.is_discrete:
            return self._values[self._edges.searchsorted(scores)]
        # Several times faster than np.interp, which would search for each step
        places = np.clip((scores / LAST_SCORE + 1) * (_N_STEPS / 2), 0, _N_STEPS)
        steps = places.astype(np.intp)
        return self._values.take(steps) + (places - steps) * self._rises.take(steps)


def mid_levels(measure: Measure, x: Floats) -> Floats:
    """Return P(X < x) + P(X = x) / 2 for each value x. NaN takes the middle rank."""
    nodes, mass = _in_order(measure)
    middles, is_absent = np.cumsum(mass) - mass / 2, np.isnan(nodes)
    levels = np.interp(x, nodes[~is_absent], middles[~is_absent])
    return np.where(np.isnan(x), next(iter(middles[is_absent]), 0.5), levels)


def level_rows(inputs: Sequence[Input], X: Floats) -> Floats:
    """Return the `mid_levels` of each column of X under its input's distribution."""
    levels = [mid_levels(column.measure, x) for column, x in zip(inputs, X.T, strict=True)]
    return np.reshape(levels, X.T.shape).T


def input_scores(inputs: Sequence[Input], X: Floats) -> Floats:
    """Return the normal score of each value under the distribution of its input."""
    return normal_scores(level_rows(inputs, X))


def quantile_rows(inputs: Sequence[Input], cube: Floats) -> Floats:
    """Return the nodes of the inputs' measures at the probabilities in the columns of `cube`."""
    rules = (_in_order(column.measure) for column in inputs)
    pairs = zip(rules, cube.T, strict=True)
    return np.transpose([x[np.cumsum(mass[:-1]).searchsorted(p)] for (x, mass), p in pairs])


def _in_order(measure: Measure) -> tuple[Floats, Floats]:
    """Return nodes and weights, with NaN sorted at the median, as for measuring correlations."""
    nodes, mass = measure.with_missing()
    order = np.argsort(np.nan_to_num(nodes, nan=measure.median), kind="stable")
    return nodes[order], mass[order]


def normal_scores(levels: Floats) -> Floats:
    """Return the standard normal quantiles, which stay finite at 0 and 1."""
    return np.clip(special.ndtri(levels), -LAST_SCORE, LAST_SCORE)


def two_sided_score(level: float) -> float:
    """Return how many standard deviations on each side hold this share of a normal distribution."""
    return float(special.ndtri((1 + level) / 2))


def checked_correlation(correlation: Any, names: list[str]) -> Floats:
    """Return the matrix in the order of the names, with a small ridge if it is singular."""
    frame = as_frame(correlation)
    try:
        matrix = np.array(correlation, dtype=float)
    except TypeError, ValueError:
        matrix = np.empty(0)
    if matrix.shape != (len(names),) * 2:
        raise ValueError(
            f"correlation must be a matrix of numbers with a row and a column for each of the "
            f"{len(names)} inputs; got {correlation!r}."
        )
    if frame is not None and set(frame.columns) & set(names):
        if set(frame.columns) != set(names):
            raise ValueError(
                f"correlation has the columns {frame.columns}, and the inputs are {names}. "
                "Give it the same names, or pass an array in the inputs' order."
            )
        order = [frame.columns.index(name) for name in names]
        matrix = matrix[np.ix_(order, order)]
    faults = {
        "holds NaN or infinity": ~np.isfinite(matrix),
        "must have ones on its diagonal, unlike a covariance, but does not": np.diag(
            np.abs(matrix.diagonal() - 1) > _ROUND_OFF
        ),
        "must lie between -1 and 1, but does not": np.abs(matrix) > 1 + _ROUND_OFF,
        "is not symmetric": ~np.isclose(matrix, matrix.T, rtol=0, atol=_ROUND_OFF),
    }
    for fault, where in faults.items():
        if where.any():
            i, j = np.argwhere(where)[0]
            raise ValueError(
                f"correlation {fault} at ({names[i]!r}, {names[j]!r}), where it is "
                f"{matrix[i, j]:g}. Give a correlation matrix."
            )
    matrix = (matrix + matrix.T) / 2
    if (least := np.linalg.eigvalsh(matrix)[0]) < -_ROUND_OFF:
        raise ValueError(
            f"correlation is not positive semi-definite: it has the eigenvalue {least:.3g}, so no "
            "inputs have all these correlations at once. Weaken those that contradict each other."
        )
    ridge = max(1e-10 - least, 0)
    return (matrix + ridge * np.eye(len(matrix))) / (1 + ridge)
