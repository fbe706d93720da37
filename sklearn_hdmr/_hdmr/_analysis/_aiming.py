"""The points at which a run would narrow a probability of failure.

A point counts by its probability, times the chance that the model has it on the wrong side of the
threshold. That chance is taken twice: under the model's own error, and under that of a neutral
process, which knows only how far the runs are. The second finds failures that no run has hinted at.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ..._floats import HUGE
from ..._runtime import warn_caller
from ..._typing import Floats, Indices
from ._limit_state import LimitState
from ._particles import resampled
from ._rare_events import sample_failures
from ._scores import ScoreSpace

_COUNTS = 2**12, 2**12
# In standard deviations of y: the least error of the model, which a sample of these sizes resolves,
# and the prior error of the neutral process
_LEAST_ERROR, _NEUTRAL_ERROR = 0.003, 4.0
# The reliability index to look out to, at most
_FARTHEST = 5.0


def doubtful_points(
    state: LimitState,
    space: ScoreSpace,
    neutral_deviation: Callable[[Floats], Floats],
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Return `count` rows for each of the two processes.

    Also return how each mode moves the margin at the first rows, in units of that margin's error.
    """
    response = state.response
    if undeclared := space.population.undeclared:
        warn_caller(
            f"The columns {undeclared} have no declared distribution. The aimed runs would become "
            "part of it, and raise the probability of failure. Declare their distributions."
        )
    found = sample_failures(lambda u: state.margin(space.rows(u)), space.size, _COUNTS, rng, 0.5)
    X = space.rows(found.scores)
    margins = state.margins(X)
    loadings = response.posterior.loadings[:, state.outputs] / state.units
    deviations = np.array([mode.tuned_deviation(X) for mode in response.posterior.modes])
    units = deviations.max(axis=1, keepdims=True)
    errors = np.sqrt((deviations / units).T ** 2 @ (units * loadings) ** 2 + _LEAST_ERROR**2)
    critical = (margins / errors).argmin(axis=1)
    margins, errors = (np.take_along_axis(a, critical[:, None], 1)[:, 0] for a in (margins, errors))

    def chosen(ratios: Floats) -> Indices:
        logs = special.log_ndtr(-np.abs(ratios)) + np.log(found.weights)
        return resampled(special.softmax(logs), count, rng)

    near = chosen(margins / errors)
    # A hidden region that is no likelier than the known ones begins no nearer than they would.
    radius = min(-special.ndtri(found.probability), _FARTHEST)
    ratios = found.margins / (_NEUTRAL_ERROR * neutral_deviation(X))
    hidden = chosen(np.where(np.linalg.norm(found.scores, axis=1) > radius, ratios, HUGE))
    return X[np.r_[near, hidden]], loadings[:, critical[near]] / errors[near]
