"""Find, on all the rows, which columns of a wide table deserve more than a line."""

import numpy as np
from scipy import special

from ..._anova import Coordinate
from ..._runtime import memory_blocks
from ..._solver import Block, NormalEquations
from ..._typing import Floats, Indices, Mask
from .._large_table import LargeTable
from ._comparison import MARGIN
from ._knots import InputRange

_N_BINS = 12
# The chance that one scan picks any column that has no effect.
_FALSE_ALARM_RATE = 0.1
_N_STEPS = 6


class Scan:
    """Holds each column in two cheap forms: standardised, and in bins of equal mass or by level."""

    def __init__(self, table: LargeTable, ranges: list[InputRange]) -> None:
        self.weights = table.weights
        self._lines = np.ones((len(ranges) + 1, len(table.y)), np.float32)
        self._bins = np.empty((len(ranges), len(table.y)), np.int16)
        for i, (own, measure) in enumerate(zip(ranges, table.measures, strict=True)):
            x, edges = table.X[:, i].copy(), measure.nodes[1:]
            if not own.column.is_category and len(edges) >= _N_BINS:
                shares = np.arange(1, _N_BINS) / _N_BINS
                edges = measure.nodes[np.cumsum(measure.weights)[:-1].searchsorted(shares)]
            self._bins[i] = np.r_[edges, np.nan].searchsorted(x, side="right")
            self._lines[i] = np.nan_to_num(Coordinate.of(measure, 0.0, own.line_saturation)(x))
        self._equations = NormalEquations(self._blocks(), table.y, table.weights)
        self._y = table.y

    def lines(self, is_rich: Mask) -> tuple[Floats, float]:
        """Fit a line in every column. Return the weights, and the prior variance of the others'.

        That variance is zero, and so are their weights, unless together they clearly explain y.
        """
        n_rows, variances = len(self._y), np.array([0.1, 1]) / len(is_rich)
        noise, groups = 1.0, is_rich.astype(np.intp)
        for _ in range(_N_STEPS):
            fit = self._equations.solve(noise / variances[groups])
            loss, freedoms = fit.loss(n_rows, noise), fit.freedoms()
            without, fitted_with = np.where(is_rich, fit.ridges[:-1], 1e6 * n_rows), noise
            noise = max(fit.squared_error / max(n_rows - freedoms.sum(), 1), 1e-5)
            squares = np.bincount(groups, fit.coef[:-1] ** 2, 2)
            variances = (squares + 1e-12) / (np.bincount(groups, freedoms[:-1], 2) + 1e-6)
        if loss < self._equations.solve(without).loss(n_rows, fitted_with) - MARGIN:
            return fit.coef[:-1], float(variances[0])
        return fit.coef[:-1] * is_rich, 0.0

    def predict(self, coef: Floats) -> Floats:
        """Return the sum of the lines at each row."""
        return (coef.astype(np.float32) @ self._lines[:-1]).astype(float)

    def significant(self, residuals: Floats, is_known: Mask) -> Indices:
        """Return the further columns that explain the residuals, alone or in a pair, best first.

        Each test takes its variance from the squared residuals, so uneven noise cannot pass it.
        """
        loads = self.weights * (residuals - np.average(residuals, weights=self.weights))
        n_columns, squares = len(is_known), loads**2
        log_chances = np.array([_log_chance(bins, loads, squares) for bins in self._bins])
        products = np.zeros((n_columns + 1, n_columns + 1), np.float32)
        spreads = np.zeros(n_columns + 1)
        for rows, lines in self._blocks():
            loaded = lines * loads[rows].astype(np.float32)
            products += loaded @ lines.T
            spreads += np.einsum("in,in->i", loaded, loaded)
        spreads = np.maximum(spreads, 1e-300)
        scores = np.abs(products) / np.sqrt(np.outer(spreads, spreads) / spreads[-1])
        np.fill_diagonal(scores, 0)
        in_pairs = special.log_ndtr(-scores[:-1, :-1].max(axis=1)) + np.log(2 * n_columns)
        alone = special.log_ndtr(-scores[:-1, -1]) + np.log(2)
        log_chances = np.min([log_chances, in_pairs, alone], axis=0)
        found = np.flatnonzero(
            ~is_known & (log_chances < np.log(_FALSE_ALARM_RATE / 3 / n_columns))
        )
        return found[np.argsort(log_chances[found], kind="stable")]

    def _blocks(self) -> list[Block]:
        blocks = memory_blocks(self._lines.shape[1], len(self._lines), 2**22)
        return [Block(rows, self._lines[:, rows]) for rows in blocks]


def _log_chance(bins: np.ndarray, loads: Floats, squares: Floats) -> float:
    """Return the logarithm of the chance that noise differs as much between the bins."""
    sums, spreads = np.bincount(bins, loads), np.bincount(bins, squares)
    freedom = max(int(np.count_nonzero(spreads)), 1)
    ratio = float(np.sum(sums[spreads > 0] ** 2 / spreads[spreads > 0])) / freedom
    # Wilson and Hilferty's normal approximation, since the tail of χ² underflows.
    variance = 2 / (9 * freedom)
    return float(special.log_ndtr((1 - variance - np.cbrt(ratio)) / np.sqrt(variance)))
