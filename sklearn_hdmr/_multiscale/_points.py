"""Read the inputs of the multiscale estimators: numbers and times, all of them present."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._inputs import (
    MAX_TABLE_ROWS,
    Rows,
    encode,
    encode_for_fit,
    encode_in_blocks,
    feature_names,
    fit_columns,
    merged_rows,
    read_columns,
)
from .._typing import Floats, Indices

# For one input, for two, and for more.
MAX_ROWS = MAX_TABLE_ROWS, 1_000_000, 250_000
MAX_LAYERS = 200


def read_training_rows(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Rows, Indices]:
    """Learn the columns of X. Return the rows that have a weight, and each given row's place."""
    raw = read_columns(estimator, X, reset=True)
    _check_inputs(raw)
    estimator._columns = fit_columns(raw)
    for name, column in zip(feature_names(estimator), estimator._columns, strict=True):
        if column["kind"] == "category":
            raise ValueError(
                f"Column {name!r} is categorical, and {type(estimator).__name__} needs numbers or "
                "times. Encode the column, or use HDMRKernelSVR."
            )
    points = encode_for_fit(raw, estimator._columns)
    rows, places = merged_rows(points, y, sample_weight)
    if np.isnan(rows.X).any():
        _refuse_missing(estimator, points)
    return rows, places


def read_points(estimator: Any, X: ArrayLike) -> Floats:
    """Return X as floats, with times in seconds, as the fitted estimator reads it."""
    return np.concatenate(list(read_blocks(estimator, X)))


def read_blocks(estimator: Any, X: ArrayLike) -> Iterator[Floats]:
    """Read as many points at a time as scikit-learn's `working_memory` allows."""
    check_is_fitted(estimator)
    for points in encode_in_blocks(read_columns(estimator, X, reset=False), estimator._columns):
        if np.isnan(points).any():
            _refuse_missing(
                estimator, encode(read_columns(estimator, X, reset=False), estimator._columns)
            )
        yield points


def measures_time(estimator: Any) -> bool:
    """Tell whether all the columns hold times, so that the estimator's scales are in seconds."""
    return all(column["kind"] != "number" for column in estimator._columns)


def _refuse_missing(estimator: Any, points: Floats) -> None:
    for name, x in zip(feature_names(estimator), points.T, strict=True):
        if n_missing := np.isnan(x).sum():
            raise ValueError(
                f"Column {name!r} contains NaN or missing values in {n_missing} of {len(x)} rows. "
                "Drop those rows, or fill them in."
            )


def _check_inputs(raw: list[Any]) -> None:
    """Refuse too many rows for the number of inputs, without copying them."""
    n_rows = len(raw[0].cells)
    if n_rows > min(MAX_ROWS):
        # A selector's blocks repeat each other, so there can be fewer inputs than columns.
        rows = np.random.default_rng(0).integers(n_rows, size=200)
        sample = [column._replace(cells=column.cells[rows]) for column in raw]
        points = np.nan_to_num(encode_for_fit(sample, fit_columns(sample)))
        check_rows(n_rows, int(np.count_nonzero(equal_spread(points - points.min(axis=0)))))


def check_rows(n_rows: int, n_inputs: int) -> None:
    """Refuse more rows than the layers can take for this many inputs."""
    kind = min(max(n_inputs, 1), len(MAX_ROWS)) - 1
    if n_rows > MAX_ROWS[kind]:
        inputs = ("one input", "two inputs", "three or more inputs")[kind]
        raise ValueError(
            f"X has {n_rows:,} rows, and the limit for {inputs} is {MAX_ROWS[kind]:,}. Average "
            "neighbouring rows, subsample them, or fit parts of the range separately."
        )


def equal_spread(points: Floats) -> Floats:
    """Return the factors that give all columns the spread of the widest.

    A column that is constant, or repeats an earlier one in other units, gets zero.
    """
    spans = np.ptp(points, axis=0)
    varying = np.flatnonzero(spans)
    stretch = np.zeros(len(spans))
    if len(varying):
        unit = points[:, varying] / spans[varying]
        alike = np.abs(np.atleast_2d(np.corrcoef(unit.T))) > 1 - 1e-12
        new = ~np.tril(alike, -1).any(axis=1)
        spreads = (unit.std(axis=0) * spans[varying])[new]
        stretch[varying[new]] = spreads.max() / spreads
    return stretch


def is_published(rule: Any) -> bool:
    """Check the name of a rule, and tell whether it is the paper's."""
    if not (isinstance(rule, str) and rule in ("adaptive", "published")):
        raise ValueError(f'rule must be "adaptive" or "published"; got {rule!r}.')
    return rule == "published"


def check_scales(scales: Any, is_time: bool = False) -> Floats:
    """Return scales as floats, from coarse to fine. Timedeltas become seconds."""
    values = np.atleast_1d(scales)
    if values.dtype.kind == "m" or any(isinstance(value, timedelta) for value in values.flat):
        if not is_time:
            raise ValueError(
                "scales holds timedeltas, but X holds numbers. Give them in its units."
            )
        values = values.astype("m8[ns]") / np.timedelta64(1, "s")
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not len(values):
        raise ValueError(
            'scales must be "fft", "dmd", "precomputed", a scale selector, or a list of numbers '
            f"or timedeltas; got {scales!r}."
        )
    if not ((values > 0) & np.isfinite(values)).all():
        raise ValueError(f"All scales must be positive and finite; got {scales!r}.")
    if len(values) > MAX_LAYERS:
        raise ValueError(f"There are more than {MAX_LAYERS} scales. Use fewer, or a larger decay.")
    return -np.sort(-values.astype(float))
