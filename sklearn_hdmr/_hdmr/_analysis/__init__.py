"""What a fitted model says about its inputs: indices, and shares under dependence."""

from ._dependence import CovarianceShare, covariance_shares, dependent_inputs
from ._indices import GroupIndex, SobolIndices
from ._sensitivity import Sensitivity

__all__ = [
    "CovarianceShare",
    "GroupIndex",
    "Sensitivity",
    "SobolIndices",
    "covariance_shares",
    "dependent_inputs",
]
