"""The rows that a model keeps for its uncertainty, and its errors on rows it has not seen."""

from typing import TypedDict

import numpy as np

from .._runtime import Progress
from .._solver import MAX_DENSE_ROWS
from .._typing import Floats
from .._validation import Rows, training_rows
from ._distributions import Input
from ._fitting import Fit, Settings, fit_rows

N_FOLDS = 5
# Folds stop once they have held out this many rows.
_ENOUGH = 1000


class Sample(TypedDict):
    """Some or all of the training rows. A plain dict, because it is saved with the model."""

    X: Floats
    y: Floats
    weights: Floats
    share: float
    """The part of the total weight that these rows hold."""
    errors: Floats | None
    """The error at each row of a model without it, NaN if not tried, or None until needed."""


def kept_sample(rows: Rows, fit: Fit) -> Sample:
    """Return the rows to keep. A fit on landmarks knows their errors already."""
    chosen, errors = fit.svr.probes, fit.svr.errors
    if not len(chosen):
        rows = rows.with_ties_restored()
        chosen = np.random.default_rng(0).permutation(len(rows.y))[:MAX_DENSE_ROWS]
    return Sample(
        X=rows.X[chosen],
        y=rows.y[chosen],
        weights=rows.weights[chosen],
        share=float(rows.weights[chosen].sum() / rows.weights.sum()),
        errors=errors if len(errors) else None,
    )


def held_out_errors(settings: Settings, inputs: list[Input], sample: Sample) -> Floats:
    """Cross-validate the whole fit, since errors with the kernel held fixed flatter tenfold."""
    X, y, weights = sample["X"], sample["y"], sample["weights"]
    errors, folds = np.full(len(y), np.nan), np.arange(len(y)) % N_FOLDS
    for fold in range(min(N_FOLDS, len(y), -(-N_FOLDS * _ENOUGH // len(y)))):
        rows = training_rows(X[folds != fold], y[folds != fold], weights[folds != fold])
        fit = fit_rows(settings, inputs, rows, Progress(0, verbose=False))
        errors[folds == fold] = y[folds == fold] - fit.predict(X[folds == fold])
    return errors
