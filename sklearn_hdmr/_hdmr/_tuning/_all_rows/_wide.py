"""Find which columns of a wide table deserve more than a line."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._anova import Coordinate
from ...._floats import TINY
from ...._runtime import memory_blocks
from ...._solver import Block, NormalEquations
from ...._typing import Floats, Indices, Mask
from ..._large_table import LargeTable
from ..._model import KernelModel
from .._comparison import MARGIN
from .._knots import InputRange
from ._form import automatic
from ._missed import (
    FALSE_ALARM_RATE,
    MAX_CELLS,
    binned,
    chi_square,
    missed_effects,
    run_first_rounds,
)
from ._rounds import Rounds

# The most columns that one scan adds, and the most scans.
_COLUMNS_A_SCAN, _N_SCANS = 32, 4
# The bins of a column, the steps that fit the lines' weights, and the most columns that are
# searched for products of three, at the cube of their number.
_N_BINS, _N_STEPS, _MAX_TRIED = 12, 6, 160


class Screened(NamedTuple):
    """The rich columns, the weight of a line in the others, and the table less those lines."""

    is_rich: Mask
    line_weight: float
    table: LargeTable


def screen(
    template: KernelModel,
    ranges: list[InputRange],
    table: LargeTable,
    on_step: Callable[[], object],
) -> Screened:
    """Add columns by scans. Each looks at what those so far leave, and so sees fainter effects."""
    scan, is_rich = _Scan(table, ranges), np.zeros(len(ranges), dtype=bool)
    fitted, lines, weight = np.zeros_like(table.y), np.zeros_like(table.y), 0.0
    for n_scans in range(_N_SCANS):
        found = scan.significant(table.y - fitted - lines, is_rich)[:_COLUMNS_A_SCAN]
        if n_scans and not len(found):
            break
        is_rich[found] = True
        lines, weight = scan.lines(table.y - fitted, is_rich)
        if is_rich.any():
            remainder = replace(table, y=table.y - lines)
            rounds = Rounds(automatic(template, ranges, is_rich), ranges, remainder, on_step)
            fitted = run_first_rounds(rounds, may_wake=True).predict(table.X)
            lines, weight = scan.lines(table.y - fitted, is_rich)
    return Screened(is_rich, weight, replace(table, y=table.y - lines))


class _Scan:
    """Holds each column in two cheap forms: standardised, and in bins of equal mass or by level."""

    def __init__(self, table: LargeTable, ranges: list[InputRange]) -> None:
        self.table, self.weights = table, table.weights
        self._lines = np.ones((len(ranges) + 1, len(table.y)), np.float32)
        self._bins = np.empty((len(ranges), len(table.y)), np.int16)
        for i, (own, measure) in enumerate(zip(ranges, table.measures, strict=True)):
            x = table.X[:, i].copy()
            self._bins[i] = binned(
                x, measure, len(measure.nodes) if own.column.is_category else _N_BINS
            )
            self._lines[i] = np.nan_to_num(Coordinate.of(measure, 0.0)(x))
        self._equations = NormalEquations(self._blocks(), table.y, table.weights)

    def lines(self, target: Floats, is_rich: Mask) -> tuple[Floats, float]:
        """Fit a line in every column. Return the sum of those that are not rich, and their weight.

        Both are zero, unless together those lines clearly explain the target.
        """
        self._equations.retarget(self._blocks(), target, self.weights)
        n_rows, variances = len(target), np.array([0.1, 1]) / len(is_rich)
        noise, groups = 1.0, is_rich.astype(np.intp)
        for _ in range(_N_STEPS):
            fit = self._equations.solve(noise / variances[groups])
            loss, freedoms = fit.loss(n_rows, noise), fit.freedoms()
            without, fitted_with = np.where(is_rich, fit.ridges[:-1], 1e6 * n_rows), noise
            noise = max(fit.squared_error / max(n_rows - freedoms.sum(), 1), 1e-5)
            squares = np.bincount(groups, fit.coef[:-1] ** 2, 2)
            variances = (squares + 1e-12) / (np.bincount(groups, freedoms[:-1], 2) + 1e-6)
        if loss < self._equations.solve(without).loss(n_rows, fitted_with) - MARGIN:
            coef = np.where(is_rich, 0, fit.coef[:-1]).astype(np.float32)
            return (coef @ self._lines[:-1]).astype(float), float(variances[0])
        return np.zeros(n_rows), 0.0

    def significant(self, residuals: Floats, is_known: Mask) -> Indices:
        """Return the further columns that explain the residuals, alone or in a pair, best first."""
        loads = self.weights * (residuals - np.average(residuals, weights=self.weights))
        n_columns = len(is_known)
        products = np.zeros((n_columns + 1, n_columns + 1), np.float32)
        spreads = np.zeros(n_columns + 1)
        for rows, lines in self._blocks():
            loaded = lines * loads[rows].astype(np.float32)
            products += loaded @ lines.T
            spreads += np.einsum("in,in->i", loaded, loaded)
        spreads = np.maximum(spreads, TINY)
        scores = np.abs(products) / np.sqrt(np.outer(spreads, spreads) / spreads[-1])
        np.fill_diagonal(scores, 0)
        in_pairs = special.log_ndtr(-scores[:-1, :-1].max(axis=1)) + np.log(2 * n_columns)
        alone = special.log_ndtr(-scores[:-1, -1]) + np.log(2)
        log_chances = np.min([self._by_bins(loads), in_pairs, alone], axis=0)
        found = np.flatnonzero(~is_known & (log_chances < np.log(FALSE_ALARM_RATE / 3 / n_columns)))
        found = found[np.argsort(log_chances[found], kind="stable")]
        others = [i for i in self._in_interactions(residuals, is_known) if i not in found]
        return np.r_[found, others].astype(np.intp)

    def _in_interactions(self, residuals: Floats, is_known: Mask) -> list[int]:
        """Return the further columns in pairs of any shape or products of three, best first.

        Only so many are tried: those along which the size of the residuals varies most, as it does
        along the inputs of an interaction.
        """
        sizes = np.abs(residuals - np.median(residuals))
        sizes -= sizes.mean()
        log_chances = np.where(is_known, -np.inf, self._by_bins(sizes))
        tried = np.argsort(log_chances, kind="stable")[:_MAX_TRIED].tolist()
        rows = replace(self.table, y=residuals).sample(MAX_CELLS // len(tried))
        missed = missed_effects(rows, rows.y, tried)
        return [i for i in dict.fromkeys(chain.from_iterable(missed)) if not is_known[i]]

    def _by_bins(self, loads: Floats) -> Floats:
        """Return for each column the log of the chance that its bins differ so in their loads."""
        sums = ((np.bincount(own, loads), np.bincount(own, loads**2)) for own in self._bins)
        return np.array([chi_square(*own)[0] for own in sums])

    def _blocks(self) -> list[Block]:
        blocks = memory_blocks(self._lines.shape[1], len(self._lines), 2**22)
        return [Block(rows, self._lines[:, rows]) for rows in blocks]
