"""Spikes: rows that neither their neighbours nor the signal's tones explain.

No test can tell such a row from a brief event, so only `robust=True` acts on what this one finds.
"""

import numpy as np

from .._typing import Floats, Indices
from .._validation import given_positions, warn_of_far_rows
from ._neighbours import Neighbours
from ._spectra import average_repeats, find_tones

# In standard deviations of the noise. Skewed noise often goes beyond the first.
_FAR, _WORTH_A_WARNING = 4.5, 9.0


def find_spikes(data: Neighbours, Y: Floats, least: float = _FAR) -> Indices:
    """Return the origins of the rows that have a spike in any channel."""
    found = np.zeros(len(Y), dtype=bool)
    for y in Y.T[np.ptp(Y, axis=0) > 0]:
        y = (y - np.median(y)) / np.ptp(y)
        spikes = data.with_target(y).spikes(least)
        # Peaks that come back at a steady period predict each other.
        if spikes.sum() > 3 and data.X.shape[1] == 1 and np.ptp(data.X):
            signal = average_repeats(data.X[:, 0], y, data.weights)
            waves = find_tones(signal, 0.0).total()[signal.x.searchsorted(data.X[:, 0])]
            spikes &= data.with_target(y - waves).spikes(least)
        found |= spikes
    return data.origin[found]


def warn_of_spikes(data: Neighbours, Y: Floats, places: Indices) -> None:
    """Say which rows of the caller's data were kept although they are spikes."""
    is_spike = np.isin(np.arange(places.max() + 1), find_spikes(data, Y, _WORTH_A_WARNING))
    warn_of_far_rows(given_positions(is_spike, places))
