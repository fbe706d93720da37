"""HDMRKernelSVR: likelihood tuning, components, sensitivity and uncertainty."""

from ._analysis import (
    CovarianceShare,
    FailureProbability,
    GroupIndex,
    InferredInputs,
    OutputDistribution,
    ShapleyEffects,
    ShareTable,
    SobolIndices,
)
from ._estimator import HDMRKernelSVR, unlearned_kernel
