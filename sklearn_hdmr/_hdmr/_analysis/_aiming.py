"""The points at which a run would narrow a probability of failure.

A point's weight is its probability, times the chance that the model puts it on the wrong side of
the threshold. That chance is computed under the model's error, and again under that of a neutral
process, which knows only the distance to the runs, and so finds failures that no run has hinted at.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ..._floats import HUGE
from ..._runtime import warn_caller
from ..._typing import Floats, Indices
from ._limit_state import LimitState
from ._particles import resampled
from ._population import ScoreSpace
from ._rare_events import sample_failures

# The sizes of the importance samples
_COUNTS = 2**12, 2**12
# In standard deviations of y. _MIN_ERROR is a floor on the model's error, which samples of these
# sizes resolve. _NEUTRAL_ERROR is the prior error of the neutral process.
_MIN_ERROR, _NEUTRAL_ERROR = 0.003, 4.0
# The cap on the radius, in normal scores, beyond which hidden failures are sought
_FARTHEST = 5.0


def doubtful_points(
    state: LimitState,
    space: ScoreSpace,
    neutral_deviation: Callable[[Floats], Floats],
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return `count` rows in doubt under the model, then `count` under the neutral process.

    Also return how each mode moves the margin at the model's rows, in units of that margin's error.
    """
    response = state.response
    if undeclared := space.population.undeclared:
        warn_caller(
            f"The columns {undeclared} have no declared distribution. The aimed runs would become "
            "part of it, and raise the probability of failure. Declare their distributions."
        )
    sample = sample_failures(lambda u: state.margin(space.rows(u)), space.size, _COUNTS, rng, 0.5)
    X = space.rows(sample.scores)
    margins = state.margins(X)
    loadings = response.posterior.loadings[:, state.outputs] / state.units
    deviations = np.array([mode.tuned_deviation(X) for mode in response.posterior.modes])
    units = deviations.max(axis=1, keepdims=True)
    errors = np.sqrt((deviations / units).T ** 2 @ (units * loadings) ** 2 + _MIN_ERROR**2)
    critical = (margins / errors).argmin(axis=1)
    margins, errors = (np.take_along_axis(a, critical[:, None], 1)[:, 0] for a in (margins, errors))

    def chosen(ratios: Floats) -> Indices:
        logs = special.log_ndtr(-np.abs(ratios)) + np.log(sample.weights)
        return resampled(special.softmax(logs), count, rng)

    near = chosen(margins / errors)
    # A hidden half-space as likely as the known failures would begin at the reliability index. A
    # region with corners begins nearer.
    radius = min(-special.ndtri(sample.probability), _FARTHEST) - 1
    ratios = sample.margins / (_NEUTRAL_ERROR * neutral_deviation(X))
    hidden = chosen(np.where(np.linalg.norm(sample.scores, axis=1) > radius, ratios, HUGE))
    return X[np.r_[near, hidden]], loadings[:, critical[near]] / errors[near]
