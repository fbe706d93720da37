"""Channels that miss different cells: each is predicted from the others, and the rest is a signal.

A factor model relates the changes of the channels over the depth of a typical gap. A model of
their levels would relate any two channels that drift.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._runtime import memory_blocks
from .._typing import Floats
from ._neighbours import Neighbours

# The most factors, and the rounds of imputation in learning them
_MAX_FACTORS, _N_ROUNDS = 16, 12
# The factors are learned from a sample of min(_SAMPLE, _SAMPLE_A_ROW × n) rows.
_SAMPLE, _SAMPLE_A_ROW = 4096, 2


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
    """Predict every cell of Y without its own value. Neighbouring rows must be near each other."""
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
