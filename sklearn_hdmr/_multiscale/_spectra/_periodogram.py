"""A signal, its periodogram at any x by FFT, and the level of the spectrum around each peak."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from ..._arrays import TINY, Floats

# In cycles over the stretches that hold samples: the slowest period, and the half-width of the band
# that sets the level around a peak
SLOWEST, _BAND = 3.0, 24.0
# For irregular samples the grid is up to _BEYOND_RATE times finer, aiming at _FINE_POINTS points.
_BEYOND_RATE, _FINE_POINTS = 32, 2**15
# Samples are irregular if a typical gap misses a whole number of steps by more than this.
_OFF_GRID = 0.04
# That grid is at least _LEAST_REFINEMENT times finer, and read to _IRREGULAR_LIMIT cycles a step.
_LEAST_REFINEMENT, _IRREGULAR_LIMIT = 1.5, 0.35
# Close pairs refine the step to a long gap / _STEPS_A_GAP. A hole counts as ≤ _HOLE usual gaps.
_STEPS_A_GAP, _HOLE = 12, 10
# A rhythm gives aliases over _RHYTHM × a tone's amplitude, at log odds _BEYOND_CHANCE over chance.
_RHYTHM, _BEYOND_CHANCE = 0.4, 4
# The grid has at most max(_POINTS_A_SAMPLE × n, _ENOUGH_POINTS) points.
_POINTS_A_SAMPLE, _ENOUGH_POINTS = 8, 2**16
# In steps of the grid: a wider gap is left empty, since a line across it would pass for signal.
_WIDE_GAP = 12


class Spectrum(NamedTuple):
    """The squared modulus of a Fourier sum, and its typical size in bands around some centres."""

    frequencies: Floats
    power: Floats
    centres: Floats
    levels: Floats

    def level(self, frequencies: Floats) -> Floats:
        """Return the power that the spectrum has around each frequency."""
        return np.exp(np.interp(frequencies, self.centres, np.log(self.levels + TINY)))

    def excess(self, frequencies: Floats) -> Floats:
        """Return power / `level`. Without a tone it is a unit exponential variable."""
        return np.interp(frequencies, self.frequencies, self.power) / self.level(frequencies)


class Periodogram:
    """A callable that returns the `Spectrum` of values sampled at the ascending t."""

    def __init__(self, t: Floats) -> None:
        gaps = np.diff(t)
        short, usual, long = np.quantile(gaps, [0.25, 0.75, 0.9], method="lower")
        # Close pairs must not make the grid so fine that it cannot hold the rest.
        step = max(short, min(long / _STEPS_A_GAP, gaps.sum() / _FINE_POINTS))
        # With some room, so that round-off does not drop a frequency that is on a limit
        self.nyquist = 0.505 / step
        if is_irregular := np.median(np.abs(gaps / step - np.rint(gaps / step))) > _OFF_GRID:
            step = np.clip(gaps.sum() / _FINE_POINTS, step / _BEYOND_RATE, step / _LEAST_REFINEMENT)
        positions = grid_positions(t, float(step))
        self._cells = np.floor(positions).astype(np.intp)
        self._fractions = positions - self._cells
        self._size = 2 * fft.next_fast_len(int(1.25 * self._cells[-1]) + 2, real=True)
        frequencies = fft.rfftfreq(self._size, step)
        limit = _IRREGULAR_LIMIT if is_irregular else 1
        self.frequencies = frequencies[frequencies * step <= limit]
        # Sharing a sample between two points of the grid damps the higher frequencies.
        self._damping = np.sinc(self.frequencies * step * is_irregular) ** 2
        self.resolution = 1 / np.minimum(gaps, _HOLE * usual).sum()

        # Bands that are even about their centres, so that a slope leaves their medians unbiased
        centres = np.geomspace(SLOWEST, max(self.frequencies[-1] / self.resolution, SLOWEST), 40)
        widths = np.minimum(centres - 0.5, np.maximum(_BAND, centres / 8))
        self._centres = centres * self.resolution
        limits = self.resolution * (centres + np.outer([-1, 1], widths))
        edges = self.frequencies.searchsorted(limits)
        self._bands = [slice(low, high, 1 + (high - low) // 500) for low, high in edges.T]
        counts = np.diff(edges, axis=0)[0] * self.frequencies[1] / self.resolution / 2
        self._counts = counts.clip(1, max(len(gaps) / 2, 1))

    def __call__(self, values: Floats) -> Spectrum:
        grid = np.bincount(self._cells, values * (1 - self._fractions), self._size)
        grid += np.bincount(self._cells + 1, values * self._fractions, self._size)
        power = np.abs(fft.rfft(grid)[: len(self._damping)] / self._damping) ** 2
        bands = (power[band] if band.stop > band.start else power for band in self._bands)
        medians = np.array(
            [np.partition(powers, len(powers) // 2)[len(powers) // 2] for powers in bands]
        )
        # The median of an exponential variable is log 2 times its mean.
        return Spectrum(self.frequencies, power, self._centres, medians / np.log(2))

    @cached_property
    def rhythm(self) -> float:
        """The frequency at which uneven samples come back, as nightly ones do, or else NaN."""
        count = len(self._cells)
        power = self(np.full(count, 1 / count)).power
        power[self.frequencies < SLOWEST * self.resolution] = 0
        is_clear = power.max() > max(_RHYTHM**2, (np.log(len(power)) + _BEYOND_CHANCE) / count)
        return float(self.frequencies[power.argmax()]) if is_clear else np.nan

    def n_levels(self, frequency: float) -> float:
        """Return the number of independent values that the level at a frequency is worth."""
        return float(np.interp(frequency, self._centres, self._counts))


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
