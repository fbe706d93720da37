"""Read the inputs of the multiscale estimators: numbers and times, all of them present."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._arrays import Floats, Indices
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

# The most rows for one input, for two, and for more
MAX_ROWS = MAX_TABLE_ROWS, 1_000_000, 250_000
MAX_LAYERS = 200
_NEEDS_UNIT = 'X holds times, so {} needs a unit; got {!r}. Give timedeltas, or text such as "24h".'


def read_training_rows(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Rows, Indices]:
    """Learn the columns of X. Return the rows that have a weight, and each given row's place."""
    raw = read_columns(estimator, X, reset=True)
    # With listed covariates, the limit on rows is checked later, once the axes are known.
    if isinstance(getattr(estimator, "covariates", None), str | None):
        _check_inputs(raw)
    estimator._columns = fit_columns(raw)
    return merged_rows(encode_for_fit(raw, estimator._columns), y, sample_weight, ragged=True)


def check_axes(estimator: Any, X: ArrayLike, rows: Rows) -> None:
    """Require numbers or times, none of them missing, in all columns but the covariates."""
    for position in _axes(estimator):
        if estimator._columns[position]["kind"] == "category":
            raise ValueError(
                f"Column {feature_names(estimator)[position]!r} is categorical, and "
                f"{type(estimator).__name__} needs numbers or times. Encode the column, make it "
                "one of the covariates, or use HDMRKernelSVR."
            )
    _refuse_missing(estimator, X, rows.X)


def read_points(estimator: Any, X: ArrayLike) -> Floats:
    """Return X as floats, with times in seconds, as the fitted estimator reads it."""
    return np.concatenate(list(read_blocks(estimator, X)))


def read_blocks(estimator: Any, X: ArrayLike) -> Iterator[Floats]:
    """Read as many points at a time as scikit-learn's `working_memory` allows."""
    check_is_fitted(estimator)
    for points in encode_in_blocks(read_columns(estimator, X, reset=False), estimator._columns):
        _refuse_missing(estimator, X, points)
        yield points


def measures_time(estimator: Any) -> bool:
    """Tell whether all the axes hold times, so that the estimator's scales are in seconds."""
    return all(estimator._columns[i]["kind"] != "number" for i in _axes(estimator))


def _axes(estimator: Any) -> list[int]:
    covariates = {covariate["column"] for covariate in getattr(estimator, "_covariates", ())}
    return [i for i in range(len(estimator._columns)) if i not in covariates]


def _refuse_missing(estimator: Any, X: ArrayLike, encoded: Floats) -> None:
    """Refuse X if an axis is missing in some of its rows."""
    for position in (i for i in _axes(estimator) if np.isnan(encoded[:, i]).any()):
        x = encode(read_columns(estimator, X, reset=False), estimator._columns)[:, position]
        raise ValueError(
            f"Column {feature_names(estimator)[position]!r} contains NaN or missing values in "
            f"{np.isnan(x).sum()} of {len(x)} rows. Drop those rows, or fill them in."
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
    """Return scales as floats, from coarse to fine."""
    kinds = '"fft", "dmd", "precomputed", a scale selector, or a list'
    if len(values := _lengths("scales", scales, kinds, is_time=is_time)) > MAX_LAYERS:
        raise ValueError(f"There are more than {MAX_LAYERS} scales. Use fewer, or a larger decay.")
    return values


def check_periods(periods: Any, axes: Floats, *, is_time: bool) -> Floats:
    """Return the distinct periods as floats, if samples on these axes can show them."""
    values = np.unique(_lengths("periods", periods, "None or a list", is_time=is_time))
    if is_time and np.asarray(periods).dtype.kind in "iuf":
        raise ValueError(_NEEDS_UNIT.format("periods", periods))
    step = (gaps := np.diff(np.unique(axes))).min(initial=np.inf)
    is_grid = axes.shape[1] == 1 and np.allclose(gaps / step, np.rint(gaps / step), atol=0.01)
    # Uneven samples can show a far shorter period, since they meet it at all its phases.
    if is_grid and values[0] < 1.95 * step:
        raise ValueError(
            f"One of periods={periods!r} is {values[0] / step:.3g} steps of X, and even samples "
            "cannot tell a period below two steps from a slower one. Check its units, and that it "
            "is no frequency."
        )
    return values


def _lengths(name: str, given: Any, kinds: str, *, is_time: bool) -> Floats:
    """Return a parameter's lengths as descending floats. Timedeltas and text become seconds."""
    values = np.atleast_1d(given)
    has_times = values.dtype.kind == "m" or any(isinstance(v, timedelta) for v in values.flat)
    if has_times and not is_time:
        raise ValueError(f"{name} holds timedeltas, but X holds numbers. Give them in its units.")
    if is_time and values.dtype.kind in "mOU" and values.ndim == 1:
        # pandas would take a bare number for nanoseconds.
        if not np.isnan(pd.to_numeric(list(map(str, values)), errors="coerce")).all():
            raise ValueError(_NEEDS_UNIT.format(name, given))
        times = pd.to_timedelta(values, errors="coerce")
        values = values.astype(str) if times.hasnans else np.asarray(times / pd.Timedelta(1, "s"))
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not len(values):
        raise ValueError(f"{name} must be {kinds} of numbers or timedeltas; got {given!r}.")
    if not ((values > 0) & np.isfinite(values)).all():
        raise ValueError(f"All {name} must be positive and finite; got {given!r}.")
    return -np.sort(-values.astype(float))
