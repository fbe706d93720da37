"""The form in which X was given, so that new rows can be handed back in it."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, TypedDict

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Floats
from ._cells import level_codes
from ._columns import Column, RawColumn, decode


class Form(TypedDict):
    """A plain dict, because it is saved with the model. Lists have an entry for each column."""

    backend: str | None
    """The library of a frame with names."""
    dtypes: list[str]
    """"category", a time zone, or else what NumPy calls the kind."""
    cells: list[list[Any]]
    """The number or the text that stood for each level."""


def form_of(X: Any, raw: list[RawColumn], columns: list[Column], declared: list[Any]) -> Form:
    """Return the form of X. Levels that it lacks have the spelling in `declared`."""
    form = Form(backend=None, dtypes=[own.cells.dtype.kind for own in raw], cells=[])
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and frame.columns == [own.name for own in raw]:
        form["backend"] = frame.implementation.value
        for i, dtype in enumerate(frame.schema.dtypes()):
            kind = "b" if dtype == nw.Boolean else getattr(dtype, "time_zone", None)
            form["dtypes"][i] = "category" if raw[i].is_category else kind or form["dtypes"][i]
    for own, column, entry in zip(raw, columns, declared, strict=True):
        form["cells"].append(cells := list(column["levels"]))
        if cells:
            spellings = [*(entry if isinstance(entry, Mapping) else ()), *set(own.cells.tolist())]
            numbers = [cell for cell in spellings if isinstance(cell, Real) and cell == cell]
            codes = level_codes(np.array(numbers, dtype=object), column["levels"])
            for cell, code in zip(numbers, codes, strict=True):
                if not np.isnan(code):
                    cells[int(code)] = np.asarray(cell).item()
    return form


def plain_form(columns: list[Column], *, has_names: bool) -> Form:
    """Return the form to assume of a model that did not keep one."""
    cells = [list(column["levels"]) for column in columns]
    return Form(backend="pandas" if has_names else None, dtypes=["f"] * len(columns), cells=cells)


def in_form(rows: Floats, form: Form, columns: list[Column], names: list[str]) -> Any:
    """Return encoded rows as a frame or an array of their original values."""
    values = list(map(_decoded, rows.T, columns, form["dtypes"], form["cells"]))
    if form["backend"] is None:
        if all(own.dtype.kind in "biuf" for own in values):
            return np.column_stack(values)
        return np.column_stack([own.astype(object) for own in values])
    cells = [own.tolist() if own.dtype == object else own for own in values]
    frame = nw.from_dict(dict(zip(names, cells, strict=True)), backend=form["backend"])  # type: ignore[arg-type]
    for name, column, dtype in zip(names, columns, form["dtypes"], strict=True):
        if dtype == "category":
            frame = frame.with_columns(nw.col(name).cast(nw.Categorical))
        elif column["kind"] == "datetime" and len(dtype) > 1:
            zoned = nw.col(name).dt.replace_time_zone("UTC").dt.convert_time_zone(dtype)
            frame = frame.with_columns(zoned)
    return frame.to_native()


def _decoded(x: Floats, column: Column, dtype: str, cells: list[Any]) -> np.ndarray:
    if column["kind"] == "category":
        levels = np.array(cells, dtype=object)[x.astype(int)]
        return np.array(levels.tolist()) if dtype in ("b", "i", "u", "f") else levels
    if column["kind"] == "duration":
        return (x * 1e6).astype("m8[us]")
    if column["kind"] == "number" and dtype in ("b", "i", "u") and not (x % 1).any():
        return x.astype(bool if dtype == "b" else np.int64)
    return decode(x, column)
