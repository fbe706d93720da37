"""Gross errors: rows of y that the other rows do not explain, and derivatives that contradict y.

No test can tell such a row from a rare event, so only `robust=True` acts on what this test finds.
"""

import numpy as np
from scipy import spatial, stats

from .._arrays import TINY, Floats, Indices, Mask, standardisation
from .._inputs import Input, Rows, given_positions, warn_of_far_rows
from .._runtime import Progress, warn_caller
from ._fitting import Fit, Settings, fit_rows
from ._modes import Modes, fit_modes
from ._noise import as_if_complete

# _BULK is the quantile of the errors that sets their scale. _FALSE_ALARM_RATE is the chance that a
# fit to Gaussian noise flags any row.
_BULK, _FALSE_ALARM_RATE = 0.8, 1e-4
# The number of nearest rows from which an outlier must differ.
_N_NEIGHBOURS = 8
# In standard deviations of y: an error too small to warn of, however exact the other rows are
_NEGLIGIBLE = 0.25
# The chance of a warning for errors whose tail follows a power law, and the least rows in a tail
_FALSE_WARNING_RATE, _LEAST_TAIL = 0.04, 12
# Each round finds the errors that larger ones were hiding.
_MAX_ROUNDS = 8
# A warning needs an RMS error with derivatives above this share of y's standard deviation, and an
# error without derivatives below this share of the error with them.
_ERROR_SHARE = 0.2
# With fewer runs, tuning alone can make them seem to predict each other.
_MIN_RUNS = 10


def fit_without_outliers(
    settings: Settings, inputs: list[Input], rows: Rows, progress: Progress
) -> Modes:
    """Return the fit to the rows that are outliers in no output.

    Outliers are found with the default settings, so that a tuned kernel that is passed back is
    fitted to the rows that it was tuned on.
    """
    defaults = Settings("auto", None, None, None, settings.link)
    for _ in range(_MAX_ROUNDS):
        modes, found = fit_modes(defaults, inputs, rows, progress), np.zeros(len(rows.y), bool)
        for fit, mode_rows in modes.leading():
            found |= outlying(fit, mode_rows, fit.svr.held_out_errors(mode_rows))[0]
        if not found.any():
            if settings == defaults:
                return modes
            break
        rows = rows.take(~found)
    return fit_modes(settings, inputs, rows, progress)


def outlying(fit: Fit, rows: Rows, residuals: Floats) -> tuple[Mask, Floats]:
    """Tell which rows of a fit are far from what the others predict, and return the errors.

    Each error is scaled to that of a typical row.
    """
    # A light row is expected to be noisy, but a heavy one may only have been repeated.
    trust = np.minimum(rows.weights / np.median(rows.weights), 1) ** 0.5
    sizes, lacking = np.abs(residuals - np.median(residuals)), np.zeros(len(residuals))
    if (is_missing := np.isnan(rows.X)).any():
        lacking = np.hypot.reduce(is_missing * fit.svr.surrogate.effect_sizes(rows.X), axis=1)
    errors = as_if_complete(trust * sizes, trust * lacking)
    threshold = stats.halfnorm.isf(_FALSE_ALARM_RATE / len(errors)) / stats.halfnorm.ppf(_BULK)
    found = (errors > threshold * np.quantile(errors, _BULK)) & (len(errors) > 2 * _N_NEIGHBOURS)
    if found.any():
        # Beside a jump or on a peak, errors are large too. But there the neighbours differ as much
        # among themselves, or have values like the row's y. Their highest and lowest values are
        # set aside, since those may be errors as well.
        around = np.sort(rows.y[_neighbours(fit, rows.X, found)], axis=1)
        low, high, y = around[:, 1], around[:, -2], rows.y[found]
        beyond = np.maximum(low - y, y - high)
        found[found] = (sizes[found] > high - low) & (beyond > sizes[found] / 2)
    return found, errors


def warn_of_outliers(modes: Modes, places: Indices) -> None:
    """Say which rows of the caller's data were kept, in spite of errors large enough to matter."""
    found = np.zeros(len(modes.rows.y), dtype=bool)
    for fit, rows in (leading := modes.leading()):
        # The ε-insensitive loss bounds the influence of a row by itself.
        if fit.loss.noise:
            is_far, errors = outlying(fit, rows, fit.svr.errors)
            tail = _end_of_tail(errors, _FALSE_WARNING_RATE / len(leading))
            is_far &= errors > tail
            is_far &= np.abs(fit.svr.errors) > _NEGLIGIBLE * standardisation(rows.y)[1]
            # If y has two values, the rarer is a flag and no outlier.
            found |= is_far & (len(np.unique(rows.y)) > 2)
    warn_of_far_rows(given_positions(found, places))


def _end_of_tail(errors: Floats, chance: float) -> float:
    """Return the size above which errors stand apart from their tail, however heavy it is.

    Under a power law, k times the gap below the k-th largest logarithm has the same exponential
    distribution for every k. So the gaps further down tell how large each can be by chance.
    """
    count = max(int((1 - _BULK) * len(errors)), _LEAST_TAIL)
    tail = np.sort(errors)[::-1][: count + 1]
    ranks = np.arange(1, len(tail))
    gaps, n_below = ranks * -np.diff(np.log(tail + TINY)), ranks[::-1] - 1
    below = gaps.sum() - gaps.cumsum()
    log_chances = -n_below * np.log1p(gaps / below.clip(TINY**0.5))
    is_apart = log_chances < np.log(chance / ranks / (ranks + 1))
    return float(tail[1:][is_apart].min(initial=np.inf))


def _neighbours(fit: Fit, X: Floats, chosen: Mask) -> Indices:
    """Return the nearest rows to the chosen ones, in ranks scaled by the inputs' effects."""
    sizes = fit.svr.surrogate.effect_sizes(X)
    working = list(fit.svr.surrogate.features.bases) or [0]
    ranks = stats.rankdata(np.nan_to_num(X[:, working], nan=np.inf), axis=0)
    points = ranks * (sizes[working] / (sizes.max() or 1.0))
    nearest = spatial.KDTree(points).query(points[chosen], _N_NEIGHBOURS + 1)[1]
    # Among tied rows, a row need not come first in its own list, nor be in it.
    is_self = nearest == np.flatnonzero(chosen)[:, None]
    return np.take_along_axis(nearest, np.argsort(is_self, kind="stable")[:, :-1], axis=1)


def warn_of_contradiction(fitted: Modes, inputs: list[Input]) -> None:
    """Name the likeliest culprit if the runs predict each other far better without derivatives."""
    if fitted.rows.gradients is None or len(fitted.rows.y) < _MIN_RUNS:
        return
    for mode in (mode for mode in fitted.modes if mode.is_leading):
        rows = fitted.projected(fitted.rows, mode)
        assert rows.gradients is not None
        unit = standardisation(rows.y)[1]
        if (error := np.std(mode.fit.svr.errors / unit)) < _ERROR_SHARE:
            continue
        settings, runs = mode.settings.along(mode.direction), rows._replace(gradients=None)
        plain = fit_rows(settings, inputs, runs, Progress(0, verbose=False), is_final=False).svr
        if np.std(plain.errors / unit) < _ERROR_SHARE * error:
            errors = (rows.gradients - plain.surrogate.gradient(rows.X)) * np.nanstd(rows.X, axis=0)
            name = inputs[np.nansum(np.abs(errors), axis=0).argmax()].name
            warn_caller(
                f"The gradients contradict y, most of all in {name!r}: the runs predict each other "
                "far better without them. Check their sign, units and order, or leave them out."
            )
            return
