"""The form in which X was given, so that new rows can be handed back in it."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypedDict

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._arrays import Floats, Indices
from ._cells import as_frame, level_codes, level_label
from ._columns import Column, RawColumn, decode

_CASTABLE = re.compile(r"U?Int\d+|Float\d+|Boolean|Categorical|Enum|Date|Datetime|Duration")


class FrameForm(TypedDict):
    """The library and dtypes of X, by column. A plain dict, because it is saved with the model."""

    backend: str | None
    """The data frame library, or None unless X was a frame with column names."""
    dtypes: list[list[Any]]
    """The name of narwhals' dtype, and its arguments. An array's dtype is Int64 or Float64."""
    cells: list[list[Any]]
    """The number or the text that stood for each level."""


def form_of(X: Any, raw: list[RawColumn], columns: list[Column], declared: list[Any]) -> FrameForm:
    """Return the form of X. Levels that it lacks have the spelling in `declared`."""
    dtypes = [["Int64" if given.cells.dtype.kind in "iu" else "Float64"] for given in raw]
    form = FrameForm(backend=None, dtypes=dtypes, cells=[])
    if (frame := as_frame(X)) is not None and frame.columns == [given.name for given in raw]:
        form["backend"] = frame.implementation.value
        form["dtypes"] = list(map(_described, frame.iter_columns()))
    for given, column, entry in zip(raw, columns, declared, strict=True):
        form["cells"].append(cells := list(column["levels"]))
        if cells:
            spellings = [*(entry if isinstance(entry, Mapping) else ()), *set(given.cells.tolist())]
            numbers = [cell for cell in spellings if isinstance(cell, Real) and cell == cell]
            codes = level_codes(np.array(numbers, dtype=object), column["levels"])
            for cell, code in zip(numbers, codes, strict=True):
                if not np.isnan(code):
                    cells[int(code)] = np.asarray(cell).item()
    return form


def plain_form(columns: list[Column], *, has_names: bool) -> FrameForm:
    """Return the form to assume for a saved model that has none."""
    cells = [list(column["levels"]) for column in columns]
    return FrameForm(
        backend="pandas" if has_names else None, dtypes=[["Unknown"]] * len(columns), cells=cells
    )


def in_form(
    rows: Floats,
    form: FrameForm,
    columns: list[Column],
    names: list[str],
    positions: Sequence[int] | None = None,
) -> Any:
    """Return encoded rows, or the columns at some positions, as a frame or an array of values."""
    positions = range(len(names)) if positions is None else positions
    values = [_decoded(rows[:, i], columns[i], form["cells"][i]) for i in positions]
    names, given = [names[i] for i in positions], [form["dtypes"][i] for i in positions]
    # An input that is declared continuous may have had only integers in the training design.
    dtypes = [
        ["Float64"] if "Int" in dtype[0] and x.dtype == float and (x % 1).any() else dtype
        for x, dtype in zip(values, given, strict=True)
    ]
    if form["backend"] is None:
        if not all(x.dtype.kind in "biuf" for x in values):
            return np.column_stack([x.astype(object) for x in values])
        return np.column_stack(values).astype(int if dtypes == [["Int64"]] * len(names) else float)
    cells = [_respelled(x, *dtype) for x, dtype in zip(values, dtypes, strict=True)]
    frame = nw.from_dict(dict(zip(names, cells, strict=True)), backend=form["backend"])  # type: ignore[arg-type]
    for name, (kind, *arguments) in zip(names, dtypes, strict=True):
        series = frame[name]
        if kind == "Datetime" and arguments[1] and series.dtype == nw.Datetime:
            series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(arguments[1])
        if _CASTABLE.fullmatch(kind) and (kind[0] != "D" or series.dtype.is_temporal()):
            frame = frame.with_columns(series.cast(getattr(nw, kind)(*arguments)))
    return frame.to_native()


def take_rows(X: Any, positions: Indices) -> Any:
    """Return some rows of a frame or an array. Those of a pandas frame keep their index."""
    if (frame := as_frame(X)) is not None:
        return frame[positions.tolist()].to_native()
    return [X[k] for k in positions] if isinstance(X, list | tuple) else np.asanyarray(X)[positions]


def take_columns(X: Any, positions: list[int]) -> Any:
    """Return some columns of a frame or an array."""
    if (frame := as_frame(X)) is not None:
        return frame[:, positions].to_native()
    return (np.array(X, object) if isinstance(X, list | tuple) else np.asanyarray(X))[:, positions]


def _respelled(values: np.ndarray, kind: str, *arguments: Any) -> Any:
    """Return the cells of a column whose dtype a cast cannot reach from text or plain times."""
    if kind == "Enum":
        categories = {level_label(category): category for category in arguments[0]}
        return [categories.get(level_label(cell)) for cell in values]
    if values.dtype.kind == "m" and kind == "Time":
        return pd.DatetimeIndex(np.datetime64(0, "us") + values).time.tolist()
    if values.dtype.kind == "M" and kind == "Period":
        return pd.PeriodIndex(values, dtype=arguments[0])
    if values.dtype.kind == "M" and kind == "Zoned":
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(arguments[1]).as_unit(arguments[0])
    return values.tolist() if values.dtype == object else values


def _described(series: Any) -> list[Any]:
    dtype, native = series.dtype, getattr(series.to_native(), "dtype", None)
    if isinstance(native, pd.PeriodDtype):
        return ["Period", native.name]
    if isinstance(native, pd.DatetimeTZDtype) and dtype == nw.Unknown:
        # A dateutil time zone prints as the path of its file, not as its name.
        zone = re.search(r"(?:tzfile\('(?:.*zoneinfo/)?(.*)'\))|$", str(native.tz))
        return ["Zoned", native.unit, f"dateutil/{zone[1]}" if zone and zone[1] else "UTC"]
    if dtype == nw.Enum:
        return ["Enum", np.array(dtype.categories).tolist()]
    arguments = [
        getattr(dtype, name) for name in ("time_unit", "time_zone") if hasattr(dtype, name)
    ]
    return [type(dtype).__name__, *arguments]


def _decoded(x: Floats, column: Column, cells: list[Any]) -> np.ndarray:
    if column["kind"] == "category":
        levels = np.array(cells, dtype=object)[x.astype(int)]
        return np.array(levels.tolist()) if all(isinstance(c, Real) for c in cells) else levels
    if column["kind"] == "duration":
        is_short = np.abs(x).max() < 1
        return (x * 1e9).astype("m8[ns]") if is_short else (x * 1e6).astype("m8[us]")
    return decode(x, column)
