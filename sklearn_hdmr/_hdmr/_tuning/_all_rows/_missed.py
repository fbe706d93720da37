"""Look in the residuals of a round for effects that it had no products to see.

A product that a round lacks has no say in its steps, and so would stay out for good. Each test here
takes its variance from the squared residuals, so that uneven noise cannot pass it.
"""

from heapq import nlargest

import numpy as np
from scipy import special

from ...._floats import TINY
from ...._inputs import Measure
from ...._runtime import memory_blocks
from ...._typing import Floats, Indices
from ....kernels import Exponential, Gaussian
from ..._large_table import LargeTable
from ..._model import KernelModel
from ._rounds import Rounds

# The chance that one kind of test finds anything in noise.
FALSE_ALARM_RATE = 0.1
# The bins along each input of a pair, and along an input that is tested alone.
_N_PAIR_BINS, _N_FINE_BINS = 8, 200
# The most effects that one search returns, and the length of a woken Gaussian, which is short
# enough to see what the bins saw.
_MAX_FOUND, _WOKEN_LENGTH = 200, 0.7
# The products in the first rounds, and the most cells of the table that are searched after each.
_FIRST_SIZES, MAX_CELLS = (300, 600), 2_000_000


def run_first_rounds(rounds: Rounds, *, may_wake: bool) -> Rounds:
    """Take the small rounds. After each, wake the terms that its residuals call for."""
    for size in _FIRST_SIZES:
        rounds.run(size)
        if may_wake:
            working = rounds.model.working_inputs()
            rows = rounds.table.sample(MAX_CELLS // len(working))
            missed = missed_effects(rows, rows.y - rounds.predict(rows.X), working)
            for subset, variance in missed.items():
                _wake(rounds.model, subset, variance)
            rounds.move_to(rounds.model, rounds.noise)
    return rounds


def _wake(model: KernelModel, subset: tuple[int, ...], variance: float) -> None:
    """Raise terms of these inputs until they could hold the variance several times.

    Three inputs were tested as a product of lines, which needs no rough term. Fewer were tested for
    any shape, which a long Gaussian would miss again.
    """
    for order_weight in model.order_weights[len(subset) - 1 : len(subset)]:
        weight = (4 * variance / order_weight) ** (1 / len(subset))
        terms = (term for i in subset for term in model.inputs[i].terms())
        for family in (own for own, is_shared in terms if is_shared == (len(subset) > 1)):
            is_needed = not (len(subset) == 3 and isinstance(family, Exponential))
            if is_needed and 0 < (family.weight or 0) < weight:
                family.weight = weight
                if isinstance(family, Gaussian) and len(subset) < 3:
                    family.length_scale = _WOKEN_LENGTH


def missed_effects(
    table: LargeTable, residuals: Floats, positions: list[int]
) -> dict[tuple[int, ...], float]:
    """Return the variance that clearly lies in one input, a pair, or a product of three.

    The largest come first.
    """
    found: dict[tuple[int, ...], float] = {}
    residuals = residuals - np.average(residuals, weights=table.weights)
    for k, i in enumerate(positions):
        fine = binned(table.X[:, i], table.measures[i], _N_FINE_BINS)
        loads = table.weights * residuals
        sums = np.bincount(fine, loads)
        log_chance, excess = chi_square(sums, np.bincount(fine, loads**2))
        if log_chance < np.log(FALSE_ALARM_RATE / len(positions)):
            found[k,] = float(excess)
            residuals -= sums[fine] / np.bincount(fine, table.weights)[fine]

    bins = np.array([binned(table.X[:, i], table.measures[i], _N_PAIR_BINS) for i in positions])
    loads = (table.weights * residuals).astype(np.float32)
    n_inputs, width, squares = len(positions), _N_PAIR_BINS + 1, loads**2
    cells = np.zeros((2, n_inputs * width, n_inputs * width))
    for rows in memory_blocks(len(loads), n_inputs * width, 2**20):
        is_in = (bins[:, None, rows] == np.arange(width)[:, None]).reshape(n_inputs * width, -1)
        is_in = is_in.astype(np.float32)
        cells += [(is_in * own[rows]) @ is_in.T for own in (loads, squares)]
    sums, spreads = cells.reshape(2, n_inputs, width, n_inputs, width).swapaxes(2, 3)
    log_chances, excess = chi_square(
        *(own.reshape(n_inputs, n_inputs, -1) for own in (sums, spreads))
    )
    is_clear = np.triu(log_chances < np.log(FALSE_ALARM_RATE / n_inputs**2), 1)
    found |= {(i, j): excess[i, j] for i, j in np.argwhere(is_clear).tolist()}

    lines = (bins - bins.mean(axis=1, keepdims=True)).astype(np.float32)
    for i in range(n_inputs - 2):
        loaded, later = lines[i + 1 :] * (lines[i] * loads), lines[i + 1 :]
        scores = (loaded @ later.T) ** 2 / np.maximum(loaded**2 @ later.T**2, 1e-30)
        is_clear = np.triu(scores > -2 * np.log(FALSE_ALARM_RATE / n_inputs**3), 1)
        found |= {
            (i, i + 1 + j, i + 1 + k): scores[j, k] for j, k in np.argwhere(is_clear).tolist()
        }
    unit = float(squares.mean()) / len(loads)
    largest = nlargest(_MAX_FOUND, found, key=found.__getitem__)
    return {tuple(positions[i] for i in own): unit * float(found[own]) for own in largest}


def binned(x: Floats, measure: Measure, count: int) -> Indices:
    """Return the bin of each value, among up to `count` of equal mass and one for NaN."""
    edges = measure.nodes[1:]
    if len(edges) >= count:
        edges = edges[np.cumsum(measure.weights)[:-2].searchsorted(np.arange(1, count) / count)]
    return np.where(np.isnan(x), len(edges) + 1, edges.searchsorted(x, side="right"))


def chi_square(sums: np.ndarray, spreads: np.ndarray) -> tuple[Floats, Floats]:
    """Return the log of the chance that noise gives such sums in bins, and χ² less its mean."""
    freedom = np.maximum(np.count_nonzero(spreads, axis=-1), 1)
    statistic = np.sum(sums**2 / np.maximum(spreads, TINY), axis=-1)
    # Wilson and Hilferty's normal approximation, since the tail of χ² underflows.
    variance = 2 / (9 * freedom)
    score = (np.cbrt(statistic / freedom) - 1 + variance) / np.sqrt(variance)
    return special.log_ndtr(-score), statistic - freedom
