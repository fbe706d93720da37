"""What a signal's spectrum says: its tones, and the scales that it needs."""

from ._background import Background
from ._cycles import Cycles, cycles_at, find_cycles, with_periods
from ._dmd import DynamicModes, hankel_modes
from ._fourier import (
    SCALES_A_PERIOD,
    critical_scale,
    finest_scale,
    fourier_spectrum,
    ladder,
    sampling_rhythm,
    thinned_scales,
    uneven_spectrum,
)
from ._harmonics import Cycle
from ._periodogram import Signal, average_repeats, resample
from ._tones import TONE, merged_tones, tone_table, with_all_fields
