"""Spikes: rows that neither their neighbours nor the signal's tones explain.

No test can tell such a row from a brief event, so only `robust=True` removes the spikes found.
"""

import numpy as np

from .._arrays import Floats, Indices, Mask
from .._inputs import given_positions, warn_of_far_rows
from ._channels import channels
from ._neighbours import Neighbours, Tail
from ._spectra import Cycles, find_cycles

# In standard deviations of the noise. Skewed noise often goes beyond _FAR.
_FAR, _WORTH_A_WARNING = 4.5, 9.0
# Each round finds the spikes that others were hiding.
_ROUNDS = 3
# A spike lies beyond its neighbours by _RANGES times their range. At an end of a signal, where a
# slope alone puts a row beyond them, that limit is multiplied by _AT_ENDS.
_RANGES, _AT_ENDS = 2.0, 2.5
# A peak moves a neighbour that is off by over _MOVED_DEVIATIONS × noise and _MOVED_SHARE × height.
# An adjacent row leans toward the peak if it is also off by over _LEANING_SHARE × height.
_MOVED_DEVIATIONS, _MOVED_SHARE, _LEANING_SHARE = 3, 0.03, 0.07
# More spikes than this are checked against the signal's tones.
_FEW_SPIKES = 3


def find_spikes(data: Neighbours, Y: Floats, least: float = _FAR) -> Indices:
    """Return the origins of the rows that have a spike in any channel."""
    found = np.zeros(len(Y), dtype=bool)
    for channel in (c for c in channels(data, Y) if np.ptp(c.y)):
        y = (channel.y - np.median(channel.y)) / np.ptp(channel.y)
        spikes = _lone_rows(channel, y, least)
        # Peaks that come back at a steady period predict each other.
        if spikes.sum() > _FEW_SPIKES and channel.X.shape[1] == 1 and np.ptp(channel.X):
            signal, place = channel.with_target(y).signal()
            waves = find_cycles(Cycles(signal), 1e-7).total()[place]
            spikes &= _lone_rows(channel, y - waves, least)
        found[channel.origin[spikes]] = True
    return data.origin[found]


def warn_of_spikes(data: Neighbours, Y: Floats, places: Indices) -> None:
    """Say which rows of the caller's data were kept although they are spikes."""
    is_spike = np.isin(np.arange(places.max() + 1), find_spikes(data, Y, _WORTH_A_WARNING))
    warn_of_far_rows(given_positions(is_spike, places))


def _lone_rows(data: Neighbours, y: Floats, least: float) -> Mask:
    """Find the rows that lie beyond their neighbours by `least` standard deviations."""
    y, found = y.copy(), np.zeros(len(y), dtype=bool)
    if len(y) < 3 * len(data.near):
        return found
    values = np.unique(y)
    step = np.diff(values).min() if 1 < len(values) <= len(y) / 2 else 0.0
    noise = np.sqrt(np.maximum(data.noise(y, Tail()), step**2 / 2) / data.counts)
    # The highest and the lowest neighbours are set aside, since those may be spikes as well.
    skipped, widths = len(data.near) // 6, np.full(len(y), _RANGES)
    widths[[0, -1]] *= _AT_ENDS if data.X.shape[1] == 1 else 1
    for _ in range(_ROUNDS):
        around = data.ranked(y)
        low, level, high = around[skipped], around[len(around) // 2], around[-1 - skipped]
        beyond, height = np.maximum(low - y, y - high), y - level
        is_far = (beyond > widths * (high - low)) & (beyond > least * noise)
        # A narrow peak moves several rows around it, and one beside it leans its way.
        moves = (y[data.near] - level) * np.sign(height)
        slight = np.maximum(_MOVED_DEVIATIONS * noise, _MOVED_SHARE * np.abs(height))
        is_leaning = moves[:2].max(axis=0) > np.maximum(slight, _LEANING_SHARE * np.abs(height))
        is_far &= ~(is_leaning & ((np.abs(moves) > slight).sum(axis=0) > skipped))
        if not is_far.any():
            break
        found |= is_far
        y[is_far] = level[is_far]
    return found
