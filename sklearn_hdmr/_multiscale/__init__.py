"""Hierarchical support vector regression, and the choice of its scales."""

from ._dmd_selector import DMDScaleSelector
from ._estimator import HierarchicalSVR, as_selector
from ._fft_selector import FFTScaleSelector
from ._points import measures_time, read_points
from ._selector import ScaleSelector

__all__ = [
    "DMDScaleSelector",
    "FFTScaleSelector",
    "HierarchicalSVR",
    "ScaleSelector",
    "as_selector",
    "measures_time",
    "read_points",
]
