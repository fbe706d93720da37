"""The rows that a model keeps for its uncertainty, and what its errors on unseen rows say."""

from typing import Any, NotRequired, TypedDict

import numpy as np

from ..._anova import FullKernel
from ..._inputs import N_FOLDS, Input, held_out_units, training_rows, two_sided_score
from ..._runtime import Progress, blas_threads
from ..._typing import Floats, Indices, Mask
from .._fitting import Settings, fit_rows
from .._large_table import MAX_KERNEL_ROWS
from .._modes import Modes
from .._noise import Line, learn_noise, noise_factors
from .._posterior import FeaturePosterior, KernelPosterior, Posterior, with_replicates

# The share of unseen rows that the band is scaled to hold.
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
    origin: NotRequired[Indices]
    """The position of each row in the caller's data. Format 2 lacks this."""
    precisions: NotRequired[Floats]
    """Where the noise varies, the factor that the fit put on each weight."""
    residuals: NotRequired[Floats]
    """Of a large table, as `with_replicates` gives them."""
    errors: NotRequired[Floats]
    """Of a large table in format 2: each row's leave-one-out error."""


class Calibration(TypedDict):
    """The factor from the posterior's standard deviations to the units of the target."""

    scale: float
    index_scale: NotRequired[float]
    """An index feels the mean squared error, even that of a few rows. Format 2 lacks this."""
    shape: NotRequired[list[list[Any]]]
    """The lines of a further factor for predictions, if the noise varies."""


def kept_sample(fitted: Modes) -> tuple[list[Sample], Floats]:
    """Return the rows to keep, with each mode as their target, and the outputs at them."""
    is_large = fitted.modes[0].fit.svr.posterior is not None
    rows = fitted.rows if is_large else fitted.observed
    chosen = np.random.default_rng(0).permutation(len(rows.y))[:MAX_KERNEL_ROWS]
    kept, samples = rows.take(chosen), []
    share = float(kept.weights.sum() / rows.weights.sum())
    for mode in fitted.modes:
        X, y, weights, origin = fitted.projected(kept, mode)
        samples.append(Sample(X=X, y=y, weights=weights, share=share, origin=origin))
        if (precisions := mode.fit.precisions) is not None:
            samples[-1]["precisions"] = precisions[fitted.rows.places_of(kept)]
        if is_large:
            residuals = with_replicates(mode.fit.weighted(rows), mode.fit.svr.errors)
            samples[-1]["residuals"] = residuals[chosen]
    return samples, kept.y


def fit_weights(sample: Sample) -> Floats:
    """Return the weights that the rows had in the solve."""
    return sample["weights"] * sample.get("precisions", 1.0)


def held_out_errors(
    sample: Sample, posterior: Posterior, settings: Settings, inputs: list[Input]
) -> Floats:
    """Return the error at each row, were it unseen, and the variance that the posterior expects."""
    if isinstance(posterior, FeaturePosterior):
        # This many rows far outnumber the kernel's parameters, so tuning hardly flatters them.
        return np.array(posterior.held_out(sample["X"], sample["residuals"]))
    if len(sample.get("errors", ())):
        return np.array([sample["errors"], posterior.leave_one_out_variance() + posterior.noise])
    errors, variances, claimed = _cross_validate(sample, posterior, settings, inputs)
    return np.array([errors, variances / _caution(variances, claimed) ** 2])


def calibrate(scores: Floats) -> Calibration:
    """Return the factors for errors that are these multiples of their expected size, or NaN."""
    scores = np.abs(scores[~np.isnan(scores)])
    scale = _conformal_bound(scores) / two_sided_score(_COVERAGE)
    root_mean_square = float(np.hypot.reduce(scores) / np.sqrt(len(scores)))
    return Calibration(scale=scale, index_scale=max(scale, root_mean_square))


def with_noise_shape(
    calibration: Calibration, inputs: list[Input], X: Floats, predicted: Floats, scores: Floats
) -> Calibration:
    """Add the shape of the scores, which may be flat, at the level that keeps their coverage."""
    X, predicted, scores = (each[~np.isnan(scores)] for each in (X, predicted, scores))
    shape = learn_noise(inputs, X, predicted, scores) or [Line(0, np.zeros(1), np.zeros(1))]
    scale = calibrate(scores / noise_factors(shape, X, predicted))["scale"]
    if not scale > 0:
        return calibration
    first = Line(*shape[0][:2], shape[0].values + np.log(scale) - np.log(calibration["scale"]))
    return {**calibration, "shape": [list(line) for line in (first, *shape[1:])]}


def _cross_validate(
    sample: Sample, whole: KernelPosterior, settings: Settings, inputs: list[Input]
) -> Floats:
    """Return each row's error and its expected variance, or NaN, under a model fitted without it.

    The tuning is repeated too, since errors with the kernel held fixed can flatter tenfold. Third
    comes the variance that the kernel of the whole fit expects, given the same rows.
    """
    X, y, weights = sample["X"], sample["y"], sample["weights"]
    inputs = [own.with_observations(x, weights) for own, x in zip(inputs, X.T, strict=True)]
    results, folds = np.full((3, len(y)), np.nan), held_out_units(X) % N_FOLDS
    for fold in range(min(N_FOLDS, len(y))):
        held = folds == fold
        rows = training_rows(X[~held], y[~held], weights[~held])
        fit = fit_rows(settings, inputs, rows, Progress(0, verbose=False), is_final=False)
        errors = y - fit.predict(X)
        ridge = fit.loss.ridge(errors[~held])
        with blas_threads(len(rows.y)):
            own = _expected_variance(fit.svr.surrogate.kernel, ridge, sample, held)
            claimed = _expected_variance(whole.kernel, whole.ridge, sample, held)
        results[:, held] = errors[held], own, claimed
    return results


def _expected_variance(kernel: FullKernel, ridge: float, sample: Sample, held: Mask) -> Floats:
    """Return the variance of an observation at each held row, given the other rows."""
    posterior = KernelPosterior(kernel, sample["X"][~held], fit_weights(sample)[~held], ridge)
    return posterior.variance(sample["X"][held]) + posterior.noise


def _caution(tested: Floats, claimed: Floats) -> float:
    """Return how far to widen the band of a kernel that is surer than those the folds tested.

    With barely enough rows for a rich form, the folds stay stiff and honest, and so miss the rich
    form's overconfidence. Most of its claim is real, so the whole ratio would be far too much. On
    test functions, the shortfall grows about as its logarithm, and faster at first.
    """
    log_sureness = float(np.nanmean(np.log(tested / claimed))) / 2
    excess = max(0.0, log_sureness - float(np.log(_USUAL_SURENESS)))
    return 1 + min(3 * excess, 1 + excess)


def _conformal_bound(scores: Floats) -> float:
    """Return the score that one more exceeds with a chance of 5%, or the largest of too few."""
    rank = int(np.ceil(_COVERAGE * (len(scores) + 1)))
    return float(np.sort(scores)[min(rank, len(scores)) - 1])
