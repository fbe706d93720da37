"""The SVR that the adaptive rule solves for each layer."""

from .._solver import FeatureSystem, Solution, solve_svr
from .._typing import Floats

# Epsilon, as a share of the noise's standard deviation.
TUBE = 1 / 3
# The share of Gaussian errors that fall on the quadratic part of the loss.
_QUADRATIC = 0.7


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
    return solve_svr(system, y, 1.5 * spread / softness, epsilon, softness=softness, tol=1e-4)
