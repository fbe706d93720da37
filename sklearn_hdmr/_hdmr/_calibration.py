"""The rows that a model keeps for its uncertainty, and what its errors on unseen rows say."""

from typing import NotRequired, TypedDict

import numpy as np
from scipy import special

from .._runtime import Progress, blas_threads
from .._solver import MAX_DENSE_ROWS
from .._typing import Floats
from .._validation import Rows, training_rows
from ._distributions import Input
from ._fitting import Fit, Settings, fit_rows
from ._posterior import Posterior
from ._replicates import held_out_units, observations

_N_FOLDS = 5
# Folds stop once they have held out this many rows.
_ENOUGH = 1000
_COVERAGE = 0.95


class Sample(TypedDict):
    """Some or all of the training rows. A plain dict, because it is saved with the model."""

    X: Floats
    y: Floats
    weights: Floats
    share: float
    """The part of the total weight that these rows hold."""
    errors: Floats
    """Each row's leave-one-out error, if the fit was on landmarks. Otherwise empty."""


class Calibration(TypedDict):
    """The factor from the posterior's standard deviations to the units of y, and the Q²."""

    scale: float
    index_scale: NotRequired[float]
    """An index feels the mean squared error, even that of a few rows. Format 2 lacks this."""
    q2: float


def kept_sample(rows: Rows, fit: Fit) -> Sample:
    """Return the rows to keep."""
    chosen = fit.svr.probes
    if not len(chosen):
        rows = observations(rows)
        chosen = np.random.default_rng(0).permutation(len(rows.y))[:MAX_DENSE_ROWS]
    weights = rows.weights[chosen]
    share = float(weights.sum() / rows.weights.sum())
    errors = fit.svr.errors[fit.svr.probes]
    return Sample(X=rows.X[chosen], y=rows.y[chosen], weights=weights, share=share, errors=errors)


def calibrate(
    sample: Sample, posterior: Posterior, settings: Settings, inputs: list[Input]
) -> Calibration:
    """Compare the errors on unseen rows with those that the posterior expects."""
    if len(errors := sample["errors"]):
        # This many rows far outnumber the kernel's parameters, so tuning hardly flatters them.
        variances = posterior.leave_one_out_variance() + posterior.noise
    else:
        errors, variances = _cross_validate(sample, settings, inputs)
    tried = ~np.isnan(errors)
    y, weights, unit = sample["y"], sample["weights"], np.ptp(sample["y"]) or 1.0
    spread = np.average(((y - np.average(y, weights=weights)) / unit) ** 2, weights=weights)
    missed = np.average((errors[tried] / unit) ** 2, weights=weights[tried])
    scores = np.abs(errors / np.sqrt(variances))[tried]
    scale = _conformal_bound(scores) / float(special.ndtri((1 + _COVERAGE) / 2))
    return Calibration(
        scale=scale,
        index_scale=max(scale, float(np.hypot.reduce(scores) / np.sqrt(len(scores)))),
        q2=float(1 - missed / spread) if spread else 0.0,
    )


def _cross_validate(sample: Sample, settings: Settings, inputs: list[Input]) -> Floats:
    """Return each row's error and its expected variance, or NaN, under a model fitted without it.

    The tuning is repeated too, since errors with the kernel held fixed can flatter tenfold.
    """
    X, y, weights = sample["X"], sample["y"], sample["weights"]
    results, folds = np.full((2, len(y)), np.nan), held_out_units(X) % _N_FOLDS
    for fold in range(min(_N_FOLDS, len(y), -(-_N_FOLDS * _ENOUGH // len(y)))):
        held = folds == fold
        rows = training_rows(X[~held], y[~held], weights[~held])
        fit = fit_rows(settings, inputs, rows, Progress(0, verbose=False))
        errors = y - fit.predict(X)
        ridge = fit.loss.ridge(errors[~held])
        with blas_threads(len(rows.y)):
            posterior = Posterior(fit.basis, X[~held], weights[~held], ridge)
            results[:, held] = errors[held], posterior.variance(X[held]) + posterior.noise
    return results


def _conformal_bound(scores: Floats) -> float:
    """Return the score that one more exceeds with a chance of 5%, or the largest of too few."""
    rank = int(np.ceil(_COVERAGE * (len(scores) + 1)))
    return float(np.sort(scores)[min(rank, len(scores)) - 1])
