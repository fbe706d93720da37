"""Find the cycles of a signal, on its true axis. The periodogram proposes; the evidence decides.

A peak is fitted as a tone, beside a background, and then as a harmonic of some slower period. The
likeliest of these is kept if it pays for the choice of its frequency. Since no background suits all
signals, its gain is measured against the spectrum that it leaves around each harmonic.
"""

from collections.abc import Iterable, Sequence
from copy import copy

import numpy as np

from ..._arrays import TINY, Floats, Indices, Mask
from ._background import Background
from ._fourier import SCALES_A_PERIOD
from ._harmonics import Cycle, fit_cycle
from ._periodogram import SLOWEST, Periodogram, Signal
from ._tones import MAX_TONES, tone_table

# The numbers of the harmonics that a cycle may have
_HARMONICS = np.arange(1, 65)
# The most harmonics times samples, which bounds the memory of a long signal
_MAX_ENTRIES = 2**25
# In log evidence: what a cycle costs beyond the log of the number of its periods in the signal
_MARGIN = 6.0
# A further harmonic is expected to have this many times the power of the spectrum around it.
_WORTHWHILE = 2.5
# With fewer samples, the periodogram is too rough to rule out harmonics.
_FEW_SAMPLES = 600
# In cycles over the stretches that hold samples: the least distance between two lines
_MIN_SEPARATION = 1.5
# The most peaks that are compared by their evidence
_N_ALIASES = 5
# Up to this harmonic, a line is part of its cycle however strong it is. A day is no part of a week.
_CLOSE_HARMONICS = 4


