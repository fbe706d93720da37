"""Targets and weights, and the canonical rows that both models are fitted on."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from .._arrays import Floats, Indices, Mask
from .._runtime import warn_caller
from ._cells import as_frame, first_unreadable, typed

# The most rows of a table, whether they are given or restored from their weights.
MAX_TABLE_ROWS = 5_000_000
# The most positions that a warning lists.
_MAX_LISTED = 20


class Rows(NamedTuple):
    """Training rows in a canonical order, with duplicates merged and zero weights dropped.

    A fit depends on these alone, so it ignores row order, and a weight equals repetition.
    """

    X: Floats
    y: Floats
    weights: Floats
    origin: Indices
    """The position of each row in the caller's data."""
    gradients: Floats | None = None
    """The derivatives of y, with axes for rows, inputs and targets. NaN marks an unknown one."""

    def take(self, chosen: Indices | Mask) -> Rows:
        """Return some of the rows."""
        return Rows._make(field if field is None else field[chosen] for field in self)

    def places_of(self, some: Rows) -> Indices:
        """Return the position in these rows of each row of `some`, which was taken from them."""
        order = np.argsort(self.origin)
        return order[self.origin[order].searchsorted(some.origin)]

    def with_ties_restored(self, n_points: int | None = None) -> Rows:
        """Undo the merging if equal rows are separate observations, for estimating the noise.

        That is so if y takes few values and the same X gives different ones, as counts and ratings
        do. Otherwise an equal row is a copy, and says nothing about the noise. `n_points`
        is the number of distinct rows of X. By default, any difference makes two rows distinct.
        """
        n_points = n_points or 1 + int(np.diff(np.nan_to_num(self.X), axis=0).any(axis=1).sum())
        n_values = len(np.unique(self.y, axis=0 if self.y.ndim > 1 else None))
        if len(self.y) < max(1.5 * n_points, 2 * n_values):
            return self
        if (self.weights % 1).any() or self.weights.sum() > MAX_TABLE_ROWS:
            return self
        unit = np.gcd.reduce(self.weights.astype(int))
        index = np.repeat(np.arange(len(self.y)), self.weights.astype(int) // unit)
        return self.take(index)._replace(weights=np.full(len(index), unit, float))


def training_rows(X: Floats, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Rows:
    """Check the target and the weights, and return the canonical rows."""
    return merged_rows(X, y, sample_weight)[0]


def merged_rows(
    X: Floats, y: ArrayLike | None, sample_weight: ArrayLike | None, *, ragged: bool = False
) -> tuple[Rows, Indices]:
    """Return the canonical rows, and each given row's index among them, or −1 if dropped."""
    target, weights = weighted_target(y, sample_weight, ragged=ragged)
    check_consistent_length(X, target)
    kept = np.flatnonzero(weights)
    # Infinity is refused in X and y, so it can stand for NaN, which would not equal itself.
    table = np.nan_to_num(np.column_stack([X, target])[kept], copy=False, nan=np.inf)
    order = _lexical_order(table)
    kept, table = kept[order], table[order]
    is_new = np.r_[True, (table[1:] != table[:-1]).any(axis=1)]
    starts, places = np.flatnonzero(is_new), np.full(len(target), -1)
    places[kept] = np.cumsum(is_new) - 1
    origin = kept[starts]
    merged = np.add.reduceat(weights[kept], starts)
    target = np.apply_along_axis(flatten_round_off, 0, target[origin])
    return Rows(X[origin], target, merged, origin), places


def _lexical_order(table: Floats) -> Indices:
    """Return the stable order of the rows by their first column, then their second, and so on."""
    order = np.argsort(table[:, 0], kind="stable")
    # Only rows that tie in the first column need the others, and often none do.
    is_tie = table[order[1:], 0] == table[order[:-1], 0]
    tied = np.flatnonzero(np.r_[is_tie, False] | np.r_[False, is_tie])
    order[tied] = order[tied][np.lexsort(table[order[tied]].T[::-1])]
    return order


def given_positions(chosen: Mask, places: Indices) -> Indices:
    """Return the positions in the caller's data of all copies of the chosen canonical rows."""
    return np.flatnonzero(np.isin(places, np.flatnonzero(chosen)))


def warn_of_far_rows(positions: Indices) -> None:
    """Say which rows were kept although they may be errors."""
    if not len(positions):
        return
    listed = ", ".join(map(str, positions[:_MAX_LISTED])) + ", …" * (len(positions) > _MAX_LISTED)
    warn_caller(
        f"y is far from what the other rows predict in {len(positions)} of the rows, at the "
        f"positions [{listed}]. They were kept, as rare events and skewed noise should be. If they "
        "are errors, correct them, or pass robust=True to leave them out."
    )


def weighted_target(
    y: ArrayLike | None, sample_weight: ArrayLike | None, *, ragged: bool = False
) -> tuple[Floats, Floats]:
    """Return y and its weights. A masked row has no weight, and a row without weight needs no y.

    With `ragged`, NaN counts as masked, and a row may lack only some cells, which become NaN.
    """
    target = _check_target(y)
    weights, cells = _check_weights(sample_weight, len(target)), target.reshape(len(target), -1)
    mask = np.ma.getmaskarray(y if np.ma.isMaskedArray(y) else target).reshape(cells.shape)
    if ragged:
        mask = mask | np.isnan(cells)
        target = np.where(mask, np.nan, cells).reshape(target.shape)
        if 0 < len(empty := np.flatnonzero(mask[weights > 0].all(axis=0))) < cells.shape[1]:
            name = target_names(y, cells.shape[1])[empty[0]]
            raise ValueError(f"Column {name!r} of y is masked or NaN in every row. Drop it.")
    elif len(partly := np.flatnonzero(mask.any(axis=1) & ~mask.all(axis=1) & (weights > 0))):
        raise ValueError(
            f"Row {partly[0]} of y is masked in some of its columns only. Mask whole rows, or "
            "fit one model for each column."
        )
    weights = np.where(mask.all(axis=1), 0.0, weights)
    if not weights.any():
        raise ValueError(
            "Every sample weight is zero, or its row is masked or NaN. Give at least one row a "
            "positive weight and a value of y."
        )
    unknown = ~(np.isfinite(cells) | mask).all(axis=1)
    if len(bad := np.flatnonzero(unknown & (weights > 0))):
        raise ValueError(
            f"y contains NaT, NaN or infinity in {len(bad)} of {len(target)} rows, first in row "
            f"{bad[0]}. Supply their values, drop those rows, or mask them with "
            "numpy.ma.masked_invalid."
        )
    return np.where(weights > 0, target.T, 0).T, weights


class Regressor(RegressorMixin):
    """A regressor whose score leaves out the same rows as its fit."""

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R², the share of the variance of y that the predictions explain.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target. Masked rows and missing cells are left out. Several targets count equally.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            The coefficient of determination.
        """
        target, weights = weighted_target(y, sample_weight, ragged=True)
        if not np.isnan(target).any():
            return super().score(X, target, weights)
        scores = [
            r2_score(np.nan_to_num(actual), predicted, sample_weight=weights * ~np.isnan(actual))
            for actual, predicted in zip(target.T, self.predict(X).T, strict=True)
        ]
        return float(np.mean(scores))


def flatten_round_off(values: Floats) -> Floats:
    """Return the values in double precision, made equal if they differ by round-off alone."""
    present = values[~np.isnan(values)].astype(float)
    tolerance = 1e-14 if values.dtype == np.float64 else 2 * float(np.finfo(values.dtype).eps)
    if len(present) and np.ptp(present) <= tolerance * np.abs(present).max():
        return np.where(np.isnan(values), np.nan, np.median(present))
    return values.astype(float)


def series_name(series: Any, default: str = "y") -> str:
    """Return the name of a series or an index, if it has one."""
    name = getattr(series, "name", None)
    return name if name and isinstance(name, str) else default


def target_names(y: Any, n_targets: int) -> list[str]:
    """Return the names of the columns of a frame, or else y0, y1, …."""
    if (frame := as_frame(y)) is not None:
        return list(map(str, frame.columns))
    return [f"y{i}" for i in range(n_targets)] if n_targets > 1 else ["y"]


def are_names(keys: Collection[Any], names: list[str], prefix: str) -> bool:
    """Tell whether keys are meant as column names. `names` may be generated: prefix + index."""
    is_generated = names in ([prefix], [f"{prefix}{i}" for i in range(len(names))])
    has_text = any(isinstance(key, str) for key in keys)
    return bool({*map(str, keys)} & {*names}) or (has_text and not is_generated)


def by_target(name: str, given: Any, targets: list[str], absent: float) -> Floats:
    """Return numbers for the targets. Those given by name get a last axis in the targets' order."""
    frame = as_frame(given)
    named = dict(given.items()) if hasattr(given, "items") else {}
    if frame is not None:
        named = {series.name: series.to_numpy() for series in frame.iter_columns()}
    if isinstance(given, Mapping) or are_names(named, targets, "y"):
        named = {str(key): values for key, values in named.items()}
        if unknown := sorted(set(named) - set(targets)):
            raise ValueError(f"{name} refers to {unknown}, but the targets are {targets}.")
        if len({np.shape(values) for values in named.values()} - {()}) > 1:
            raise ValueError(f"{name} must have as many values for each target. Pad them with NaN.")
        in_order = (named.get(key, absent) for key in targets)
        given = np.stack(np.broadcast_arrays(*in_order), axis=-1)
    try:
        return np.ma.array(given, dtype=float).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers; got {given!r}.") from error


def _check_target(y: ArrayLike | None) -> Floats:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if (frame := as_frame(y)) is not None:
        columns = [_numbers(c.to_numpy(), f"Column {c.name!r} of y") for c in frame.iter_columns()]
        y = np.column_stack(columns)
    elif not sparse.issparse(y):
        y = _numbers(y if np.ma.isMaskedArray(y) else np.asarray(y), "y")
    floats = [np.float64, np.float32]
    target = check_array(y, dtype=floats, ensure_2d=False, ensure_all_finite=False, input_name="y")
    return target if target.ndim else column_or_1d(target)


def _numbers(cells: Any, name: str) -> np.ndarray:
    """Return cells of y as numbers. Durations are in seconds, and times in seconds since 1970."""
    values = cells
    if cells.dtype.kind in "OSU":
        cells = np.ma.filled(cells.astype(object), "")
        if (values := typed(cells.ravel(), "y")) is None:
            stray = first_unreadable(cells.ravel())
            raise ValueError(
                f"{name} holds the text {str(stray)!r}, first in row "
                f"{np.argwhere(cells == stray)[0, 0]}. Make it numeric. If that text marks a run "
                "that failed, drop or mask its rows."
            )
    values = np.asarray(values).reshape(cells.shape)
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    return values / np.timedelta64(1, "s") if values.dtype.kind == "m" else values


def new_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Return the weights, if any, of new rows whose noise is predicted. They must be positive."""
    if sample_weight is None:
        return None
    if not (weights := _check_weights(sample_weight, n_rows)).all():
        raise ValueError("sample_weight must be positive here: a row of weight 0 has no band.")
    return weights


def _check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, np.ma.MaskedArray):
        sample_weight = sample_weight.filled(0)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError(f"sample_weight is negative in {np.sum(weights < 0)} rows. Use 0 or more.")
    return weights
