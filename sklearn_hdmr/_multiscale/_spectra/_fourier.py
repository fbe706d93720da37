"""From a signal's Fourier spectrum to the scales of the layers."""

import numpy as np
from scipy import fft, ndimage

from ..._arrays import TINY, Floats
from .._points import MAX_LAYERS
from ._periodogram import Periodogram, Signal, resample

# A Kaiser window with side lobes below 1e-6. Its main lobe spans the first six bins.
_TAPER, _FIRST_BIN = 16.0, 7
_SHORTEST_WINDOW = 32
# The paper gives a frequency f the scale σ = 1/(6f). A tone's layer has that scale too, which is
# how its period is read back from `scales_` and from a selector's columns.
SCALES_A_PERIOD = 6
# The finest scale that the samples can use is step / _SCALES_A_STEP.
_SCALES_A_STEP = 2.9
# The finest layer has the scale (shortest period) / _FINEST_A_PERIOD.
_FINEST_A_PERIOD = 10
# A frequency stands above the noise if its power exceeds (log n + _MARGIN) × the noise's power.
_MARGIN = 8
# Samples are even if their gaps differ by less than this share.
_EVEN = 0.5


def fourier_spectrum(signal: Signal, noise: float = 0.0) -> tuple[Floats, Floats, float]:
    """Return the positive frequencies, their moduli, and the RMS modulus of white noise.

    The noise has the variance `noise` at a weight of 1. Moduli are shares of the largest.
    """
    values, step = resample(signal)
    moduli = np.abs(fft.rfft(np.nan_to_num(values)))[1:]
    floor = np.sqrt(noise / signal.weights.sum()) * np.count_nonzero(~np.isnan(values))
    top = moduli.max() or 1.0
    return fft.rfftfreq(len(values), step)[1:], moduli / top, float(floor / top)


def uneven_spectrum(signal: Signal, noise: float) -> tuple[Floats, Floats, float]:
    """Return `fourier_spectrum` on the true axis, as far up as the samples tell tones apart."""
    (x, y, weights), span = signal, np.ptp(signal.x)
    if np.ptp(np.diff(x)) < _EVEN * span / len(x):
        return fourier_spectrum(signal, noise)
    # Uneven samples would spread the power of a trend over all frequencies.
    t = (x - x[0]) / span
    trend = np.linalg.lstsq(np.vander(t, 3) * np.sqrt(weights)[:, None], y * np.sqrt(weights))[0]
    spectrum = Periodogram(t)(weights * (y - np.polyval(trend, t)))
    top = np.sqrt(spectrum.power[1:].max()) or 1.0
    floor = float(np.sqrt(noise * weights.sum()) / top)
    return spectrum.frequencies[1:] / span, np.sqrt(spectrum.power[1:]) / top, floor


def sampling_rhythm(x: Floats) -> float:
    """Return the `rhythm` of ascending samples, in cycles per unit of x."""
    return float(Periodogram((x - x[0]) / np.ptp(x)).rhythm / np.ptp(x))


def thinned_scales(frequencies: Floats, decay: float) -> Floats:
    """Return σ = 1/(6f) from coarse to fine, each at least `decay` times finer than the last."""
    candidates = 1 / (SCALES_A_PERIOD * np.unique(frequencies))
    scales = []
    while len(candidates):
        scales.append(candidates[0])
        # The slack keeps round-off from deciding between frequencies in an exact ratio.
        candidates = candidates[1:][candidates[1:] * decay <= scales[-1] * (1 + 1e-9)]
    return np.array(scales)


def ladder(coarsest: float, finest: float, decay: float) -> Floats:
    """Return the scales that fall by `decay` from the coarsest, none of them below the finest."""
    n_steps = int(np.log(coarsest / min(finest, coarsest)) / np.log(decay) + 1e-9)
    return coarsest / decay ** np.arange(min(n_steps, MAX_LAYERS) + 1.0)


def finest_scale(frequency: Floats | float, step: Floats | float) -> Floats:
    """Return the scale below which no layer is needed for a frequency sampled at this step.

    A layer carries frequencies up to about 0.6/σ. This leaves about two octaves for what is too
    faint to see, since a layer that finds only noise stays flat.
    """
    return np.maximum(1 / (_FINEST_A_PERIOD * np.maximum(frequency, TINY)), step / _SCALES_A_STEP)


def critical_scale(signal: Signal, noise: Floats, threshold: float) -> float:
    """Return the finest scale that is needed in any stretch of x.

    `noise` is the variance at each sample, for a weight of 1. The spectrum of the whole signal
    would miss a short burst, so windows of many lengths are tried.
    """
    x, y, weights = signal
    if len(x) < 4 * _SHORTEST_WINDOW:
        # Too short to tell: go down to the spacing, or to that of a far denser stretch.
        densest = ndimage.median_filter(np.diff(x), min(7, len(x) - 1)).min()
        return float(min(np.median(np.diff(x)), 3 * densest)) / _SCALES_A_STEP
    variance = np.r_[0, np.cumsum(np.maximum(noise, np.median(noise)) / weights)]
    finest, size = np.inf, _SHORTEST_WINDOW
    while True:
        starts = np.linspace(0, len(x) - size, 1 + 4 * (len(x) - size) // size).astype(int)
        width = x[starts + size - 1] - x[starts]
        values = np.interp(x[starts, None] + width[:, None] * np.linspace(0, 1, size), x, y)
        taper = np.kaiser(size, _TAPER)
        moduli = np.abs(fft.rfft((values - values.mean(axis=1, keepdims=True)) * taper))
        moduli[:, -3:] /= np.sqrt(2)  # Nearly real at the Nyquist end, so noise goes further.
        by_chance = (variance[starts + size] - variance[starts]) / size * (taper @ taper)
        by_chance = np.sqrt(by_chance * (np.log(len(x)) + _MARGIN))
        limit = np.maximum(by_chance, threshold * np.ptp(y) * taper.sum() / 4)
        highest = np.where(moduli > limit[:, None], np.arange(moduli.shape[1]), 0).max(axis=1)
        scales = finest_scale(highest / width, width / (size - 1))
        finest = min(finest, float(scales[highest >= _FIRST_BIN].min(initial=np.inf)))
        if size == len(x):
            return float(finest)
        size = min(4 * size, len(x))
