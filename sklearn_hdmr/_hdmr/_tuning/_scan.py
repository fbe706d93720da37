"""Look in the residuals for what a round has no products to see: further columns, and interactions.

Each test takes its variance from the squared residuals, so that uneven noise cannot pass it.
"""

import numpy as np
from scipy import special

from ..._anova import Coordinate
from ..._inputs import Measure
from ..._runtime import memory_blocks
from ..._solver import Block, NormalEquations
from ..._typing import Floats, Indices, Mask
from .._large_table import LargeTable
from ._comparison import MARGIN
from ._knots import InputRange

_N_BINS, _N_PAIR_BINS, _N_FINE_BINS = 12, 8, 200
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
            x = table.X[:, i].copy()
            self._bins[i] = _bins(
                x, measure, len(measure.nodes) if own.column.is_category else _N_BINS
            )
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
        """Return the further columns that explain the residuals, alone or in a pair, best first."""
        loads = self.weights * (residuals - np.average(residuals, weights=self.weights))
        n_columns, squares = len(is_known), loads**2
        log_chances = np.array(
            [_excess(np.bincount(own, loads), np.bincount(own, squares))[0] for own in self._bins]
        )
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


def missed_effects(
    table: LargeTable, residuals: Floats, positions: list[int]
) -> dict[tuple[int, ...], float]:
    """Return the variance that clearly lies in one of these inputs, a pair, or a product of three."""
    found: dict[tuple[int, ...], float] = {}
    residuals = residuals - np.average(residuals, weights=table.weights)
    for k, i in enumerate(positions):
        fine, loads = (
            _bins(table.X[:, i], table.measures[i], _N_FINE_BINS),
            table.weights * residuals,
        )
        log_chance, excess = _excess(sums := np.bincount(fine, loads), np.bincount(fine, loads**2))
        if log_chance < np.log(_FALSE_ALARM_RATE / len(positions)):
            found[k,] = float(excess)
            residuals -= sums[fine] / np.bincount(fine, table.weights)[fine]

    bins = np.array([_bins(table.X[:, i], table.measures[i], _N_PAIR_BINS) for i in positions])
    loads = (table.weights * residuals).astype(np.float32)
    n_inputs, width, squares = len(positions), _N_PAIR_BINS + 1, loads**2
    cells = np.zeros((2, n_inputs * width, n_inputs * width))
    for rows in memory_blocks(len(loads), n_inputs * width, 2**20):
        is_in = (bins[:, None, rows] == np.arange(width)[:, None]).reshape(n_inputs * width, -1)
        is_in = is_in.astype(np.float32)
        cells += [(is_in * own[rows]) @ is_in.T for own in (loads, squares)]
    sums, spreads = cells.reshape(2, n_inputs, width, n_inputs, width).swapaxes(2, 3)
    log_chances, excess = _excess(*(own.reshape(n_inputs, n_inputs, -1) for own in (sums, spreads)))
    is_clear = np.triu(log_chances < np.log(_FALSE_ALARM_RATE / n_inputs**2), 1)
    found |= {(i, j): excess[i, j] for i, j in np.argwhere(is_clear).tolist()}

    lines = (bins - bins.mean(axis=1, keepdims=True)).astype(np.float32)
    for i in range(n_inputs - 2):
        loaded, later = lines[i + 1 :] * (lines[i] * loads), lines[i + 1 :]
        scores = (loaded @ later.T) ** 2 / np.maximum(loaded**2 @ later.T**2, 1e-30)
        is_clear = np.triu(scores > -2 * np.log(_FALSE_ALARM_RATE / n_inputs**3), 1)
        found |= {
            (i, i + 1 + j, i + 1 + k): scores[j, k] for j, k in np.argwhere(is_clear).tolist()
        }
    unit = float(squares.mean()) / len(loads)
    return {tuple(positions[i] for i in own): unit * float(size) for own, size in found.items()}


def _bins(x: Floats, measure: Measure, count: int) -> Indices:
    """Return the bin of each value, among up to `count` of equal mass and one for NaN."""
    edges = measure.nodes[1:]
    if len(edges) >= count:
        edges = edges[np.cumsum(measure.weights)[:-2].searchsorted(np.arange(1, count) / count)]
    return np.where(np.isnan(x), len(edges) + 1, edges.searchsorted(x, side="right"))


def _excess(sums: np.ndarray, spreads: np.ndarray) -> tuple[Floats, Floats]:
    """Return the log of the chance that noise gives such sums in bins, and χ² less its mean."""
    freedom = np.maximum(np.count_nonzero(spreads, axis=-1), 1)
    statistic = np.sum(sums**2 / np.maximum(spreads, 1e-300), axis=-1)
    # Wilson and Hilferty's normal approximation, since the tail of χ² underflows.
    variance = 2 / (9 * freedom)
    score = (np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance)
    return special.log_ndtr(-score), statistic - freedom
