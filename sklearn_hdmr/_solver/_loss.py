"""The loss of an SVR, and the least-squares fit that regularises as much as the SVR."""

from typing import NamedTuple

import numpy as np

from .._arrays import Floats, standardisation

# Under Gaussian noise the ε-insensitive loss is most efficient at ε = 0.612σ, and C = 1.5/σ then
# gives it the mean curvature of the squared loss.
_BEST_TUBE, _BEST_PENALTY = 0.612, 1.5
# The standard deviation of a Gaussian over the median of its absolute values.
_MAD_TO_STD = 1.48


class Loss(NamedTuple):
    """Zero up to `epsilon`, quadratic for a further `noise` × C, and then linear with slope C.

    A row's weight multiplies it. Without noise, it is the ε-insensitive loss.
    """

    C: float
    epsilon: float
    noise: float = 0.0

    def ridge(self, residuals: Floats | float = 0.0) -> float:
        """Return the ridge on K with which least squares regularises as much, at unit weights."""
        from_residuals = _MAD_TO_STD * float(np.median(np.abs(residuals)))
        deviation = max(self.epsilon / _BEST_TUBE, from_residuals)
        return max(self.noise, _BEST_PENALTY * deviation / self.C)

    def expected_error(self, y: Floats, weights: Floats) -> float:
        """Return the RMS residual that this loss suits. The kernel's unit is the variance of y."""
        from_noise = standardisation(y)[1] * float(np.mean(self.noise / weights)) ** 0.5
        return max(from_noise, self.epsilon / _BEST_TUBE)
