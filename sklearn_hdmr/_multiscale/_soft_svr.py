"""The SVR that the adaptive rule solves for each layer."""

import numpy as np
from scipy import sparse

from .._solver import FeatureSystem, Solution, solve_primal, solve_svr
from .._typing import Floats

# Epsilon, as a share of the noise's standard deviation.
TUBE = 1 / 3
# The share of Gaussian errors that fall on the quadratic part of the loss.
_QUADRATIC = 0.7
# The width of that part, in standard deviations.
_CORNER = 1.5


def solve_soft_svr(
    system: FeatureSystem,
    y: Floats,
    ridge: Floats,
    spread: Floats | float,
    epsilon: Floats | float,
) -> Solution:
    """Solve the robust twin of least squares with this `ridge`, for errors of size `spread`.

    The loss is zero within ε, quadratic for 1.5 spreads more, and linear beyond. With a sharp
    corner instead, the error under Gaussian noise is about a tenth higher.
    """
    softness = _QUADRATIC * ridge
    return solve_svr(system, y, _CORNER * spread / softness, epsilon, softness=softness, tol=1e-4)


def solve_soft_primal(
    features: sparse.csr_array, prior: Floats, y: Floats, variance: Floats, epsilon: Floats
) -> Floats:
    """Return the weights of sparse features under the same loss, for errors of this variance."""
    softness = _QUADRATIC * variance
    bound = _CORNER * np.sqrt(variance) / softness
    return solve_primal(features, prior, y, softness, bound, epsilon, tol=1e-3)
