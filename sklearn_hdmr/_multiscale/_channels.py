"""The columns of a 2-D target: the few signals that are worth fitting, and their missing cells."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._arrays import Floats, Mask, memory_blocks
from .._inputs import Rows
from ._neighbours import Neighbours

# Channels are mixed if that leaves at most this share of them to fit.
_SAVING = 0.7
# Modes that look like noise as a whole, and are fitted in case they hold a faint or local feature.
_SPARE_MODES = 2
# A mode with less than this share of the first one's power is round-off.
_ROUND_OFF = 1e-14
# A mode is signal if its power exceeds its roughness × (1 + _SMOOTHER / √n), or the
# Marchenko–Pastur edge of the noise × (1 + _BEYOND / √n).
_SMOOTHER, _BEYOND = 10, 3
# The sampling variance of the log of a channel's measured noise is taken to be this / n.
_CHANCE = 1.4
# The most factors, and the rounds of imputation in learning them
_MAX_FACTORS, _N_ROUNDS = 16, 12
# The factors are learned from a sample of min(_SAMPLE, _SAMPLE_A_ROW × n) rows.
_SAMPLE, _SAMPLE_A_ROW = 4096, 2


class ChannelModes(NamedTuple):
    """Y is `offsets` + `modes` @ `loadings`, plus a rest. Each mode has unit variance."""

    modes: Floats
    loadings: Floats
    offsets: Floats
    rest: Floats
    """The standard deviation of what the modes leave of each channel."""
    noise: Floats | None
    """The standard deviation of each mode's noise, where the user has stated the channels'."""


def observe(
    points: Floats, rows: Rows, covariates: Floats | None = None
) -> tuple[Neighbours, Floats]:
    """Return the separate observations among the rows at these points, and their channels."""
    if points.shape[1] > 1:
        # Rounded far below the spacing, so that a field in other units takes the very same path.
        gaps = np.diff(np.unique(points[:, 0]))
        step = 2.0 ** (np.frexp(np.median(gaps) if len(gaps) else 1.0)[1] - 20)
        points = np.rint(points / step) * step
    rows = Rows(points, rows.y, rows.weights, np.arange(len(points))).with_ties_restored()
    Y = rows.y.reshape(len(rows.y), -1)
    # Rows that agree in a random blend of the channels agree in all of them.
    blend = np.random.default_rng(0).uniform(1, 2, Y.shape[1])
    summary = np.nan_to_num((Y - np.nanmin(Y, axis=0)) / _ranges(Y)) @ blend
    data = Neighbours.of_observations(rows._replace(y=summary, origin=np.arange(len(Y))))
    Y, data.origin = Y[data.origin], rows.origin[data.origin]
    if covariates is not None:
        data.covariates = covariates[data.origin]
    return data, Y


def mixture(
    data: Neighbours, Y: Floats, noise: Floats | None = None, rough: Floats | None = None
) -> ChannelModes:
    """Return the principal modes of Y in units of its noise, or the channels if that saves little.

    Without a stated `noise`, each channel's is its roughness: `rough`, or else measured from Y.
    """
    (n_rows, n_channels), ranges = Y.shape, _ranges(Y)
    offsets = Y[0] + data.counts @ (Y - Y[0]) / data.counts.sum()
    Y = (Y - offsets) / ranges
    sizes = np.sqrt(data.counts @ Y**2 / data.counts.sum())
    sizes[sizes == 0] = 1
    noise = None if noise is None else noise / ranges
    separate = ChannelModes(
        Y / sizes,
        np.diag(sizes * ranges),
        offsets,
        np.zeros(n_channels),
        None if noise is None else noise / sizes,
    )
    if n_channels == 1:
        return separate

    rough = np.sqrt(data.roughness(Y)) if rough is None else rough / ranges
    measured = _pooled(rough + 1e-7 * sizes, ranges, n_rows)
    units = measured if noise is None else noise
    _, singular, directions = np.linalg.svd(np.sqrt(data.counts)[:, None] * Y / units, False)
    modes, powers = (Y / units) @ directions.T, singular**2 / data.counts.sum()
    roughness = data.roughness(modes)
    # A mode holds signal if it is smoother than noise, or beyond the Marchenko–Pastur edge.
    is_signal = is_smooth(powers, roughness, n_rows)
    is_signal |= powers > (1 + np.sqrt(n_channels / n_rows)) ** 2 * (1 + _BEYOND / np.sqrt(n_rows))
    is_signal &= (is_resolved := powers > _ROUND_OFF * powers[0])
    n_modes = int(np.flatnonzero(is_signal).max(initial=0)) + 1
    if n_modes > _SAVING * n_channels or not powers[0]:
        return separate
    kept = np.flatnonzero(is_resolved[: n_modes + _SPARE_MODES])
    sizes = np.sqrt(powers[kept])
    # Each direction has been bent toward the noise, which inflates its mode by this share.
    noise_shares = np.minimum(roughness[kept], 1) / powers[kept]
    inflation = np.minimum((n_channels - 1) / n_rows * noise_shares, 1)
    loadings = (sizes * (1 - inflation))[:, None] * directions[kept] * units
    modes = modes[:, kept] / sizes
    rest = np.sqrt(data.counts @ (Y - modes @ loadings) ** 2 / data.counts.sum())
    if noise is not None:
        rest = np.sqrt(np.maximum(noise**2 - (loadings**2).T @ sizes**-2, 0))
    return ChannelModes(
        modes, loadings * ranges, offsets, rest * ranges, None if noise is None else 1 / sizes
    )


def is_smooth(powers: Floats | float, roughness: Floats | float, n_rows: int) -> Mask:
    """Tell which signals of these mean squares are smoother than white noise."""
    return np.asarray(powers > roughness * (1 + _SMOOTHER / np.sqrt(n_rows)))


def _ranges(Y: Floats) -> Floats:
    ranges = np.nanmax(Y, axis=0) - np.nanmin(Y, axis=0)
    return np.where(ranges > 0, ranges, 1.0)


def _pooled(noise: Floats, ranges: Floats, n_rows: int) -> Floats:
    """Shrink the noise levels toward each other, as far as chance explains their spread."""
    logarithms = np.log(noise) + np.log(ranges)
    deviations = logarithms - logarithms.mean()
    return noise * np.exp(-deviations * min(1, _CHANCE / n_rows / (deviations.var() or 1.0)))


class Predicted(NamedTuple):
    """What the other channels at its row say of each cell."""

    values: Floats
    variances: Floats
    """The error variance of each cell, over the mean square of its channel's changes."""


