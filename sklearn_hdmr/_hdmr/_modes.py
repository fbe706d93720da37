"""The columns of y as mixtures of the few targets that are worth fitting, the modes.

Many outputs that are alike, as along a curve, share their principal components. Each is scaled by
its range, so units do not matter, and a rare large value does not take over a mode. Few outputs, or
those like no other, are fitted alone, since mixing would blend unrelated functions.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats, Indices, Mask
from .._inputs import Input, Rows, observations
from .._runtime import Progress, blas_threads
from ._fitting import Fit, Settings, fit_rows
from ._kernel_model import warped_gaussian
from ._tuning import MAX_UNSCREENED

# Mixing takes about as long as this many fits.
_FEW_OUTPUTS = 8
# An output is fitted alone if 1 − r² with its closest output exceeds both _APART and
# _APART_RATIO times the median, or if all its r are within _CHANCE_Z standard errors of 0.
_APART, _APART_RATIO, _CHANCE_Z = 0.2, 10.0, 4.0
# A field can have more outputs than can be compared in pairs, or than can be fitted alone.
_MAX_COMPARED, _MAX_ALONE = 2048, 64
# The number of leading modes, for which all forms of kernel are always searched.
_N_LEADING = 2
# Modes are added until each output's remaining variance is _NEGLIGIBLE times its squared error, or
# until _PATIENCE modes in a row are noise, with a held-out R² below _NOISE_R2.
_NEGLIGIBLE, _PATIENCE, _NOISE_R2 = 0.1, 2, 0.1


class Mode(NamedTuple):
    """The fit to the target (y − centres) @ direction."""

    fit: Fit
    settings: Settings
    direction: Floats
    loadings: Floats
    is_leading: bool


class Modes(NamedTuple):
    """y is about centres + Σ fit × loadings."""

    modes: list[Mode]
    centres: Floats
    rows: Rows
    observed: Rows
    """The separate observations among the rows."""

    def projected(self, rows: Rows, mode: Mode) -> Rows:
        """Return the rows with the mode as their target."""
        return _projected(rows, self.centres, mode.direction)

    def leading(self) -> list[tuple[Fit, Rows]]:
        """Return the fit of each leading mode, and the weighted rows with that mode as y."""
        leading = (mode for mode in self.modes if mode.is_leading)
        return [(mode.fit, mode.fit.weighted(self.projected(self.rows, mode))) for mode in leading]

    def dual_solution(self) -> tuple[Indices, Floats]:
        """Return the support vectors' positions in the caller's data, and each mode's weights."""
        origins = [self.rows.origin[mode.fit.svr.support] for mode in self.modes]
        support = np.unique(np.concatenate(origins))
        coef = np.zeros((len(self.modes), len(support)))
        for mode_coef, origin, mode in zip(coef, origins, self.modes, strict=True):
            mode_coef[support.searchsorted(origin)] = mode.fit.svr.solution.coef
        return support, coef

    def errors(self) -> Floats:
        """Return each output's leave-one-out error at each row, or a large table's residual."""
        loadings = np.array([mode.loadings for mode in self.modes])
        fitted = [self.projected(self.rows, mode).y - mode.fit.svr.errors for mode in self.modes]
        return self.rows.y - self.centres - np.transpose(fitted) @ loadings


def fit_modes(
    settings: Settings,
    inputs: list[Input],
    rows: Rows,
    progress: Progress,
    observed: Rows | None = None,
) -> Modes:
    """Fit a 2-D target. `observed` are the observations among the rows, if the caller has them."""
    observed = observed or observations(rows)
    # A loss that the caller gives is in the units of each output.
    is_mixed = _alike(observed) & (settings.C is None and settings.epsilon is None)
    medians, shares = np.median(observed.y, axis=0), observed.weights / observed.weights.sum()
    centres = is_mixed * (medians + shares @ (observed.y - medians))
    fitted = partial(_fit_along, inputs, rows, observed, progress, {})
    modes = _principal_modes(
        settings,
        observed._replace(y=(observed.y - centres) * is_mixed),
        rows.weights,
        lambda settings, direction: fitted(settings, centres, direction),
    )
    if modes is None:
        modes, is_mixed = [], is_mixed & (np.ptp(rows.y, axis=0) == 0)
        centres *= is_mixed
    units = (np.flatnonzero(~is_mixed)[:, None] == np.arange(len(centres))).astype(float)
    fits = progress.map("outputs", [partial(fitted, settings, centres, unit) for unit in units])
    modes += [Mode(fit, settings, unit, unit, True) for fit, unit in zip(fits, units, strict=True)]
    return Modes(modes, centres, rows, observed)


def _fit_along(
    inputs: list[Input],
    rows: Rows,
    observed: Rows,
    progress: Progress,
    cache: dict[Any, Any],
    settings: Settings,
    centres: Floats,
    direction: Floats,
) -> Fit:
    progress.restart()
    projected, separate = (_projected(part, centres, direction) for part in (rows, observed))
    return fit_rows(settings.along(direction), inputs, projected, progress, separate, cache=cache)


