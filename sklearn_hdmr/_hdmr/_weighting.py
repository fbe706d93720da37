"""Whether to fit again, with the rows weighted by a noise that varies."""

import numpy as np

from .._inputs import Rows
from .._solver import Loss, standardisation
from .._typing import Floats
from ._large_table import MAX_KERNEL_ROWS
from ._solving import Solved
from ._tuning import EXACT, Score

# Weighting divides the variance of a mean by the mean precision. Above this, a new fit pays.
_WORTHWHILE = 2.0
# Weights count as even if this share equals their median, since merged duplicates weigh more.
_EVEN_SHARE = 0.75


def may_reweight(svr: Solved, loss: Loss, rows: Rows) -> bool:
    """Tell whether most of the error is noise, and the caller has not weighted the rows already."""
    # A large table that needs this many features errs by what they miss, and not by noise.
    if svr.process and svr.process.feature_map.size > MAX_KERNEL_ROWS:
        return False
    squared_error = np.mean((svr.errors / standardisation(rows.y)[1]) ** 2)
    is_even = np.mean(rows.weights == np.median(rows.weights)) > _EVEN_SHARE
    return bool(is_even and 2 * loss.noise / rows.weights.mean() > squared_error > EXACT)


def are_worthwhile(precisions: Floats, errors: Floats) -> bool:
    """Tell whether the weights vary enough, and leave errors that are about symmetric.

    Under skewed noise, a region seems quiet where its rare large values happen to be lacking, so
    weights would pull the fit off the mean.
    """
    weighted = Score.of(errors / (np.abs(errors).max() or 1.0), precisions)
    return precisions.mean() > _WORTHWHILE and weighted.is_symmetric
