"""Read the columns of a table, learn how to encode each, and encode them."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._arrays import Floats, memory_blocks
from ._cells import as_frame, check_levels, first_unreadable, level_codes, level_labels, typed
from ._parameters import column_position
from ._targets import MAX_TABLE_ROWS, flatten_round_off

Kind = Literal["number", "datetime", "duration", "category"]
_TIME_KINDS: dict[str, Kind] = {"M": "datetime", "m": "duration"}
_MAX_COLUMNS, _MAX_CELLS = 2000, 200_000_000
_MAX_LEVELS = 2048
# The number of leading rows that are read first, so that a long column can be refused quickly.
_HEAD = 30_000
_MISSING_BY_KIND: dict[str, Any] = {
    **dict.fromkeys("biuf", np.nan),
    "M": np.datetime64("NaT", "s"),
    "m": np.timedelta64("NaT", "s"),
}
_SECOND = np.timedelta64(1, "s")


class RawColumn(NamedTuple):
    """A column as the caller gave it."""

    name: str
    cells: np.ndarray
    is_category: bool


class Column(TypedDict):
    """How a column becomes floats. A plain dict, because it is saved with the model."""

    kind: Kind
    levels: list[str | None]
    """The names of a category's levels. A level is encoded as its position here."""
    origin: int
    """The Unix second from which times are counted, so that no precision is lost."""


def feature_names(estimator: BaseEstimator) -> list[str]:
    """Return the names of the columns seen in fit, or x0, x1, … if they had none."""
    generic = [f"x{i}" for i in range(estimator.n_features_in_)]
    return list(getattr(estimator, "feature_names_in_", generic))


def _check_size(X: Any) -> None:
    """Refuse a table that is too large, from its shape alone."""
    shape: Any = getattr(X, "shape", ())
    if isinstance(X, list | tuple) and X:
        shape = len(X), np.size(X[0])
    if len(shape) == 2 and (
        shape[0] > MAX_TABLE_ROWS or shape[1] > _MAX_COLUMNS or shape[0] * shape[1] > _MAX_CELLS
    ):
        raise ValueError(
            f"X has {shape[0]:,} rows and {shape[1]:,} columns; the limits are "
            f"{MAX_TABLE_ROWS:,} rows, {_MAX_COLUMNS:,} columns and {_MAX_CELLS:,} cells. "
            "Subsample the rows, or select columns first."
        )


def read_columns(estimator: BaseEstimator, X: Any, *, reset: bool) -> list[RawColumn]:
    """Split X into columns, and set or check the estimator's record of their names."""
    if isinstance(X, pd.Index) and X.nlevels == 1:
        # Without its name, which the index of the times to predict would seldom share
        X = X.to_frame(index=False, name=0)
    if reset:
        _check_size(X)
    columns = _split(X, estimator)
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    names = feature_names(estimator)
    return [RawColumn(name, *column) for name, column in zip(names, columns, strict=True)]


def _split(X: Any, estimator: BaseEstimator) -> list[tuple[np.ndarray, bool]]:
    """Return the cells of each column, and whether its dtype is categorical."""
    # Surrogates get called on one row of floats at a time, where checks would be most of the cost.
    if type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size:
        return [(cells, False) for cells in X.T]
    if (frame := as_frame(X)) is not None:
        if 0 in frame.shape:
            raise ValueError(f"X has the shape {frame.shape}. It needs a row and a column.")
        if len(frame) == 1 and set(frame.schema.dtypes()) == {nw.Float64()}:
            return [(cells, False) for cells in frame.to_numpy().T]
        return [_read_series(series) for series in frame.iter_columns()]
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # Otherwise numbers and NaN would turn into text.
    array = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator)
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        array = np.where(X.mask, _MISSING_BY_KIND.get(array.dtype.kind, np.array(None)), array)
    return [(cells, False) for cells in array.T]


def _read_series(series: Any) -> tuple[np.ndarray, bool]:
    dtype = series.dtype
    if dtype == nw.Datetime and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype.is_numeric() or dtype in (nw.Datetime, nw.Duration):
        return series.to_numpy(), False
    cells = np.fromiter(series.to_list(), dtype=object, count=len(series))
    return cells, dtype in (nw.Categorical, nw.Enum)


def fit_columns(raw: list[RawColumn], categorical: Collection[int] = ()) -> list[Column]:
    """Decide what each column is. Those at the positions in `categorical` are categories."""
    columns = []
    for position, (name, cells, is_category) in enumerate(raw):
        declared = is_category or position in categorical
        values = None if declared else _values(cells, name)
        if values is None:
            columns.append(Column(kind="category", levels=_levels(cells, name, declared), origin=0))
        elif kind := _TIME_KINDS.get(values.dtype.kind):
            seconds = _whole_seconds(values[~np.isnat(values)]).astype(np.int64)
            origin = int(seconds.min()) if len(seconds) and kind == "datetime" else 0
            columns.append(Column(kind=kind, levels=[], origin=origin))
        else:
            columns.append(Column(kind="number", levels=[], origin=0))
    return columns


