"""Support vector regression with the HDMR kernel."""

from ._estimator import HDMRKernelSVR
from ._indices import SobolIndices

__all__ = ["HDMRKernelSVR", "SobolIndices"]
