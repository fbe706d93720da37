"""The Lomb–Scargle periodogram with a floating mean, by FFT, and the peaks that stand out of it."""

import numpy as np
from scipy import fft

from ..._floats import HUGE, TINY
from ..._typing import Floats
from ._grid import Signal, grid_positions

# The least variance that either phase of a wave of unit power is taken to have at the samples
RIDGE = 0.004
# In cycles over the stretches that hold samples: the slowest tone, the least distance between two,
# and the half-width of the band that sets the level around a peak.
_SLOWEST, _APART, _BAND = 4.0, 1.5, 32.0
# Among n frequencies, noise has a peak of log n plus this many times its level once in 100 signals.
_MARGIN = 5.0
# A long record shows any number of faint tones. Beyond a few, each must have this share of the
# power of the background in its octave.
_FEW_TONES, _LEAST_SHARE = 8, 0.03
# Irregular samples tell apart frequencies up to this many times their rate, on a grid of this size.
_BEYOND_RATE, _FINE_POINTS = 32, 2**15
# A frequency may pass a limit by this factor, so that round-off does not drop one that is on it.
_SLACK = 1.001
# Samples are irregular if a typical gap misses a whole number of steps by more than this.
_OFF_GRID = 0.04
# Their grid is at least this many times finer, and is read up to this many cycles a step.
_LEAST_REFINEMENT, _IRREGULAR_LIMIT = 1.5, 0.35
# Close pairs refine the grid to a long gap over this. A hole counts as at most so many usual gaps.
_STEPS_A_GAP, _HOLE = 12, 10


class Periodogram:
    """For values at the samples, the sum of squares that a wave of each frequency explains."""

    def __init__(self, signal: Signal) -> None:
        gaps, self.shares = np.diff(signal.x), signal.weights / signal.weights.sum()
        short, usual, long = np.quantile(gaps, [0.25, 0.75, 0.9], method="lower")
        # Close pairs must not make the grid so fine that it cannot hold the rest.
        step = max(short, min(long / _STEPS_A_GAP, gaps.sum() / _FINE_POINTS))
        self.fastest = 0.5 / step
        if is_irregular := np.median(np.abs(gaps / step - np.rint(gaps / step))) > _OFF_GRID:
            step = np.clip(gaps.sum() / _FINE_POINTS, step / _BEYOND_RATE, step / _LEAST_REFINEMENT)
        positions = grid_positions(signal.x, float(step))
        self.cells = np.floor(positions).astype(np.intp)
        self.fractions = positions - self.cells
        self.size = 2 * fft.next_fast_len(int(1.25 * self.cells[-1]) + 2, real=True)
        self.frequencies = fft.rfftfreq(self.size, step)
        # Sharing a sample between two points of the grid damps the higher frequencies.
        self.damping = np.sinc(self.frequencies * step * is_irregular) ** 2
        self.highest = (_IRREGULAR_LIMIT if is_irregular else 0.5) / step
        self.resolution = 1 / np.minimum(gaps, _HOLE * usual).sum()

        # The covariance of the cosine and the sine at the samples is (spread ± |skew|) / 2.
        window = self._transform(self.shares)
        twice = np.r_[window, window[-2::-1].conj()][::2]
        self.spread, self.skew = 1 - np.abs(window) ** 2 + 2 * RIDGE, twice - window**2
        self.skew *= np.minimum(1, (self.spread - 2 * RIDGE) / (np.abs(self.skew) + TINY))

        # Bands that are even about their centres, so that a slope leaves their medians unbiased
        n_cycles = max(self.frequencies[-1] / self.resolution, _SLOWEST)
        centres = np.geomspace(_SLOWEST, n_cycles, 40)
        widths = np.minimum(centres - 0.5, np.maximum(_BAND, centres / 4))
        self.centres = centres * self.resolution
        edges = self.frequencies.searchsorted(
            self.resolution * (centres + np.outer([-1, 1], widths))
        )
        self.bands = [slice(low, high, 1 + (high - low) // 500) for low, high in edges.T]
        # The level is itself uncertain, by about as many independent values as these.
        counts = np.diff(edges, axis=0)[0] * self.frequencies[1] / self.resolution / 2
        counts = counts.clip(1, max(len(gaps) / 2, 1))
        # The power of noise is exponential, so its median is log 2 times its mean.
        self.factors = counts * np.expm1((np.log(n_cycles) + _MARGIN) / counts) / np.log(2)

    def excess(self, values: Floats, known: Floats, widths: Floats, least: float) -> Floats:
        """Return the power where it could be a further tone, and zero elsewhere.

        Such a tone has an amplitude above `least`, and lies clear of the `known` lines.
        """
        sums = self._transform(self.shares * (values - self.shares @ values))
        power = self.spread * np.abs(sums) ** 2 - (self.skew * sums.conj() ** 2).real
        power *= 2 / (self.spread**2 - np.abs(self.skew) ** 2)
        shares = _LEAST_SHARE * self.centres / self.resolution * (len(known) >= _FEW_TONES)
        levels = np.array([_median(power[band]) for band in self.bands])
        levels = np.maximum(levels * np.maximum(self.factors, shares), least**2 / 2 + TINY)
        limit = np.exp(np.interp(self.frequencies, self.centres, np.log(levels), left=700))
        # Of two aliases that fit about as well, the slower is the likelier.
        power = (power > limit) * (power - 0.9 * limit * (self.frequencies > _SLACK * self.fastest))
        power[self.frequencies > _SLACK * self.highest] = 0
        for frequency, width in zip(
            known, np.maximum(widths, _APART * self.resolution), strict=True
        ):
            power[slice(*self.frequencies.searchsorted([frequency - width, frequency + width]))] = 0
        return power

    def _transform(self, values: Floats) -> np.ndarray:
        grid = np.bincount(self.cells, values * (1 - self.fractions), self.size)
        grid += np.bincount(self.cells + 1, values * self.fractions, self.size)
        return fft.rfft(grid) / self.damping


def _median(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else HUGE
