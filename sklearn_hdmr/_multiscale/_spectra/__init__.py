"""What a signal's spectrum says: its tones, and the scales that it needs."""

from ._dmd import Modes, hankel_modes
from ._fourier import (
    SCALES_A_PERIOD,
    critical_scale,
    finest_scale,
    fourier_spectrum,
    ladder,
    thinned_scales,
)
from ._grid import Signal, average_repeats, resample
from ._tones import TONE, Tones, find_tones, merged_tones, tone_table

__all__ = [
    "SCALES_A_PERIOD",
    "TONE",
    "Modes",
    "Signal",
    "Tones",
    "average_repeats",
    "critical_scale",
    "find_tones",
    "finest_scale",
    "fourier_spectrum",
    "hankel_modes",
    "ladder",
    "merged_tones",
    "resample",
    "thinned_scales",
    "tone_table",
]
