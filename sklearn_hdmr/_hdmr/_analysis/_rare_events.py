"""The probability that a margin is negative, under independent standard normal scores.

Subset simulation finds the regions of failure. Importance sampling from a mixture of unit Gaussians
on them then gives an unbiased estimate, whose error hardly grows as the event gets rarer.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._typing import Floats
from ._particles import Gaussians, Particles, resampled

type Margin = Callable[[Floats], Floats]

# Each level keeps this share of the particles, so the last has a probability of 1e-12.
_N_PARTICLES, _KEPT, _N_LEVELS, _N_MOVES = 1024, 0.2, 17, 3
_N_CENTRES, _N_EM_STEPS = 32, 4
# The standard deviations of further Gaussians on the origin, which meet what the search has missed
_WIDE = np.array([1.0, 2.0, 3.0])


class Weighted(NamedTuple):
    """Points whose weights sum to the probability of any set of them, and the margin at each."""

    scores: Floats
    weights: Floats
    margins: Floats

    @property
    def failures(self) -> Floats:
        """The weights, with zero where the margin holds."""
        return self.weights * (self.margins < 0)

    @property
    def probability(self) -> float:
        # Over the sum of the weights if failure is the rule, so that a certain one gives 1.
        share = float(self.failures.sum())
        return share if share < 0.5 else 1 - float(self.weights @ (self.margins >= 0))

    @property
    def error(self) -> float:
        """The standard error of the probability."""
        is_rarer = (self.margins < 0) == (self.failures.sum() < 0.5)
        return float(np.std(self.weights * is_rarer) * np.sqrt(len(self.weights)))


def sample_failures(
    margin: Margin,
    size: int,
    counts: Sequence[int],
    rng: np.random.Generator,
    wide_share: float = 0.15,
) -> Weighted:
    """Return the last of samples of these sizes, each aimed by the failures of the one before."""
    failures = _least_margins(margin, size, rng)
    for count in counts:
        found = _importance_sample(margin, *_clusters(failures, rng), count, wide_share, rng)
        if found.failures.any():
            failures = found.scores[resampled(found.failures, 2 * _N_PARTICLES, rng)]
    return found


def _least_margins(margin: Margin, size: int, rng: np.random.Generator) -> Floats:
    """Return draws given failure, or if there is none given the lowest level that was reached."""
    particles = Particles(margin, _N_PARTICLES, size, rng)
    for _ in range(_N_LEVELS):
        level = max(np.quantile(particles.values, _KEPT, method="lower"), 0)

        def log_indicator(values: Floats, level: float = level) -> Floats:
            return np.where(values <= level, 0, -np.inf)

        particles.resample(log_indicator(particles.values))
        for _ in range(_N_MOVES):
            particles.move(log_indicator, Gaussians.standard(size))
        if not level:
            break
    return particles.scores


def _clusters(points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Fit a mixture of unit Gaussians by expectation–maximisation. Return centres and shares."""
    centres, shares = rng.choice(points, _N_CENTRES), np.full(_N_CENTRES, 1 / _N_CENTRES)
    for _ in range(_N_EM_STEPS):
        logs = points @ centres.T - np.sum(centres**2, axis=1) / 2 + np.log(shares)
        memberships = special.softmax(logs, axis=1) + 1e-12
        shares = memberships.mean(axis=0)
        centres = memberships.T @ points / memberships.sum(axis=0)[:, None]
    return centres, shares / shares.sum()


def _importance_sample(
    margin: Margin,
    centres: Floats,
    shares: Floats,
    count: int,
    wide_share: float,
    rng: np.random.Generator,
) -> Weighted:
    size, widths = centres.shape[1], np.r_[np.ones(len(centres)), _WIDE]
    centres = np.pad(centres, [(0, len(_WIDE)), (0, 0)])
    shares = np.r_[(1 - wide_share) * shares, np.full(len(_WIDE), wide_share / len(_WIDE))]
    chosen = resampled(shares, count, rng)
    scores = centres[chosen] + widths[chosen, None] * rng.standard_normal((count, size))
    # The logarithm of each component's density over that of the prior
    logs = scores @ centres.T + np.outer(np.sum(scores**2, axis=1), 1 - widths**-2) / 2
    logs -= np.sum(centres**2, axis=1) / 2 + size * np.log(widths)
    return Weighted(scores, 1 / (np.exp(logs.clip(-300, 300)) @ shares) / count, margin(scores))
