"""Support vector regression for sensitivity analysis and for multiscale signals."""

from ._hdmr import HDMRKernelSVR, SobolIndices
from ._multiscale import DMDScaleSelector, FFTScaleSelector, HierarchicalSVR

__version__ = "0.1.0"
__all__ = [
    "DMDScaleSelector",
    "FFTScaleSelector",
    "HDMRKernelSVR",
    "HierarchicalSVR",
    "SobolIndices",
]
