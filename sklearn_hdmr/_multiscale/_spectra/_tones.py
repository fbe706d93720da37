"""The table of tones that users see."""

import numpy as np

from ..._arrays import TINY, Floats

TONE = np.dtype(
    [(name, float) for name in ("frequency", "period", "amplitude", "damping", "period_error")]
)
MAX_TONES = 64


def merged_tones(tables: list[np.ndarray], span: float) -> np.ndarray:
    """Return the strongest tones of several signals. Those too close to tell apart become one."""
    merged, table = np.empty(0, TONE), np.concatenate([np.empty(0, TONE), *tables])
    for tone in table[np.argsort(-table["amplitude"], kind="stable")]:
        same = np.flatnonzero(np.abs(merged["frequency"] - tone["frequency"]) < 0.5 / span)
        if len(same):
            merged["amplitude"][same[0]] = np.hypot(merged["amplitude"][same[0]], tone["amplitude"])
        elif tone["frequency"] * span > 1 and len(merged) < MAX_TONES:
            merged = np.append(merged, tone)
    return merged


def tone_table(
    x: Floats, frequencies: Floats, envelopes: list[Floats], errors: Floats
) -> np.ndarray:
    """Describe tones by the RMS and the exponential decay of their amplitudes at x."""
    table, t = np.zeros(len(frequencies), TONE), (x - x[0]) / (np.ptp(x) or 1.0)
    for i, (frequency, envelope) in enumerate(zip(frequencies, envelopes, strict=True)):
        top = envelope.max() or 1.0
        shape = envelope / top + 1e-100
        offsets = t - np.average(t, weights=shape**2)
        slope = (shape**2 * offsets) @ np.log(shape) / (shape**2 @ offsets**2 + TINY)
        amplitude, period = top * np.sqrt(np.mean(shape**2)), 1 / frequency
        table[i] = frequency, period, amplitude, -slope / np.ptp(x), period * errors[i] / frequency
    return table[np.argsort(-table["amplitude"], kind="stable")]


def with_all_fields(table: np.ndarray) -> np.ndarray:
    """Return a saved table of tones, with NaN in the fields that its format lacks."""
    whole = np.full(len(table), np.nan, TONE)
    whole[list(table.dtype.names or ())] = table
    return whole
