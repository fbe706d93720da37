"""A study's questions: indices, dependent inputs, propagation and the next runs."""

from ._dependence import CovarianceShare, covariance_shares, dependent_inputs, rank_correlation
from ._indices import GroupIndex, SobolIndices
from ._output_distribution import OutputDistribution
from ._population import changed_inputs, population
from ._propagation import propagate
from ._sensitivity import Sensitivity, model_mean
from ._shapley import ShapleyEffects, shapley_effects
from ._suggestions import MAX_SUGGESTIONS, suggestions

__all__ = [
    "MAX_SUGGESTIONS",
    "CovarianceShare",
    "GroupIndex",
    "OutputDistribution",
    "Sensitivity",
    "ShapleyEffects",
    "SobolIndices",
    "changed_inputs",
    "covariance_shares",
    "dependent_inputs",
    "model_mean",
    "population",
    "propagate",
    "rank_correlation",
    "shapley_effects",
    "suggestions",
]
