"""The distribution of y under uncertain inputs, by quasi-Monte Carlo on the fitted model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import special, stats

from ..._floats import TINY
from ..._inputs import Input, Marginal, normal_scores, two_sided_score
from ..._runtime import blas_threads
from ..._typing import Floats
from .._link import inverse_link
from .._response import Response
from .._uncertainty import Averages, n_points
from ._output_distribution import OutputDistribution

# The samples of all targets together, which take 800 MB.
_MAX_VALUES = 100_000_000
# A block has at most so many rows, and so many values in its inputs or outputs.
_BLOCK_ROWS, _BLOCK_VALUES = 2**14, 2**22


def propagate(
    response: Response,
    inputs: list[Input],
    n_samples: int,
    correlation: Floats | None,
    level: float | None,
    rng: np.random.Generator,
) -> OutputDistribution:
    """Return the outputs under the inputs' distributions, which a correlation may tie."""
    mixture, n_outputs = response.mixture, len(response.mixture.offsets)
    if n_samples * n_outputs > _MAX_VALUES:
        raise ValueError(
            f"{n_samples:,} samples of {n_outputs:,} targets are more than the limit of "
            f"{_MAX_VALUES:,} values. Lower n_samples."
        )
    blocks = _draws(inputs, mixture.working, correlation, n_outputs, rng)
    values, first = np.empty((1 if level is None else 3, n_outputs, n_samples)), next(blocks)
    for start, block in zip(range(0, n_samples, len(first)), chain([first], blocks), strict=False):
        X = block[: n_samples - start]
        values[0, :, start : start + len(X)] = mixture.predict(X).T
        if level is not None:
            values[1, :, start : start + len(X)] = response.bars.deviation(X).T
            values[2, :, start : start + len(X)] = response.bars.noise(X).T

    samples = inverse_link(values[0], response.link)
    mean, std = _moments(samples)
    shaped, names = response.shaped, response.target_names
    found = OutputDistribution(shaped(samples.T), shaped(mean), shaped(std), names)
    if level is None:
        return found
    points = first[: min(n_points(response.bars), n_samples)]
    units = np.where(std, std, 1.0)
    scores = (samples - mean[:, None]) / units[:, None]
    slopes = (samples if response.link == "log" else np.ones((n_outputs, 1))) / units[:, None]
    margins = _moment_margins(response, points, scores, slopes, values[1], units, level)
    # The error of plain Monte Carlo, which that of the quasi-random points stays below.
    chance = std * [np.ones(n_outputs), np.std(scores**2, axis=1) / 2] / np.sqrt(n_samples)
    margins = np.hypot(margins, two_sided_score(level) * chance)
    bounds = np.array([mean, std]) + np.multiply.outer([-1, 1], margins)
    return replace(
        found,
        confidence_level=level,
        mean_interval=shaped(bounds[:, 0]).T,
        std_interval=shaped(bounds[:, 1].clip(0)).T,
        _alternatives=inverse_link(_alternatives(values, level, rng), response.link),
    )


def _draws(
    inputs: list[Input],
    working: list[int],
    correlation: Floats | None,
    n_outputs: int,
    rng: np.random.Generator,
) -> Iterator[Floats]:
    """Yield blocks of rows without end. Inputs that the model ignores stay at their median."""
    marginals = [Marginal(inputs[i]) for i in working]
    sampler = stats.qmc.Sobol(len(working), rng=rng)
    height = min(_BLOCK_ROWS, 1 << (_BLOCK_VALUES // max(len(inputs), n_outputs, 1)).bit_length())
    medians = [own.measure.median for own in inputs]
    root = None if correlation is None else np.linalg.cholesky(correlation[working][:, working])
    while True:
        levels, X = sampler.random(height).T, np.repeat(np.c_[medians], height, axis=1)
        if root is not None:
            levels = special.ndtr(root @ normal_scores(levels))
        for i, marginal, own in zip(working, marginals, levels, strict=True):
            X[i] = marginal(own)
        yield X.T


def _moments(samples: Floats) -> tuple[Floats, Floats]:
    """Return the mean and the standard deviation of each row, however extreme its units."""
    units = np.maximum(np.ptp(samples, axis=1), TINY)
    scaled = (samples - samples[:, :1]) / units[:, None]
    return samples[:, 0] + units * scaled.mean(axis=1), units * scaled.std(axis=1)


def _alternatives(predictions: Floats, level: float, rng: np.random.Generator) -> Floats:
    """Return the values as they might truly be: with the whole function at either edge of its band.

    What the fit took for noise may be detail that it missed, so they come with and without that
    scatter. `predictions` stacks the values, their standard deviations and the noise in those.
    """
    (values, deviations, noise), score = predictions, two_sided_score(level)
    band = score * np.sqrt((deviations - noise).clip(0)) * np.sqrt(deviations + noise)
    scatter = noise * rng.standard_normal(values.shape[1])
    return np.array([values + sign * band + own for own in (0, scatter) for sign in (-1, 1)])


def _moment_margins(
    response: Response,
    points: Floats,
    scores: Floats,
    slopes: Floats,
    deviations: Floats,
    units: Floats,
    level: float,
) -> Floats:
    """Return how far the model's error can move the mean and the std.

    `scores` are the standardised samples, and `slopes` their derivatives on the link's scale.
    """
    bars, is_log, first = response.bars, response.link == "log", scores[:, : len(points)].T
    slope = slopes[:, : len(points)].T if is_log else np.ones_like(first)
    with blas_threads(len(bars.targets)):
        averages = Averages(bars, points, np.ones_like(units) if is_log else units, level)
        margins = units * [averages.margin(slope), averages.margin(slope * first)]
    # The error has a variance of its own, which the truth may have and the model lacks.
    margins[1] += units * (np.sqrt(1 + np.mean((deviations * slopes) ** 2, axis=1)) - 1)
    return margins