def _principal_modes(
    settings: Settings, centred: Rows, weights: Floats, fitted: Callable[[Settings, Floats], Fit]
) -> list[Mode] | None:
    """Return the principal components that are worth a fit, or None if mixing saves too little.

    After the leading ones, a single search for a plain kernel usually does as well as the search of
    all forms. The full search is kept for a mode whose error would exceed that of all earlier modes
    together, for as long as it halves the plain kernel's error.
    """
    (n_rows, n_inputs), ranges = centred.X.shape, np.ptp(centred.y, axis=0)
    scales = np.divide(1, ranges, out=np.zeros_like(ranges), where=ranges > 0)
    scaled = np.sqrt(centred.weights / centred.weights.sum())[:, None] * centred.y * scales
    rest, misfit, n_noise = np.square(scaled).sum(axis=0), np.zeros(len(ranges)), 0
    has_shortcut = isinstance(settings.kernel, str) and n_inputs <= MAX_UNSCREENED
    plain, n_mixed = settings._replace(kernel=warped_gaussian()), np.count_nonzero(ranges)
    # Akaike's correction of the plain kernel's error, for two tuned parameters per input.
    optimism = np.exp(4 * n_inputs / n_rows)

    modes: list[Mode] = []
    search_pays, is_exact = True, settings.noise is not None and not any(settings.noise)
    for number, (variance, axis) in enumerate(_principal_axes(scaled)):
        is_leading, trials = number < _N_LEADING, []
        for tried in (plain, settings) if has_shortcut and not is_leading else (settings,):
            fit = fitted(tried, axis * scales)
            error = np.average(fit.svr.errors**2, weights=weights)
            error *= optimism if tried is plain else 1
            trials.append((error, Mode(fit, tried, axis * scales, axis * ranges, is_leading)))
            if min(error, variance) < misfit.sum() or not search_pays:
                break
        error, mode = min(trials, key=lambda trial: trial[0])
        if len(trials) > 1:
            search_pays = bool(2 * error < trials[0][0])
        n_noise = n_noise + 1 if error > (1 - _NOISE_R2) * variance and not is_exact else 0
        if is_leading or not n_noise:
            modes.append(mode)
        rest, misfit = rest - variance * axis**2, misfit + min(error, variance) * axis**2
        negligible = (0 if is_exact else _NEGLIGIBLE) * misfit + 1e-15
        if n_noise == _PATIENCE or (rest <= negligible).all():
            break
        if n_mixed <= min(2 * len(modes), _MAX_ALONE):
            return None
    return modes


def _projected(rows: Rows, centres: Floats, direction: Floats) -> Rows:
    # An output that has no part in the mode must not bring in its NaN.
    used = direction != 0
    gradients = None if rows.gradients is None else rows.gradients[..., used] @ direction[used]
    return rows._replace(y=(rows.y - centres) @ direction, gradients=gradients)


def _alike(rows: Rows) -> Mask:
    """Tell which outputs to mix. Constant ones go along, at no cost, if any others do."""
    ranges = np.ptp(rows.y, axis=0)
    is_alike = varies = ranges > 0
    if _FEW_OUTPUTS < varies.sum() <= _MAX_COMPARED:
        scaled = (rows.y[:, varies] - rows.y[0, varies]) / ranges[varies]
        correlation = np.corrcoef(scaled.T) - np.eye(varies.sum())
        closest = np.square(correlation).max(axis=0)
        is_apart = 1 - closest > max(_APART, _APART_RATIO * np.median(1 - closest))
        is_alike = varies.copy()
        is_alike[varies] = ~is_apart & (closest > min(_CHANCE_Z**2 / len(scaled), 1 - _APART))
    if rows.gradients is not None:
        # A mode has only the derivatives that all its outputs know.
        is_lacking = np.isnan(rows.gradients)
        is_alike = is_alike & ~is_lacking[is_lacking.mean(axis=2) < 0.5].any(axis=0)
    if np.sum(varies & ~is_alike) > _MAX_ALONE:
        is_alike = varies
    return (is_alike | ~varies) & (is_alike.sum() > _FEW_OUTPUTS)


def _principal_axes(scaled: Floats) -> Iterator[tuple[float, Floats]]:
    """Yield the variance along each principal axis of the rows, and that axis."""
    used = scaled.any(axis=0)
    with blas_threads(min(scaled.shape)):
        _, singular_values, axes = np.linalg.svd(scaled[:, used], full_matrices=False)
    for singular_value, vector in zip(singular_values, axes, strict=True):
        axis = np.zeros(scaled.shape[1])
        axis[used] = vector * np.sign(vector[np.abs(vector).argmax()])
        yield float(singular_value**2), axis
