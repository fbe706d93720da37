"""How sure a fitted model is: the calibration of its posterior, and intervals."""

from ._calibration import kept_sample
from ._error_bars import ErrorBars

__all__ = ["ErrorBars", "kept_sample"]
