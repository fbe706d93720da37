"""Hierarchical support vector regression, and the choice of its scales."""

from ._dmd_selector import DMDScaleSelector
from ._estimator import HierarchicalSVR, as_selector
from ._fft_selector import FFTScaleSelector
from ._layers import wide_gaps
from ._points import measures_time, read_points
from ._selector import ScaleSelector
from ._spectra import SCALES_A_PERIOD
