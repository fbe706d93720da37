"""Learn the kernel and the noise from the exact likelihood, whose cost is the cube of the rows."""

from dataclasses import replace

import numpy as np

from ..._inputs import Input, Rows, held_out_units
from ..._runtime import Progress
from ..._solver import standardisation
from ..._typing import Indices
from ...kernels._gaps import Gaps
from .._large_table import MAX_KERNEL_ROWS
from .._model import KernelModel, without_idle_terms
from ._clusters import choose_gaps
from ._forms import choose_form
from ._knots import knot_count, resolving_knots
from ._quadratic import with_quadratic
from ._rich_forms import MAX_RICH_INPUTS
from ._screening import relevant_inputs
from ._search import Search
from ._stiff_forms import NOISE_FLOOR
from ._units import Unit, rounded
from ._wiggles import with_wiggles


def learn_on_few_rows(
    template: KernelModel,
    inputs: list[Input],
    rows: Rows,
    columns: list[int] | None = None,
    *,
    auto: bool,
    progress: Progress,
) -> KernelModel:
    """Fill in what the template leaves as None. With `auto`, choose its form too.

    An automatic form takes its inputs from `columns`, if they are given.
    """
    shuffled = np.random.default_rng(0).permutation(len(rows.y))
    (centre, scale), mean_weight = standardisation(rows.y), float(rows.weights.mean())

    def units_with(gaps: list[Gaps]) -> list[Unit]:
        return list(map(Unit.of, inputs, template.inputs, rows.X.T, gaps))

    def search_on(positions: Indices, units: list[Unit]) -> Search:
        # A step costs rows² × inputs.
        size = int(MAX_KERNEL_ROWS * np.clip(np.sqrt(MAX_RICH_INPUTS / len(positions)), 0.4, 1))
        X, y, weights, _ = rows.take(np.sort(shuffled[:size]))
        n_knots = knot_count(len(y), len(positions))
        knots = [
            resolving_knots(
                units[i].convert_input(inputs[i]),
                units[i].convert(X[:, i]),
                template.inputs[i],
                n_knots,
            )
            for i in positions
        ]
        y = rounded((y - centre) / scale)
        weights = (weights / mean_weight).astype(np.float32).astype(float)
        return Search(knots, y, weights, held_out_units(X), np.arange(len(y)), progress.step)

    kept, given_noise = np.arange(len(inputs)), template.noise
    template = replace(template, noise=given_noise and given_noise / mean_weight)
    if not np.ptp(rows.y):
        gaps = [() if kernel.gaps is None else kernel.gaps for kernel in template.inputs]
        model = search_on(kept, units_with(gaps)).untuned(template)[0]
        return replace(model.with_gaps(gaps), noise=given_noise or 1.0)

    def loss_with(gaps: list[Gaps]) -> float:
        search = search_on(kept, units_with(gaps)).coarse()
        trial, start = with_wiggles(search, replace(template, noise_floor=NOISE_FLOOR))
        return search.sketched(trial, start).loss

    gaps = choose_gaps(template, inputs, loss_with)
    # The units cut the gaps out of the rows, so the kernels must not do it again while tuning.
    units, template = units_with(gaps), template.with_gaps([()] * len(inputs))

    if auto and columns:
        kept = np.array(columns)
    elif auto and len(kept) > MAX_RICH_INPUTS:
        kept = relevant_inputs(template, search_on(kept, units))
    search = search_on(kept, units)
    if auto:
        plain = template.of_inputs(kept)
        best = with_quadratic(search, plain, choose_form(search, plain, progress))
        tuned = dict(zip(kept.tolist(), best.model.inputs, strict=True))
        kernels = [without_idle_terms(tuned.get(i, own)) for i, own in enumerate(template.inputs)]
        model = replace(best.model, inputs=kernels)
        for i in kept:
            units[i].restore_profiles(kernels[i])
    else:
        progress.stage("tuning")
        best = search.run(template)
        model = best.model
    noise = (best.likelihood.noise + best.likelihood.jitter) * mean_weight
    return replace(model.with_gaps(gaps), noise=given_noise or noise)
