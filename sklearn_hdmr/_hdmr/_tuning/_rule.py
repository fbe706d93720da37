"""The one rule that chooses among fits: of other forms, gaps, levels, links or weights.

The evidence assumes Gaussian noise. Given a jump or skewed noise, it rewards a kernel for being
sure of most rows, however badly it misses the rest. The leave-one-out error measures what users
want, but a few rows can decide it, and tuning has seen them all. So the rule adds the two, and
where the errors are large and not Gaussian, a flexible fit must also predict better beyond luck.
"""

from typing import NamedTuple

import numpy as np

from ..._floats import TINY
from ..._typing import Floats

# In log evidence: what a fit must gain if its extra freedom was chosen on the same rows
MARGIN = 3.0
# Shares of the variance that a fit leaves. Below the first, it has missed no jump and no wild row.
# Below the second, more terms are not worth their time. Below the third, fits count as equal.
NOISY, PRECISE, EXACT = 1e-2, 1e-5, 1e-9
# Below this share, the errors are mostly round-off.
ROUND_OFF = 1e-7
# Under strong noise, even a far better model lowers the squared error by only a few percent. So a
# gain in evidence counts toward that error, up to this much in its logarithm.
_TRUSTED_GAIN = 0.05
# The standard errors of a skewness or a kurtosis that rule out Gaussian errors. With fewer rows for
# each parameter, tuning can make any errors look Gaussian.
_NOT_GAUSSIAN, _ROWS_A_PARAMETER = 6.0, 5
# A departure from Gaussian errors that takes more rows to show does no harm.
_AMPLE_ROWS = 400
# Beyond this, a kurtosis only tells that one row holds most of the error.
_MAX_KURTOSIS = 20.0


class Score(NamedTuple):
    """What the rule needs to know of a fit, for y of unit variance."""

    log_variance: float
    """Twice the negative log evidence for each row: the log of the variance that it implies."""
    errors: Floats
    """At each row, or each set of replicates, given all the others."""
    n_parameters: float = 0.0
    """Each counts as far as the rows fix it, and not the prior."""
    residuals: Floats | None = None
    """The errors on the scale on which the fit takes them for Gaussian, if that is another."""
    is_flexible: bool = True
    """Whether the fit could pass through single rows: by a Gaussian term, or by its freedom."""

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
        """The sum of both measures, with Akaike's correction of the error for the tuning."""
        optimism = 2 * self.n_parameters / len(self.errors)
        return self.log_variance + float(np.log(self.squared_error)) + optimism

    @property
    def is_gaussian(self) -> bool:
        """By Jarque and Bera's test. Light tails do no harm."""
        n_rows, excess = len(self.errors), max(self.moment(4) - 3, 0)
        statistic = min(n_rows, _AMPLE_ROWS) * (self.moment(3) ** 2 / 6 + excess**2 / 24)
        return statistic < _NOT_GAUSSIAN**2 and n_rows > _ROWS_A_PARAMETER * self.n_parameters

    @property
    def is_symmetric(self) -> bool:
        """By the skewness alone."""
        return min(len(self.errors), _AMPLE_ROWS) * self.moment(3) ** 2 / 6 < _NOT_GAUSSIAN**2

    def moment(self, power: int) -> float:
        """Return a moment of the residuals, scaled to a mean square of one."""
        values = self.errors if self.residuals is None else self.residuals
        return float(np.mean((values / np.sqrt(np.mean(values**2) + TINY)) ** power))


def is_better(challenger: Score, holder: Score) -> bool:
    """Tell whether to give up the holder for the challenger, which has the more parameters.

    Heavy tails make each parameter the more flattering, by Takeuchi's factor (kurtosis − 1) / 2.
    """
    if challenger.total >= holder.total or holder.squared_error < EXACT:
        return False
    n_rows, new, old = len(holder.errors), challenger.squared_error, holder.squared_error
    promised = holder.log_variance - challenger.log_variance
    if old < ROUND_OFF:
        return bool(promised > np.log(2))
    if min(new, old) < NOISY and promised > 0:
        return True
    shares = np.array([holder.n_parameters, challenger.n_parameters]) / n_rows
    further, kurtosis = max(shares[1] - shares[0], 0), max(challenger.moment(4), 3)
    is_trusted = challenger.is_gaussian or not challenger.is_flexible
    if is_trusted and promised > (kurtosis - 3) / 2 * further:
        return True
    # The second term rules where the parameters are not few beside the rows. Both are expansions
    # for a small share of parameters, so the charge stops at a factor of e.
    optimism = further * (min(kurtosis, _MAX_KURTOSIS) - 1 + 8 * shares.sum())
    delivered = np.log(old / new) - min(optimism, 1) + min(promised / 2, _TRUSTED_GAIN)
    deviation = np.std(challenger.errors**2 - holder.errors**2) / ((new + old) / 2)
    return bool(delivered > deviation / np.sqrt(n_rows))
