"""Dependent inputs: noticing them, and sharing out variance in spite of them."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..._floats import TINY
from ..._inputs import MAX_DESIGN_LEVELS, Design, Input, normal_scores
from ..._runtime import blas_threads
from ..._typing import Floats, Mask
from .._response import Response

# The commonest levels of a category that are compared, each as an input of its own.
_MAX_LEVELS = 5
# A weaker rank correlation is not reported, however many rows make it certain.
_MIN_CORRELATION = 0.4
# The chance that independent inputs have any pair reported.
_FALSE_ALARM_RATE = 1e-3
# The mean of a²b² for standardised ranks without ties is at most the kurtosis of a uniform.
_RANK_KURTOSIS = 1.8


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


def covariance_shares(response: Response, X: Floats) -> dict[tuple[str, ...], CovarianceShare]:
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
        own = (values - values.mean(axis=0)) / units
        structural, total = (np.sum(own * other, axis=0) / variance for other in (own, centred))
        return CovarianceShare(*map(response.shaped, (structural, total - structural, total)))

    shares = {}
    for subset in [*combinations(range(len(names)), 1), *combinations(mixture.working, 2)]:
        values = mixture.component(subset).predict(X)
        shares[tuple(names[i] for i in subset)], rest = share(values), rest - values
    return shares | {("higher orders",): share(rest)}


def rank_correlation(response: Response) -> Floats:
    """Return the correlation of the normal scores of the training rows.

    More than two levels have no order, so such an input is taken as independent of the others.
    """
    X, weights = response.sample["X"], response.sample["weights"]
    scores = np.zeros_like(X)
    for column, x, own in zip(response.inputs, X.T, scores.T, strict=True):
        present = ~np.isnan(x)
        values, numbers = np.unique(x[present], return_inverse=True)
        if len(values) > 1 and not (column.is_category and len(values) > 2):
            mass = np.bincount(numbers, weights[present]) / weights[present].sum()
            own[present] = normal_scores(np.cumsum(mass) - mass / 2)[numbers]
    scores = (scores - np.average(scores, 0, weights)) * np.sqrt(weights)[:, None]
    scores /= np.maximum(np.linalg.norm(scores, axis=0), TINY)
    correlation = scores.T @ scores
    np.fill_diagonal(correlation, 1)
    return correlation


def dependent_inputs(design: Design, inputs: list[Input]) -> list[int]:
    """Return the inputs that clearly go with another input, or with a combination of the others.

    That is a rank correlation above 0.4 that chance cannot explain.
    """
    n_values = np.array([len(np.unique(x)) for x in design.rows.T])
    # Draws from a declared density never tie. Their ties come from a design that reuses its draws,
    # as Saltelli's does.
    reused = [c.distribution is not None for c in inputs] & (n_values > MAX_DESIGN_LEVELS)
    n_draws = np.minimum(np.where(reused, n_values, np.inf), design.n_draws)
    numeric = np.flatnonzero([not c.is_category for c in inputs] & (n_values > 1))
    with blas_threads():
        found = _tied_in_pairs(design.rows, inputs, n_draws)
        if len(numeric) > 2:
            found[numeric] |= _tied_jointly(design.points[:, numeric], n_draws[numeric])
    return np.flatnonzero(found).tolist()


def _tied_in_pairs(X: Floats, inputs: list[Input], n_draws: Floats) -> Mask:
    """Compare each input with each other. A categorical one acts through its commonest levels."""
    parts = []
    for column, x in zip(inputs, X.T, strict=True):
        levels = column.measure.nodes[np.argsort(-column.measure.weights)[:_MAX_LEVELS]]
        parts.append(x[:, None] == levels if column.is_category else x[:, None])
    owners = np.repeat(np.arange(len(inputs)), [part.shape[1] for part in parts])
    ranks = _standard_ranks(np.hstack(parts).astype(float))
    correlation, squares = ranks.T @ ranks / len(X), (ranks**2).T @ ranks**2 / len(X)
    n_pairs = np.maximum.outer(n_draws[owners], n_draws[owners])
    clear = _is_clear(np.abs(correlation), squares, n_pairs) & np.not_equal.outer(owners, owners)
    return np.isin(np.arange(len(inputs)), owners[clear.any(axis=1)])


def _tied_jointly(points: Floats, n_draws: Floats) -> Mask:
    """Compare each input with its linear prediction from the others, and with their sum.

    The shares of a mixture of d parts have correlations of only −1/(d − 1) in pairs, yet each is
    determined by the rest. The sum shows this even with too few points for a regression.
    """
    n_points, n_inputs = points.shape
    ranks, n_draws = _standard_ranks(points), np.minimum(n_draws, n_points)
    points = np.where(np.isnan(points), np.nanmedian(points, axis=0), points)

    def agrees(prediction: Floats, n: Floats) -> Mask:
        products = ranks * _standard_ranks(prediction)
        return _is_clear(products.mean(axis=0), (products**2).mean(axis=0), n)

    # From both ends, since subtracting an input from the total would leave its round-off behind.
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


def _is_clear(correlation: Floats, squares: Floats, n_draws: Floats) -> Mask:
    """Tell which means of a b, for standardised ranks, are large and beyond chance.

    `squares` are the means of a²b². They are large where a correlation rests on a few rows, as when
    two rare levels happen to meet, and chance then reaches further.
    """
    variance = np.maximum(squares / _RANK_KURTOSIS, 1) / n_draws
    by_chance = stats.norm.isf(_FALSE_ALARM_RATE / len(correlation) ** 2) * np.sqrt(variance)
    return correlation > np.maximum(by_chance, _MIN_CORRELATION)


def _standard_ranks(X: Floats) -> Floats:
    """Return the standardised ranks in each column. A missing value takes the middle one."""
    absent = np.isnan(X)
    ranks = stats.rankdata(np.where(absent, np.inf, X), axis=0)
    return _standardised(np.where(absent, 0, ranks - (np.sum(~absent, axis=0) + 1) / 2))


def _standardised(X: Floats) -> Floats:
    # By the range first, since the square of an extreme value would overflow.
    spans = np.ptp(X, axis=0)
    unit = (X - X.min(axis=0)) / np.where(spans, spans, 1)
    return (unit - unit.mean(axis=0)) / np.where(spans, unit.std(axis=0), 1)