def _levels(cells: np.ndarray, name: str, declared: bool) -> list[str | None]:
    """Return the sorted levels. Too many usually show in the first rows, which is quicker."""
    levels = set(level_labels(head := cells[:_HEAD]))
    if len(levels) <= _MAX_LEVELS < len(cells):
        levels = set(level_labels(head := cells))
    if not declared:
        check_levels(head, name)
    if len(levels) > _MAX_LEVELS:
        raise ValueError(
            f"Column {name!r} has more than {_MAX_LEVELS:,} levels, which is the limit. "
            "Group its rare levels, or encode it with sklearn.preprocessing.TargetEncoder."
        )
    return sorted(levels, key=lambda label: label or "")


def encode(raw: list[RawColumn], columns: list[Column], first: int = 0) -> Floats:
    """Return the rows from `first` on as floats. NaN marks a missing value or an unseen level."""
    table = np.empty((len(raw[0].cells), len(raw)))
    for x, (name, cells, _), column in zip(table.T, raw, columns, strict=True):
        plain = column["kind"] == "number" and cells.dtype.kind in "biuf"
        x[:] = cells if plain else encode_cells(cells, column, name)
    if (infinite := np.isinf(table)).any():
        row, position = np.argwhere(infinite)[0]
        raise ValueError(
            f"Column {raw[position].name!r} contains infinity, first in row {first + row}. "
            "Replace those values, or drop the rows."
        )
    return table


def encode_some(
    given: Any, columns: list[Column], names: list[str], parameter: str
) -> dict[int, Floats]:
    """Encode the columns of a frame, or of a dict by name or position. No cell may be missing."""
    if (frame := as_frame(given)) is not None:
        given = {series.name: _read_series(series)[0] for series in frame.iter_columns()}
    if not isinstance(given, Mapping):
        raise ValueError(
            f"{parameter} must be a data frame, or a dict by column name or position; "
            f"got {type(given).__name__}."
        )
    encoded = {}
    for key, cells in given.items():
        i = column_position(key, names, parameter)
        encoded[i] = encode_cells(np.ravel(cells), columns[i], names[i])
        if not np.isfinite(encoded[i]).all():
            raise ValueError(
                f"{parameter} has a value of {names[i]!r} that is missing, infinite or a level "
                "that fit did not see. Supply it, or leave that experiment out."
            )
    return encoded


def encode_for_fit(raw: list[RawColumn], columns: list[Column]) -> Floats:
    """Encode training rows. A column that varies by round-off alone becomes constant."""
    table = encode(raw, columns)
    for x in table.T:
        x[:] = flatten_round_off(x)
    return table


def encode_in_blocks(raw: list[RawColumn], columns: list[Column]) -> Iterator[Floats]:
    """Encode as many rows at a time as scikit-learn's `working_memory` allows."""
    blocks = memory_blocks(len(raw[0].cells), len(raw))
    for rows in blocks:
        part = raw if len(blocks) == 1 else [r._replace(cells=r.cells[rows]) for r in raw]
        yield encode(part, columns, rows.start)


def decode(values: Floats, column: Column) -> np.ndarray:
    """Return encoded numbers or times as numbers or dates."""
    if column["kind"] != "datetime":
        return values
    return np.datetime64(column["origin"], "s") + (values * 1e6).astype("m8[us]")


def encode_cells(cells: np.ndarray, column: Column, name: str) -> Floats:
    """Return one column as floats: numbers, seconds or level codes."""
    if column["kind"] == "category":
        return level_codes(cells, column["levels"])
    values = _values(cells, name)
    if values is not None and np.isnan(values).all():
        return np.full(len(cells), np.nan)
    if values is None or _TIME_KINDS.get(values.dtype.kind, "number") != column["kind"]:
        example = first_unreadable(cells) if values is None else values[~np.isnan(values)][0]
        raise ValueError(
            f"Column {name!r} held a {column['kind']} in fit, but now holds {example!r}. "
            "Convert it as it was converted for fit."
        )
    if column["kind"] != "number":
        # Convert whole seconds and fractions separately, so that every time unit gives one result.
        whole = _whole_seconds(values)
        return (whole.astype(np.int64) - float(column["origin"])) + (values - whole) / _SECOND
    return values


def _values(cells: np.ndarray, name: str) -> np.ndarray | None:
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    if cells.dtype.kind in _TIME_KINDS:
        return cells
    if len(cells) > _HEAD and typed(cells[:_HEAD].astype(object), name) is None:
        return None
    return typed(cells.astype(object), name)


def _whole_seconds(times: np.ndarray) -> np.ndarray:
    return times.astype(f"{times.dtype.kind}8[s]")


def marked_columns(categorical_features: Any, names: list[str]) -> set[int]:
    """Return the positions that `categorical_features` marks, by name, position or mask."""
    if categorical_features is None or np.array_equal(categorical_features, "from_dtype"):
        return set()
    if np.ndim(categorical_features) != 1:
        raise ValueError(
            'categorical_features must be "from_dtype", or a list of names, positions or '
            f"booleans; got {categorical_features!r}."
        )
    marks = list(categorical_features)
    if np.asarray(marks).dtype != bool:
        return {column_position(key, names, "categorical_features") for key in marks}
    if len(marks) != len(names):
        raise ValueError(
            f"categorical_features is a mask of {len(marks)}, but X has {len(names)} columns."
        )
    return set(np.flatnonzero(marks).tolist())
