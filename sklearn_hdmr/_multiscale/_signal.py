"""What can be told about a one-input signal without a model: its spikes and its noise."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from .._typing import Floats, Mask

# Detail below this share of the range of y is not pursued.
RESOLUTION = 1e-7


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


def denoised_view(x: Floats, y: Floats, weights: Floats) -> tuple[Signal, Floats]:
    """Drop spikes and average repeats. Also return the noise, for unit weight, at each sample."""
    kept = ~_spikes(x, y)
    x, y, weights = x[kept], y[kept], weights[kept]
    signal = average_repeats(x, y, weights)
    if len(x) >= 2 * len(signal.x):
        place = np.searchsorted(signal.x, x)
        repeated = np.bincount(place)[place] > 1
        place, y, weights = place[repeated], y[repeated], weights[repeated]
        spread = np.maximum(1 / weights - 1 / signal.weights[place], 1e-12 / weights)
        where, contrasts = signal.x[place], (y - signal.y[place]) / np.sqrt(spread)
    else:
        where, contrasts = _smoothest_contrasts(signal)
        # Differences take a tone near the Nyquist frequency for noise. The spectrum does not.
        floor, level = _spectral_floor(signal), robust_scale(contrasts)
        if floor < 0.3 * min(1, np.sqrt(len(signal.x) / 200)) * level:
            contrasts = contrasts * floor / level
    noise = np.interp(signal.x, where, _local_scale(contrasts))
    return signal, np.maximum(noise, RESOLUTION * np.ptp(signal.y))


def robust_scale(values: Floats) -> float:
    """Return the standard deviation of zero-mean values, leaving out those beyond four of it."""
    size = np.abs(values)
    typical = np.quantile(size, 0.75, method="lower") / 1.15
    return float(np.sqrt(np.mean(size[size <= 4 * typical] ** 2)))


def _spikes(x: Floats, y: Floats) -> Mask:
    """Find up to three rows in seven that stand far outside their neighbours."""
    if len(y) < 15:
        return np.zeros(len(y), dtype=bool)
    # Repeats arrive sorted by y, which would make an outlier look like the end of a ramp.
    order = np.lexsort([np.random.default_rng(0).random(len(x)), x])
    values = y[order]
    level = ndimage.median_filter(values, 7, mode="mirror")
    steps = np.abs(np.diff(values, prepend=values[1]))
    roughness = np.maximum(ndimage.median_filter(steps, 21, mode="mirror"), np.median(steps))
    height = np.abs(values - level)
    quantum = np.diff(np.unique(y)).min(initial=np.inf)
    suspect = height > 5 * np.maximum(roughness, quantum) + 1e-3 * np.ptp(level)
    suspect[:3] &= not _is_ramp(values[:5])
    suspect[-3:] &= not _is_ramp(values[:-6:-1])
    if suspect.mean() > 0.1:
        return np.zeros(len(y), dtype=bool)  # So many are a pattern, such as weekends.

    # A narrow peak stands on steep flanks, and the signal can go far in a gap. A spike has neither.
    flanks = ndimage.maximum_filter1d(np.abs(np.diff(values[~suspect])), 5)
    before = (np.cumsum(~suspect) - 1).clip(0, len(flanks) - 1)
    sound = x[~suspect]
    distance = np.minimum(np.abs(x - sound[before]), np.abs(sound[before + 1] - x))
    spacing = ndimage.uniform_filter1d(np.diff(x, prepend=x[0]), 21)
    reach = np.divide(distance, spacing, out=np.ones_like(x), where=spacing > 0).clip(1, None)
    spikes = np.empty(len(y), dtype=bool)
    spikes[order] = suspect & (height > 2.5 * flanks[before] * reach)
    return spikes


def _is_ramp(end: Floats) -> bool:
    """Tell whether the samples at an end of the signal fall away smoothly, however steeply."""
    steps = np.diff(end) * np.sign(end[1] - end[0])
    return bool((steps > 0).all() and (steps[:-1] < 10 * steps[1:]).all())


def _smoothest_contrasts(signal: Signal) -> tuple[Floats, Floats]:
    """Return differences of a low order, unless a high order shows that they hold signal."""
    if len(signal.x) < 6:
        return signal.x, np.zeros(len(signal.x))
    low = _contrasts(signal, 4)
    if len(signal.x) < 30:
        return low
    high = _contrasts(signal, 12)
    by_chance = max(0.5, 1 - 8 / np.sqrt(len(signal.x)))
    return high if robust_scale(high[1]) < by_chance * robust_scale(low[1]) else low


def _spectral_floor(signal: Signal) -> float:
    """Return the noise that the lower quartile of the upper half of the spectrum implies."""
    if len(signal.y) < 40:
        return np.inf
    taper = np.kaiser(len(signal.y), 9)
    moduli = np.abs(fft.rfft(taper * (signal.y - signal.y.mean())))
    expected = np.sqrt(-np.log(0.75) * taper**2 @ (1 / signal.weights))
    return float(np.quantile(moduli[len(moduli) // 2 :], 0.25) / expected)


def _contrasts(signal: Signal, order: int) -> tuple[Floats, Floats]:
    """Return the positions and values of divided differences, scaled to the noise's variance."""
    x, y, weights = (sliding_window_view(values, order + 1).T for values in signal)
    width = x[-1] - x[0]
    total, variance = np.zeros((2, len(width)))
    for j in range(order + 1):
        product = np.ones(len(width))
        for k in range(order + 1):
            if k != j:
                product *= np.maximum(np.abs(x[j] - x[k]) / width, 1e-10)
        total += (-1) ** j * y[j] / product
        variance += 1 / (product**2 * weights[j])
    return x[order // 2], total / np.sqrt(variance)


def _local_scale(contrasts: Floats) -> Floats:
    """Return the scale of the contrasts along x: one level, except where it clearly differs."""
    overall = robust_scale(contrasts)
    size = min(101, max(21, len(contrasts) // 4)) | 1
    if len(contrasts) < 2 * size:
        return np.full(len(contrasts), overall)
    local = ndimage.median_filter(np.abs(contrasts), size, mode="mirror") / 0.6745
    doubt = np.exp(3.3 / np.sqrt(size))
    return np.clip(overall, local / doubt, local * doubt)
