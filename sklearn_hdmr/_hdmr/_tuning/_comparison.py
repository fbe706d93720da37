"""Whether one tuned form will predict new rows better than another.

There are two witnesses, and each can be misled. The evidence assumes Gaussian noise of one size.
Given a jump or skewed noise, it rewards a kernel for being very sure of most rows, however badly it
misses the rest. The leave-one-out error measures what users want, but a few rows can decide it, and
tuning has seen them all. Both are put on one scale here, the logarithm of a mean squared error.
"""

from dataclasses import replace

import numpy as np

from ...kernels import Exponential, Matern
from ._search import Optimum

# In log evidence: what a richer form must gain, since its optimum is also easier to overfit.
MARGIN = 3.0
# The share of the variance that a fit leaves of measured data, at the least. It only spares
# searches that would lose.
MEASURED = 1e-2
# In log evidence: what a rough kernel must gain over a smooth one under Gaussian noise.
_ROUGHNESS = 4.0
# In log evidence: more than dropping all of a simple form's idle parameters would gain.
_DECISIVE = 20.0
# A squared error of this many variances of y is a surprise. Tuning alone can make a form appear to
# predict a few of those, and cut their squared errors by up to this factor.
_SURPRISE, _MEMORISED = 4.0, 100.0
# Misled evidence promises large gains. Up to this much is taken on trust, because under strong
# noise even a far better model lowers the leave-one-out error by only a few percent.
_TRUSTED_GAIN = 0.1
# On exact data the evidence promises more than any error shows, since a few rows at the edges make
# up most of that. Dividing the error by this much is all that is asked.
_AMPLE_GAIN = 3.0
# The standard errors by which a kurtosis may exceed a Gaussian's. Its own distribution is skewed.
_KURTOSIS_SCORE = 4.0
# With fewer rows for each parameter, tuning can make any errors look Gaussian. With fewer in all,
# the kurtosis has a standard error above a half, and rules nothing out.
_ROWS_A_PARAMETER, _LEAST_ROWS = 10, 96


def predicts_better(challenger: Optimum, holder: Optimum, credit: float = 0.0) -> bool:
    """Tell whether the challenger's error on new rows is lower, beyond what luck would give.

    Each further parameter is a further way to be lucky. The gain must be half a standard error if
    there are none, and two standard errors if there are fifteen or more. `credit` is added to the
    gain, in the logarithm of the error.
    """
    new, old = challenger.squared_errors, holder.squared_errors
    standard_error = np.std(new / new.mean() - old / old.mean()) / np.sqrt(len(new))
    optimism = _optimism(challenger) - _optimism(holder)
    # Under heavy tails, tuning flatters up to twice as much (Takeuchi's correction). That decides
    # only where the holder finds next to nothing, so that a few wild rows are most of the error.
    excess = np.clip((_kurtosis(challenger) - 3) / 2, 0, 1) * min(holder.unexplained, 1) ** 3
    gain = np.log(old.mean() / new.mean()) - optimism - excess * np.clip(optimism, 0, _TRUSTED_GAIN)
    n_further = np.clip(challenger.n_effective - holder.n_effective, 0, 15)
    return bool(gain + credit > standard_error * np.sqrt(1 + n_further) / 2)


def carries_over(challenger: Optimum, holder: Optimum) -> bool:
    """Tell whether the challenger has more evidence, and enough of that shows in its error."""
    promised = _log_error_by_evidence(holder) - _log_error_by_evidence(challenger)
    delivered = np.log(holder.unexplained / challenger.unexplained)
    credit = min(promised, _TRUSTED_GAIN) / 2
    # Laplace's approximation flatters a form by about half a unit for each parameter.
    margin = (challenger.n_effective - holder.n_effective) / 2
    return bool(
        challenger.loss < holder.loss - margin
        and delivered + credit > min(promised / 2, np.log(_AMPLE_GAIN))
        and predicts_better(_without_memorising(challenger, holder), holder, credit)
    )


def has_gaussian_errors(form: Optimum) -> bool:
    """Tell whether the evidence's assumptions hold: Gaussian errors, and rows to spare.

    The kurtosis of n Gaussian values is 3, with the standard error √(24 / n).
    """
    n_rows = len(form.squared_errors)
    is_gaussian = _kurtosis(form) < 3 + _KURTOSIS_SCORE * np.sqrt(24 / n_rows)
    return bool(is_gaussian and n_rows >= max(_ROWS_A_PARAMETER * form.n_effective, _LEAST_ROWS))


def beats_the_mean(form: Optimum, variance: float) -> bool:
    """Tell whether the form's error on new rows is expected to be below the variance of y."""
    return bool(
        np.log(form.unexplained / variance) + _optimism(form) < 2 / len(form.squared_errors)
    )


def is_beyond_doubt(challenger: Optimum, holder: Optimum) -> bool:
    """Tell whether the challenger has cut the error by more than tuning alone could appear to."""
    return _MEMORISED * challenger.unexplained < holder.unexplained


def is_far_behind(form: Optimum, other: Optimum) -> bool:
    """Tell whether both witnesses put the form so far behind that no simpler one could catch up."""
    return form.loss > other.loss + _DECISIVE and predicts_better(other, form, -_TRUSTED_GAIN)


def most_evident(forms: list[Optimum], *, is_noisy: bool) -> Optimum:
    """Return the form with the most evidence.

    Gaussian noise hides fine detail, so under it rough and smooth kernels often tie. The smooth one
    then has the lower error, if only by a little.
    """

    def loss(form: Optimum) -> float:
        used = (family for family in form.model.families() if family.weight)
        is_rough = any(isinstance(family, Matern | Exponential) for family in used)
        return form.loss + _ROUGHNESS * (is_noisy and is_rough)

    return min(forms, key=loss)


def likeliest(forms: list[Optimum]) -> Optimum:
    """Return the form that the two witnesses together favour."""
    return min(
        forms, key=lambda f: np.log(f.unexplained) + _optimism(f) + _log_error_by_evidence(f)
    )


def _without_memorising(challenger: Optimum, holder: Optimum) -> Optimum:
    """Return the challenger, less what it may have gained by memorising rows."""
    new, old = challenger.squared_errors, holder.squared_errors
    is_surprise = old > _SURPRISE
    # Each parameter can memorise one surprise. The doubt fades as they come to be twice as many.
    doubt = np.clip(2 - is_surprise.sum() / max(challenger.n_effective, 1), 0, 1)
    regained = np.clip(old, new, _MEMORISED * new) - new
    return replace(challenger, squared_errors=new + doubt * is_surprise * regained)


def _kurtosis(form: Optimum) -> float:
    return float(np.mean(form.squared_errors**2) / form.unexplained**2)


def _optimism(form: Optimum) -> float:
    """Return how far tuning has lowered the log of the leave-one-out error.

    The first term is Akaike's. The second rules where the parameters are not few beside the rows.
    """
    share = form.n_effective / len(form.squared_errors)
    return 2 * share + 8 * share**2


def _log_error_by_evidence(form: Optimum) -> float:
    return 2 * form.loss / len(form.likelihood.coef)
