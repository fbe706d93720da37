"""The posterior of the inputs given measured outputs, by tempered sequential Monte Carlo."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from ..._arrays import Floats
from ..._inputs import check_result_size
from ..._runtime import warn_caller
from .._response import Response
from ._conditioning import Conditioning
from ._measurements import Measurements, Misfit
from ._particles import Gaussians, Particles
from ._pool import stays_on_levels
from ._population import Population, ScoreSpace
from ._result import Result, aligned, cell, dependence_notice

# The particles of the pilot run, which finds where to evaluate the model's error, and of the main
_N_PILOT, _N_PARTICLES = 256, 2048
# The effective sample size that a tempering stage keeps, as a fraction, and its most MCMC moves
_ESS_FRACTION, _MAX_MOVES = 0.5, 16
# Measurements count as explained if their p-value is above this.
_MIN_P_VALUE = 1e-3
_TITLES = "mean", "std", "5%", "50%", "95%", "prior_std"


@dataclass(frozen=True, repr=False, eq=False)
class InferredInputs(Result):
    """The posterior of a model's inputs, given measurements of its outputs.

    It prints as a table. Its frame has a row for each input that is a number, with the columns
    ``mean``, ``std``, ``5%``, ``50%``, ``95%`` and ``prior_std``.

    Attributes
    ----------
    samples : ndarray or data frame of shape (n_samples, n_unknown)
        Draws from the posterior, in the form that X had, less the columns that were `known`.
    prior_samples : ndarray or data frame of the same shape
        Draws from the input distributions.
    feature_names : list of str
        The names of these columns.
    p_value : float
        About the chance that measurements would fit the prior and the model this poorly.
    dependent_features : list of str
        The declared inputs that the prior takes as independent, though the training rows disagree.
    """

    samples: Any
    prior_samples: Any
    feature_names: list[str]
    p_value: float
    _is_category: list[bool] = field(default_factory=list)
    dependent_features: list[str] = field(default_factory=list)

    @property
    def is_explained(self) -> bool:
        """Whether some likely inputs explain the measurements, by a `p_value` above 0.001."""
        return self.p_value > _MIN_P_VALUE

    def _frame(self) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        numbers = {
            name: draws for name, draws in self._columns().items() if draws[0].dtype.kind in "iuf"
        }
        table = np.reshape([_summary(*draws) for draws in numbers.values()], (-1, len(_TITLES)))
        return {"feature": list(numbers)}, dict(zip(_TITLES, table.T, strict=True))

    def _lines(self) -> list[str]:
        rows, levels = {"input": list(_TITLES)}, []
        for name, (posterior, prior) in self._columns().items():
            if posterior.dtype == object:
                shares = posterior.value_counts(normalize=True, dropna=False).head().items()
                levels.append(f"{name}: " + ", ".join(f"{k} {p:.0%}" for k, p in shares))
            else:
                rows[name] = list(map(cell, _summary(posterior, prior)))
        lines = [f"Inputs given the measurements ({len(self.samples):,} samples)"]
        if len(rows) > 1:
            lines += aligned(list(rows), np.transpose(list(rows.values())).tolist())
        verdict = "fit" if self.is_explained else "are NOT EXPLAINED by"
        lines += [*levels, f"The measurements {verdict} the model (p = {self.p_value:.2g})"]
        return [*lines, *dependence_notice(self.dependent_features)[:1]]

    def _columns(self) -> dict[str, tuple[pd.Series, pd.Series]]:
        """Return the posterior and the prior draws of each input. Levels have the dtype object."""
        posterior, prior = (
            np.asarray(table, dtype=object).T for table in (self.samples, self.prior_samples)
        )
        parts = zip(self.feature_names, self._is_category, posterior, prior, strict=True)
        return {
            name: (_series(after, is_category), _series(before, is_category))
            for name, is_category, after, before in parts
        }


def _series(cells: np.ndarray, is_category: bool) -> pd.Series:
    return pd.Series(cells, dtype=object) if is_category else pd.Series(cells.tolist())


def _summary(posterior: pd.Series, prior: pd.Series) -> list[Any]:
    values = posterior.astype(float) if posterior.dtype == bool else posterior
    return [values.mean(), values.std(), *values.quantile([0.05, 0.5, 0.95]), prior.std()]


def infer_inputs(
    response: Response,
    population: Population,
    measured: Measurements,
    n_samples: int,
    rng: np.random.Generator,
) -> InferredInputs:
    """Return the posterior. The model's error is evaluated at the particles of a pilot run."""
    inputs, count = population.inputs, max(n_samples, _N_PARTICLES)
    width = max(len(measured.settings) * len(response.mixture.offsets), len(measured.values))
    check_result_size(count, width, "samples", "Lower n_samples, or thin the measurements")
    unknown = [i for i in range(len(inputs)) if i not in measured.known]
    space = ScoreSpace(_smoothed(population), unknown)
    scores = prior = rng.standard_normal((count, space.size))
    for n_particles in _N_PILOT, count:
        misfit = Misfit(measured.error_root(response, space.rows(scores)))

        def function(scores: Floats, misfit: Misfit = misfit) -> Floats:
            return misfit(measured.residuals(response, space.rows(scores)))

        particles = _tempered(Particles(function, n_particles, space.size, rng))
        scores = rng.permutation(particles.scores)

    # For a linear model, this is the χ² of the measurements under the prior.
    statistic = np.mean(particles.values + np.sum(particles.scores**2, axis=1)) - space.size
    found = InferredInputs(
        response.layout.in_form(space.rows(scores[:n_samples]), unknown),
        response.layout.in_form(space.rows(prior[:n_samples]), unknown),
        [inputs[i].name for i in unknown],
        float(stats.chi2.sf(statistic, len(measured.values))),
        [inputs[i].is_category for i in unknown],
        population.declared_dependent,
    )
    if not found.is_explained:
        warn_caller(
            f"No likely inputs explain the measurements (χ² = {statistic:.3g} for "
            f"{len(measured.values)} values), so the samples are only the least bad. Check the "
            "units and the noise, widen the distributions, or look for what the simulator lacks."
        )
    return found


