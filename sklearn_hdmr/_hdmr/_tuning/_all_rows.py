"""Learn the kernel of a large table: its form, its columns and its gaps, all on every row."""

from dataclasses import replace

import numpy as np

from ..._inputs import Input, Rows
from ..._runtime import Progress
from ..._typing import Floats, Mask
from ...kernels import Categorical, Exponential, Gaussian, InputKernel, Polynomial
from ...kernels._gaps import Gaps, cut_measure
from .._large_table import LargeTable
from .._model import KernelModel, plain_kernel, without_idle_terms
from ._clusters import choose_gaps
from ._forms import MAX_RICH_INPUTS, MEASURED
from ._knots import InputRange
from ._landmarks import tune_for_landmarks
from ._rounds import Rounds
from ._scan import Scan, missed_effects

# Of a wide table: the most columns that one scan adds, and the most scans.
_COLUMNS_A_SCAN, _N_SCANS = 32, 4
# The products in each round. The rounds after the third run while one gains this for each row.
_SIZES, _GAIN = (300, 600, 900, 1200, 1500), 0.01
# The most cells of the table in which missed effects are looked for.
_SCAN_CELLS = 2_000_000
# Where one landmark does the work of more products than this, rounds on products mislead.
_LANDMARK_ODDS = 1.5
# A share of the variance of y that is not worth explaining.
_NEGLIGIBLE = 1e-9


def learn_on_all_rows(
    template: KernelModel, inputs: list[Input], rows: Rows, *, auto: bool, progress: Progress
) -> tuple[KernelModel, bool]:
    """Fill in what the template leaves as None. With `auto`, give each input a rich form.

    Also tell whether the rows are so precise that the number of products limits the fit.
    """
    table, mean_weight = LargeTable.of(rows, inputs), float(rows.weights.mean())
    given_noise = template.noise
    template = replace(template, noise=given_noise and given_noise / mean_weight)
    is_rich, weight_of_lines = np.ones(len(inputs), dtype=bool), 0.0
    if auto and len(inputs) > MAX_RICH_INPUTS:
        progress.stage("screening")
        is_rich, weight_of_lines, table = _screen(template, inputs, table, progress)

    def first_rounds(gaps: list[Gaps]) -> Rounds:
        ranges = _ranges(inputs, table, gaps)
        form = _automatic(template, ranges, is_rich) if auto else template
        return _first_rounds(Rounds(form.with_gaps(gaps), ranges, table, progress.step), auto)

    progress.stage("tuning")
    offered = [
        own if rich else _line(own_range, 0.0)
        for own, own_range, rich in zip(
            template.inputs, _ranges(inputs, table), is_rich, strict=True
        )
    ]
    gaps = choose_gaps(
        replace(template, inputs=offered), inputs, lambda own: first_rounds(own).loss * len(table.y)
    )
    rounds = first_rounds(gaps)
    rounds.run(_SIZES[2])
    if table.suits_landmarks(rounds.truncation, rounds.noise, _LANDMARK_ODDS):
        tune_for_landmarks(rounds)
    else:
        for size in _SIZES[3:]:
            before = rounds.loss
            rounds.run(size)
            if before - rounds.loss < _GAIN:
                break
        if not rounds.has_all_rows:
            rounds.run(_SIZES[-1], all_rows=True)
        if auto:
            rounds.prune()
    model = replace(rounds.model, noise=given_noise or rounds.noise * mean_weight)
    if auto:
        model = replace(model, inputs=list(map(without_idle_terms, model.inputs)))
    for i in np.flatnonzero(~is_rich).tolist() if weight_of_lines else ():
        model.inputs[i] = _line(rounds.ranges[i], weight_of_lines)
    is_precise = _NEGLIGIBLE < rounds.noise < MEASURED
    return model, is_precise and not rounds.final_truncation().is_complete


def _first_rounds(rounds: Rounds, auto: bool) -> Rounds:
    """Take the small rounds. After each, wake the kernels that its residuals call for.

    A product that a round lacks has no say in its steps, and so would stay out for good.
    """
    for size in _SIZES[:2]:
        rounds.run(size)
        model, rows = (
            rounds.model,
            rounds.table.sample(_SCAN_CELLS // len(rounds.model.working_inputs())),
        )
        if auto:
            residuals = rows.y - rounds.predict(rows.X)
            for subset, variance in missed_effects(rows, residuals, model.working_inputs()).items():
                _wake(model, subset, variance)
            rounds.move_to(model, rounds.noise)
    return rounds


def _wake(model: KernelModel, subset: tuple[int, ...], variance: float) -> None:
    """Raise terms of these inputs until they could hold the variance several times.

    Three inputs were tested as a product of lines, and fewer for any shape.
    """
    woken = Gaussian if len(subset) == 3 else Exponential, Categorical, Polynomial
    for order_weight in model.order_weights[len(subset) - 1 : len(subset)]:
        weight = (4 * variance / order_weight) ** (1 / len(subset))
        for kernel in (model.inputs[i] for i in subset):
            for family, is_shared in kernel.terms():
                if type(family) in woken and family.weight and is_shared == (len(subset) > 1):
                    family.weight = max(family.weight, weight)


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
            # A skewed input may act through its own value, which the warp would bend.
            main = terms + own.line() if abs(own.natural_warp) > 1 else terms
            both = InputKernel(terms, main, warp=None, saturation=None)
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
        rounds = _first_rounds(Rounds(trial, ranges, remainder, progress.step), auto=True)
        residuals = table.y - rounds.predict(table.X)
    return is_rich, weight, remainder
