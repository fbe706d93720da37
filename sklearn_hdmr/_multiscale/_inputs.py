"""Read the inputs of the multiscale estimators: numbers and times, all of them present."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._table import MAX_TABLE_ROWS, encode, feature_names, fit_columns, read_columns
from .._typing import Floats
from .._validation import Rows, flatten_round_off, training_rows

# For one input, for two, and for more.
MAX_ROWS = MAX_TABLE_ROWS, 1_000_000, 250_000
MAX_LAYERS = 200


def read_training_rows(
    estimator: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> Rows:
    """Learn the columns of X, and return the rows that have a weight."""
    raw = read_columns(estimator, X, reset=True)
    _check_inputs(raw)
    estimator._columns = fit_columns(raw)
    for name, column in zip(feature_names(estimator), estimator._columns, strict=True):
        if column["kind"] == "category":
            raise ValueError(
                f"Column {name!r} is categorical, and {type(estimator).__name__} needs numbers or "
                "times. Encode the column, or use HDMRKernelSVR."
            )
    points = np.column_stack([flatten_round_off(x) for x in encode(raw, estimator._columns).T])
    rows = training_rows(points, y, sample_weight)
    if np.isnan(rows.X).any():
        _refuse_missing(estimator, points)
    return rows


def read_points(estimator: Any, X: ArrayLike) -> Floats:
    """Return X as floats, with times in seconds, as the fitted estimator reads it."""
    check_is_fitted(estimator)
    points = encode(read_columns(estimator, X, reset=False), estimator._columns)
    _refuse_missing(estimator, points)
    return points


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
        points = np.nan_to_num(encode(sample, fit_columns(sample)))
        points = np.column_stack([flatten_round_off(x) for x in points.T])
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


def check_scales(scales: Any) -> Floats:
    """Return scales as floats, from coarse to fine."""
    values = np.atleast_1d(scales)
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not len(values):
        raise ValueError(
            'scales must be "fft", "dmd", "precomputed", a scale selector or a list of numbers '
            f"(seconds, for a time column); got {scales!r}."
        )
    if not ((values > 0) & np.isfinite(values)).all():
        raise ValueError(f"All scales must be positive and finite; got {scales!r}.")
    if len(values) > MAX_LAYERS:
        raise ValueError(f"There are more than {MAX_LAYERS} scales. Use fewer, or a larger decay.")
    return -np.sort(-values.astype(float))


def split_blocks(X: Floats) -> tuple[int, Floats]:
    """Return the width of the blocks that a selector's `transform` made, and their scales.

    Each block is a multiple of the first, whose scale counts as 1.
    """
    for width in (w for w in range(1, X.shape[1]) if X.shape[1] % w == 0):
        blocks = X.reshape(len(X), -1, width).swapaxes(0, 1)
        sizes = np.abs(blocks).max(axis=(1, 2))
        if sizes.all() and all(
            np.allclose(block / size, blocks[0] / sizes[0], rtol=0, atol=1e-6)
            for block, size in zip(blocks, sizes, strict=True)
        ):
            if (np.diff(sizes) <= 1e-6 * sizes[1:]).any():
                raise ValueError(
                    'scales="precomputed" needs the output of a scale selector, whose blocks grow '
                    "from each layer to the next. Remove any scaler between the two."
                )
            return width, sizes[0] / sizes
    return X.shape[1], np.ones(1)
