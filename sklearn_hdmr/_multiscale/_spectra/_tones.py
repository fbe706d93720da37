"""Find the steady and damped oscillations of a signal, on its true axis.

The highest peak of the residual's periodogram that stands clear of the level around it is refined
by least squares on the samples themselves, and subtracted. That also removes the side lobes which
gaps give it. The search then repeats.
"""

from collections.abc import Iterable
from copy import copy

import numpy as np

from ..._floats import TINY
from ..._solver import padded, spline_taps, tap_matrix, touched_cells
from ..._typing import Floats
from ._grid import Signal
from ._periodogram import RIDGE, Periodogram

TONE = np.dtype([(name, float) for name in ("frequency", "period", "amplitude", "damping")])
_MAX_TONES = 64
# The trend is a cubic spline on so few cells that it cannot take up a tone.
_TREND_ORDER, _TREND_CELLS = 4, 4
# This many tones or more are pulses if their energy lies in fewer than this many samples a tone,
# or, once no more tones fit in the model, in less than this share of the samples.
_PULSE_TONES, _PULSE_SAMPLES, _PULSE_SHARE = 4, 1.5, 0.1
# One phase of a wave all but vanishes if the two differ in energy by over this share of their sum.
_LOPSIDED = 0.9
# A step in s is at most the damping or this, which is about half a cycle over the signal.
_MAX_STEP = 3
# In χ²: a slower first guess is kept unless another fits better by this much.
_GUESS_MARGIN = 8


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
        keys = padded(touched_cells(points, _TREND_ORDER), _TREND_ORDER)
        self._trend = tap_matrix(*spline_taps(keys, points, _TREND_ORDER), len(keys))
        normal = (self._trend.T @ self._trend.multiply(self.weights[:, None])).toarray()
        self._inverse = np.linalg.pinv(normal, 1e-12, hermitian=True)
        self.residual = self._detrended(signal.y)

    @property
    def frequencies(self) -> Floats:
        """In cycles per unit of x."""
        return np.abs(np.imag(self.rates)) / (2 * np.pi * self.span)

    @property
    def widths(self) -> Floats:
        """The width of each tone's spectral line that is due to its damping."""
        return np.abs(np.real(self.rates)) / (np.pi * self.span)

    def wave(self, number: int) -> Floats:
        """Return a tone at the samples."""
        return (self.coefs[number] * self._exponential(self.rates[number])).real

    def total(self) -> Floats:
        """Return the sum of the tones at the samples."""
        return sum(map(self.wave, range(len(self.rates))), start=np.zeros(len(self.t)))

    def plus(self, frequency: float, damping: float = 0.0) -> Tones:
        """Return these tones and one more, which is fitted from a first guess."""
        more = copy(self)
        more.rates = [*self.rates, complex(-damping, 2 * np.pi * frequency) * self.span]
        more.coefs = [*self.coefs, 0j]
        more._refine(len(self.rates), 3)
        return more

    def refit(self) -> None:
        """Refine the trend and each tone in turn, given the others."""
        for number in range(len(self.rates)):
            self.residual = self._detrended(self.residual)
            self._refine(number, 1)

    def is_full(self) -> bool:
        """Tell whether there are as many tones as a model may carry."""
        return len(self.rates) == _MAX_TONES

    def are_pulses(self) -> bool:
        """Tell whether the tones only spell out pulses, which fewer local bumps would describe."""
        if len(self.rates) < _PULSE_TONES:
            return False
        squares = ((total := self.total()) - np.median(total)) ** 2
        n_samples = squares.sum() ** 2 / (squares @ squares)
        is_cut_short = self.is_full() and n_samples < _PULSE_SHARE * len(total)
        return bool(n_samples < _PULSE_SAMPLES * len(self.rates) or is_cut_short)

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
        shares = self.weights / self.weights.sum()
        target, rate, least = self.residual + self.wave(number), self.rates[number], np.inf
        target -= shares @ target
        for _ in range(n_steps + 1):
            wave = self._exponential(rate)
            energy = shares * (wave * wave.conj()).real + TINY
            slope = wave * (self.t - energy @ self.t / energy.sum())
            columns = np.array([wave.real, -wave.imag, slope.real, -slope.imag])
            # The level of y floats, since samples at only some phases do not average a tone out.
            columns -= (columns @ shares)[:, None]
            weighted = columns * shares
            normal, loads = weighted @ columns.T, weighted @ target
            # Near half the sampling rate one phase all but vanishes, and must not be blown up.
            is_lopsided = abs(shares @ wave**2) > _LOPSIDED * energy.sum()
            sizes = np.repeat(normal.diagonal().reshape(2, 2).sum(axis=1), 2)
            ridge = (RIDGE if is_lopsided else 1e-10) * sizes + TINY
            normal += np.diag(ridge)
            coef = np.linalg.solve(normal[:2, :2], loads[:2])
            residual = target - coef @ columns[:2]
            if (error := shares @ residual**2 + ridge[:2] @ coef**2) >= least:
                break
            least, self.residual = error, residual
            self.rates[number], self.coefs[number] = rate, complex(*coef)
            level, change = np.linalg.solve(normal, loads).view(complex)
            if abs(change) ** 2 * sizes[2] < 1e-7 * error:
                break
            step = change / (level or 1.0)
            rate += step / max(1, abs(step) / max(_MAX_STEP, abs(rate.real)))


