"""The rows that a model keeps for its uncertainty, and what its errors on unseen rows say."""

from typing import NotRequired, TypedDict

import numpy as np
from scipy import special

from .._runtime import Progress, blas_threads
from .._solver import MAX_DENSE_ROWS
from .._typing import Floats, Mask
from .._validation import Rows, training_rows
from ..kernels._basis import Basis
from ._distributions import Input
from ._fitting import Fit, Settings, fit_rows
from ._posterior import Posterior
from ._replicates import held_out_units

_N_FOLDS = 5
# Folds stop once they have held out this many rows.
_ENOUGH = 1000
_COVERAGE = 0.95
# A kernel expects smaller errors at rows that it was tuned on. Up to this factor that is usual, and
# the folds' scale covers it.
_USUAL_SURENESS = 1.5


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
        rows = fit.observed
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
        errors, variances, claimed = _cross_validate(sample, posterior, settings, inputs)
        variances /= _caution(variances, claimed) ** 2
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


def _cross_validate(
    sample: Sample, whole: Posterior, settings: Settings, inputs: list[Input]
) -> Floats:
    """Return each row's error and its expected variance, or NaN, under a model fitted without it.

    The tuning is repeated too, since errors with the kernel held fixed can flatter tenfold. Third
    comes the variance that the kernel of the whole fit expects, given the same rows.
    """
    X, y, weights = sample["X"], sample["y"], sample["weights"]
    results, folds = np.full((3, len(y)), np.nan), held_out_units(X) % _N_FOLDS
    for fold in range(min(_N_FOLDS, len(y), -(-_N_FOLDS * _ENOUGH // len(y)))):
        held = folds == fold
        rows = training_rows(X[~held], y[~held], weights[~held])
        fit = fit_rows(settings, inputs, rows, Progress(0, verbose=False))
        errors = y - fit.predict(X)
        ridge = fit.loss.ridge(errors[~held])
        with blas_threads(len(rows.y)):
            own = _expected_variance(fit.basis, ridge, sample, held)
            claimed = _expected_variance(whole.basis, whole.ridge, sample, held)
        results[:, held] = errors[held], own, claimed
    return results


def _expected_variance(basis: Basis, ridge: float, sample: Sample, held: Mask) -> Floats:
    """Return the variance of an observation at each held row, given the other rows."""
    posterior = Posterior(basis, sample["X"][~held], sample["weights"][~held], ridge)
    return posterior.variance(sample["X"][held]) + posterior.noise


def _caution(tested: Floats, claimed: Floats) -> float:
    """Return how far to widen the band of a kernel that is surer than those the folds tested.

    With barely enough rows for a rich form, the folds stay stiff and honest, and so miss the rich
    form's overconfidence. Most of its claim is real, so the whole ratio would be far too much. On
    test functions, the shortfall grows about as its logarithm.
    """
    log_sureness = float(np.nanmean(np.log(tested / claimed))) / 2
    return 1 + max(0.0, log_sureness - float(np.log(_USUAL_SURENESS)))


def _conformal_bound(scores: Floats) -> float:
    """Return the score that one more exceeds with a chance of 5%, or the largest of too few."""
    rank = int(np.ceil(_COVERAGE * (len(scores) + 1)))
    return float(np.sort(scores)[min(rank, len(scores)) - 1])
