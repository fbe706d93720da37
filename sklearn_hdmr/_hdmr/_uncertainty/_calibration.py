"""The rows that a model keeps for its uncertainty, and its calibration on held-out errors."""

from collections.abc import Callable
from functools import partial
from typing import Any, NotRequired, TypedDict, cast

import numpy as np
from scipy import stats

from ..._anova import FullKernel
from ..._arrays import Floats, Indices, Mask
from ..._inputs import N_FOLDS, Input, Rows, held_out_units, training_rows, two_sided_score
from ..._runtime import Progress, blas_threads
from .._fitting import Settings, fit_rows
from .._large_table import MAX_KERNEL_ROWS
from .._modes import Modes
from .._noise import Line, as_if_complete, learn_noise, noise_factors
from .._processes import FeatureProcess, KernelProcess, Process, with_replicates
from .._stencil import Stencil

# The share of unseen rows that the band is scaled to hold.
_COVERAGE = 0.95
# The full fit may find a richer kernel than any fold, and claim a smaller variance than the folds
# tested. The folds' variances are then scaled down to that claim, except for this share of them.
_FOLD_VARIANCE_SHARE = 0.1
# Any kernel's variance is smaller by about this factor at the rows that it was tuned on.
_USUAL_OPTIMISM = 1.5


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
    gradients: NotRequired[Floats]
    residuals: NotRequired[Floats]
    """Of a large table, as `with_replicates` gives them."""
    errors: NotRequired[Floats]
    """Of a large table in format 2: each row's leave-one-out error."""


class Calibration(TypedDict, total=False):
    """Factors from a process's standard deviations to its target's. Empty until calibrated."""

    scale: float
    shape: list[list[Any]]
    """The `Line`s of a further factor on the deviations, if the size of the errors varies."""
    lacking: float
    """The part of a missing input's effect that shows in the errors."""
    aliases: list[Any]
    """As `find_aliases` returns them. Formats 2 and 3 lack `aliases` and `lacking`."""


def kept_sample(fitted: Modes) -> tuple[list[Sample], Floats]:
    """Return the rows to keep, with each mode as their target, and the outputs at them."""
    is_large = fitted.modes[0].fit.svr.process is not None
    rows = fitted.rows if is_large else fitted.observed
    chosen = np.random.default_rng(0).permutation(len(rows.y))[:MAX_KERNEL_ROWS]
    kept, samples = rows.take(chosen), []
    share = float(kept.weights.sum() / rows.weights.sum())
    for mode in fitted.modes:
        X, y, weights, origin, gradients = fitted.projected(kept, mode)
        samples.append(Sample(X=X, y=y, weights=weights, share=share, origin=origin))
        if gradients is not None:
            samples[-1]["gradients"] = gradients
        if (precisions := mode.fit.precisions) is not None:
            samples[-1]["precisions"] = precisions[fitted.rows.places_of(kept)]
        if is_large:
            residuals = with_replicates(mode.fit.weighted(rows), mode.fit.svr.errors)
            samples[-1]["residuals"] = residuals[chosen]
    return samples, kept.y


def solved_rows(sample: Sample) -> Rows:
    """Return the rows, with the weights that they had in the solve."""
    weights = sample["weights"] * sample.get("precisions", 1.0)
    return Rows(sample["X"], sample["y"], weights, np.arange(len(weights)), sample.get("gradients"))


def part_of(sample: Sample, chosen: Mask) -> Sample:
    """Return some of the rows."""
    fields: Any = dict(sample)
    part = {key: value[chosen] if np.ndim(value) else value for key, value in fields.items()}
    return cast(Sample, part)


def folds_of(
    sample: Sample, process: Process, settings: Settings, inputs: list[Input]
) -> list[Callable[[], Floats]]:
    """Return the refits that calibration needs, each with a result for `held_out_errors`.

    They repeat the tuning too, since errors with the kernel held fixed can be ten times too small.
    A large table needs no refits, since its rows far outnumber the kernel's parameters.
    """
    if isinstance(process, FeatureProcess) or len(sample.get("errors", ())):
        return []
    X, weights, folds = sample["X"], sample["weights"], held_out_units(sample["X"]) % N_FOLDS
    inputs = [column.with_observations(x, weights) for column, x in zip(inputs, X.T, strict=True)]
    refit = partial(_refitted, sample, process.kernel, process.ridge, settings, inputs)
    return [partial(refit, folds == fold) for fold in np.unique(folds)]


