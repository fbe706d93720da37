"""Choose the form of the automatic kernel, on ever larger samples of the rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import numpy as np

from ..._runtime import Progress
from ...kernels import Exponential, Gaussian, Profile
from .._model import KernelModel
from ._forms import (
    FORMS,
    LINEAR,
    PLAIN,
    PRECISE,
    ROUGH,
    SMOOTH,
    WARPED,
    Form,
    continued,
    with_effects,
)
from ._profiles import with_profiles
from ._pruning import pruned
from ._rule import MARGIN, is_better
from ._search import START_NOISE, Optimum, Search


def best_form(search: Search, plain: KernelModel, progress: Progress) -> Optimum:
    """Try all forms on the smallest sample, and on each larger one the best and the rough one."""
    sample = search.smallest()
    tuned = _tuned_forms(sample, plain, has_more_rows=sample is not search)
    best, rough = _chosen(_finalists(sample, plain, tuned)), tuned.get(ROUGH)

    progress.stage("more rows")
    while larger := search.larger(sample, rough or best):
        sample, carried = larger, None if best is rough else _carried(larger, best)
        if rough:
            target = carried.loss if carried else np.inf
            # The floor guards small samples, and measured tables have less noise than it allows.
            template = replace(rough.template, noise_floor=0.0)
            rough = sample.run(template, rough.model, rough.noise, target=target)
            rough = _with_missed(sample, plain, rough)
        best = _chosen(filter(None, [carried, rough]))
    may_prune = best is rough or not (sample is search or best.template.is_stiff)
    return pruned(sample, best) if may_prune else best


def _tuned_forms(search: Search, plain: KernelModel, *, has_more_rows: bool) -> dict[Form, Optimum]:
    """Tune each form in the table that can still win, here or on more rows."""
    tuned = {PLAIN: search.run(PLAIN.template(plain, search.columns))}
    for form in FORMS[1:]:
        best, parent = _chosen(tuned.values()), tuned.get(form.parent) if form.parent else None
        is_open = not form.parent or (parent and _keeps_up(parent, best, form.max_lag))
        if best.error < form.useful_above or not (is_open or (form is ROUGH and has_more_rows)):
            continue
        template = form.template(plain, search.columns)
        # From far less noise than a stiff form will leave, its weights would only grow.
        start, noise = template, START_NOISE / 3 if form.is_stiff else min(best.error, START_NOISE)
        if parent:
            start, noise = continued(template, parent), parent.noise
        # A simple form is needed where the evidence misleads, so it must not give up by that.
        target = best.loss if template.has(Gaussian) else np.inf
        own = search.resolving(best.model) if form is SMOOTH else search
        tuned[form] = own.run(template, start, noise, target=target)
    return tuned


def _finalists(search: Search, plain: KernelModel, tuned: dict[Form, Optimum]) -> list[Optimum]:
    """Return the forms, with the best smooth one revised in place of all three."""
    others = dict(tuned)
    smooth = _chosen(others.pop(form) for form in (PLAIN, WARPED, SMOOTH) if form in tuned)
    if LINEAR in others:
        others[LINEAR] = pruned(search, others[LINEAR])
    smooth = pruned(search, _with_missed(search, plain, smooth))
    return [with_profiles(search, smooth), *others.values()]


def _carried(search: Search, best: Optimum) -> Optimum:
    """Return the optimum of a smaller sample on this one, where it can have better profiles."""
    best = search.resume(best)
    has_profiles = best.model.has(Profile, is_shared=True)
    return with_profiles(search, best) if has_profiles and not search.on_features else best


def _with_missed(search: Search, plain: KernelModel, best: Optimum) -> Optimum:
    """Search again from the effects that the scan finds, for as long as that halves the error."""
    if best.error < PRECISE or not (effects := search.missed(best)):
        return best
    form = ROUGH if best.model.has(Exponential) else SMOOTH
    template = form._replace(is_stiff=False, noise_floor=0.0).template(plain, search.columns)
    start = with_effects(continued(template, best), effects, best.error)
    found = search.run(template, start, best.noise / 3, target=best.loss - MARGIN)
    if 2 * found.error < best.error:
        return _with_missed(search, plain, found)
    return _chosen([best, found])


def _chosen(tuned: Iterable[Optimum]) -> Optimum:
    """Go from the fewest parameters to the most, and take each form that the rule prefers."""
    ranked = sorted(tuned, key=lambda own: own.score.n_parameters)
    return reduce(lambda best, own: own if is_better(own.score, best.score) else best, ranked)


def _keeps_up(form: Optimum, best: Optimum, max_lag: float) -> bool:
    return form.loss < best.loss + max_lag or not is_better(best.score, form.score)
