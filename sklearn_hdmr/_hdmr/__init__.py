"""Support vector regression with the HDMR kernel."""

from ._estimator import HDMRKernelSVR, unlearned_kernel
from ._indices import SobolIndices

__all__ = ["HDMRKernelSVR", "SobolIndices", "unlearned_kernel"]
