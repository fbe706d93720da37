"""Columns that add an effect of their own to a signal or a map, as temperature or a holiday do."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import clone

from .._arrays import Floats
from .._inputs import Column, Rows, column_position, feature_names, take_columns, take_rows
from .._runtime import blas_threads
from ._channels import observe
from ._layers import first_effects
from ._neighbours import Neighbours, nearest_rows
from ._points import equal_spread, is_published

# Each level is a weight that reaches across all the rows.
_MAX_LEVELS = 256
# Even steps are a time if over _DISTINCT of the values are distinct, given _ENOUGH_ROWS rows.
_DISTINCT, _ENOUGH_ROWS = 0.9, 30
# Any column may be the time if the ranks of y, in _RANKED_ROWS rows, change along it by less than
# _SMOOTHER times their change between nearest rows.
_RANKED_ROWS, _SMOOTHER = 5000, 0.7
# The rows on which a series with covariates is compared with a field
_TRIAL_ROWS = 1500


class Covariate(TypedDict):
    """How a column becomes a level, or a number from 0 to 1. A plain dict, because it is saved."""

    column: int
    n_levels: int
    """Zero for a number."""
    low: float
    width: float
    fill: float
    """What a missing value or an unseen level stands for."""


def choose_covariates(estimator: Any, X: ArrayLike, rows: Rows) -> list[Covariate]:
    """Return the covariates that the estimator's parameter stands for."""
    names, columns, given = feature_names(estimator), estimator._columns, estimator.covariates
    positions = [i for i, column in enumerate(columns) if column["kind"] == "category"]
    if not (isinstance(given, str) and given == "auto"):
        positions = _named(given, names)
    elif is_published(estimator.rule) or len(positions) == len(names):
        positions = []
    elif (time := _time_column(rows, columns)) is not None:
        others = [i for i in range(len(names)) if i != time]
        # A field takes no missing values or periods, and has covariates only if it is a map.
        is_field = not positions or len(others) == len(positions) + 1
        is_field &= estimator.periods is None and not np.isnan(rows.X).any()
        if not is_field or _prefers(estimator, X, rows, time, [others, positions]):
            positions = others
    return [_described(i, rows.X[:, i], columns[i], names[i]) for i in positions]


def observe_with_effects(
    covariates: list[Covariate], rows: Rows
) -> tuple[Neighbours, Floats, Floats]:
    """Return the observations, their channels, and a first fit of the covariates' effects."""
    axes = np.delete(rows.X, [covariate["column"] for covariate in covariates], axis=1)
    axes -= axes.min(axis=0)
    stretch = equal_spread(axes)
    points = (axes * stretch)[:, stretch > 0] if stretch.any() else axes[:, :1]
    data, Y = observe(points, rows, covariate_values(covariates, rows.X))
    with blas_threads():
        return data, Y, first_effects(data, Y, [covariate["n_levels"] for covariate in covariates])


def signal_alone(
    covariates: list[Covariate], X: ArrayLike, rows: Rows
) -> tuple[Any, Floats, Floats]:
    """Return X, y and the weights without the covariates, for a selector."""
    data, Y, effects = observe_with_effects(covariates, rows)
    axes = sorted({*range(rows.X.shape[1])} - {covariate["column"] for covariate in covariates})
    return take_rows(take_columns(X, axes), rows.origin[data.origin]), Y - effects, data.weights


def _prefers(estimator: Any, X: ArrayLike, rows: Rows, time: int, pair: list[list[int]]) -> bool:
    """Tell whether covariates pair[0] match or beat pair[1], holding out 1/5 of the last rows."""
    rows = rows.take(np.argsort(rows.X[:, time])[-_TRIAL_ROWS:])
    # A channel that is nearly absent from these rows could not be judged.
    Y = rows.y.reshape(len(rows.y), -1)
    Y = Y[:, (counts := np.sum(~np.isnan(Y), axis=0)) >= counts.max() / 2]
    is_held = np.random.default_rng(0).permutation(len(Y)) % 5 == 0
    X, trial = take_rows(X, rows.origin), clone(estimator).set_params(verbose=False, noise="auto")
    y = np.ma.masked_invalid(Y)
    first, second = (
        trial.set_params(covariates=covariates)
        ._fit(X, y, rows.weights * ~is_held, warns=False)
        .score(X, y, rows.weights * is_held)
        for covariates in pair
    )
    return bool(first >= second)


