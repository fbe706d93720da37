"""HDMRKernelSVR: likelihood tuning, components, sensitivity and uncertainty."""

from ._analysis import CovarianceShare, GroupIndex, SobolIndices
from ._estimator import HDMRKernelSVR, unlearned_kernel

__all__ = ["CovarianceShare", "GroupIndex", "HDMRKernelSVR", "SobolIndices", "unlearned_kernel"]
