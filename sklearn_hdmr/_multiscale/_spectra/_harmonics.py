"""One cycle: Re Σ cₖ exp((σ + ikω) t), where cₖ has the prior variance v k⁻ᵖ."""

from typing import NamedTuple

import numpy as np

from ..._arrays import TINY, Floats, Indices, memory_blocks
from ._background import Background

# The choices of p: from a train of pulses to nearly a sine
_DECAYS = 0, 1, 2, 3, 5, 8
# The choices of v, as the ratio of signal to noise in the best seen direction
_STRENGTHS = np.logspace(-1, 15, 65)[:, None]
# A step in σ + iω is at most max(|σ|, _MAX_STEP). The latter is about half a cycle over the signal.
_MAX_STEP = 3


class Cycle(NamedTuple):
    """A cycle as fitted to a target, on t from 0 to 1. Its `rate` is σ + iω."""

    rate: complex
    numbers: Indices
    """The number k of each harmonic."""
    coef: np.ndarray
    priors: Floats
    """The variance of the real and of the imaginary part of each coefficient."""
    energies: Floats
    """What each harmonic takes from the weighted squared error, times its information."""
    occam: float
    gain: float
    """The gain in log evidence, after subtracting the Occam penalty `occam`."""
    step: complex
    """The Gauss–Newton step in `rate`."""
    error: float
    """The standard error of the frequency."""

    @property
    def frequency(self) -> float:
        return abs(self.rate.imag) / (2 * np.pi)

    def wave(self, t: Floats) -> Floats:
        """Return the cycle's values."""
        return _columns(t, self.rate, self.numbers) @ _parts(self.coef)

    def envelope(self, t: Floats) -> Floats:
        """Return the amplitude at t of a sine with the same power."""
        return np.linalg.norm(self.coef) * _decay(t, self.rate)


def fit_cycle(
    t: Floats, y: Floats, background: Background, rate: complex, numbers: Indices, n_steps: int
) -> Cycle:
    """Return the likeliest cycle with these harmonics, after some steps in its rate."""
    best = _at_rate(t, y, background, rate, numbers)
    for _ in range(n_steps):
        if abs(best.step) < 0.05 * 2 * np.pi * best.error:
            break
        step = best.step / max(1, abs(best.step) / max(_MAX_STEP, abs(best.rate.real)))
        if (found := _at_rate(t, y, background, best.rate + step, numbers)).gain <= best.gain:
            break
        best = found
    return best


def _columns(t: Floats, rate: complex, numbers: Indices, y: Floats | float = 0.0) -> Floats:
    """Return what multiplies the real parts of the coefficients, the imaginary parts, and y."""
    columns, turn = np.empty((2 * len(numbers) + 1, len(t))), np.exp(1j * rate.imag * t)
    wave = _decay(t, rate).astype(complex)
    for k, rise in enumerate(np.diff(numbers, prepend=0)):
        for _ in range(rise):
            wave *= turn
        columns[k], columns[len(numbers) + k] = wave.real, -wave.imag
    columns[-1] = y
    return columns.T


def _decay(t: Floats, rate: complex) -> Floats:
    # From the end at which it is largest, so that it cannot overflow
    return np.exp(rate.real * (t - (rate.real > 0)))


def _parts(coef: np.ndarray) -> Floats:
    return np.r_[coef.real, coef.imag, 0]


def _at_rate(
    t: Floats, y: Floats, background: Background, rate: complex, numbers: Indices
) -> Cycle:
    columns = _columns(t, rate, numbers, y)
    blocks = memory_blocks(columns.shape[1], len(t), 2**20)
    products = np.vstack([background.precision(columns[:, block]).T @ columns for block in blocks])
    gram, loads, total = products[:-1, :-1], products[:-1, -1], max(products[-1, -1], TINY)
    trials = []
    for decay in _DECAYS if len(numbers) > 1 else [0]:
        roots = np.tile((numbers / numbers[0]) ** (-decay / 2), 2)
        sizes, axes = np.linalg.eigh(gram * roots * roots[:, None])
        sizes, axes = sizes.clip(0), axes * roots[:, None]
        strengths = _STRENGTHS / max(sizes[-1], 1e-100)
        shares = strengths / (1 + strengths * sizes)
        left = np.maximum(total - shares @ (loads @ axes) ** 2, 1e-14 * total)
        occams = np.log1p(strengths * sizes).sum(axis=1) / 2
        gains = (len(t) - 3) / 2 * np.log(total / left) - occams
        k = gains.argmax()
        trials.append(
            (gains[k], occams[k], left[k], strengths[k] * roots**2, axes * shares[k] @ axes.T)
        )
    gain, occam, left, priors, covariance = max(trials, key=lambda trial: trial[0])
    weights, noise = covariance @ loads, left / max(len(t) - 3, 1)
    coef = weights[: len(numbers)] + 1j * weights[len(numbers) :]

    slopes = ((t - 0.5) * ([_parts(coef), _parts(1j * numbers * coef)] @ columns.T)).T
    shared = columns.T @ (solved := background.precision(slopes))
    curvature = solved.T @ slopes - shared[:-1].T @ covariance @ shared[:-1]
    inverse = np.linalg.pinv(curvature, 1e-12, hermitian=True)
    step = complex(*inverse @ (shared[-1] - weights @ shared[:-1]))
    by_phase = np.array([weights * loads, gram.diagonal(), noise * priors]).reshape(3, 2, -1).sum(1)
    error = float(np.sqrt(noise * abs(inverse[1, 1]))) / (2 * np.pi)
    return Cycle(
        rate, numbers, coef, by_phase[2] / 2, by_phase[0] * by_phase[1], occam, gain, step, error
    )
