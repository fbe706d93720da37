"""A study's questions: indices, dependent inputs, propagation and the next runs."""

from ._dependence import CovarianceShare, covariance_shares, dependent_inputs
from ._failure import FailureProbability, failure_probability
from ._indices import GroupIndex, SobolIndices
from ._inference import InferredInputs, infer_inputs
from ._limit_state import LimitState, Thresholds
from ._measurements import Measurements
from ._optimum import runs_for_optimum
from ._output_distribution import OutputDistribution
from ._population import Population, changed_inputs
from ._propagation import propagate
from ._result import ShareTable
from ._sensitivity import Sensitivity, model_mean
from ._shapley import ShapleyEffects, shapley_effects
from ._suggestions import MAX_SUGGESTIONS, runs_for_variance
