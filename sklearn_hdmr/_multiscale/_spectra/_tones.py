"""Find the steady and damped oscillations of a signal, on its true axis.

The highest peak of the residual's periodogram that stands clear of the level around it is refined
by least squares on the samples themselves, and subtracted. That also removes the side lobes which
gaps give it. The search then repeats.
"""

from collections.abc import Iterable

import numpy as np
from scipy import fft

from ..._solver import padded, spline_taps, tap_matrix, touched_cells
from ..._typing import Floats
from ._grid import Signal, grid_positions

TONE = np.dtype([(name, float) for name in ("frequency", "period", "amplitude", "damping")])
MAX_TONES = 64
# In cycles over the stretches that hold samples: the slowest tone, the least distance between two,
# and the half-width of the band that sets the level around a peak.
_SLOWEST, _APART, _BAND = 4.0, 1.5, 32.0
# Noise has a peak this far above log n times its level about once in fifty signals.
_MARGIN = 4.5
# A long record shows any number of faint tones. Beyond a few, each must have this share of the
# power of the background in its octave.
_FEW_TONES, _LEAST_SHARE = 8, 0.03
_TREND_CELLS = 4


class Tones:
    """A signal as a slow trend, plus tones Re(c exp(s t)), plus a residual.

    Time t runs from 0 to 1 over the signal.
    """

    def __init__(self, signal: Signal) -> None:
        self.x, self.span = signal.x, float(np.ptp(signal.x))
        self.t, self.weights = (signal.x - signal.x[0]) / self.span, signal.weights
        self.rates: list[complex] = []
        self.coefs: list[complex] = []
        points = _TREND_CELLS * self.t[:, None] * (1 - 1e-9)
        keys = padded(touched_cells(points, 4), 4)
        self._trend = tap_matrix(*spline_taps(keys, points, 4), len(keys))
        normal = (self._trend.T @ self._trend.multiply(self.weights[:, None])).toarray()
        self._inverse = np.linalg.pinv(normal, 1e-12, hermitian=True)
        self.residual = self._detrended(signal.y)

    @property
    def frequencies(self) -> Floats:
        """In cycles per unit of x."""
        return np.abs(np.imag(self.rates)) / (2 * np.pi * self.span)

    def wave(self, number: int) -> Floats:
        """Return a tone at the samples."""
        return (self.coefs[number] * self._exponential(self.rates[number])).real

    def total(self) -> Floats:
        """Return the sum of the tones at the samples."""
        return sum(map(self.wave, range(len(self.rates))), start=np.zeros(len(self.t)))

    def add(self, frequency: float, damping: float = 0.0) -> None:
        """Fit one more tone, from a first guess."""
        self.rates.append(complex(-damping, 2 * np.pi * frequency) * self.span)
        self.coefs.append(0j)
        self._refine(len(self.rates) - 1, 3)

    def refit(self) -> None:
        """Refine the trend and each tone in turn, given the others."""
        for number in range(len(self.rates)):
            self.residual = self._detrended(self.residual)
            self._refine(number, 1)

    def is_full(self) -> bool:
        """Tell whether there are as many tones as a model may carry."""
        return len(self.rates) == MAX_TONES

    def are_pulses(self) -> bool:
        """Tell whether the tones only spell out pulses, which fewer local bumps would describe."""
        if len(self.rates) < 4:
            return False
        squares = ((total := self.total()) - np.median(total)) ** 2
        n_samples = squares.sum() ** 2 / (squares @ squares)
        is_cut_short = self.is_full() and n_samples < 0.1 * len(total)
        return bool(n_samples < 1.5 * len(self.rates) or is_cut_short)

    def table(self) -> np.ndarray:
        """Return the tones as records, from the strongest to the weakest."""
        envelopes = [
            np.abs(coef * self._exponential(rate.real))
            for coef, rate in zip(self.coefs, self.rates, strict=True)
        ]
        return tone_table(self.x, self.frequencies, envelopes)

    def _detrended(self, values: Floats) -> Floats:
        return values - self._trend @ (self._inverse @ ((self.weights * values) @ self._trend))

    def _exponential(self, rate: complex) -> np.ndarray:
        # From the end at which it is largest, so that it cannot overflow.
        return np.exp(rate * (self.t - (rate.real > 0)))

    def _refine(self, number: int, n_steps: int) -> None:
        """Take Gauss–Newton steps in a tone's rate s, as far as they lower the squared error."""
        target, rate = self.residual + self.wave(number), self.rates[number]
        least = np.inf
        for _ in range(n_steps + 1):
            wave = self._exponential(rate)
            energy = self.weights * (wave * wave.conj()).real + 1e-300
            slope = wave * (self.t - energy @ self.t / energy.sum())
            columns = np.array([wave.real, -wave.imag, slope.real, -slope.imag])
            weighted = columns * self.weights
            normal, loads = weighted @ columns.T, weighted @ target
            # At half the sampling rate, the sine vanishes at every sample.
            ridge = 1e-6 * np.repeat(normal.diagonal().reshape(2, 2).sum(axis=1), 2) + 1e-300
            coef = np.linalg.solve(normal[:2, :2] + 1e-4 * np.diag(ridge[:2]), loads[:2])
            residual = target - coef @ columns[:2]
            if (error := self.weights @ residual**2) >= least:
                break
            least, self.residual = error, residual
            self.rates[number], self.coefs[number] = rate, complex(*coef)
            level, change = np.linalg.solve(normal + np.diag(ridge), loads).view(complex)
            if (
                abs(step := change / (level or 1.0)) ** 2 * normal[2, 2] * abs(level) ** 2
                < 1e-7 * error
            ):
                break
            rate += step / max(1, abs(step) / max(3, abs(rate.real)))


