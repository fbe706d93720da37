"""Read the inputs of the multiscale estimators: numbers and times, all of them present."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._table import encode, feature_names, fit_columns, read_columns
from .._typing import Floats
from .._validation import flatten_round_off

MAX_SIGNAL_ROWS = 5_000_000
MAX_LAYERS = 200


def read_points(estimator: Any, X: ArrayLike, *, reset: bool) -> Floats:
    """Return X as floats, with times in seconds. With `reset`, learn its columns first."""
    if not reset:
        check_is_fitted(estimator)
    raw, names = read_columns(estimator, X, reset=reset), feature_names(estimator)
    if reset:
        if len(raw[0].cells) > MAX_SIGNAL_ROWS:
            raise ValueError(
                f"X has {len(raw[0].cells):,} rows, and the limit is {MAX_SIGNAL_ROWS:,}. "
                "Average neighbouring samples, or fit stretches of the signal separately."
            )
        estimator._columns = fit_columns(raw)
    points = encode(raw, estimator._columns)
    for name, column, x in zip(names, estimator._columns, points.T, strict=True):
        if column["kind"] == "category":
            raise ValueError(
                f"Column {name!r} is categorical, and {type(estimator).__name__} needs numbers or "
                "times. Encode the column, or use HDMRKernelSVR."
            )
        if n_missing := np.isnan(x).sum():
            raise ValueError(
                f"Column {name!r} contains NaN or missing values in {n_missing} of {len(x)} rows. "
                "Drop those rows, or fill them in."
            )
    return np.column_stack([flatten_round_off(x) for x in points.T]) if reset else points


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
