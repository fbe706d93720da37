"""The variance of the noise along the inputs."""

import numpy as np
from scipy import ndimage, sparse

from ..._arrays import Floats
from ..._solver import halves
from .._neighbours import Neighbours
from ._variances import LocalVariances, Observed, hat_functions, ranged

# Rows share a noise level in groups of at most max(_GROUP_ROWS, n / _MAX_GROUPS).
_GROUP_ROWS, _MAX_GROUPS = 8, 4096
# The cost of a hat: less than in a layer, since a noise level that varies by chance harms little.
_COST = 5.0
# The `Tail.reach` of a heavy tail. Gaussian noise around sharp peaks appears to reach less.
_HEAVY_TAIL = 6.0
# The least residual degrees of freedom of a row, as the approximate leverages can sum to over n
_LEAST_FREEDOM = 0.03
# The variance's prior vanishes at zero, or a few rows could always be explained without noise. It
# takes _PRIOR_FREEDOM degrees of freedom, and raises the variance by at most a factor _MAX_RISE.
_PRIOR_FREEDOM, _MAX_RISE = 1.5, 3


def resolution(n_rows: int) -> float:
    """Return the least noise that double precision resolves in sums over rows of unit variance."""
    return 1e-14 * n_rows


class Noise:
    """The noise variance of a row of weight 1: constant, except where the residuals demand more."""

    def __init__(self, data: Neighbours, start: Floats, fitted: Floats, reach: float) -> None:
        n_rows, n_inputs = data.X.shape
        self.counts, self.least = data.counts, resolution(n_rows)
        self.starts = np.array(halves(0, n_rows, max(_GROUP_ROWS, n_rows // _MAX_GROUPS)))[:, 0]
        self.sizes = np.diff(self.starts, append=n_rows)
        if n_inputs == 1:
            positions = np.arange(len(self.starts), dtype=float)[:, None]
        else:
            pitch = np.median(data.spacing) * self.sizes[0] ** (1 / n_inputs) or np.ptp(data.X) or 1
            positions = np.minimum(data.X[self.starts + self.sizes // 2] / pitch, 1e6)
        hats = hat_functions(positions)[0]
        # One row in the tail of the noise must not pass for a noisy stretch.
        costs = _COST + reach**2 * np.minimum(reach**2 / (self.sizes @ hats + 1), 1)
        # The noise of counts grows with their mean, and that of prices with its square.
        means: Floats = np.add.reduceat(fitted, self.starts) / self.sizes
        if reach:
            # A level that rose at each rare event would weight those down, and lower the mean.
            means = ndimage.gaussian_filter1d(means, reach**2 / self.sizes[0] / 4 + 0.1)
        means = ranged(means)[:, None]
        ramps = sparse.csc_array(np.hstack([means ** [1, 2], (1 - means) ** [1, 2]]))
        hats, costs = sparse.hstack([ramps, hats], format="csc"), np.r_[[_COST] * 4, costs[:-1], 0]
        self.has_tail = reach > _HEAVY_TAIL
        self.levels = LocalVariances(hats, costs)
        self.levels.sizes[-1] = start.min()
        for _ in range(2):
            self.levels.update(self._observed(start, np.ones(n_rows)))

    @property
    def values(self) -> Floats:
        """The variance at each row."""
        return np.repeat(self.levels.values + self.least, self.sizes)

    def update(self, squares: Floats, leverage: Floats, admit: bool, is_early: bool) -> None:
        """Raise the likelihood, given each row's weighted squared residual and its leverage.

        If `is_early`, no hat comes into use, so that the layers can explain large residuals first.
        Heavy-tailed noise is the exception: the layers would fit its tail if it were underrated.
        """
        admit = admit and (self.has_tail or not is_early)
        self.levels.update(self._observed(squares, 1 - leverage), admit=admit, fall=1e6)

    def _observed(self, squares: Floats, freedom: Floats) -> Observed:
        energy, freedom, counts = (
            np.add.reduceat(self.counts * values, self.starts) for values in (squares, freedom, 1)
        )
        freedom = np.maximum(freedom, _LEAST_FREEDOM * counts)
        energy *= freedom.sum() / max(freedom.sum() - _PRIOR_FREEDOM, freedom.sum() / _MAX_RISE)
        return Observed(energy / freedom, np.full(len(energy), self.least), freedom)
