"""What a signal holds beside its cycles: a parabola, an Ornstein–Uhlenbeck process and noise.

The process has a tridiagonal precision Q at any samples. With the weights W, the covariance of the
process plus the noise has the inverse W (Q + W)⁻¹ Q, so all of this is linear in the samples.
"""

from functools import cache
from itertools import product

import numpy as np
from numpy.polynomial import polynomial
from scipy.linalg import lapack

from ..._arrays import TINY, Floats

# The process is tuned on _N_RUNS runs of _RUN consecutive samples.
_N_RUNS, _RUN = 8, 256
# The range of log(the process's variance over one median gap / the variance of the noise)
_LOG_RATIOS = -12, 6


class Background:
    """The covariance at ascending t in [0, 1]. The noise has a variance of 1 at a weight of 1.

    The process has the correlation length `length` and the variance `size`.
    """

    def __init__(self, t: Floats, weights: Floats, length: float, size: float) -> None:
        lost = np.expm1(np.diff(t, prepend=-np.inf) / -length)
        self._weights, self._kept = weights, 1 + lost[1:]
        self._new = np.maximum(-size * lost * (2 + lost), 1e-10)
        coupling = self._kept / self._new[1:]
        diagonal = weights + 1 / self._new
        diagonal[:-1] += coupling * self._kept
        *self._factors, _ = lapack.dpttrf(diagonal, -coupling)
        trend = polynomial.polyvander(t - 0.5, 2)
        solved = self._solve(trend)
        sizes, axes = np.linalg.eigh(trend.T @ solved)
        sizes = np.maximum(sizes, 1e-14 * sizes[-1])
        self._trend = (axes / np.sqrt(sizes)).T @ solved.T
        self.log_determinant = np.log(self._factors[0] * self._new).sum() + np.log(sizes).sum()
        self.point: tuple[int, int] | None = None
        """The grid point (log length, log ratio) that `of` chose."""

    @classmethod
    def of(
        cls, t: Floats, weights: Floats, y: Floats, start: tuple[int, int] | None = None
    ) -> Background:
        """Return the likeliest background, with its parameters on a grid of factors of e."""
        starts = np.linspace(0, max(len(t) - _RUN, 0), _N_RUNS).astype(int)
        few = np.unique(np.minimum(starts[:, None] + np.arange(_RUN), len(t) - 1))
        gap, values = float(np.median(np.diff(t[few]))), y[few, None]
        longest = round(np.log(1 / gap))

        def background(rows: slice | np.ndarray, log_length: int, log_ratio: int) -> Background:
            length, size = gap * np.exp(log_length), np.exp(log_length + log_ratio)
            return cls(t[rows], weights[rows], length, size)

        @cache
        def loss(point: tuple[int, int]) -> float:
            candidate = background(few, *point)
            misfit = abs(np.vdot(values, candidate.precision(values))) + TINY
            return float((len(few) - 3) * np.log(misfit) + candidate.log_determinant)

        coarse = product({1, longest // 2, longest}, range(_LOG_RATIOS[0], 7, 6))
        best = start or min(coarse, key=loss)
        for step in (3, 1):
            while True:
                moves = best + step * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
                moves = moves.clip([0, _LOG_RATIOS[0]], [max(longest, 1), _LOG_RATIOS[1]])
                if (found := min(map(tuple, moves.tolist()), key=loss)) == best:
                    break
                best = found
        whole = background(slice(None), *best)
        whole.point = best
        return whole

    def precision(self, columns: Floats) -> Floats:
        """Return the columns times the inverse covariance, in which the parabola is free."""
        solved = self._solve(columns)
        solved -= ((self._trend @ columns).T @ self._trend).T
        return solved

    def _solve(self, columns: Floats) -> Floats:
        changes = np.array(columns.T, order="C")
        changes[:, 1:] -= self._kept * changes[:, :-1]
        changes /= self._new
        changes[:, :-1] -= self._kept * changes[:, 1:]
        solved = lapack.dpttrs(*self._factors, changes.T, overwrite_b=True)[0]
        solved *= self._weights[:, None]
        return np.asarray(solved)
