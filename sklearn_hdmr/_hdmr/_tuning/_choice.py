"""Choose the form of the automatic kernel, on ever larger samples of the rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ..._runtime import Progress
from ...kernels import Exponential, Gaussian, Profile
from .._model import KernelModel
from ._forms import FAR_BEHIND, FORMS, continued, with_effects
from ._profiles import with_profiles
from ._pruning import pruned
from ._rule import MARGIN, NOISY, PRECISE, ROUND_OFF, is_better
from ._scan import Effect
from ._search import START_NOISE, Optimum, Search

# A revision is repeated while it divides the error by this much, as a real effect does at once.
# At a jump the error falls over many rounds, in which the kernel only overfits the rows.
_MIN_GAIN = 2.0
# The cosine counts per input that get a noise-free start. The usual start covers fewer cosines,
# and the scan finds more.
_FEW_COSINES = range(3, 17)


def best_form(search: Search, plain: KernelModel, progress: Progress) -> Optimum:
    """Try all forms on the smallest sample, and on each larger one the best and the rough one."""
    sample = search.smallest()
    tuned = _tuned_forms(sample, plain, has_more_rows=sample is not search)
    best, rough = _chosen(_finalists(sample, plain, tuned)), tuned.get("rough")
    rough = rough if rough and rough.error < _MIN_GAIN * best.error else None

    progress.stage("more rows")
    while larger := search.larger(sample, rough or best):
        sample, tuned_here = larger, [] if best is rough else [_resumed(larger, best)]
        if rough:
            target = tuned_here[0].loss if tuned_here else np.inf
            # The floor guards small samples, but real data can have less noise than it allows.
            template = replace(rough.template, noise_floor=0.0)
            tuned_here.append(sample.run(template, rough.model, rough.noise, target=target))
        tuned_here[-1] = _revised(tuned_here[-1], partial(_with_missed_effects, sample, plain))
        best, rough = _chosen(tuned_here), rough and tuned_here[-1]
    return best if sample is search or best.template.is_stiff else pruned(sample, best)


def _tuned_forms(search: Search, plain: KernelModel, *, has_more_rows: bool) -> dict[str, Optimum]:
    """Tune each form in the table that can still win, here or on more rows."""
    tuned = {"plain": search.run(FORMS["plain"].template(plain, search.columns))}
    for name, form in list(FORMS.items())[1:]:
        best, parent = _chosen(tuned.values()), tuned.get(form.parent)
        is_open = not form.parent or (parent and _keeps_up(parent, best, form.max_lag))
        if best.error < form.useful_above or not (is_open or (name == "rough" and has_more_rows)):
            continue
        template = form.template(plain, search.columns)
        # Started from far less noise than it will leave, a stiff form would only grow its weights.
        start, noise = template, START_NOISE / 3 if form.is_stiff else min(best.error, START_NOISE)
        if parent:
            start, noise = continued(template, parent), parent.noise
        # A simple form is needed where the evidence misleads, so there it has no target loss.
        lag = FAR_BEHIND if best.score.is_gaussian or best.error < NOISY else np.inf
        target = best.loss if template.has(Gaussian) else best.loss + lag
        tuned[name] = search.run(template, start, noise, target=target)
    return tuned


def _finalists(search: Search, plain: KernelModel, tuned: dict[str, Optimum]) -> list[Optimum]:
    """Return the forms, with the three Gaussian ones replaced by the best of them, revised."""
    others = dict(tuned)
    best = _chosen(others.pop(name) for name in ("plain", "warped", "smooth") if name in tuned)
    if "linear" in others:
        others["linear"] = pruned(search, others["linear"])
    best = _revised(best, partial(_without_noise, search, plain))
    best = pruned(search, _revised(best, partial(_with_missed_effects, search, plain)))
    return [_revised(best, partial(with_profiles, search)), *others.values()]


def _resumed(search: Search, best: Optimum) -> Optimum:
    """Resume a smaller sample's optimum on this sample, which can give it better profiles."""
    best = search.resume(best)
    if search.on_features or not best.model.has(Profile, is_shared=True):
        return best
    return _revised(best, partial(with_profiles, search))


def _with_missed_effects(search: Search, plain: KernelModel, best: Optimum) -> Optimum | None:
    """Search again from the effects that the scan finds, if it finds any."""
    if best.error < PRECISE or not (effects := search.missed(best)):
        return None
    form = FORMS["mixed" if best.model.has(Exponential) else "smooth"]
    template = form.template(plain, search.columns)
    start = with_effects(continued(template, best), effects, best.error)
    return search.run(template, start, best.noise / 3, target=best.loss - MARGIN)


def _without_noise(search: Search, plain: KernelModel, best: Optimum) -> Optimum | None:
    """Search again for a second optimum, from no noise and the finest detail the rows resolve."""
    n_inputs = len(search.columns)
    count = int(len(search.y) ** (1 / max(n_inputs, 1)) / 2)
    if best.error < NOISY or count not in _FEW_COSINES:
        return None
    template = FORMS["plain"].template(plain, search.columns)
    start = with_effects(template, [Effect(0, {i: count}, 0.5) for i in range(n_inputs)], 1.0)
    return search.run(template, start, PRECISE, target=best.loss - MARGIN)


def _revised(best: Optimum, revise: Callable[[Optimum], Optimum | None]) -> Optimum:
    """Return the revision if the rule prefers it. One that gains much is revised in turn."""
    if not ((found := revise(best)) and is_better(found.score, best.score)):
        return best
    return _revised(found, revise) if PRECISE < found.error < best.error / _MIN_GAIN else found


def _chosen(tuned: Iterable[Optimum]) -> Optimum:
    """Go from the fewest parameters to the most, and take each form that the rule prefers."""
    ranked = sorted(tuned, key=lambda optimum: optimum.score.n_parameters)
    # A form that cannot come as near to the rows as a stated noise inflates its jitter.
    able = [form for form in ranked if form.noise < 2 * (form.template.noise or np.inf) + ROUND_OFF]
    ranked = able or ranked
    return reduce(lambda best, form: form if is_better(form.score, best.score) else best, ranked)


def _keeps_up(form: Optimum, best: Optimum, max_lag: float) -> bool:
    return form.loss < best.loss + max_lag or not is_better(best.score, form.score)
