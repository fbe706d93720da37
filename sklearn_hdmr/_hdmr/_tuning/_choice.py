"""Choose the form of the automatic kernel, on ever larger samples of the rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import numpy as np

from ...kernels import Exponential, Gaussian, Profile
from .._model import KernelModel
from ._forms import FORMS, LINEAR, NOISY, PLAIN, PRECISE, ROUGH, SMOOTH, WARPED, Form, continued, with_effects
from ._profiles import with_profiles
from ._pruning import pruned
from ._rule import MARGIN, is_better
from ._search import START_NOISE, Optimum, Search
from ._x import K, TRACE


def best_form(search: Search, plain: KernelModel) -> Optimum:
    """Try all forms on the smallest sample, and on each larger one the best and the rough one."""
    sample = search.smallest()
    tuned = _tuned_forms(sample, plain, has_more_rows=sample is not search)
    smooth = _chosen(tuned.pop(form) for form in (PLAIN, WARPED, SMOOTH) if form in tuned)
    smooth = _revised(sample, plain, smooth)
    if LINEAR in tuned:
        tuned[LINEAR] = _named("Lp", pruned(sample, tuned[LINEAR]))
    best = _chosen([with_profiles(sample, smooth), *tuned.values()])
    rough = tuned.get(ROUGH)
    while larger := search.larger(sample, rough or best):
        sample, rivals = larger, []
        if best is not rough:
            rivals.append(best := _named("up", sample.resume(best)))
            if best.model.has(Profile, is_shared=True) and not sample.on_features:
                rivals = [with_profiles(sample, best)]
        if rough:
            rough = _named("ch", sample.resume(rough, target=best.loss if rivals else np.inf))
            rivals.append(rough := _with_missed(sample, plain, rough))
        best = _chosen(rivals)
    if best is rough or sample.on_features and not best.template.is_stiff:
        best = _named("p", pruned(sample, best))
    return best


def _named(name, o):
    if TRACE: TRACE[-1] = (name, *TRACE[-1][-3:])
    return o


def _tuned_forms(search: Search, plain: KernelModel, *, has_more_rows: bool) -> dict[Form, Optimum]:
    """Tune each form in the table that can still win, here or on more rows."""
    tuned = {PLAIN: _named("G", search.run(PLAIN.template(plain, search.columns)))}
    for form, name in zip(FORMS[1:], "WRSQAlLU"):
        best, parent = _chosen(tuned.values()), tuned.get(form.parent)
        is_open = not form.parent or (parent and _keeps_up(parent, best, form.max_lag))
        if best.error < form.useful_above or not (is_open or (form is ROUGH and has_more_rows)):
            continue
        from ._knots import least_size
        search = replace(search, sizes={i: least_size(k) for i, k in enumerate(best.model.inputs)} if form is SMOOTH else {})
        template = form.template(plain, search.columns)
        start = continued(template, parent) if parent else template
        noise = parent.noise if parent else min(best.error, START_NOISE)
        # A simple form is needed where the evidence misleads, so it must not give up by that.
        target = best.loss - K("RM", 0.0) if template.has(Gaussian) or best.error < NOISY else np.inf
        tuned[form] = _named(name, search.run(template, start, noise, target=target))
    return tuned


def _revised(search: Search, plain: KernelModel, best: Optimum) -> Optimum:
    return _named("p", pruned(search, _with_missed(search, plain, best)))


def _with_missed(search: Search, plain: KernelModel, best: Optimum) -> Optimum:
    """Search again from the effects that the scan finds in the residuals, while that gains."""
    if best.error < PRECISE or not (effects := search.missed(best)):
        return best
    form = ROUGH if best.model.has(Exponential) else SMOOTH
    template = form._replace(is_stiff=False).template(plain, search.columns)
    start = with_effects(continued(template, best), effects, best.error)
    found = _named("R2", search.run(template, start, best.noise / 3, target=best.loss - MARGIN))
    if 2 * found.error < best.error:
        return _with_missed(search, plain, found)
    return _chosen([best, found])


def _chosen(tuned: Iterable[Optimum]) -> Optimum:
    """Go from the simplest form to the most flexible, and take each one that the rule prefers."""
    ranked = sorted(tuned, key=lambda own: own.score.n_parameters)
    return reduce(lambda best, own: own if is_better(own.score, best.score) else best, ranked)


def _keeps_up(form: Optimum, best: Optimum, max_lag: float) -> bool:
    return form.loss < best.loss + max_lag or not is_better(best.score, form.score)
