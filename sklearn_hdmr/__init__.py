"""Support vector regression for sensitivity analysis and for multiscale signals."""

from ._design import sample_inputs
from ._hdmr import (
    CovarianceShare,
    FailureProbability,
    GroupIndex,
    HDMRKernelSVR,
    InferredInputs,
    OutputDistribution,
    ShapleyEffects,
    ShareTable,
    SobolIndices,
)
from ._multiscale import DMDScaleSelector, FFTScaleSelector, HierarchicalSVR

__version__ = "0.4.0"
__all__ = [
    "CovarianceShare",
    "DMDScaleSelector",
    "FFTScaleSelector",
    "FailureProbability",
    "GroupIndex",
    "HDMRKernelSVR",
    "HierarchicalSVR",
    "InferredInputs",
    "OutputDistribution",
    "ShapleyEffects",
    "ShareTable",
    "SobolIndices",
    "sample_inputs",
]
