"""The one rule that chooses among fits: of other forms, gaps, levels, links or weights.

The evidence assumes Gaussian noise. Given a jump or skewed noise, it rewards a kernel for being
sure of most rows, however badly it misses the rest. The leave-one-out error measures what users
want, but a few rows can decide it, and tuning has seen them all. So the rule adds the two, and
where the errors are large and not Gaussian, a flexible fit must also predict better beyond luck.
"""

from typing import NamedTuple

import numpy as np

from ..._arrays import TINY, Floats

# In log evidence: what a fit must gain if its extra freedom was chosen on the same rows
MARGIN = 3.0
# Errors, as shares of y's variance. Below NOISY, a fit has missed no jump and no outlier. Below
# PRECISE, more terms are not worth their time. Below EXACT, fits count as equal.
NOISY, PRECISE, EXACT = 1e-2, 1e-5, 1e-9
# Below this share, the errors are mostly round-off.
ROUND_OFF = 1e-7
# Under strong noise, even a far better model lowers the squared error by only a few percent. So a
# gain in evidence is credited to the log of the squared error, up to this much.
_TRUSTED_GAIN = 0.05
# A skewness or kurtosis of _NON_GAUSSIAN_Z standard errors rules out Gaussian errors. With fewer
# than _ROWS_PER_PARAMETER rows per parameter, tuning can make any errors look Gaussian.
_NON_GAUSSIAN_Z, _ROWS_PER_PARAMETER = 6.0, 5
# A departure from Gaussian errors that takes more rows to show does no harm.
_AMPLE_ROWS = 400
# Beyond this, a kurtosis only tells that one row holds most of the error.
_MAX_KURTOSIS = 20.0


class Score(NamedTuple):
    """What the rule needs to know of a fit, for y of unit variance."""

    log_variance: float
    """Twice the negative log evidence for each row: the log of the variance that it implies."""
    errors: Floats
    """The held-out error at each row, or at each set of replicates."""
    n_parameters: float = 0.0
    """The effective number: a parameter counts as far as the rows fix it, and not the prior."""
    residuals: Floats | None = None
    """The errors on the scale on which the fit takes them for Gaussian, if that scale differs."""
    is_flexible: bool = True
    """Whether the fit could interpolate rows, by a Gaussian term or many degrees of freedom."""

    @classmethod
    def of(cls, errors: Floats, precisions: Floats | None = None) -> Score:
        """Return the score of held-out errors alone, whose variances are as 1 / `precisions`."""
        precisions = np.ones(1) if precisions is None else precisions
        residuals = errors * np.sqrt(precisions)
        log_variance = np.log(np.mean(residuals**2) + TINY) - np.log(precisions).mean()
        return cls(float(log_variance), errors, residuals=residuals)

    @property
    def squared_error(self) -> float:
        return float(np.mean(self.errors**2)) + TINY

    @property
    def total(self) -> float:
        """log_variance + log(squared_error), with Akaike's correction for the tuning."""
        optimism = 2 * self.n_parameters / len(self.errors)
        return self.log_variance + float(np.log(self.squared_error)) + optimism

    @property
    def is_gaussian(self) -> bool:
        """Whether the errors pass the Jarque–Bera test. Light tails do no harm."""
        n_rows, excess = len(self.errors), max(self.moment(4) - 3, 0)
        statistic = min(n_rows, _AMPLE_ROWS) * (self.moment(3) ** 2 / 6 + excess**2 / 24)
        return statistic < _NON_GAUSSIAN_Z**2 and n_rows > _ROWS_PER_PARAMETER * self.n_parameters

    @property
    def is_symmetric(self) -> bool:
        """Whether the errors pass the skewness part of the Jarque–Bera test."""
        return min(len(self.errors), _AMPLE_ROWS) * self.moment(3) ** 2 / 6 < _NON_GAUSSIAN_Z**2

    def moment(self, power: int) -> float:
        """Return a moment of the residuals, scaled to a mean square of one."""
        values = self.errors if self.residuals is None else self.residuals
        return float(np.mean((values / np.sqrt(np.mean(values**2) + TINY)) ** power))


def is_better(challenger: Score, holder: Score) -> bool:
    """Tell whether to give up the holder for the challenger, which has the more parameters.

    Heavy tails multiply each parameter's optimism by Takeuchi's factor (kurtosis − 1) / 2.
    """
    if challenger.total >= holder.total or holder.squared_error < EXACT:
        return False
    n_rows, new, old = len(holder.errors), challenger.squared_error, holder.squared_error
    evidence_gain = holder.log_variance - challenger.log_variance
    if old < ROUND_OFF:
        return bool(evidence_gain > np.log(2))
    if min(new, old) < NOISY and evidence_gain > 0:
        return True
    shares = np.array([holder.n_parameters, challenger.n_parameters]) / n_rows
    extra_share, kurtosis = max(shares[1] - shares[0], 0), max(challenger.moment(4), 3)
    is_trusted = challenger.is_gaussian or not challenger.is_flexible
    if is_trusted and evidence_gain > (kurtosis - 3) / 2 * extra_share:
        return True
    # The second term dominates where there are many parameters per row. Both are expansions
    # for a small share of parameters, so the penalty stops at a factor of e.
    optimism = extra_share * (min(kurtosis, _MAX_KURTOSIS) - 1 + 8 * shares.sum())
    error_gain = np.log(old / new) - min(optimism, 1) + min(evidence_gain / 2, _TRUSTED_GAIN)
    deviation = np.std(challenger.errors**2 - holder.errors**2) / ((new + old) / 2)
    return bool(error_gain > deviation / np.sqrt(n_rows))