def held_out_errors(sample: Sample, process: Process, folds: list[Floats]) -> Floats:
    """Return each row's held-out error, and the variance that the process expects of it."""
    if isinstance(process, FeatureProcess):
        return np.array(process.held_out(sample["X"], sample["residuals"]))
    if not folds:
        return np.array([sample["errors"], process.leave_one_out_variance() + process.noise])
    errors, tested, claimed = np.sum(folds, axis=0)
    ratio = min(_USUAL_OPTIMISM * stats.gmean(claimed / tested), 1)
    return np.array([errors, tested * (_FOLD_VARIANCE_SHARE + (1 - _FOLD_VARIANCE_SHARE) * ratio)])


def calibrated(
    held_out: Floats,
    lacking: Floats,
    sample: Sample,
    inputs: list[Input],
    predicted: Floats,
    noise: float,
) -> Calibration:
    """Return the factors with which a band covers the held-out errors, as their size varies.

    `lacking` is the size of the effects of each row's missing inputs.
    """
    share, variances = _missing_effect_share(held_out[0], lacking), held_out[1]
    errors = as_if_complete(held_out[0], share * lacking)
    # The variances hold a typical noise. The scale, which components use, takes each row's noise.
    scores, precisions = errors / np.sqrt(variances), sample.get("precisions", np.ones(1))
    ratios = 1 + np.minimum(noise / variances, 1) * (precisions.mean() / precisions - 1)
    scale = conformal_scale(scores / np.sqrt(ratios))
    # Replicates share the function's error, so each is kept with the chance noise / variance.
    is_kept = np.random.default_rng(0).random(len(scores)) < noise / variances
    is_kept[np.unique(held_out_units(X := sample["X"]), return_index=True)[1]] = True
    lines = learn_noise(inputs, X[is_kept], predicted[is_kept], scores[is_kept])
    first, *others = lines or [Line.flat()]
    level = conformal_scale(scores / noise_factors([first, *others], X, predicted))
    if not level > 0:
        return Calibration(scale=scale, lacking=share)
    first = first._replace(values=first.values + np.log(level) - np.log(scale))
    return Calibration(scale=scale, lacking=share, shape=[list(line) for line in (first, *others)])


def conformal_scale(scores: Floats) -> float:
    """Return the split-conformal quantile of |scores|, at most their maximum, as a normal std."""
    sizes = np.sort(np.abs(scores))
    rank = min(int(np.ceil(_COVERAGE * (len(sizes) + 1))), len(sizes))
    return float(sizes[rank - 1]) / two_sided_score(_COVERAGE)


def _missing_effect_share(errors: Floats, lacking: Floats) -> float:
    """Regress the squared errors on the squared effects, with one more row of slope 1."""
    if not (unit := lacking.max()):
        return 1.0
    spread = (lacking / unit) ** 2 - np.mean((lacking / unit) ** 2)
    return float(np.clip((spread @ (errors / unit) ** 2 + 1) / (spread @ spread + 1), 0, 4) ** 0.5)


def _refitted(
    sample: Sample,
    kernel: FullKernel,
    ridge: float,
    settings: Settings,
    inputs: list[Input],
    held: Mask,
) -> Floats:
    """Return the errors at the held rows, with zeros at the others, and two variances for each.

    The variances are under the fold's kernel and under the full fit's, given the other rows.
    """
    X, y, results = sample["X"], sample["y"], np.zeros((3, len(held)))
    rows = training_rows(X[~held], y[~held], sample["weights"][~held])
    if "gradients" in sample:
        rows = rows._replace(gradients=sample["gradients"][~held][rows.origin])
    stencil = Stencil.of(solved_rows(sample).take(~held), inputs)
    fit = fit_rows(settings, inputs, rows, Progress(0, verbose=False), is_final=False)
    errors = y - fit.predict(X)

    def expected(kernel: FullKernel, ridge: float) -> Floats:
        process = KernelProcess(kernel, stencil.X, stencil.weights, ridge, stencil.operator)
        return process.variance(X[held]) + process.noise

    with blas_threads(len(rows.y)):
        tested = expected(fit.svr.surrogate.kernel, fit.loss.ridge(errors[~held]))
        results[:, held] = errors[held], tested, expected(kernel, ridge)
    return results
