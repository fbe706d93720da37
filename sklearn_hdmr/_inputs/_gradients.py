"""The derivatives of y that the caller knows."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._arrays import Floats, Indices
from ._cells import as_frame
from ._parameters import column_position
from ._targets import Rows, are_names


def with_gradients(rows: Rows, gradients: Any, names: list[str], places: Indices) -> Rows:
    """Return rows of a 2-D y with their derivatives. `places` come from `merged_rows`."""
    if gradients is None:
        return rows
    shape = len(places), len(names), rows.y.shape[1]
    values = _read(gradients, names)
    if values.shape != shape and (*values.shape, 1) != shape:
        expected = shape if shape[2] > 1 else shape[:2]
        raise ValueError(
            f"gradients must have the shape {expected}, as predict_gradient gives it; got "
            f"{values.shape}. Mark a derivative that is not known as NaN."
        )
    values = np.where(places[:, None, None] < 0, np.nan, values.reshape(shape))
    if len(infinite := np.argwhere(np.isinf(values))):
        raise ValueError(
            f"gradients is infinite for {names[infinite[0, 1]]!r} in row "
            f"{infinite[0, 0]}. Mark that derivative as NaN."
        )
    # A merged row gets the mean of its copies' known derivatives.
    sums, counts = np.zeros((2, len(rows.y), *shape[1:]))
    np.add.at(sums, places, np.nan_to_num(values))
    np.add.at(counts, places, ~np.isnan(values))
    means = sums / np.where(counts, counts, np.nan)
    return rows._replace(gradients=means) if counts.any() else rows


def _read(gradients: Any, names: list[str]) -> Floats:
    """Return the numbers. A frame is matched to X by name, and may have only some columns."""
    frame = as_frame(gradients)
    try:
        cells = gradients if frame is None else frame.select(nw.all().cast(nw.Float64)).to_numpy()
        values: Floats = np.ma.array(cells, dtype=float).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError("gradients must hold numbers, with NaN for any not known.") from error
    if frame is None or not are_names(frame.columns, names, "x"):
        return values
    table = np.full((len(values), len(names)), np.nan)
    table[:, [column_position(key, names, "gradients") for key in frame.columns]] = values
    return table
