"""Learn the kernel of a large table: its form, its columns and its gaps, all on every row."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._inputs import Input, Rows
from ..._runtime import Progress
from ..._typing import Floats, Mask
from ...kernels import Categorical, Exponential, Gaussian, InputKernel, Polynomial
from ...kernels._gaps import Gaps, cut_measure
from .._large_table import LargeTable
from .._model import KernelModel, plain_kernel
from ._clusters import choose_gaps
from ._forms import MAX_RICH_INPUTS
from ._knots import InputRange
from ._landmarks import tune_for_landmarks
from ._rounds import Rounds
from ._scan import Scan

# Of a wide table: the most columns that one scan adds, and the most scans.
_COLUMNS_A_SCAN, _N_SCANS = 32, 4
# The products in each round. The rounds after the third run while one gains this for each row.
_SIZES, _GAIN = (300, 600, 900, 1200, 1500), 0.01
# More rows than this for each product would not change what one of the first two rounds finds.
_ROWS_A_PRODUCT = 200
# Where one landmark does the work of more products than this, rounds on products mislead.
_LANDMARK_ODDS = 1.5


def learn_on_all_rows(
    template: KernelModel, inputs: list[Input], rows: Rows, *, auto: bool, progress: Progress
) -> tuple[KernelModel, float]:
    """Fill in what the template leaves as None. With `auto`, give each input a rich form.

    Also return the share of the variance of y that is left, if more products might have explained it.
    """
    table, mean_weight = LargeTable.of(rows, inputs), float(rows.weights.mean())
    given_noise = template.noise
    template = replace(template, noise=given_noise and given_noise / mean_weight)
    is_rich, weight_of_lines = np.ones(len(inputs), dtype=bool), 0.0
    if auto and len(inputs) > MAX_RICH_INPUTS:
        progress.stage("screening")
        is_rich, weight_of_lines, table = _screen(template, inputs, table, progress)
    if auto:
        template = _automatic(template, _ranges(inputs, table), is_rich)

    def first_rounds(gaps: list[Gaps]) -> Rounds:
        rounds = Rounds(
            template.with_gaps(gaps), _ranges(inputs, table, gaps), table, progress.step
        )
        _run_first(rounds)
        return rounds

    progress.stage("tuning")
    rounds = first_rounds(choose_gaps(template, inputs, lambda gaps: first_rounds(gaps).loss))
    rounds.run(_SIZES[2])
    if table.suits_landmarks(rounds.truncation, rounds.noise, _LANDMARK_ODDS):
        tune_for_landmarks(rounds)
    else:
        for size in _SIZES[3:]:
            before = rounds.loss
            rounds.run(size)
            if before - rounds.loss < _GAIN * len(table.y):
                break
    model = replace(rounds.model, noise=given_noise or rounds.noise * mean_weight)
    for i in np.flatnonzero(~is_rich).tolist() if weight_of_lines else ():
        model.inputs[i] = _line(rounds.ranges[i], weight_of_lines)
    return model, 0.0 if rounds.truncation.is_complete else rounds.noise


def _run_first(rounds: Rounds) -> Callable[[Floats], Floats]:
    """Take the small rounds, and return the last one's fit."""
    return [rounds.run(size, _ROWS_A_PRODUCT * size) for size in _SIZES[:2]][-1]


def _ranges(
    inputs: list[Input], table: LargeTable, gaps: list[Gaps] | None = None
) -> list[InputRange]:
    parts = zip(inputs, table.measures, gaps or [()] * len(inputs), strict=True)
    return [InputRange(column, cut_measure(rows, own).nodes, own) for column, rows, own in parts]


def _automatic(template: KernelModel, ranges: list[InputRange], is_rich: Mask) -> KernelModel:
    """Give the rich inputs smooth and rough terms, alone and in interactions, and others none."""
    kernels = []
    for own, rich in zip(ranges, is_rich, strict=True):
        if own.column.is_constant or not rich:
            kernels.append(_line(own, 0.0))
        elif own.column.is_category:
            kernels.append(InputKernel(Categorical(), Categorical()))
        else:
            terms = Gaussian() + Exponential() if own.is_curve else Polynomial(1)
            both = InputKernel(terms, terms, warp=None, saturation=None, gaps=None)
            kernels.append(plain_kernel(own.column, both))
    return replace(template, inputs=kernels)


def _line(own: InputRange, weight: float) -> InputKernel:
    """Return a straight main effect, or for a category none."""
    if own.column.is_category:
        return InputKernel(Categorical(weight=0.0))
    main = Polynomial(1, weight=weight) if weight and not own.column.is_constant else None
    return InputKernel(Gaussian(weight=0.0), main, saturation=own.line_saturation)


def _screen(
    template: KernelModel, inputs: list[Input], table: LargeTable, progress: Progress
) -> tuple[Mask, float, LargeTable]:
    """Return the rich columns, the weight of a line in the others, and the table less those lines.

    Each scan looks at what the columns so far leave, and so sees fainter effects than the last.
    """
    ranges = _ranges(inputs, table)
    scan, is_rich = Scan(table, ranges), np.zeros(len(inputs), dtype=bool)
    residuals: Floats = table.y
    weight, remainder = 0.0, table
    for _ in range(_N_SCANS):
        found = scan.significant(residuals, is_rich)[:_COLUMNS_A_SCAN]
        if is_rich.any() and not len(found):
            break
        is_rich[found if len(found) else 0] = True
        coef, weight = scan.lines(is_rich)
        remainder = replace(table, y=table.y - scan.predict(coef * ~is_rich))
        trial = _automatic(template, ranges, is_rich).with_gaps([()] * len(inputs))
        residuals = table.y - _run_first(Rounds(trial, ranges, remainder, progress.step))(table.X)
    return is_rich, weight, remainder
