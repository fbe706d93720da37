"""Damped Fisher scoring, with the curvature corrected by the last few steps."""

from collections import deque

import numpy as np
from scipy import linalg

from ..._typing import Floats
from ._likelihood import Likelihood
from ._objective import Objective
from ._prior import inverse

_MEMORY = 3
# A step that gains more than this for each row has left the region that it could describe.
_LARGE_GAIN = 0.1
# One update lowers the curvature along its step to this share at most.
_LEAST_CURVATURE = 0.2
# In log noise: a floor that has risen by less is not worth a new likelihood.
_FLOOR_SLACK = 0.3


class Descent:
    """The present values of an objective, with their likelihood and derivatives."""

    def __init__(self, objective: Objective, noise: float) -> None:
        self.objective, self.prior, self.damping = objective, objective.prior, 1.0
        self.secants: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
        values = objective.start(noise)
        self._move_to(values, objective.likelihood(values))

    def step(self) -> float:
        """Take a Levenberg–Marquardt step, and return its gain: zero if none was found."""
        self._raise_noise_to_floor()
        prior, values, gradient = self.prior, self.values, self.gradient
        blocked = np.where(gradient > 0, values <= prior.low, values >= prior.high)
        free = ~(blocked | prior.fixed)
        hessian = self._corrected_hessian()
        for attempt in range(8):
            damped = hessian[np.ix_(free, free)] + self.damping * np.eye(free.sum())
            step = np.zeros_like(values)
            try:
                root = linalg.cho_factor(damped, overwrite_a=True, check_finite=False)
                step[free] = -linalg.cho_solve(root, gradient[free], check_finite=False).clip(-3, 3)
                trial = np.where(free, (values + step).clip(prior.low, prior.high), values)
                likelihood = self.objective.likelihood(trial)
                gain = self.loss - likelihood.loss - prior.loss(trial)
            except linalg.LinAlgError:
                gain = 0.0
            if gain > 0:
                step = trial - values
                expected = -(gradient @ step + step @ hessian @ step / 2)
                self.damping *= 0.3 if gain > 0.6 * expected else 1 if gain > 0.25 * expected else 2
                self._move_to(trial, likelihood)
                if gain < _LARGE_GAIN * len(likelihood.coef):
                    self.secants.append((step, self.gradient - gradient))
                return gain
            self.damping = 4 * self.damping + (0.5 if attempt else 0.1)
        prior.write(self.objective.model, values)
        return 0.0

    def laplace(self) -> tuple[Floats, float]:
        """Return the covariance of the parameters, and what their freedom costs in evidence."""
        covariance, log_determinant = inverse(self.information + self.prior.precision)
        return covariance, (log_determinant - self.prior.log_determinant) / 2

    def _raise_noise_to_floor(self) -> None:
        """Set the lower limit of the noise from the present error, and move up to it if need be."""
        if not (share := self.objective.template.noise_floor):
            return
        floor = np.log(share * min(self.likelihood.mean_squared_error, 1) + 1e-13)
        if floor > self.values[-1] + _FLOOR_SLACK:
            values = np.r_[self.values[:-1], floor]
            self._move_to(values, self.objective.likelihood(values))
        self.prior.low[-1] = min(floor, self.values[-1])

    def _move_to(self, values: Floats, likelihood: Likelihood) -> None:
        self.values, self.likelihood = values, likelihood
        self.loss = likelihood.loss + self.prior.loss(values)
        gradient, information = self.objective.derivatives(values, likelihood)
        self.information = information * np.outer(~self.prior.fixed, ~self.prior.fixed)
        # The information vanishes as a weight goes to zero; the gradient holds the rest.
        self.hessian = self.information + self.prior.precision + np.diag(gradient.clip(0) / 2)
        self.gradient = np.where(self.prior.fixed, 0, gradient + self.prior.gradient(self.values))

    def _corrected_hessian(self) -> Floats:
        """Return the Hessian after Powell's damped BFGS update for each remembered step.

        Where the model is wrong, the information can overstate the curvature many times over.
        """
        hessian = self.hessian
        for step, change in self.secants:
            predicted = hessian @ step
            assumed, found = step @ predicted, step @ change
            if found < _LEAST_CURVATURE * assumed:
                share = (1 - _LEAST_CURVATURE) * assumed / (assumed - found)
                change = share * change + (1 - share) * predicted
            gained = np.outer(change, change) / (step @ change)
            hessian = hessian + gained - np.outer(predicted, predicted) / assumed
        return hessian
