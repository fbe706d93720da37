"""Columns that add an effect of their own to a signal or a map, as temperature or a holiday do."""

from typing import Any, TypedDict

import numpy as np

from .._inputs import Column, column_position
from .._typing import Floats
from ._points import equal_spread

# Each level is a weight that reaches across all the rows.
_MAX_LEVELS = 256
# A column is the time of a series if it has this share of distinct values, in enough rows to tell.
_DISTINCT, _ENOUGH_ROWS = 0.9, 30


class Covariate(TypedDict):
    """How a column becomes a level, or a number from 0 to 1. A plain dict, because it is saved."""

    column: int
    n_levels: int
    """Zero for a number."""
    low: float
    width: float
    fill: float
    """What a missing value or an unseen level stands for."""


def named_covariates(covariates: Any, names: list[str]) -> list[int]:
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


def time_column(X: Floats, columns: list[Column]) -> int | None:
    """Return the one column that looks like the time of a series, if there are others beside it."""
    is_complete = np.array([own["kind"] != "category" for own in columns]) & ~np.isnan(X).any(
        axis=0
    )
    candidates, found = np.flatnonzero(is_complete), []
    distinct = candidates[equal_spread(X[:, candidates]) > 0]
    if len(X) < _ENOUGH_ROWS or len(distinct) + np.sum(~is_complete) < 2:
        return None
    for position in distinct.tolist():
        gaps = np.diff(np.unique(X[:, position]))
        is_even = np.mean(np.isclose(gaps, np.median(gaps), 1e-6, 0)) > 0.5
        if len(gaps) > _DISTINCT * len(X) and (is_even or columns[position]["kind"] != "number"):
            found.append(position)
    return found[0] if len(found) == 1 else None


def describe_covariate(position: int, x: Floats, column: Column, name: str) -> Covariate:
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
    for own, z in zip(covariates, values.T, strict=True):
        x = X[:, own["column"]]
        z[:] = (np.where(np.isnan(x), own["fill"], x) - own["low"]) / own["width"]
    return values.clip(0, [own["n_levels"] or 1 for own in covariates])
