"""How sure a fitted model is: the calibration of its posterior, and intervals."""

from ._calibration import Sample, kept_sample
from ._error_bars import ErrorBars
from ._intervals import Averages, index_intervals, n_points
from ._mode_errors import ModeErrors

__all__ = [
    "Averages",
    "ErrorBars",
    "ModeErrors",
    "Sample",
    "index_intervals",
    "kept_sample",
    "n_points",
]
