"""Whether to fit again, with the rows weighted by a noise that varies."""

import numpy as np
from scipy import stats

from .._inputs import Rows
from .._solver import Loss, standardisation
from .._typing import Floats
from ._large_table import MAX_KERNEL_ROWS
from ._solving import Solved

# Weights lower the variance of a mean by the mean of the precisions. This much pays for a new fit.
_WORTHWHILE = 2.0
# The skewness and excess kurtosis that weighted errors may have, beyond so many standard errors.
_NEAR_GAUSSIAN, _BY_CHANCE = np.array([0.2, 3.0]), 3.0
# Weights count as even if this share of them is, since merged duplicates have larger ones.
_MOSTLY = 0.75
# A share of the variance below which errors are round-off.
_EXACT = 1e-9


def may_reweight(svr: Solved, loss: Loss, rows: Rows) -> bool:
    """Tell whether most of the error is noise, and the caller has not weighted the rows already."""
    # A large table that needs this many features errs by what they miss, and not by noise.
    if svr.posterior and svr.posterior.feature_map.size > MAX_KERNEL_ROWS:
        return False
    missed = np.mean((svr.errors / standardisation(rows.y)[1]) ** 2)
    is_even = np.mean(rows.weights == np.median(rows.weights)) > _MOSTLY
    return bool(is_even and 2 * loss.noise / rows.weights.mean() > missed > _EXACT)


def are_worthwhile(precisions: Floats, errors: Floats) -> bool:
    """Tell whether the weights vary enough, and leave errors that are about Gaussian.

    Under skewed noise, a region seems quiet where its rare large values happen to be lacking, so
    weights would pull the fit off the mean.
    """
    if precisions.mean() < _WORTHWHILE:
        return False
    scores = errors / np.abs(errors).max() * np.sqrt(precisions)
    chance = _BY_CHANCE * np.sqrt(np.array([6, 24]) / len(scores))
    moments = np.abs(stats.skew(scores)), stats.kurtosis(scores)
    return bool((moments < _NEAR_GAUSSIAN + chance).all())


def holds_up(weighted: Floats, even: Floats) -> bool:
    """Tell whether the weighted fit's held-out errors are within a standard error of the other's.

    Beside a jump or a rare event, errors are large with no noise. Such rows must keep their say.
    """
    excess = weighted**2 - even**2
    return bool(excess.mean() < excess.std() / np.sqrt(len(excess)))
