"""Dependent inputs: detecting them, and the covariance decomposition of the predictions."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..._arrays import Floats, Mask
from ..._inputs import MAX_DESIGN_LEVELS, Design, Input, mid_levels
from ..._runtime import blas_threads
from .._large_table import MAX_KERNEL_ROWS
from .._response import Response
from ._result import ShareTable

# The commonest levels of a category that are compared, each as an input of its own.
_MAX_LEVELS = 5
# The mean of a²b² for standardised ranks without ties is at most the kurtosis of a uniform.
_RANK_KURTOSIS = 1.8


class _Test(NamedTuple):
    """How much of a rank correlation counts as dependence."""

    least: float
    false_alarm_rate: float
    """An upper bound on the chance that any independent inputs are reported as dependent."""
    has_bends: bool
    """Whether the distance from the median counts too, which finds a ring or a parabola."""

    def passes(self, correlation: Floats, squares: Floats, n_draws: Floats) -> Mask:
        """Tell which rank correlations, mean(a b) of standardised ranks, are large and significant.

        `squares` are the means of a²b². They are large where a correlation rests on a few rows, as
        when two rare levels happen to meet, and its sampling variance is then larger.
        """
        variance = np.maximum(squares / _RANK_KURTOSIS, 1) / n_draws
        score = stats.norm.isf(self.false_alarm_rate / len(correlation) ** 2)
        return correlation > np.maximum(score * np.sqrt(variance), self.least)


# _CLEAR is strict, since its findings are shown to the user. _SUSPECTED picks the inputs to draw
# from whole rows, where a false alarm only makes the draws coarser.
_CLEAR, _SUSPECTED = _Test(0.4, 1e-3, False), _Test(0.0, 0.5, True)


class CovarianceShare(NamedTuple):
    """One component's share of the variance of the predictions over some rows.

    For a 2-D y, each is an array over the targets.

    Attributes
    ----------
    structural : float
        The component's own variance.
    correlative : float
        Its covariance with all the other components. It can be negative.
    total : float
        The sum of the two.
    """

    structural: float | Floats
    correlative: float | Floats
    total: float | Floats


def covariance_shares(response: Response, X: Floats) -> ShareTable:
    """Return the share over the rows of each main effect and pair, and of all the rest."""
    mixture, names = response.mixture, response.names
    rest = mixture.mixed(lambda mode: mode.predict(X))
    if not (varies := np.ptp(rest, axis=0) > response.resolution()).any():
        raise ValueError(
            "The model is constant over the rows of X, so there is no variance to share out. "
            "Give several different rows, and check that the model predicts y."
        )
    units = np.where(varies, np.ptp(rest, axis=0), np.inf)
    centred = (rest - rest.mean(axis=0)) / units
    variance = np.square(centred).sum(axis=0) + ~varies

    def share(values: Floats) -> CovarianceShare:
        part = (values - values.mean(axis=0)) / units
        structural, total = (np.sum(part * other, axis=0) / variance for other in (part, centred))
        return CovarianceShare(*map(response.shaped, (structural, total - structural, total)))

    shares = {}
    for subset in [*combinations(range(len(names)), 1), *combinations(mixture.working, 2)]:
        values = mixture.component(subset).predict(X)
        shares[tuple(names[i] for i in subset)], rest = share(values), rest - values
    shares["higher orders",] = share(rest)
    by_kind = map(list, zip(*shares.values(), strict=True))
    columns = dict(zip(CovarianceShare._fields, by_kind, strict=True))
    return ShareTable(shares, "component", columns, response.target_names)


def dependent_inputs(design: Design, inputs: list[Input]) -> list[int]:
    """Return the inputs that clearly depend on another input, or on a combination of the others."""
    return _find_dependent(design, inputs, _CLEAR)


def tied_inputs(X: Floats, weights: Floats, inputs: list[Input]) -> list[int]:
    """Return the undeclared inputs that the rows do not show to be independent of each other."""
    free = np.flatnonzero([not column.is_declared for column in inputs])
    if len(free) < 2:
        return []
    # Dependence can lie in the weights alone, as in a table of counts.
    counts = np.rint(weights * min(1 / weights.min(), MAX_KERNEL_ROWS / weights.sum()))
    design = Design.of(X[:, free].repeat(counts.astype(int).clip(1), axis=0))
    return free[_find_dependent(design, [inputs[i] for i in free], _SUSPECTED)].tolist()


def _find_dependent(design: Design, inputs: list[Input], test: _Test) -> list[int]:
    n_values = np.array([len(np.unique(x)) for x in design.rows.T])
    # Draws from a declared density never tie. Their ties come from a design that reuses its draws,
    # as Saltelli's does.
    reused = [c.distribution is not None for c in inputs] & (n_values > MAX_DESIGN_LEVELS)
    n_draws = np.minimum(np.where(reused, n_values, np.inf), design.n_draws)
    numeric = np.flatnonzero([not c.is_category for c in inputs] & (n_values > 1))
    with blas_threads():
        found = _tied_in_pairs(design.rows, inputs, n_draws, test)
        if len(numeric) > 2:
            found[numeric] |= _tied_jointly(design.points[:, numeric], n_draws[numeric], test)
    return np.flatnonzero(found).tolist()


def _tied_in_pairs(X: Floats, inputs: list[Input], n_draws: Floats, test: _Test) -> Mask:
    """Test each pair of inputs. A categorical one is tested through its commonest levels."""
    parts = []
    for column, x in zip(inputs, X.T, strict=True):
        if column.is_category:
            levels = column.measure.nodes[np.argsort(-column.measure.weights)[:_MAX_LEVELS]]
            parts.append(x[:, None] == levels)
        else:
            bends = [np.abs(mid_levels(column.measure, x) - 0.5).round(9)] if test.has_bends else []
            parts.append(np.column_stack([x, *bends]))
    owners = np.repeat(np.arange(len(inputs)), [part.shape[1] for part in parts])
    ranks = _standard_ranks(np.hstack(parts).astype(float))
    correlation, squares = ranks.T @ ranks / len(X), (ranks**2).T @ ranks**2 / len(X)
    n_pairs = np.maximum.outer(n_draws[owners], n_draws[owners])
    is_tied = test.passes(np.abs(correlation), squares, n_pairs) & (owners != owners[:, None])
    return np.isin(np.arange(len(inputs)), owners[is_tied.any(axis=1)])


def _tied_jointly(points: Floats, n_draws: Floats, test: _Test) -> Mask:
    """Compare each input with its linear prediction from the others, and with their sum.

    The shares of a mixture of d parts have correlations of only −1/(d − 1) in pairs, yet each is
    determined by the rest. The sum shows this even with too few points for a regression.
    """
    n_points, n_inputs = points.shape
    ranks, n_draws = _standard_ranks(points), np.minimum(n_draws, n_points)
    points = np.where(np.isnan(points), np.nanmedian(points, axis=0), points)

    def agrees(prediction: Floats, n: Floats) -> Mask:
        products = ranks * _standard_ranks(prediction)
        return test.passes(products.mean(axis=0), (products**2).mean(axis=0), n)

    # Prefix plus suffix sums, since subtracting an input from the total would leave round-off.
    padded = np.pad(points, [(0, 0), (1, 1)])
    others = padded.cumsum(axis=1)[:, :-2] + padded[:, ::-1].cumsum(axis=1)[:, ::-1][:, 2:]
    found = agrees(-others, n_draws)
    if n_points > n_inputs + 1:
        # Fitting the coefficients doubles the variance of a chance correlation.
        found |= agrees(_leave_one_out_predictions(points), n_draws / 2)
    return found


def _leave_one_out_predictions(points: Floats) -> Floats:
    """Predict each cell, standardised, by regressing its column on the others without its row."""
    n_points, n_inputs = points.shape
    centred = _standardised(points)
    # The ridge only keeps the inverse finite when the inputs have an exact linear relation.
    precision = np.linalg.inv(centred.T @ centred + 1e-8 * n_points * np.eye(n_inputs))
    solved = centred @ precision
    residuals = solved / precision.diagonal()
    leverage = 1 / n_points + (solved * centred).sum(axis=1, keepdims=True) - solved * residuals
    # Rounded, so that equal predictions have equal ranks.
    return (centred - residuals / np.maximum(1 - leverage, 1e-8)).round(4)


def _standard_ranks(X: Floats) -> Floats:
    """Return the standardised ranks in each column. A missing value takes the middle one."""
    absent = np.isnan(X)
    ranks = stats.rankdata(np.where(absent, np.inf, X), axis=0)
    return _standardised(np.where(absent, 0, ranks - (np.sum(~absent, axis=0) + 1) / 2))


def _standardised(X: Floats) -> Floats:
    # Divide by the range first, since the square of an extreme value would overflow.
    spans = np.ptp(X, axis=0)
    unit = (X - X.min(axis=0)) / np.where(spans, spans, 1)
    return (unit - unit.mean(axis=0)) / np.where(spans, unit.std(axis=0), 1)
