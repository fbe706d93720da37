"""Find the jumps of a signal.

Around a jump, a quadratic plus a step fits the samples down to their noise, far better than any
polynomial of low degree, and about as well as any smooth edge. Narrow windows find the jumps that
are close together, and wide ones those that are small.
"""

import numpy as np
from scipy import ndimage, signal

from .._arrays import TINY, Floats
from ._neighbours import Neighbours
from ._spectra import Cycles, find_cycles

# The samples on each side of a jump
_HALF_WIDTHS = 2 ** np.arange(2, 11)
# In χ²: a step must gain 2 log n + _MARGIN. To beat a step, one with a sample partway up must gain
# _RICHER_MARGIN more, and a smooth edge _EDGE_MARGIN more.
_MARGIN, _RICHER_MARGIN, _EDGE_MARGIN = 8.0, 9.0, 6.0
# A quintic leaves this share of what a step gains over a quadratic.
_BEYOND_QUINTIC = 0.39
# What a step may leave unexplained beyond the noise, as a share of its height
_MISFIT = 0.02
# The median of χ² with one degree of freedom, which is what a step gains in pure noise.
_MEDIAN_GAIN = 0.455
# Across a hole in the data, any slope looks like a step. So the gap at a jump, and any other gap,
# must be below these shares of the window.
_WIDEST_AT_JUMP, _WIDEST_GAP = 0.3, 0.6
# A window is fitted in full if the quick scan gains more than threshold / _SCREENING.
_SCREENING = 3
# A sample that is caught partway up moves the jump by at most this share of a gap.
_MAX_SHIFT = 0.9


