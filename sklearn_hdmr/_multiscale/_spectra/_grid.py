"""A signal, and the even grid on which its spectra are taken."""

from typing import NamedTuple

import numpy as np

from ..._typing import Floats

# The grid has at most max(_POINTS_A_SAMPLE × n, _ENOUGH_POINTS) points.
_POINTS_A_SAMPLE, _ENOUGH_POINTS = 8, 2**16
# In steps of the grid: a wider gap is left empty, since a line across it would pass for signal.
_WIDE_GAP = 12


class Signal(NamedTuple):
    """Samples at distinct, ascending x."""

    x: Floats
    y: Floats
    weights: Floats


def average_repeats(x: Floats, y: Floats, weights: Floats) -> Signal:
    """Return the weighted mean of y at each distinct value of the ascending x."""
    starts = np.flatnonzero(np.r_[True, np.diff(x) > 0])
    total = np.add.reduceat(weights, starts)
    return Signal(x[starts], np.add.reduceat(weights * y, starts) / total, total)


def grid_positions(x: Floats, step: float) -> Floats:
    """Return x in steps from its start. Only gaps that no grid could hold are shortened."""
    gaps = np.diff(x) / step
    ordered = np.sort(gaps)
    lengths = np.cumsum(ordered) + ordered * np.arange(len(gaps))[::-1]
    limit = max(_POINTS_A_SAMPLE * len(x), _ENOUGH_POINTS)
    if lengths[-1] <= limit:
        return (x - x[0]) / step
    return np.r_[0, np.cumsum(np.minimum(gaps, np.interp(limit, lengths, ordered)))]


def resample(signal: Signal) -> tuple[Floats, float]:
    """Return the signal on an even grid with zero mean, and the step. Wide gaps hold NaN."""
    typical = float(np.median(np.diff(signal.x)))
    positions = grid_positions(signal.x, typical)
    grid, step = np.linspace(0, positions[-1], round(positions[-1]) + 1, retstep=True)
    values = np.interp(grid, positions, signal.y)
    before = positions.searchsorted(grid).clip(1, len(positions) - 1) - 1
    inside = np.minimum(grid - positions[before], positions[before + 1] - grid) > 0.5
    values[inside & (np.diff(positions)[before] > _WIDE_GAP)] = np.nan
    return values - np.nanmean(values), float(step * typical)
