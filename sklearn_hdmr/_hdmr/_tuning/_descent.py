"""Damped Fisher scoring, with the curvature corrected by the last few steps."""

from collections import deque
from typing import Any

import numpy as np

from ..._arrays import Floats
from ._objective import Objective
from ._on_features import FeatureObjective
from ._prior import inverse

# The number of past steps that correct the curvature, and the most proposals for one step.
_MEMORY, _ATTEMPTS = 3, 8
# Of the order of the prior's curvature, which is all that holds a parameter the rows ignore.
_FIRST_DAMPING = 0.3
# The most that one step changes a logarithm.
_MAX_STEP = 3.0
# The damping falls after a step that gains this share of what was expected.
_GOOD_GAIN_RATIO = 0.6
# A step that gains more than this per row is too long to measure the curvature: it gives no secant.
_LARGE_GAIN = 0.1
# One update lowers the curvature along its step to this share at most.
_MIN_CURVATURE = 0.2
# In log noise: a floor that has risen by less is not worth a new likelihood.
_FLOOR_SLACK = 0.3


class Descent:
    """The present values of an objective, with their likelihood and derivatives."""

    def __init__(self, objective: Objective | FeatureObjective) -> None:
        self.objective, self.prior, self.damping = objective, objective.prior, _FIRST_DAMPING
        self.secants: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        values = objective.start
        self._is_differentiated = False
        self._move_to(values, objective.likelihood(values))
        # The last step and the gradient before it, which make a secant with the next gradient.
        self._last: tuple[Floats, Floats] | None = None

    def step(self, tolerance: float) -> tuple[float, float]:
        """Take a Levenberg–Marquardt step. Return its gain, and the gain that was expected.

        A step that is expected to gain far less than `tolerance` is not tried.
        """
        self._raise_noise_to_floor()
        self.differentiate()
        hessian, expectations = self._corrected_hessian(), []
        for _ in range(_ATTEMPTS):
            step = self._proposal(hessian)
            curvature = step @ hessian @ step
            expectations.append(expected := float(-self.gradient @ step - curvature / 2))
            if 0 <= expected < tolerance / 2:
                break
            if expected > 0 and (gain := self._attempt(step)) > 0:
                self.damping *= 0.3 if gain > _GOOD_GAIN_RATIO * expected else 1
                return gain, max(expectations)
            # This cuts the step to about a third, however curved its direction is.
            length = np.sum((step / self.prior.strides) ** 2)
            self.damping += 2 * (self.damping + float(curvature / length))
        self.prior.write(self.objective.model, self.values)
        return 0.0, 0.0

    def differentiate(self) -> None:
        """Bring the derivatives up to the present values. A last, small step can do without."""
        if self._is_differentiated:
            return
        gradient, information = self.objective.derivatives(self.likelihood)
        self.information = information * np.outer(~self.prior.fixed, ~self.prior.fixed)
        # The information vanishes as a weight goes to zero; the gradient supplies the curvature.
        self.hessian = self.information + self.prior.precision + np.diag(gradient.clip(0) / 2)
        self.gradient = np.where(self.prior.fixed, 0, gradient + self.prior.gradient(self.values))
        if self._last:
            self.secants.append((self._last[0], self.gradient - self._last[1]))
        self._is_differentiated, self._last = True, None

    def laplace(self) -> tuple[Floats, float]:
        """Return the covariance of the parameters, and their Occam penalty in log evidence.

        The information is that of the last `differentiate`, which may be one step back.
        """
        covariance, log_determinant = inverse(self.information + self.prior.precision)
        return covariance, (log_determinant - self.prior.log_determinant) / 2

    def _proposal(self, hessian: Floats) -> Floats:
        """Return the damped Newton step, within the limits of the parameters."""
        prior, values, gradient = self.prior, self.values, self.gradient
        free = ~(prior.fixed | np.where(gradient > 0, values <= prior.low, values >= prior.high))
        strides = prior.strides[free]
        damped = hessian[free][:, free] + np.diag(self.damping / strides**2)
        step, longest = np.zeros_like(values), _MAX_STEP * strides
        step[free] = -np.linalg.solve(damped, gradient[free]).clip(-longest, longest)
        return np.where(free, step.clip(prior.low - values, prior.high - values), 0)

    def _attempt(self, step: Floats) -> float:
        """Return what the step gains, and take it if that is positive."""
        prior = self.prior
        values = np.where(step, (self.values + step).clip(prior.low, prior.high), self.values)
        likelihood = self.objective.likelihood(values, self.likelihood)
        if (gain := self.loss - likelihood.loss - prior.loss(values)) > 0:
            self._move_to(values, likelihood)
            is_short = gain < _LARGE_GAIN * len(self.objective.y)
            self._last = (step, self.gradient) if is_short else None
        return gain

    def _raise_noise_to_floor(self) -> None:
        """Set the lower limit of the noise from the present error, and move up to it if need be."""
        if not (share := self.objective.template.noise_floor) or self.prior.fixed[-1]:
            return
        floor = np.log(share * min(self.likelihood.mean_squared_error, 1) + 1e-13)
        if floor > self.values[-1] + _FLOOR_SLACK:
            values, self._last = np.r_[self.values[:-1], floor], None
            self._move_to(values, self.objective.likelihood(values, self.likelihood))
        self.prior.low[-1] = min(floor, self.values[-1])

    def _move_to(self, values: Floats, likelihood: Any) -> None:
        self.values, self.likelihood = values, likelihood
        self.loss = likelihood.loss + self.prior.loss(values)
        self._is_differentiated = False

    def _corrected_hessian(self) -> Floats:
        """Return the Hessian after Powell's damped BFGS update for each remembered step.

        Where the model is wrong, the information can overstate the curvature many times over.
        """
        hessian = self.hessian
        for step, change in self.secants:
            predicted = hessian @ step
            assumed, found = step @ predicted, step @ change
            if found < _MIN_CURVATURE * assumed:
                share = (1 - _MIN_CURVATURE) * assumed / (assumed - found)
                change = share * change + (1 - share) * predicted
            gained = np.outer(change, change) / (step @ change)
            hessian = hessian + gained - np.outer(predicted, predicted) / assumed
        return hessian