def channels(data: Neighbours, Y: Floats) -> Iterator[Neighbours]:
    """Yield each channel, as the target of the rows that have it. Its `origin` is in `data`."""
    for y in Y.T:
        channel = data.with_target(y)
        channel.origin = np.arange(len(y))
        yield channel.part(~np.isnan(y)) if np.isnan(y).any() else channel


def from_other_channels(Y: Floats) -> Predicted:
    """Predict every cell of Y without its own value. Neighbouring rows must be near each other.

    A factor model relates the changes of the channels over the depth of a typical gap. A model of
    their levels would relate any two channels that drift.
    """
    index, is_missing = np.arange(len(Y))[:, None], np.isnan(Y)
    after = np.minimum.accumulate(np.where(is_missing, len(Y), index)[::-1])[::-1]
    lag = int(np.clip((after - index)[is_missing].mean(), 1, max(len(Y) // 8, 1)))
    centres, ranges = np.nanmean(Y, axis=0), np.nanmax(Y, axis=0) - np.nanmin(Y, axis=0)
    Y = (Y - centres) / np.where(ranges, ranges, 1)
    # The channels get equal shares of the sample. A row is paired with a later one of its channel.
    size, n_seen = min(_SAMPLE, _SAMPLE_A_ROW * len(Y)), np.sum(~is_missing, axis=0)
    columns = np.arange(size) % Y.shape[1]
    ranks = (np.arange(size) * n_seen[columns]) // size
    rows = np.argsort(is_missing, axis=0, kind="stable")[ranks, columns]
    later = after[np.minimum(rows + lag, len(Y) - 1), columns]
    changes = Y[np.where(later < len(Y), later, rows)] - Y[rows]
    counts = np.sum(~np.isnan(changes), axis=0)
    units = np.sqrt(np.nansum(changes**2, axis=0) / counts.clip(1))
    Y, changes = (array / np.where(units, units, 1) for array in (Y, changes))
    loadings, noise = _factors(changes)
    # The mean of a channel's own rows is not that of all rows.
    sample, offsets = Y[rows], np.zeros(Y.shape[1])
    for _ in range(_N_ROUNDS):
        expected = _left_out(sample - offsets, loadings, noise).values + offsets
        offsets = np.where(np.isnan(sample), expected, sample).mean(axis=0)
    values, variances = _left_out(Y - offsets, loadings, noise)
    return Predicted(centres + (values + offsets) * units * ranges, variances)


def _factors(Y: Floats) -> tuple[Floats, float]:
    """Return the loadings and the noise of probabilistic PCA, for columns of unit variance."""
    (n_rows, n_channels), is_missing = Y.shape, np.isnan(Y)
    count = max(min(n_channels - 1, n_rows // (4 * _SAMPLE_A_ROW), _MAX_FACTORS), 1)
    guess = Predicted(np.zeros_like(Y), np.ones_like(Y))
    for _ in range(_N_ROUNDS):
        filled = np.where(is_missing, guess.values, Y)
        # These rows restore the variance that a guess lacks.
        padding = np.diag(np.sqrt(np.sum(guess.variances * is_missing, axis=0)))
        table = np.r_[filled, padding if n_channels < n_rows else padding[:0]] / np.sqrt(n_rows)
        _, sizes, axes = randomized_svd(table, count, n_iter=2, random_state=0)
        noise = max((np.vdot(table, table) - sizes @ sizes) / (n_channels - count), 1e-8)
        loadings = np.sqrt((sizes**2 - noise).clip(0))[:, None] * axes
        guess = _left_out(Y, loadings, noise)
    return loadings, noise


def _left_out(Y: Floats, loadings: Floats, noise: float) -> Predicted:
    """Return the conditional moments of each cell of a centred Y, given the rest of its row."""
    count, found = len(loadings), Predicted(np.empty_like(Y), np.empty_like(Y))
    pairs = (loadings[:, None] * loadings).reshape(count**2, -1)
    for rows in memory_blocks(len(Y), count**2 + Y.shape[1], 2**20):
        is_seen, y = ~np.isnan(Y[rows]), np.nan_to_num(Y[rows])
        inverse = np.linalg.inv(
            (is_seen @ pairs.T).reshape(-1, count, count) + noise * np.eye(count)
        )
        fitted = np.matvec(inverse, y @ loadings.T) @ loadings
        leverage = inverse.reshape(len(y), -1) @ pairs
        free = np.where(is_seen, 1 - leverage, 1).clip(noise / Y.shape[1])
        found.values[rows] = y - (y - fitted) / free
        found.variances[rows] = noise * np.where(is_seen, 1 / free, 1 + leverage)
    return found
