"""HDMRKernelSVR: likelihood tuning, components, sensitivity and uncertainty."""

from ._analysis import CovarianceShare, GroupIndex, OutputDistribution, ShapleyEffects, SobolIndices
from ._estimator import HDMRKernelSVR, unlearned_kernel

__all__ = [
    "CovarianceShare",
    "GroupIndex",
    "HDMRKernelSVR",
    "OutputDistribution",
    "ShapleyEffects",
    "SobolIndices",
    "unlearned_kernel",
]