class Cycles:
    """A signal as some cycles, and a residual that a background describes."""

    def __init__(self, signal: Signal) -> None:
        self.x, self.span = signal.x, float(np.ptp(signal.x))
        self.t, self.weights = (signal.x - signal.x[0]) / self.span, signal.weights
        self.periodogram, self.found = Periodogram(self.t), list[Cycle]()
        self.background = Background.of(self.t, self.weights, signal.y)
        self._set_residual(signal.y)

    def total(self) -> Floats:
        """Return the sum of the cycles at the samples."""
        return sum((cycle.wave(self.t) for cycle in self.found), start=np.zeros(len(self.t)))

    def loss(self) -> float:
        """Return the negative log evidence, up to a constant."""
        fit = (len(self.t) - 3) * np.log(abs(self.residual @ self._whitened) + TINY)
        costs = sum(cycle.occam + _cost(cycle) for cycle in self.found)
        return float(fit + self.background.log_determinant) / 2 + costs

    def plus(self, cycle: Cycle) -> Cycles:
        """Return these cycles and one more, with the background that it leaves."""
        more = copy(self)
        more.found = [*self.found, cycle]
        more._set_residual(self.residual - cycle.wave(self.t))
        return more

    def plus_period(self, frequency: float) -> Cycles:
        """Return these cycles and one of this very frequency, in cycles per unit of x.

        It lacks the harmonics that earlier cycles have, as a week lacks those of the day.
        """
        rate, frequency = 2j * np.pi * frequency * self.span, frequency * self.span
        tone = self._fit(rate, _HARMONICS[:1], 0)
        more = self.plus(tone)
        numbers = more._harmonics(frequency, 1)[0]
        for earlier in self.found:
            multiples = numbers * frequency / earlier.frequency
            is_known = np.abs(multiples - multiples.round().clip(1)) * earlier.frequency <= 0.5
            numbers = numbers[~is_known | (numbers == 1)]
        cycle = fit_cycle(self.t, self.residual, more.background, rate, numbers, 0)
        tone = fit_cycle(self.t, self.residual, more.background, rate, _HARMONICS[:1], 0)
        return self.plus(cycle) if cycle.gain - _cost(cycle) > tone.gain - _cost(tone) else more

    def less(self, values: Floats) -> Cycles:
        """Return these cycles, fitted to the signal less some values."""
        new = copy(self)
        new._set_residual(self.residual - values)
        return new.refitted(2) if new.found else new

    def refitted(self, n_steps: int) -> Cycles:
        """Return the cycles, each fitted again given the others."""
        new, residual = copy(self), self.residual
        new.found = []
        for old in self.found:
            target = residual + old.wave(self.t)
            cycle = fit_cycle(self.t, target, self.background, old.rate, old.numbers, n_steps)
            residual = target - cycle.wave(self.t)
            new.found.append(cycle)
        new._set_residual(residual)
        return new

    def with_next(self, least: float, guesses: Floats) -> Cycles | None:
        """Return these cycles and the next, if there is one with an amplitude above `least`."""
        fitted = (self._fit(rate, _HARMONICS[:1], 4) for rate in self._proposals(guesses))
        strong = (tone for tone in fitted if tone.envelope(self.t).max() > least)
        if not (tones := [tone for tone in strong if self._is_new(tone.frequency)]):
            return None
        # The likeliest may be part of a broad hump, beside which the sharpest peak can still count.
        for k in dict.fromkeys([int(np.argmax([tone.gain - _cost(tone) for tone in tones])), 0]):
            more = self._with_harmonics(tones[k])
            if more._last_gain() > _cost(more.found[-1]):
                return more
        return None

    def table(self) -> np.ndarray:
        """Return the cycles as records. One that is a harmonic of another has joined it."""
        kept: list[Cycle] = []
        for cycle in sorted(self.found, key=lambda c: c.frequency):
            for k, slower in enumerate(kept):
                if joined := _joined(slower, cycle):
                    kept[k] = joined
                    break
            else:
                kept.append(cycle)
        frequencies, errors = (
            np.reshape([(cycle.frequency, cycle.error) for cycle in kept], (-1, 2)).T / self.span
        )
        return tone_table(self.x, frequencies, [cycle.envelope(self.t) for cycle in kept], errors)

    def _set_residual(self, residual: Floats) -> None:
        self.residual = residual
        self.background = Background.of(self.t, self.weights, residual, self.background.point)
        self._whitened = self.background.precision(residual[:, None])[:, 0]
        self.spectrum = self.periodogram(self._whitened)

    def _fit(self, rate: complex, numbers: Indices, n_steps: int) -> Cycle:
        return fit_cycle(self.t, self.residual, self.background, rate, numbers, n_steps)

    def _is_new(self, frequencies: Floats | float) -> Mask:
        """Tell which frequencies are fast enough, and clear of the strong lines that are known."""
        is_new = np.asarray(frequencies >= SLOWEST * self.periodogram.resolution)
        for cycle in self.found:
            width = max(abs(cycle.rate.real) / np.pi, _MIN_SEPARATION * self.periodogram.resolution)
            for line in cycle.frequency * cycle.numbers[cycle.energies > cycle.energies.max() / 10]:
                is_new &= (frequencies < line - width) | (frequencies > line + width)
        return is_new

    def _proposals(self, guesses: Floats) -> list[complex]:
        """Return the rates of the sharpest peaks, of the highest, and of guesses on them."""
        frequencies, resolution = self.spectrum.frequencies, self.periodogram.resolution
        is_open, peaks = self._is_new(frequencies), []
        scores = self.spectrum.excess(frequencies) - np.log(frequencies + resolution)
        top = scores[is_open].max(initial=-np.inf)
        if top <= (_MARGIN / 2 if len(self.t) > _FEW_SAMPLES else -np.inf):
            return []
        peaks.append(frequencies[np.where(is_open, self.spectrum.power, 0).argmax()])
        # Aliases are about as high as the peak itself, and may lie one cycle from it.
        scores[~is_open] = -np.inf
        while len(peaks) <= _N_ALIASES and scores.max() >= min(top, top / 2):
            peaks.insert(-1, frequencies[scores.argmax()])
            scores[np.abs(frequencies - peaks[-2]) < 1] = -np.inf
        known = guesses * self.span
        is_near = np.abs(known[:, 0] - peaks[0]) < resolution + np.abs(known[:, 1]) / np.pi
        guessed = [complex(-damping, 2 * np.pi * f) for f, damping in known[is_near][:1]]
        return [*(2j * np.pi * f for f in dict.fromkeys(peaks)), *guessed]

    def _harmonics(self, frequency: float, number: int) -> tuple[Indices, float]:
        """Return the likely harmonics of `frequency / number`, and their excess-power score."""
        lines = _HARMONICS * frequency / number
        numbers = _HARMONICS[(lines <= self.periodogram.nyquist) | (number >= _HARMONICS)]
        numbers = numbers[: max(number, _MAX_ENTRIES // len(self.t))]
        excess = self.spectrum.excess(lines[: len(numbers)])
        gains = np.where(numbers == number, 0, excess - _WORTHWHILE)
        last = number + np.cumsum(gains)[number - 1 :].argmax()
        # Most harmonics must show, however strong some are, or unrelated lines would be bundled.
        promise = np.cumsum(np.minimum(gains, _WORTHWHILE - 0.5))[number - 1 :].max()
        return numbers[: max(3 * last // 2, 8)], float(promise)

    def _with_harmonics(self, tone: Cycle) -> Cycles:
        """Return these cycles and the tone, or the likeliest cycle that has it as a harmonic."""
        more = self.plus(tone)
        slowest = int(tone.frequency / SLOWEST / self.periodogram.resolution)
        options = {k: more._harmonics(tone.frequency, k) for k in _HARMONICS[: max(slowest, 1)]}
        ranked = sorted(options, key=lambda k: -options[k][1])
        tried = [k for k in ranked[:2] if options[k][1] > 1]
        tried += list(options)[:3] if len(self.t) < _FEW_SAMPLES else []
        # Samples that are taken by day say that the day is a period: it costs nothing to choose.
        rhythm = self.periodogram.rhythm
        known = [k for k in options if abs(tone.frequency / k - rhythm) < 1]
        # Zero stands for the tone alone.
        trials = []
        for k in dict.fromkeys([0, *tried, *known]):
            rate = complex(tone.rate.real, tone.rate.imag / max(k, 1))
            numbers = options[k][0] if k else _HARMONICS[:1]
            cycle = fit_cycle(self.t, self.residual, more.background, rate, numbers, 3)
            relief = (max(k, 1) in known) * (_MARGIN + np.log(cycle.frequency))
            trials.append((cycle.gain - _cost(cycle) + relief, cycle))
        best = max(trials, key=lambda trial: trial[0])[1]
        return more if len(best.numbers) == 1 else self.plus(best)

    def _last_gain(self) -> float:
        """Return the log evidence for the last cycle, given the spectrum that it has left."""
        last = self.found[-1]
        target = self.residual + last.wave(self.t)
        cycle = fit_cycle(self.t, target, self.background, last.rate, last.numbers, 0)
        excess = cycle.energies / self.spectrum.level(cycle.frequency * cycle.numbers) / 2
        if len(cycle.numbers) > 1:
            # The harmonics have emptied this share of the spectrum, and so lowered its median.
            emptied = self.periodogram.resolution / cycle.frequency
            excess *= np.log2(2 * (1 - min(emptied, 1 / SLOWEST)))
        # The level is itself uncertain, which turns the exponential tail into a power law.
        count = self.periodogram.n_levels(cycle.frequency * cycle.numbers[excess.argmax()])
        return count * float(np.log1p(max(excess.sum() - cycle.occam, 0) / count))


def find_cycles(start: Cycles, least: float, guesses: Iterable[tuple[float, float]] = ()) -> Cycles:
    """Return the cycles of `start`, and all further ones whose amplitude is above `least`.

    `guesses` are pairs of frequency and damping, which are tried for the peaks that they lie on.
    """
    cycles, known = start, np.reshape(list(guesses), (-1, 2))
    while len(cycles.found) < MAX_TONES and (more := cycles.with_next(least, known)):
        # A cycle's first fit was biased by the cycles that were still in the residual.
        cycles = more.refitted(2) if len(more.found).bit_count() == 1 else more
    return cycles.refitted(2) if len(cycles.found).bit_count() > 1 else cycles


def cycles_at(signal: Signal, frequencies: Sequence[float] | Floats) -> Cycles:
    """Return the cycles of these descending frequencies."""
    cycles = Cycles(signal)
    for frequency in frequencies:
        cycles = cycles.plus_period(frequency)
    return cycles.refitted(0)


def _joined(slower: Cycle, faster: Cycle) -> Cycle | None:
    """Return the two as one cycle, if the second is a harmonic of the first or its drift."""
    number = round(faster.frequency / slower.frequency)
    error = np.hypot(faster.error, number * slower.error)
    miss = faster.frequency - number * slower.frequency
    is_weaker = np.linalg.norm(faster.coef) < np.linalg.norm(slower.coef)
    if number > (len(_HARMONICS) if is_weaker else _CLOSE_HARMONICS):
        return None
    if abs(miss) > (1 if number == 1 else min(4 * error, 0.5)):
        return None
    shift = miss / number * (number * slower.error / error) ** 2
    return slower._replace(
        rate=slower.rate + 2j * np.pi * shift, coef=np.r_[slower.coef, faster.coef]
    )


def _cost(cycle: Cycle) -> float:
    """Return the negative log prior. Each octave of periods is as likely, and damping is rare."""
    of_rate = float(np.log(cycle.frequency) + np.log1p(cycle.rate.real**2) / 2)
    return _MARGIN + of_rate + 2.0 * (len(cycle.numbers) > 1)


def with_periods(
    scales: Floats, is_tone: Mask, periods: Floats, span: float
) -> tuple[Floats, Mask, Mask]:
    """Add tones of these periods. Return the scales, a mask of tones, and one of the new tones.

    A new tone replaces any old one that the span cannot resolve from it or its first harmonics.
    """
    lines = np.outer(1 / periods, _HARMONICS[:_CLOSE_HARMONICS]).ravel()
    misses = np.abs(1 / (SCALES_A_PERIOD * scales[:, None]) - lines).min(axis=1)
    is_kept = ~is_tone | (misses * span >= 1)
    scales = np.r_[scales[is_kept], periods / SCALES_A_PERIOD]
    order = np.argsort(-scales, kind="stable")
    return scales[order], np.r_[is_tone[is_kept], periods > 0][order], order >= is_kept.sum()