def find_tones(
    signal: Signal, threshold: float, guesses: Iterable[tuple[float, float]] = ()
) -> Tones:
    """Return the tones whose amplitude is above `threshold` times the range of y.

    `guesses` are pairs of frequency and damping, which are tried first.
    """
    tones, least = Tones(signal), threshold * np.ptp(signal.y)
    periodogram = _Periodogram(signal)
    excess = periodogram.excess(tones, least)
    for frequency, damping in guesses:
        if len(tones.rates) < MAX_TONES and np.interp(frequency, periodogram.frequencies, excess):
            tones.add(frequency, damping)
            excess = periodogram.excess(tones, least)
    while len(tones.rates) < MAX_TONES and excess.any():
        tones.add(periodogram.frequencies[excess.argmax()])
        # A tone's first fit was bent by those that were still in the residual.
        if len(tones.rates).bit_count() == 1:
            tones.refit()
        excess = periodogram.excess(tones, least)
    tones.refit()
    return tones


def merged_tones(tables: list[np.ndarray], span: float) -> np.ndarray:
    """Return the strongest tones of several signals. Those too close to tell apart become one."""
    merged, table = np.empty(0, TONE), np.concatenate([np.empty(0, TONE), *tables])
    for tone in table[np.argsort(-table["amplitude"], kind="stable")]:
        if len(
            same := np.flatnonzero(np.abs(merged["frequency"] - tone["frequency"]) < 0.5 / span)
        ):
            merged["amplitude"][same[0]] = np.hypot(merged["amplitude"][same[0]], tone["amplitude"])
        elif tone["frequency"] * span > 1 and len(merged) < MAX_TONES:
            merged = np.append(merged, tone)
    return merged


def tone_table(x: Floats, frequencies: Floats, envelopes: list[Floats]) -> np.ndarray:
    """Describe tones by the RMS and the exponential decay of their amplitudes at x."""
    table, t = np.zeros(len(frequencies), TONE), (x - x[0]) / (np.ptp(x) or 1.0)
    for i, (frequency, envelope) in enumerate(zip(frequencies, envelopes, strict=True)):
        top = envelope.max() or 1.0
        shape = envelope / top + 1e-100
        offsets = t - np.average(t, weights=shape**2)
        slope = (shape**2 * offsets) @ np.log(shape) / (shape**2 @ offsets**2 + 1e-300)
        table[i] = frequency, 1 / frequency, top * np.sqrt(np.mean(shape**2)), -slope / np.ptp(x)
    return table[np.argsort(-table["amplitude"], kind="stable")]


class _Periodogram:
    """The power of values at the samples, with zeros in the gaps."""

    def __init__(self, signal: Signal) -> None:
        gaps, self.weights = np.diff(signal.x), signal.weights
        short, usual, long = np.quantile(gaps, [0.25, 0.75, 0.9], method="lower")
        step = max(short, long / 12)
        positions = grid_positions(signal.x, step)
        self.cells = np.floor(positions).astype(np.intp)
        self.fractions = positions - self.cells
        self.size = 2 * fft.next_fast_len(int(1.25 * self.cells[-1]) + 2, real=True)
        self.frequencies = fft.rfftfreq(self.size, step)
        self.resolution = 1 / np.minimum(gaps, 10 * usual).sum()

        # Bands that are even about their centres, so that a slope leaves their medians unbiased
        centres = np.geomspace(_SLOWEST, max(self.frequencies[-1] / self.resolution, _SLOWEST), 40)
        widths = np.minimum(centres - 0.5, np.maximum(_BAND, centres / 4))
        self.centres = centres * self.resolution
        edges = self.frequencies.searchsorted(
            self.resolution * (centres + np.outer([-1, 1], widths))
        )
        self.bands = [slice(low, high, 1 + (high - low) // 500) for low, high in edges.T]
        # The level is itself uncertain, by about as many independent values as these.
        counts = np.maximum(
            np.diff(edges, axis=0)[0] * self.frequencies[1] / self.resolution / 2, 1
        )
        self.factors = counts * np.expm1((np.log(len(gaps)) + _MARGIN) / counts) / np.log(2)

    def excess(self, tones: Tones, least: float) -> Floats:
        """Return the power of the residual where it could be a further tone, and zero elsewhere."""
        values = self.weights * tones.residual
        grid = np.bincount(self.cells, values * (1 - self.fractions), self.size)
        grid += np.bincount(self.cells + 1, values * self.fractions, self.size)
        power = np.abs(fft.rfft(grid)) ** 2
        # At half the rate of the grid the transform is real, and noise reaches twice as far.
        power[self.frequencies > self.frequencies[-1] - self.resolution / 2] /= 2
        shares = _LEAST_SHARE * self.centres / self.resolution * (len(tones.rates) >= _FEW_TONES)
        levels = np.array([_median(power[band]) for band in self.bands])
        levels *= np.maximum(self.factors, shares)
        levels = np.maximum(levels, (least * self.weights.sum() / 2) ** 2 + 1e-300)
        limit = np.exp(np.interp(self.frequencies, self.centres, np.log(levels), left=700))
        power *= power > limit
        for frequency, rate in zip(tones.frequencies, tones.rates, strict=True):
            width = max(_APART * self.resolution, abs(rate.real) / np.pi / tones.span)
            power[slice(*self.frequencies.searchsorted([frequency - width, frequency + width]))] = 0
        return power


def _median(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2]) if len(values) else 1e300
