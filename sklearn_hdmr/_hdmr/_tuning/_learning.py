"""Learn the kernel and the noise: the columns, their gaps, and then the form."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._arrays import Floats, standardisation
from ..._inputs import Input, Rows, held_out_units
from ..._runtime import Progress
from ...kernels import InputKernel, Polynomial
from ...kernels._gaps import Gaps
from .._kernel_model import KernelModel, idle_kernel, without_idle_terms
from .._large_table import MAX_KERNEL_ROWS
from .._stencil import Stencil
from ._choice import best_form
from ._column import TuningColumn, rounded, wide_gaps
from ._forms import FORMS, NOISE_FLOOR, with_effects
from ._rule import MARGIN, is_better
from ._scan import Effect
from ._screening import MAX_UNSCREENED, Screened, screen
from ._search import Optimum, Search

N_STAGES = 4
# The most rows for tuning. More would change the kernel little.
_MAX_ROWS = 100_000
# The steps of a search that only judges columns or gaps
_TRIAL_STEPS = 8


def learn(
    template: KernelModel,
    inputs: list[Input],
    rows: Rows,
    *,
    auto: bool,
    progress: Progress,
    cache: dict[Any, Any],
) -> KernelModel:
    """Fill in what the template leaves as None. With `auto`, choose its form too.

    The rows must be separate observations, since copies would pass for a lack of noise. `cache`
    holds what depends on X alone, for other outputs on the same rows.
    """
    table, mean_weight = _Table(template, inputs, rows, progress, cache), float(rows.weights.mean())
    given_noise, is_wide = template.noise, auto and len(inputs) > MAX_UNSCREENED
    # Derivatives carry information on each input, however few the runs are.
    is_wide &= rows.gradients is None
    template = replace(template, noise=given_noise and given_noise / mean_weight)

    progress.stage("columns")
    everything = Screened(list(range(len(inputs))), np.zeros_like(table.y), np.inf)
    kept, lines, ridge = table.screened(template) if is_wide else everything
    y, plain = table.y - lines, template.of_inputs(kept).with_gaps([()] * len(kept))

    progress.stage("gaps")
    gaps = table.gaps(plain, kept, y, auto=auto)
    search = table.search(kept, gaps, y)

    progress.stage("forms")
    if np.ptp(rows.y):
        best = best_form(search, plain, progress) if auto else search.on_all_samples(plain)
        tuned, noise = best.model, best.noise
    else:
        tuned, noise = search.untuned(plain), 1.0
    kernels = [_line(column, noise / ridge) for column in inputs]
    for i, kernel, column in zip(kept, tuned.inputs, search.columns, strict=True):
        kernels[i] = without_idle_terms(kernel) if auto else kernel
        column.restore_units(kernels[i])
    model = replace(tuned, inputs=kernels, noise=given_noise or noise * mean_weight)
    return model.with_gaps([gaps.get(i, ()) for i in range(len(inputs))])


class _Table:
    """The rows in a random order, with y standardised and weights of mean 1."""

    def __init__(
        self,
        template: KernelModel,
        inputs: list[Input],
        rows: Rows,
        progress: Progress,
        cache: dict[Any, Any],
    ) -> None:
        self.template, self.inputs, self.progress, self.cache = template, inputs, progress, cache
        runs = rows.take(np.random.default_rng(0).permutation(len(rows.y))[:_MAX_ROWS])
        self.X, y, weights, _, self.operator = Stencil.of(runs, inputs)
        centre, scale = standardisation(rows.y)
        y = (y - centre) / scale
        self.y = rounded(y if self.operator is None else self.operator @ y)
        self.weights = (weights / rows.weights.mean()).astype(np.float32).astype(float)
        units = held_out_units(runs.X)
        self.units = np.r_[units, units.max() + 1 + np.arange(len(y) - len(units))]

    def search(self, positions: list[int], gaps: dict[int, Gaps], y: Floats) -> Search:
        keys = [(i, tuple((start, end) for start, end in gaps.get(i, ()))) for i in positions]
        for i, input_gaps in keys:
            if (i, input_gaps) not in self.cache:
                self.cache[i, input_gaps] = TuningColumn(
                    self.inputs[i], self.X[:, i], self.template.inputs[i], input_gaps
                )
        columns = [self.cache[key] for key in keys]
        on_step = self.progress.step
        return Search(columns, y, self.weights, self.units, on_step, self.cache, self.operator)

    def screened(self, template: KernelModel) -> Screened:
        """Return the columns that matter, as a few steps on the plain form show them."""

        def held_out_errors(kept: list[int], y: Floats, found: Sequence[Effect]) -> Floats:
            search = self.search(kept, {}, y)
            effects = [
                effect._replace(n_cosines={kept.index(i): n for i, n in effect.n_cosines.items()})
                for effect in found
                if set(effect.n_cosines) <= set(kept)
            ]
            form, sample = FORMS["plain"].template(template, search.columns), search.smallest()
            best = sample.run(form, with_effects(form, effects, 1.0), max_steps=_TRIAL_STEPS)
            if sample is not search:
                whole = search.first(len(y), on_features=2 * len(y) > MAX_KERNEL_ROWS)
                start = with_effects(best.model, effects, best.error)
                best = whole.run(form, start, best.noise, max_steps=_TRIAL_STEPS // 2)
            return best.score.errors[self.units]

        return screen(self.X, self.y, self.weights, held_out_errors)

    def gaps(
        self, plain: KernelModel, kept: list[int], y: Floats, *, auto: bool
    ) -> dict[int, Gaps]:
        """Return each input's gaps: those given, or else the wide ones if cutting them pays."""
        given = {i: self.template.inputs[i].gaps for i in kept}
        measures = [column.observed or column.measure for column in self.inputs]
        chosen = {i: wide_gaps(measures[i]) if gaps is None else gaps for i, gaps in given.items()}
        if not (offered := [i for i in kept if given[i] is None and chosen[i]]) or not np.ptp(y):
            return chosen

        def tuned(gaps: dict[int, Gaps]) -> Optimum:
            search = self.search(kept, gaps, y).smallest()
            form = FORMS["plain"].template(plain, search.columns) if auto else plain
            form = replace(form, noise_floor=NOISE_FLOOR)
            best = search.run(form, max_steps=_TRIAL_STEPS)
            # From a smooth start, an effect within the clusters passes for noise.
            if auto and (effects := search.missed(best)):
                start = with_effects(best.model, effects, best.error)
                return search.run(form, start, best.noise, max_steps=_TRIAL_STEPS)
            return best

        uncut = chosen | dict.fromkeys(offered, ())
        pays = is_better(tuned(chosen).with_penalty(MARGIN).score, tuned(uncut).score)
        return chosen if pays else uncut


def _line(column: Input, weight: float) -> InputKernel:
    """Return a straight main effect, or for a category none."""
    kernel = idle_kernel(column)
    if weight and not (column.is_category or column.is_constant):
        kernel.main = Polynomial(1, weight=weight)
    return kernel
