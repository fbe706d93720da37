"""The probability that a margin is negative, under independent standard normal scores.

Subset simulation finds the regions of failure. Importance sampling from a mixture of unit Gaussians
on them then gives an unbiased estimate, whose error hardly grows as the event gets rarer.

A centre that is off by δ multiplies the variance by exp(|δ|²), and a mean of few points in many
inputs is far off. So centres start at design points, and move only by a significant shift.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import spatial

from ..._arrays import MAX_DECAY, TINY, Floats, memory_blocks
from ._particles import Gaussians, Particles, resampled

type Margin = Callable[[Floats], Floats]

# Subset simulation. Each level keeps _LEVEL_PROBABILITY of the particles, so the last level has a
# probability of 1e-12. _N_MOVES is the number of Metropolis moves per level.
_N_PARTICLES, _LEVEL_PROBABILITY, _N_LEVELS, _N_MOVES = 1024, 0.2, 17, 3
# The number of starts in the search for design points, and the iterations from each
_N_STARTS, _N_STEPS = 96, 3
# In scores: the step of the central differences, wide enough to cross a discrete input's levels,
# and the cap on a design point's distance from the origin
_SECANT, _FARTHEST = 0.5, 8.0
# The standard deviations of further Gaussians on the origin, which cover what the search missed
_WIDE = 1.0, 2.0, 3.0
# Each round adds _N_SAMPLED failures as centres, which share _RESERVE of the mixture's weight.
# An EM step also keeps _RESERVE of each old weight, whatever one sample says.
_N_SAMPLED, _RESERVE = 16, 0.1
# The relative standard error at which the sampling stops
_TOLERANCE = 0.015


class ImportanceSample(NamedTuple):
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
        # Above 0.5, take the complement, so that a certain failure gives exactly 1.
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
    n_particles: int = _N_PARTICLES,
) -> ImportanceSample:
    """Draw samples of these sizes, each aimed by the one before, until one is precise enough."""
    levels = _subset_simulation(Particles(margin, n_particles, size, rng))
    starts = rng.choice(np.vstack(levels), _N_STARTS, replace=False)
    centres = _thinned(_design_points(margin, starts))
    # Failures in all directions, as outside a sphere, are best met by a spread like theirs.
    spread = max(float(np.sqrt(np.mean(levels[-1] ** 2))), 1.0)
    widths = np.r_[_WIDE, spread, np.ones(len(centres))]
    centres = np.pad(centres, [(len(_WIDE) + 1, 0), (0, 0)])
    shares, failures = np.full(len(widths) - len(_WIDE), 1 / (len(widths) - len(_WIDE))), levels[-1]
    for count in counts:
        # Failures themselves serve as centres where no slope leads to them, as in a rare level.
        centres = np.r_[centres, rng.choice(failures, _N_SAMPLED)]
        widths = np.r_[widths, np.ones(_N_SAMPLED)]
        shares = np.r_[(1 - _RESERVE) * shares, np.full(_N_SAMPLED, _RESERVE / _N_SAMPLED)]
        used = np.r_[np.full(len(_WIDE), wide_share / len(_WIDE)), (1 - wide_share) * shares]
        chosen = resampled(used, count, rng)
        scores = centres[chosen] + widths[chosen, None] * rng.standard_normal((count, size))
        densities = _densities(scores, centres, widths) * used
        found = ImportanceSample(scores, 1 / densities.sum(axis=1) / count, margin(scores))
        if found.error <= _TOLERANCE * min(found.probability, 1 - found.probability):
            break
        if found.failures.any():
            # One step of expectation–maximisation
            loads = densities * (found.failures * found.weights)[:, None]
            totals = loads.sum(axis=0)[len(_WIDE) :]
            shares = _RESERVE * shares + (1 - _RESERVE) * totals / totals.sum()
            centres = _shifted_centres(centres, scores, loads * centres.any(axis=1))
            failures = scores[resampled(found.failures, _N_PARTICLES, rng)]
    return found


def _subset_simulation(particles: Particles) -> list[Floats]:
    """Return draws given ever lower margins. The last are given failure, if that was reached."""
    prior, levels = Gaussians.standard(particles.scores.shape[1]), list[Floats]()
    for _ in range(_N_LEVELS):
        level = max(float(np.quantile(particles.values, _LEVEL_PROBABILITY, method="lower")), 0.0)

        def log_indicator(values: Floats, level: float = level) -> Floats:
            return np.where(values <= level, 0, -np.inf)

        particles.resample(log_indicator(particles.values))
        for _ in range(_N_MOVES):
            particles.move(log_indicator, prior)
        levels.append(particles.scores.copy())
        if not level:
            break
    return levels


def _design_points(margin: Margin, points: Floats) -> Floats:
    """Go to the likeliest failure of the plane through each point: Hasofer and Lind's iteration."""
    points, size = points.copy(), points.shape[1]
    steps = _SECANT * np.r_[np.zeros((1, size)), np.eye(size), -np.eye(size)]
    for _, rows in product(range(_N_STEPS), memory_blocks(len(points), steps.size, 2**22)):
        values = margin((points[rows, None] + steps).reshape(-1, size)).reshape(-1, len(steps))
        gradient = (values[:, 1 : size + 1] - values[:, size + 1 :]) / (2 * _SECANT)
        lengths = np.linalg.norm(gradient, axis=1, keepdims=True).clip(1e-12)
        distances = (values[:, :1] - np.sum(gradient * points[rows], 1, keepdims=True)) / lengths
        found = -gradient / lengths * distances.clip(0, _FARTHEST)
        points[rows] = np.where(gradient.any(axis=1, keepdims=True), found, points[rows])
    return points


def _thinned(points: Floats) -> Floats:
    """Return the points, without any that lies within 1 of an earlier kept point."""
    is_near, kept = spatial.distance.cdist(points, points) < 1, list[int]()
    for number, neighbours in enumerate(is_near):
        if not neighbours[kept].any():
            kept.append(number)
    return points[kept]


def _densities(scores: Floats, centres: Floats, widths: Floats) -> Floats:
    """Return each Gaussian's density over that of the prior. The wide ones lie on the origin."""
    logs = scores @ centres.T + np.outer(np.sum(scores**2, axis=1), 1 - widths**-2) / 2
    logs -= np.sum(centres**2, axis=1) / 2 + scores.shape[1] * np.log(widths)
    return np.asarray(np.exp(logs.clip(-MAX_DECAY, MAX_DECAY)))


def _shifted_centres(centres: Floats, scores: Floats, loads: Floats) -> Floats:
    """Move the centres toward the means under these loads, with James and Stein's shrinkage."""
    loads = loads / (loads.sum(axis=0) + TINY)
    shifts = loads.T @ scores - centres * loads.any(axis=0)[:, None]
    # Twice the squared shift expected by chance, as such uneven loads overstate the effective count
    chance = 2 * scores.shape[1] * np.sum(loads**2, axis=0)
    return centres + shifts * (1 - chance / (np.sum(shifts**2, axis=1) + TINY)).clip(0)[:, None]
