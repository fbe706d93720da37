"""From the caller's X and y, and what was declared about them, to the rows and inputs of a fit."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats, Indices
from .._inputs import (
    Column,
    Design,
    FrameForm,
    Input,
    Rows,
    checked_noise,
    declared_by_position,
    describe_input,
    encode_for_fit,
    feature_names,
    fit_columns,
    form_of,
    in_form,
    marked_columns,
    merged_rows,
    observations,
    read_columns,
    salib_groups,
    salib_names,
    series_name,
    target_names,
    with_gradients,
)
from .._solver import MAX_DENSE_ROWS
from ._large_table import MAX_KERNEL_ROWS


class Layout(NamedTuple):
    """What a model keeps about the caller's columns, to read new rows and to hand results back."""

    names: list[str]
    groups: dict[str, list[int]]
    declared: list[Any]
    columns: list[Column]
    form: FrameForm
    target_name: str
    """The name of a y of one dimension."""
    dependent: Sequence[int] = ()
    """The positions of the inputs that were clearly not independent in training."""

    def in_form(self, rows: Floats, positions: Sequence[int] | None = None) -> Any:
        """Return encoded rows, or the columns at some positions, in the form that X had."""
        return in_form(rows, self.form, self.columns, self.names, positions)


class TrainingData(NamedTuple):
    """The canonical rows, whose y is always 2-D, and their inputs."""

    layout: Layout
    inputs: list[Input]
    design: Design
    rows: Rows
    observed: Rows
    """The separate observations among the rows."""
    places: Indices
    """The place among the rows of each row of the caller's data."""
    target_names: list[str] | None
    """None for a y of one dimension."""
    crashed: Floats
    """Some or all of the rows of X whose y is masked."""
    noise: Floats
    """The stated noise in each output, or else NaN."""


def read_training_data(
    estimator: Any, X: ArrayLike, y: Any, sample_weight: ArrayLike | None, gradients: Any = None
) -> TrainingData:
    """Read the data as the estimator's parameters say, and set its record of the columns' names."""
    raw, names = read_columns(estimator, X, reset=True), feature_names(estimator)
    stated = salib_names(estimator.distributions)
    if len(stated) == len(names) and not hasattr(estimator, "feature_names_in_"):
        names = stated
    declared = declared_by_position(estimator.distributions, names)
    # Copied, since the caller may go on to edit the entries.
    declared = [copy(entry) if isinstance(entry, dict | list) else entry for entry in declared]
    with_levels = {i for i, entry in enumerate(declared) if isinstance(entry, Mapping)}
    columns = fit_columns(raw, marked_columns(estimator.categorical_features, names) | with_levels)

    given, places = merged_rows(encoded := encode_for_fit(raw, columns), y, sample_weight)
    rows, design = given._replace(y=given.y.reshape(len(given.y), -1)), Design.of(given.X)
    rows = with_gradients(rows, gradients, names, places)
    if rows.gradients is not None and len(rows.y) >= MAX_DENSE_ROWS:
        raise ValueError(
            f"With gradients there must be fewer than {MAX_DENSE_ROWS:,} runs; got "
            f"{len(rows.y):,}. Leave the gradients out."
        )
    parts = zip(names, columns, declared, rows.X.T, strict=True)
    inputs = [describe_input(*part, rows.weights, design) for part in parts]
    observed = observations(rows)
    pairs = zip(inputs, observed.X.T, strict=True)
    inputs = [column.with_observations(x, observed.weights) for column, x in pairs]

    groups, form = salib_groups(estimator.distributions, names), form_of(X, raw, columns, declared)
    layout = Layout(names, groups, declared, columns, form, series_name(y))
    targets = target_names(y, rows.y.shape[1]) if given.y.ndim > 1 else None
    is_masked = y.mask.reshape(len(encoded), -1)[:, 0] if np.ma.is_masked(y) else []
    crashed = np.random.default_rng(0).permutation(encoded[is_masked])[:MAX_KERNEL_ROWS]
    noise = _stated_noise(estimator.noise, observed)
    return TrainingData(layout, inputs, design, rows, observed, places, targets, crashed, noise)


def _stated_noise(noise: Any, rows: Rows) -> Floats:
    """Return the noise in each output. Where it is zero, equal rows of X must have equal y."""
    stated = checked_noise(noise, rows.y.shape[1], may_be_zero=True)
    if stated is None:
        return np.full(rows.y.shape[1], np.nan)
    keys = np.nan_to_num(rows.X, nan=np.inf)
    _, first, numbers = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    differs = (rows.y != rows.y[first[numbers]])[:, stated == 0].any(axis=1)
    if len(others := np.flatnonzero(differs)):
        one, other = sorted(rows.origin[[first[numbers[others[0]]], others[0]]])
        raise ValueError(
            f"noise is 0, but rows {one} and {other} have the same X and a different y. Add the "
            'input that tells them apart, or use noise="auto".'
        )
    return stated
