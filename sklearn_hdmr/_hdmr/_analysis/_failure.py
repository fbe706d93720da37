"""The probability of a rare failure, where it is likeliest, and which inputs drive it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

from ..._arrays import Floats
from ..._inputs import two_sided_score
from ..._runtime import warn_caller
from ._limit_state import LimitState
from ._population import Population, ScoreSpace
from ._rare_events import ImportanceSample, Margin, sample_failures
from ._result import Result, aligned, cell, dependence_notice, q2_line

# The sizes of the importance samples. The bounds of an interval take the first two.
_SAMPLE_SIZES = 2**12, 2**14, 2**16, 2**16, 2**17
# The particles that aim a bound's samples. They are few, since the error at each is slow to find.
_BOUND_PARTICLES = 256
# The number of starts in the search for the design point, and the finite-difference step
_N_STARTS, _STEP = 4, 1e-3


@dataclass(frozen=True, repr=False, eq=False)
class FailureProbability(Result):
    """The probability that y passes a threshold when its inputs are uncertain.

    It prints as a table, and its frame holds the importance of each input.

    Attributes
    ----------
    probability : float
        The probability for the model. Below about 1e-10 no failure may be found, and it is then 0.
    sampling_error : float
        Its standard error from the sampling. This leaves out the model's own error.
    interval : ndarray of shape (2,) or None
        With a `confidence_level`, bounds on the probability for the true function.
    reliability_index : float
        β = −Φ⁻¹(probability), where Φ is the standard normal distribution function.
    design_point : ndarray or data frame of shape (1, n_features), or None
        The most likely failure point, in the form that X had: the failure whose normal scores are
        nearest to zero.
    importance : ndarray of shape (n_features,)
        Each input's share in how far the failures depart from the input distributions. For a plane
        limit state these are close to FORM's α². They sum to 1, or are 0 if nothing fails.
    feature_names : list of str
        The names of the inputs.
    event : str
        What counts as a failure, in words.
    confidence_level : float or None
        The level that was asked for.
    q2 : float or None
        With a level, the least R² on held-out rows of any target that has a limit.
    dependent_features : list of str
        The declared inputs that were drawn independently, though the training rows disagree.
    """

    probability: float
    sampling_error: float
    design_point: Any
    importance: Floats
    feature_names: list[str]
    event: str
    dependent_features: list[str]
    interval: Floats | None = None
    confidence_level: float | None = None
    q2: float | None = None

    @property
    def reliability_index(self) -> float:
        """β = −Φ⁻¹(probability)."""
        return float(-special.ndtri(self.probability))

    def _frame(self) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        return {"feature": self.feature_names}, {"importance": self.importance}

    def _lines(self) -> list[str]:
        lines = [
            f"Probability of {self.event}: {self.probability:.3g} "
            f"(± {self.sampling_error:.1g} from sampling)"
        ]
        if self.interval is not None and self.confidence_level and self.q2 is not None:
            low, high = self.interval
            lines.append(f"{100 * self.confidence_level:g}% interval: [{low:.2g}, {high:.2g}]")
            lines.append(q2_line(self.q2))
        lines.append(f"Reliability index: {self.reliability_index:.2f}")
        if self.design_point is not None:
            point = np.asarray(self.design_point)[0]
            shares = ["importance", *(f"{share:.3f}" for share in self.importance)]
            columns = [["most likely failure", *map(cell, point)], shares]
            lines += aligned(["input", *self.feature_names], columns)
        return [*lines, *dependence_notice(self.dependent_features)]


def failure_probability(
    state: LimitState, population: Population, level: float | None, rng: np.random.Generator
) -> FailureProbability:
    """Return the probability for the model, and with a level its bounds for the true function."""
    space = ScoreSpace(population)

    def margin(scores: Floats, n_deviations: float = 0.0) -> Floats:
        return state.margin(space.rows(scores), n_deviations)

    def bound(sign: int, score: float) -> float:
        """Move the model by `score` of its errors, and the probability by as many of its own."""
        moved = partial(margin, n_deviations=-sign * score)
        sample = sample_failures(
            moved, space.size, _SAMPLE_SIZES[:2], rng, n_particles=_BOUND_PARTICLES
        )
        return sample.probability + sign * score * sample.error

    found, names = sample_failures(margin, space.size, _SAMPLE_SIZES, rng), state.response.names
    point = None
    importance: Floats = np.zeros(len(names))
    if found.failures.any():
        point = state.response.layout.in_form(space.rows(_design_point(margin, found, space)))
        importance = _importance(space.by_input(found.scores), found.failures)
    _warn_if_unfounded(state, space, found.probability)
    result = FailureProbability(
        found.probability,
        found.error,
        point,
        importance,
        names,
        state.description,
        population.declared_dependent,
    )
    if level is None:
        return result
    low, high = (bound(sign, two_sided_score(level)) for sign in (-1, 1))
    interval = np.clip([min(low, found.probability), max(high, found.probability)], 0, 1)
    q2 = float(state.response.q2()[state.outputs].min())
    return replace(result, interval=interval, confidence_level=level, q2=q2)


def _importance(scores: Floats, weights: Floats) -> Floats:
    """Return each input's share of the KL divergences from N(0, 1) of Gaussian fits to failures."""
    means = np.average(scores, 0, weights)
    variances = np.average((scores - means) ** 2, 0, weights).clip(1e-3)
    divergences = (means**2 + variances - 1 - np.log(variances)) * scores.any(axis=0)
    return np.asarray(divergences / divergences.sum())


def _design_point(margin: Margin, found: ImportanceSample, space: ScoreSpace) -> Floats:
    """Return the failure that is nearest to the origin, as one row. Discrete scores stay put."""
    failures, free = found.scores[found.margins < 0], space.is_continuous
    starts = failures[np.argsort(np.sum(failures**2, axis=1))[:_N_STARTS]]
    steps = _STEP * np.eye(space.size)[free]

    def nearest(start: Floats) -> Floats:
        def at(point: Floats) -> Floats:
            return np.where(free, 0, start) + point @ steps / _STEP

        def jacobian(point: Floats) -> Floats:
            above, below = np.split(margin(at(point) + np.r_[steps, -steps]), 2)
            return (below - above)[None] / 2 / _STEP

        # Slightly inside the failure region, so that round-off leaves the point a failure
        fails = {
            "type": "ineq",
            "fun": lambda point: -margin(at(point)[None]) - 1e-5,
            "jac": jacobian,
        }
        best = optimize.minimize(
            lambda point: (point @ point / 2, point), start[free], jac=True, constraints=fails
        )
        return at(best.x)

    points = np.vstack([starts, *map(nearest, starts)]) if free.any() else starts
    distances = np.where(margin(points) < 0, np.sum(points**2, axis=1), np.inf)
    return points[[distances.argmin()]]


def _warn_if_unfounded(state: LimitState, space: ScoreSpace, probability: float) -> None:
    undeclared = space.population.undeclared
    if undeclared and probability < 1 / state.response.posterior.n_rows:
        warn_caller(
            f"The columns {undeclared} have no declared distribution, so they never leave the "
            "values of the training rows, and a failure this rare may be far likelier. Pass their "
            "distributions."
        )
    if not state.has_failed_run:
        warn_caller(
            "No run has failed, so this probability is an extrapolation, which misses any failure "
            "that sets in abruptly. Add the runs that suggest aims at the threshold."
        )
