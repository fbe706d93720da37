"""Learn the kernel of a large table: its form, its columns and its gaps, all on every row."""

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
from ._rounds import SIZES, Tuned, rescaled_for_landmarks, tune_in_rounds
from ._scan import Scan

# Of a wide table: the most columns that one scan adds, and the most scans.
_COLUMNS_A_SCAN, _N_SCANS = 32, 4


def learn_on_all_rows(
    template: KernelModel, inputs: list[Input], rows: Rows, *, auto: bool, progress: Progress
) -> Tuned:
    """Fill in what the template leaves as None. With `auto`, give each input a rich form."""
    table, mean_weight = LargeTable.of(rows, inputs), float(rows.weights.mean())
    given_noise = template.noise
    template = replace(template, noise=given_noise and given_noise / mean_weight)
    is_rich, weight_of_lines, tuning_table = np.ones(len(inputs), dtype=bool), 0.0, table
    if auto:
        if len(inputs) > MAX_RICH_INPUTS:
            progress.stage("screening")
            is_rich, weight_of_lines, tuning_table = _screen(template, inputs, table, progress)
        template = _automatic(template, _ranges(inputs, table), is_rich)

    def tune(gaps: list[Gaps], sizes: tuple[int, ...]) -> Tuned:
        ranges = _ranges(inputs, table, gaps)
        return tune_in_rounds(template.with_gaps(gaps), ranges, tuning_table, progress.step, sizes)

    progress.stage("tuning")
    gaps = choose_gaps(template, inputs, lambda gaps: tune(gaps, SIZES[:1] * 2).loss)
    tuned, ranges = tune(gaps, SIZES), _ranges(inputs, table, gaps)
    model = tuned.model
    if not (tuned.is_complete or any(template.order_weights[1:])):
        model = rescaled_for_landmarks(model, ranges, tuning_table, learn_noise=not given_noise)
    for i in np.flatnonzero(~is_rich) if weight_of_lines else ():
        model.inputs[i] = _line(ranges[i], weight_of_lines)
    assert model.noise is not None
    return tuned._replace(model=replace(model, noise=given_noise or model.noise * mean_weight))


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
        tuned = tune_in_rounds(trial, ranges, remainder, progress.step, SIZES[:2])
        blocks = tuned.feature_map.blocks(table.X, float)
        residuals = table.y - np.concatenate([tuned.fit.coef @ own.features for own in blocks])
    return is_rich, weight, remainder