def find_jumps(data: Neighbours, least: float, is_stated: bool = False) -> tuple[Floats, Floats]:
    """Return each jump's start, as an index into the distinct x, and height. It spans one gap.

    The variance of the noise is at least `least`, and equals `least` if `is_stated`.
    """
    (x, y, weights), place = data.signal()
    tail = data.tail(data.y)
    noise = least if is_stated else np.maximum(data.noise(data.y, tail), least)
    variance = np.bincount(place, data.weights * noise) / weights**2
    starts, heights = np.empty((2, 0))
    for half in _HALF_WIDTHS[2 * len(x) >= 5 * _HALF_WIDTHS].tolist():
        rest = y - staircase(len(x), starts, heights)
        gains = _step_gains(rest, variance, half)
        # A rough signal gives any step some gain.
        roughness = max(1.0, float(np.median(gains[:: 1 + len(x) // 4096])) / _MEDIAN_GAIN)
        threshold = roughness * (2 * np.log(len(x)) + _MARGIN) + 4 * tail.reach**2 / half
        is_peak = gains == ndimage.maximum_filter1d(gains, half + 1)
        if not len(centres := np.flatnonzero(is_peak & (gains > threshold / _SCREENING))):
            continue
        first = (centres - half).clip(0, len(x) - 2 * half)
        rows = first[:, None] + np.arange(2 * half)
        found, height, gain = _best_steps(x[rows], rest[rows], variance[rows] ** -0.5)
        found += first
        # Beside a known jump, a step only mends its height.
        known = np.r_[-len(x), starts, 2 * len(x)]
        after = known.searchsorted(found)
        is_new = np.minimum(known[after] - found, found - known[after - 1]) >= max(half // 4, 3)
        is_new &= gain > threshold
        starts, heights = np.r_[starts, found[is_new]], np.r_[heights, height[is_new]]
        order = np.argsort(starts, kind="stable")
        order = order[np.diff(starts[order], prepend=-np.inf) >= 2]
        starts, heights = starts[order], heights[order]
    return starts, heights


def cycles_beside_jumps(
    data: Neighbours, threshold: float, guesses: list[tuple[float, float]]
) -> np.ndarray:
    """Return the table of cycles, with the jumps that give the most evidence.

    The candidates are no jumps, the jumps of y, and the jumps of y less its cycles.
    """
    (signal, place), noise = data.signal(), data.rounding + 1e-12
    least = max(threshold, 1e-7) * float(np.ptp(signal.y))

    def with_jumps(cycles: Cycles) -> list[tuple[float, Cycles]]:
        starts, heights = find_jumps(data.with_target(data.y - cycles.total()[place]), noise)
        if not len(starts):
            return []
        rest = cycles.less(staircase(len(signal.y), starts, heights))
        cost = len(starts) * (np.log(len(signal.y)) + _MARGIN)
        if rest.loss() + cost > cycles.loss():
            return []
        rest = find_cycles(rest, least, guesses)
        return [(rest.loss() + cost, rest)]

    cycles = find_cycles(plain := Cycles(signal), least, guesses)
    trials = [(cycles.loss(), cycles), *with_jumps(plain)]
    trials += with_jumps(cycles) if cycles.found else []
    return min(trials, key=lambda trial: trial[0])[1].table()


def staircase(n_samples: int, starts: Floats, heights: Floats) -> Floats:
    """Return the sum of the jumps at each sample."""
    after, late = starts.astype(np.intp) + 1, heights * (starts % 1)
    rises = np.bincount(np.r_[after, after + 1], np.r_[heights - late, late], n_samples + 1)
    return np.cumsum(rises[:n_samples], dtype=float)


def _step_gains(y: Floats, variance: Floats, half: int) -> Floats:
    """Return the χ² that a step before each sample gains over a cubic, were x evenly spaced."""
    offsets = np.arange(2 * half) - half + 0.5
    odd = np.linalg.qr(np.column_stack([offsets, offsets**3]))[0]
    step = np.sign(offsets) - odd @ (np.sign(offsets) @ odd)
    padded = np.pad(y - y.mean(), (half, half - 1), mode="reflect")
    gains = signal.convolve(padded, step / np.linalg.norm(step), "valid") ** 2
    return gains / ndimage.uniform_filter1d(variance, 2 * half).clip(variance.min())


def _best_steps(x: Floats, y: Floats, roots: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the start, height and gain in χ² of the best step in each window.

    `roots` are the square roots of the samples' precisions. Where it is no jump, the gain is zero.
    """
    size, windows = x.shape[1], np.arange(len(x))
    t = (x - x.mean(axis=1, keepdims=True)) / np.ptp(x, axis=1, keepdims=True)
    quintics = np.linalg.qr(roots[..., None] * np.polynomial.legendre.legvander(2 * t, 5))[0]
    basis = quintics[..., :3]

    def detrended(values: Floats) -> Floats:
        return values - (basis @ (values[:, None] @ basis).swapaxes(1, 2))[..., 0]

    def fit(shape: Floats) -> tuple[Floats, Floats]:
        shape = detrended(roots * shape)
        load = (shape * residual).sum(axis=1)
        height = load / ((shape**2).sum(axis=1) + TINY)
        return height, height * load

    def tails(values: Floats) -> Floats:
        return np.cumsum(values[:, ::-1], axis=1)[:, ::-1]

    residual = detrended(roots * (y - y[:, :1]))
    loads, norms = tails(roots * residual), tails(roots**2)
    norms = np.maximum(norms - (tails(roots[..., None] * basis) ** 2).sum(axis=2), 1e-9 * norms)
    margin = max(3, size // 16)
    after = margin + (loads**2 / norms)[:, margin : 1 - margin].argmax(axis=1)
    offsets = np.arange(size) - after[:, None] + 1.0
    height, gain = fit(offsets.clip(0, 1))

    # A sample can be caught partway up, on either side of the best gap.
    shift, start, sharp = np.zeros(len(x)), after - 1.0, gain
    for sign, offset in ((-1, 0), (1, 1)):
        shapes = np.stack(
            [detrended(roots * (offsets > 0)), detrended(roots * (offsets == offset))], 1
        )
        normal = shapes @ shapes.swapaxes(1, 2) + TINY * np.eye(2)
        solved = np.linalg.pinv(normal, hermitian=True) @ shapes @ residual[..., None]
        rise, error = solved[..., 0].T
        trial = sign * (-sign * error / np.where(rise == 0, 1, rise)).clip(0, _MAX_SHIFT)
        new_height, new_gain = fit((offsets - trial[:, None]).clip(0, 1))
        is_better = new_gain > np.maximum(gain, sharp + _RICHER_MARGIN)
        shift, height, gain = np.where(
            is_better, [trial, new_height, new_gain], [shift, height, gain]
        )

    # The quadratic, and the step's height and place, take five degrees of freedom.
    freedom, misfit = size - 5, (residual**2).sum(axis=1) - gain
    # The misfit may exceed the mean of its χ² by four standard deviations.
    allowed = freedom + 4 * np.sqrt(2 * freedom) + (_MISFIT * height) ** 2 * (roots**2).sum(axis=1)
    gaps = np.diff(t, axis=1)
    is_covered = (gaps[windows, after - 1] < _WIDEST_AT_JUMP) & (gaps.max(axis=1) < _WIDEST_GAP)
    is_jump = is_covered & (misfit < allowed)
    noise = np.maximum(misfit / freedom, 1)
    for width in 2.0 ** np.arange(np.log2(size) - 1):
        for centre in (-0.5, 0, 0.5) if is_jump.any() else ():
            smooth = fit(np.tanh((offsets - 0.5 - shift[:, None]) / width + centre))[1]
            is_jump &= smooth < gain + _EDGE_MARGIN * noise
    curved = ((residual[:, None] @ quintics) ** 2).sum(axis=(1, 2))
    gain = np.minimum(gain, (gain - curved) / _BEYOND_QUINTIC)
    return start + shift, height, is_jump * gain / noise
