"""Sequential Monte Carlo on standard normal scores, for rare failures and for inferred inputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special
from sklearn.mixture import GaussianMixture

from ..._arrays import Floats, Indices

# The acceptance rate at which Metropolis moves mix best
_TARGET_ACCEPTANCE = 0.35
# The most Gaussians in a mixture, and the points that its fit needs per Gaussian and input
_MAX_GAUSSIANS, _POINTS_PER_INPUT = 8, 50


def resampled(weights: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Return positions in proportion to the weights, by systematic resampling."""
    totals = np.cumsum(weights)
    return totals[:-1].searchsorted((np.arange(count) + rng.random()) / count * totals[-1], "right")


class Gaussians(NamedTuple):
    """A Gaussian mixture. For each component, (x − centre) @ whitening is standard normal."""

    shares: Floats
    centres: Floats
    whitening: Floats

    @classmethod
    def standard(cls, size: int) -> Gaussians:
        return cls(np.ones(1), np.zeros((1, size)), np.eye(size)[None])

    @classmethod
    def of(cls, points: Floats) -> Gaussians:
        """Fit the points, roughly."""
        count = np.clip(len(points) // (_POINTS_PER_INPUT * points.shape[1]), 1, _MAX_GAUSSIANS)
        mixture = GaussianMixture(
            count, tol=0.02, reg_covar=1e-12, init_params="k-means++", random_state=0
        ).fit(points)
        return cls(mixture.weights_, mixture.means_, mixture.precisions_cholesky_)

    def whitened(self, points: Floats) -> tuple[Floats, Floats]:
        """Return for each Gaussian the whitened points, and its part of their log density."""
        white = (points - self.centres[:, None]) @ self.whitening
        heights = np.log(self.shares) + np.log(self.whitening.diagonal(0, 1, 2)).sum(axis=1)
        return white, heights[:, None] - np.einsum("knd,knd->kn", white, white) / 2


class Particles:
    """Points that start as draws from the prior, and the `values` of a function at each."""

    def __init__(
        self, function: Callable[[Floats], Floats], count: int, size: int, rng: np.random.Generator
    ) -> None:
        self._function, self._rng, self._step = function, rng, 0.6
        self.scores = rng.standard_normal((count, size))
        self.values = function(self.scores)

    def resample(self, log_weights: Floats) -> None:
        """Repeat the heavy particles, and drop the light ones."""
        chosen = resampled(special.softmax(log_weights), len(log_weights), self._rng)
        self.scores, self.values = self.scores[chosen], self.values[chosen]

    def move(self, log_likelihood: Callable[[Floats], Floats], reference: Gaussians) -> float:
        """Take a Metropolis step toward prior × likelihood. Return the mean decorrelation.

        The proposal is preconditioned Crank–Nicolson, within one Gaussian of `reference`. It leaves
        that mixture invariant, so a posterior which is like the mixture accepts long steps.
        """
        rng, points = self._rng, np.arange(len(self.scores))

        def log_ratios(scores: Floats, values: Floats, parts: Floats) -> Floats:
            prior = -np.sum(scores**2, axis=1) / 2
            return log_likelihood(values) + prior - np.logaddexp.reduce(parts, axis=0)

        white, parts = reference.whitened(self.scores)
        members = (parts + rng.gumbel(size=parts.shape)).argmax(axis=0)
        steps = np.minimum(self._step * rng.lognormal(0, 0.7, (len(points), 1)), 1)
        kept = np.sqrt(1 - steps**2)
        white = kept * white[members, points] + steps * rng.standard_normal(self.scores.shape)
        # A step of 1 is independent of the point, and so may as well go to another Gaussian.
        members = np.where(kept[:, 0], members, rng.permuted(members))
        by_gaussian = reference.centres[:, None] + white @ np.linalg.inv(reference.whitening)
        scores = by_gaussian[members, points]
        values = self._function(scores)
        log_ratio = log_ratios(scores, values, reference.whitened(scores)[1])
        log_ratio -= log_ratios(self.scores, self.values, parts)
        is_taken = log_ratio > -rng.standard_exponential(len(points))
        self.scores[is_taken], self.values[is_taken] = scores[is_taken], values[is_taken]
        self._step = min(self._step * np.exp(2 * (is_taken.mean() - _TARGET_ACCEPTANCE)), 4)
        return float(np.mean(is_taken * (1 - kept[:, 0])))