def _named(covariates: Any, names: list[str]) -> list[int]:
    """Return the positions of the columns that the parameter lists. None lists none."""
    keys = [covariates] if isinstance(covariates, str | int | np.integer) else covariates
    positions = {
        column_position(key, names, "covariates") for key in (() if keys is None else keys)
    }
    if len(positions) == len(names):
        raise ValueError(
            f"covariates lists every column, {names}. Leave out the time or the place."
        )
    return sorted(positions)


def _time_column(rows: Rows, columns: list[Column]) -> int | None:
    """Return the one column that may be the time of a series, if there are others beside it.

    It holds dates or even steps, or else y is smoother along it than among all columns together.
    """
    is_complete = np.array([column["kind"] != "category" for column in columns])
    is_complete &= ~np.isnan(rows.X).any(axis=0)
    stretch = equal_spread(rows.X[:, is_complete])
    positions = np.flatnonzero(is_complete)[stretch > 0].tolist()
    if len(rows.y) < _ENOUGH_ROWS or not positions or len(positions) + np.sum(~is_complete) < 2:
        return None
    if len(found := [i for i in positions if _is_clock(rows.X[:, i], columns[i])]) == 1:
        return int(found[0])
    rows = rows.take(np.random.default_rng(0).permutation(len(rows.y))[:_RANKED_ROWS])
    X = (rows.X[:, is_complete] * stretch)[:, stretch > 0]
    ranks = stats.rankdata(np.nan_to_num(rows.y.reshape(len(X), -1)[:, 0]))
    alone = [np.abs(np.diff(ranks[np.argsort(x, kind="stable")])).mean() for x in X.T]
    together = np.abs(ranks[nearest_rows(X, 1)[1][:, 0]] - ranks).mean()
    return int(positions[np.argmin(alone)]) if min(alone) < _SMOOTHER * together else None


def _is_clock(x: Floats, column: Column) -> bool:
    gaps = np.diff(np.unique(x))
    is_even = np.mean(np.isclose(gaps, np.median(gaps), 1e-6, 0)) > 0.5
    return column["kind"] != "number" or bool(is_even and len(gaps) > _DISTINCT * len(x))


def _described(position: int, x: Floats, column: Column, name: str) -> Covariate:
    """Return the description of a column with these encoded values."""
    if (n_levels := len(column["levels"])) > _MAX_LEVELS:
        raise ValueError(
            f"The covariate {name!r} has {n_levels} levels, and the limit is {_MAX_LEVELS}. Group "
            "its rare levels."
        )
    if n_levels:
        return Covariate(column=position, n_levels=n_levels, low=0, width=1, fill=n_levels)
    if not len(x := x[~np.isnan(x)]):
        raise ValueError(f"The covariate {name!r} is missing in every row. Drop it.")
    low, width, fill = float(x.min()), float(np.ptp(x)) or 1.0, float(np.median(x))
    return Covariate(column=position, n_levels=0, low=low, width=width, fill=fill)


def covariate_values(covariates: list[Covariate], X: Floats) -> Floats:
    """Return a column for each covariate. A number beyond its range counts as the nearest end."""
    values = np.empty((len(X), len(covariates)))
    for covariate, z in zip(covariates, values.T, strict=True):
        x = X[:, covariate["column"]]
        z[:] = (np.where(np.isnan(x), covariate["fill"], x) - covariate["low"]) / covariate["width"]
    return values.clip(0, [covariate["n_levels"] or 1 for covariate in covariates])
