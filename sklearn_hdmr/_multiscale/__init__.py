"""Hierarchical support vector regression, and the choice of its scales."""

from ._dmd_selector import DMDScaleSelector
from ._estimator import HierarchicalSVR
from ._fft_selector import FFTScaleSelector

__all__ = ["DMDScaleSelector", "FFTScaleSelector", "HierarchicalSVR"]
