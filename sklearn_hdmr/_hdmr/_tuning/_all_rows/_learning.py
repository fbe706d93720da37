"""The outline of tuning a large table: its columns, its gaps, and then rounds."""

from dataclasses import replace

import numpy as np

from ...._inputs import Input, Rows
from ...._runtime import Progress
from ....kernels._gaps import Gaps
from ..._large_table import LargeTable
from ..._model import KernelModel, without_idle_terms
from .._clusters import choose_gaps
from .._comparison import MEASURED
from .._rich_forms import MAX_RICH_INPUTS
from ._form import automatic, input_ranges, line_kernel
from ._landmarks import tune_for_landmarks
from ._missed import run_first_rounds
from ._rounds import Rounds
from ._wide import screen

# The products in the later rounds, which go on while one gains this in log evidence for each row.
_SIZES, _GAIN = (900, 1200, 1500), 0.01
# Where one landmark does the work of more products than this, rounds on products mislead.
_LANDMARK_ODDS = 1.5
# A share of the variance of y that is near the round-off of either way of tuning.
_NEGLIGIBLE = 1e-11
# Degrees of freedom for each row. The error of estimation is about this share of the noise.
_MUCH_FREEDOM = 0.1


def learn_on_all_rows(
    template: KernelModel, inputs: list[Input], rows: Rows, *, auto: bool, progress: Progress
) -> tuple[KernelModel, bool]:
    """Fill in what the template leaves as None. With `auto`, give each input a rich form.

    Also tell whether few inputs matter, and the form limits the fit more than noise.
    """
    table, mean_weight = LargeTable.of(rows, inputs), float(rows.weights.mean())
    given_noise = template.noise
    template = replace(template, noise=given_noise and given_noise / mean_weight)
    is_rich, line_weight = np.ones(len(inputs), dtype=bool), 0.0
    if auto and len(inputs) > MAX_RICH_INPUTS:
        progress.stage("screening")
        is_rich, line_weight, table = screen(
            template, input_ranges(inputs, table), table, progress.step
        )
        template = template.with_gaps([None if rich else () for rich in is_rich])

    def first_rounds(gaps: list[Gaps]) -> Rounds:
        ranges = input_ranges(inputs, table, gaps)
        form = automatic(template, ranges, is_rich) if auto else template
        return run_first_rounds(
            Rounds(form.with_gaps(gaps), ranges, table, progress.step), may_wake=auto
        )

    progress.stage("tuning")
    rounds = first_rounds(
        choose_gaps(template, inputs, lambda gaps: first_rounds(gaps).loss * len(table.y))
    )
    _run_later_rounds(rounds, may_prune=auto)
    kernels = list(map(without_idle_terms, rounds.model.inputs)) if auto else rounds.model.inputs
    for i in np.flatnonzero(~is_rich).tolist():
        kernels[i] = line_kernel(rounds.ranges[i], line_weight)
    model = replace(rounds.model, inputs=kernels, noise=given_noise or rounds.noise * mean_weight)
    return model, len(model.working_inputs()) <= MAX_RICH_INPUTS and _is_limited(rounds)


def _is_limited(rounds: Rounds) -> bool:
    """Tell whether precise rows took many degrees of freedom, or more products than there are."""
    if not _NEGLIGIBLE < rounds.noise < MEASURED:
        return False
    is_costly = rounds.freedom > _MUCH_FREEDOM * len(rounds.table.y)
    return is_costly or not rounds.final_truncation().is_complete


def _run_later_rounds(rounds: Rounds, *, may_prune: bool) -> None:
    rounds.run(_SIZES[0])
    if rounds.table.suits_landmarks(rounds.truncation, rounds.noise, _LANDMARK_ODDS):
        tune_for_landmarks(rounds)
        return
    for size in _SIZES[1:]:
        before = rounds.loss
        rounds.run(size)
        if before - rounds.loss < _GAIN:
            break
    if not rounds.has_all_rows:
        rounds.run(_SIZES[-1], all_rows=True)
    if may_prune:
        rounds.prune()
