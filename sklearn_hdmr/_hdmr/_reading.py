"""From the caller's X and y, and what was declared about them, to the rows and inputs of a fit."""

from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from .._inputs import (
    Column,
    Design,
    Form,
    Input,
    Rows,
    declared_by_position,
    describe_input,
    encode_for_fit,
    feature_names,
    fit_columns,
    form_of,
    marked_columns,
    merged_rows,
    observations,
    read_columns,
    salib_groups,
    salib_names,
    target_names,
)
from .._typing import Indices


class Layout(NamedTuple):
    """What a model keeps about the columns of X, to read new rows and to hand some back."""

    names: list[str]
    groups: dict[str, list[int]]
    declared: list[Any]
    columns: list[Column]
    form: Form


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


def read_training_data(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> TrainingData:
    """Read the data as the estimator's parameters say, and set its record of the columns' names."""
    raw, names = read_columns(estimator, X, reset=True), feature_names(estimator)
    stated = salib_names(estimator.distributions)
    if len(stated) == len(names) and not hasattr(estimator, "feature_names_in_"):
        names = stated
    declared = declared_by_position(estimator.distributions, names)
    # Copied, since the caller may go on to edit the entries.
    declared = [copy(own) if isinstance(own, dict | list) else own for own in declared]
    with_levels = {i for i, entry in enumerate(declared) if isinstance(entry, Mapping)}
    columns = fit_columns(raw, marked_columns(estimator.categorical_features, names) | with_levels)

    given, places = merged_rows(encode_for_fit(raw, columns), y, sample_weight)
    rows, design = given._replace(y=given.y.reshape(len(given.y), -1)), Design.of(given.X)
    parts = zip(names, columns, declared, rows.X.T, strict=True)
    inputs = [describe_input(*part, rows.weights, design) for part in parts]
    observed = observations(rows)
    pairs = zip(inputs, observed.X.T, strict=True)
    inputs = [column.with_observations(x, observed.weights) for column, x in pairs]

    groups, form = salib_groups(estimator.distributions, names), form_of(X, raw, columns, declared)
    layout = Layout(names, groups, declared, columns, form)
    targets = target_names(y, rows.y.shape[1]) if given.y.ndim > 1 else None
    return TrainingData(layout, inputs, design, rows, observed, places, targets)
