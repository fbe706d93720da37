"""The distribution of y under uncertain inputs, by quasi-Monte Carlo on the fitted model."""

from dataclasses import replace
from itertools import chain

import numpy as np

from ..._arrays import TINY, Floats
from ..._runtime import blas_threads
from .._link import inverse_link
from .._response import Response
from .._uncertainty import band_edges, errors_in_y, n_points, two_sided
from ._output_distribution import OutputDistribution
from ._population import Population, ScoreSpace

# The most samples, over all targets together, that get an error band
_MAX_BANDED = 5_000_000


def propagate(
    response: Response,
    population: Population,
    n_samples: int,
    level: float | None,
    rng: np.random.Generator,
    *,
    has_noise: bool,
) -> OutputDistribution:
    """Return the distribution of the outputs, and with a level that of the true function too."""
    mixture, link, n_outputs = response.mixture, response.link, len(response.mixture.offsets)
    # The model's error and the noise can depend on inputs that its mean ignores.
    others = range(len(population.inputs)) if level or has_noise else ()
    space = ScoreSpace(population, list(dict.fromkeys([*mixture.working, *others])))
    blocks = space.blocks(n_outputs, rng)
    samples, first = np.empty((n_outputs, n_samples)), next(blocks)
    n_banded = min(n_samples, max(_MAX_BANDED // n_outputs, 2)) if level else 0
    edges = np.empty((2, 2, n_outputs, n_banded))
    for start, block in zip(range(0, n_samples, len(first)), chain([first], blocks), strict=False):
        X, rows = block[: n_samples - start], slice(start, start + len(block))
        values, count = mixture.predict(X), max(n_banded - start, 0)
        if level and count:
            edges[..., rows] = band_edges(
                response.posterior, X[:count], values[:count], level, rng, has_noise=has_noise
            )
        if has_noise:
            values += rng.normal(0, noise := response.posterior.noise(X))
            # So that the mean of y stays as it is
            values -= noise**2 / 2 if link == "log" else 0
        samples[:, rows] = inverse_link(values, link).T

    mean, std = np.transpose(list(map(_moments, samples)))
    shaped = response.shaped
    found = OutputDistribution(
        shaped(samples.T),
        shaped(mean),
        shaped(std),
        response.target_names,
        has_noise=has_noise,
        dependent_features=population.declared_dependent,
        _seen=response.seen,
        _names=response.output_names,
    )
    if level is None:
        return found
    # Tied inputs come from the training rows, so their number caps the effective sample size.
    n_draws = min(n_banded, response.posterior.n_rows) if population.tied else n_banded
    X = first[: n_points(response.posterior)]
    with blas_threads(len(response.posterior.targets)):
        bounds = _moment_bounds(response, X, found, n_draws, level, rng)
    edges.sort()
    return replace(
        found,
        confidence_level=level,
        mean_interval=shaped(bounds[0]).T,
        std_interval=shaped(bounds[1]).T,
        q2=shaped(response.q2()),
        _edges=inverse_link(np.array([edges[0].min(axis=0), edges[1].max(axis=0)]), link),
        _n_draws=n_draws,
    )


def _moments(samples: Floats) -> tuple[float, float]:
    """Return the mean and the standard deviation, however extreme the units."""
    unit, scaled = max(np.ptp(samples), TINY), samples - samples[0]
    scaled /= unit
    scaled -= (mean := scaled.mean())
    return samples[0] + unit * mean, unit * np.sqrt(scaled @ scaled / len(scaled))


def _moment_bounds(
    response: Response,
    X: Floats,
    found: OutputDistribution,
    n_draws: float,
    level: float,
    rng: np.random.Generator,
) -> Floats:
    """Return bounds on the mean and the std, of shape (2, 2, n_outputs), from draws at X."""
    posterior, (means, stds) = response.posterior, np.reshape([found.mean, found.std], (2, -1))
    units = np.where(stds, stds, 1.0)
    y, bounds = response.predict(X) / units, np.empty((len(units), 2, 2))
    errors = errors_in_y(posterior, response.link, X, y, units, rng)
    for output, bound, varies, (drawn, noise) in zip(y.T, bounds, stds > 0, errors, strict=True):
        centred, normals = output - output.mean(), rng.standard_normal((3, drawn.shape[1]))
        # The error of plain Monte Carlo, an upper bound on that of the quasi-random points
        shifts = drawn.mean(axis=0) + varies * normals[0] / np.sqrt(n_draws)
        variances = varies + 2 * centred @ drawn / len(X) + drawn.var(axis=0)
        variances += normals[1] * np.std(centred**2) / np.sqrt(n_draws)
        # With has_noise, the noise's size is uncertain. Otherwise, it may be detail the fit missed.
        noise_error = 2 * normals[2] / np.sqrt(len(posterior.targets))
        variances += noise * (noise_error if found.has_noise else normals[2] > 0)
        bound[:] = two_sided(shifts, 0, level), two_sided(np.sqrt(variances.clip(0)), varies, level)
    return np.array([means + units * bounds[:, 0].T, units * bounds[:, 1].T])
