"""Terms that a design hides, or confounds with others, as one-at-a-time runs hide interactions.

Tuning drops what it cannot see, and every fold has the same blind spot. So the truth may have one
further term φ: a line, a square or a product of two inputs, with a standard normal coefficient.
With the precision P of the rows and s = 1 + φᵀPφ, that coefficient has the mean φᵀPy / s and the
variance 1 / s, and the term has the odds s^(−1/2) exp((φᵀPy)² / 2s) against none. The fit misses
the coefficient times its residual in fitting φ. A term that the rows determine adds little.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from ..._arrays import Floats, Indices, standardisation
from ..._inputs import Input, level_rows, quantile_rows
from .._processes import KernelProcess

# The most inputs whose terms are tried, and the number of points at which terms are compared
_MAX_INPUTS, _N_PROBES = 100, 128
# The smallest terms are dropped while together they add less than this share to the variance.
_NEGLIGIBLE = 0.1


class Aliases:
    """Each term is the product of two columns of `_factors`, of which the last is constant."""

    def __init__(self, process: KernelProcess, inputs: Sequence[Input], terms: Indices) -> None:
        self._process, self._inputs, self.terms = process, inputs, terms
        # Centre on the median row, at which a one-at-a-time design holds its other inputs.
        self._centres = np.median(level_rows(self._inputs, process.X), axis=0)
        self.probes = quantile_rows(inputs, stats.qmc.Sobol(len(inputs), rng=0).random(_N_PROBES))
        self.whitened = process.whitened(self._products(self._factors(process.X)).T).T

    def missed(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return each term minus the process's fit to it at X, or that of its part on `subset`."""
        factors = self._factors(X)
        values = self._products(factors)
        if subset:
            means, first, second = self._factors(self.probes).mean(axis=0), *self.terms
            is_inside = np.isin(np.arange(len(means)), subset)
            parts = np.where(is_inside, factors - means, means)
            squares = values - self._products(self._factors(self.probes)).mean(axis=0)
            values = np.where(first == second, squares, self._products(parts))
            values *= np.all([(self.terms == i).any(axis=0) for i in subset], axis=0)
        return values - self._process.fitted(X, self.whitened, subset)

    def _products(self, factors: Floats) -> Floats:
        first, second = self.terms
        return factors[:, first] * factors[:, second] / np.where(first == second, 3, 1)

    def _factors(self, X: Floats) -> Floats:
        return np.c_[12**0.5 * (level_rows(self._inputs, X) - self._centres), np.ones(len(X))]


def find_aliases(
    process: KernelProcess, inputs: Sequence[Input], y: Floats
) -> tuple[Indices, Floats, Floats]:
    """Return the terms that matter, their chances, and the RMS of their coefficients in y."""
    tried = list(dict.fromkeys([*process.kernel.working, *range(len(inputs))]))[:_MAX_INPUTS]
    terms = np.array([*tried, len(inputs)])[np.array(np.triu_indices(len(tried) + 1))[:, :-1]]
    aliases, (centre, unit) = Aliases(process, inputs, terms), standardisation(y)
    whitened = process.whitened((y[None] - centre) / unit).T
    # Runs that change one input at a time vary less than the function does.
    prior_variance = max(float(process.fitted(aliases.probes, whitened).var()), 1.0)
    precisions = 1 / prior_variance + np.square(aliases.whitened).sum(axis=0)
    means = whitened[:, 0] @ aliases.whitened / precisions
    log_odds = (precisions * means**2 - np.log(prior_variance * precisions)) / 2
    chances, squares = special.softmax(np.r_[0, log_odds])[1:], means**2 + 1 / precisions

    added = chances * squares * np.mean(aliases.missed(aliases.probes) ** 2, axis=0)
    baseline = process.variance(aliases.probes).mean() + process.noise
    kept = np.argsort(added)[np.sort(added).cumsum() > _NEGLIGIBLE * baseline]
    return terms[:, kept], chances[kept], unit * np.sqrt(squares[kept])