def _smoothed(population: Population) -> Population:
    """Fill in between the training rows, on which a sharp posterior would collapse.

    An undeclared number gets a histogram, and inputs that are tied get their Gaussian copula.
    """
    inputs = list(population.inputs)
    for i in np.flatnonzero(~stays_on_levels(population)):
        if not inputs[i].is_declared:
            nodes, masses = inputs[i].measure.nodes, inputs[i].measure.weights
            edges = np.r_[2 * nodes[0] - nodes[1], nodes, 2 * nodes[-1] - nodes[-2]]
            histogram = stats.rv_histogram((masses, (edges[1:] + edges[:-1]) / 2), density=False)
            inputs[i] = replace(inputs[i], distribution=histogram())
    correlation = Conditioning(population, []).whole
    return Population(inputs, population.changed, correlation)


def _tempered(particles: Particles) -> Particles:
    """Raise the power of the likelihood exp(−χ² / 2) from 0 to 1. The values are χ²."""
    power = 0.0
    while power < 1:
        rise = _power_step(particles.values - particles.values.min(), 1 - power)
        power = 1.0 if rise == 1 - power else power + rise
        particles.resample(-rise * particles.values / 2)
        reference, renewed = Gaussians.of(particles.scores), 0.0
        for _ in range(_MAX_MOVES):
            renewed += particles.move(partial(np.multiply, -power / 2), reference)
            if renewed > 1 + power:
                break
    return particles


def _power_step(misfits: Floats, most: float) -> float:
    """Return the rise in the power at which Kish's effective sample size is `_ESS_FRACTION`."""

    def excess(log_rise: float) -> float:
        weights = special.softmax(-np.exp(log_rise) * misfits / 2)
        return float(1 / (weights @ weights) / len(weights) - _ESS_FRACTION)

    if excess(np.log(most)) >= 0:
        return most
    return float(np.exp(optimize.brentq(excess, -np.log(misfits.max()), np.log(most), xtol=0.01)))