def find_tones(
    signal: Signal, threshold: float, guesses: Iterable[tuple[float, float]] = ()
) -> Tones:
    """Return the tones whose amplitude is above `threshold` times the range of y.

    `guesses` are pairs of frequency and damping, which are tried for the peaks that they lie on.
    """
    tones, least = Tones(signal), threshold * float(np.ptp(signal.y))
    periodogram = Periodogram(signal)

    def excess() -> Floats:
        return periodogram.excess(tones.residual, tones.frequencies, tones.widths, least)

    known = np.reshape(list(guesses), (-1, 2))
    while not tones.is_full() and (power := excess()).any():
        peak, trials = periodogram.frequencies[power.argmax()], []
        # Samples at only some hours of the day fit a harmonic of the day almost as well.
        for frequency in (peak / 3, peak / 2, peak):
            if np.interp(frequency, periodogram.frequencies, power) > power.max() / 2:
                trials.append(tones.plus(frequency))
        is_near = np.abs(known[:, 0] - peak) < periodogram.resolution + np.abs(known[:, 1]) / np.pi
        trials += [tones.plus(*guess) for guess in known[is_near][:1]]
        errors = np.array([signal.weights @ trial.residual**2 for trial in trials])
        tones = trials[np.argmax(errors <= errors.min() * (1 + _GUESS_MARGIN / len(signal.x)))]
        # A tone's first fit was bent by those that were still in the residual.
        if len(tones.rates).bit_count() == 1:
            tones.refit()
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
        elif tone["frequency"] * span > 1 and len(merged) < _MAX_TONES:
            merged = np.append(merged, tone)
    return merged


def tone_table(x: Floats, frequencies: Floats, envelopes: list[Floats]) -> np.ndarray:
    """Describe tones by the RMS and the exponential decay of their amplitudes at x."""
    table, t = np.zeros(len(frequencies), TONE), (x - x[0]) / (np.ptp(x) or 1.0)
    for i, (frequency, envelope) in enumerate(zip(frequencies, envelopes, strict=True)):
        top = envelope.max() or 1.0
        shape = envelope / top + 1e-100
        offsets = t - np.average(t, weights=shape**2)
        slope = (shape**2 * offsets) @ np.log(shape) / (shape**2 @ offsets**2 + TINY)
        table[i] = frequency, 1 / frequency, top * np.sqrt(np.mean(shape**2)), -slope / np.ptp(x)
    return table[np.argsort(-table["amplitude"], kind="stable")]
