"""HDMRKernelSVR: likelihood tuning, components, sensitivity and uncertainty."""

from ._dependence import CovarianceShare
from ._estimator import HDMRKernelSVR, unlearned_kernel
from ._indices import GroupIndex, SobolIndices

__all__ = ["CovarianceShare", "GroupIndex", "HDMRKernelSVR", "SobolIndices", "unlearned_kernel"]
