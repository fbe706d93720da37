"""Choose the form of the automatic kernel on ever larger samples, and revise the winner."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from ..._anova import InputTerms
from ..._arrays import Floats
from ..._runtime import Progress
from ...kernels import Exponential, Gaussian, Hybrid, InputKernel, Profile
from .._kernel_model import KernelModel, copied
from ._forms import FAR_BEHIND, FORMS, start_from, with_effects
from ._knots import Knots, covering_points
from ._rule import EXACT, MARGIN, NOISY, PRECISE, ROUND_OFF, is_better
from ._scan import Effect
from ._search import START_NOISE, Optimum, Search

# A revision is repeated while it divides the error by this much, as a real effect does at once.
# At a jump the error falls over many rounds, in which the kernel only overfits the rows.
_MIN_GAIN = 2.0
# The cosine counts per input that get a noise-free start. The usual start covers fewer cosines,
# and the scan finds more.
_FEW_COSINES = range(3, 17)
# A weight's information is about half the degrees of freedom of its term. One with less than this
# has found no more than noise would show. For an order, the limit is a tenth of this.
_MIN_INFORMATION = 0.2
# The noise from which the search for the first profiles starts, as a share of that without them
_START_NOISE_RATIO = 0.003
# The points through which a profile's spline passes
_N_POINTS = 96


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
    for name, form in (row for row in FORMS.items() if row[0] != "plain"):
        best, parent = _chosen(tuned.values()), tuned.get(form.parent)
        is_open = not form.parent or (parent and _keeps_up(parent, best, form.max_lag))
        if best.error < form.min_error or not (is_open or (name == "rough" and has_more_rows)):
            continue
        template = form.template(plain, search.columns)
        # Started from far less noise than it will leave, a stiff form would only grow its weights.
        start, noise = template, START_NOISE / 3 if form.is_stiff else min(best.error, START_NOISE)
        if parent:
            start, noise = start_from(template, parent), parent.noise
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
    start = with_effects(start_from(template, best), effects, best.error)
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
    # A form that needs over twice a stated noise, as jitter, is dropped if another does not.
    able = [form for form in ranked if form.noise < 2 * (form.template.noise or np.inf) + ROUND_OFF]
    ranked = able or ranked
    return reduce(lambda best, form: form if is_better(form.score, best.score) else best, ranked)


def _keeps_up(form: Optimum, best: Optimum, max_lag: float) -> bool:
    return form.loss < best.loss + max_lag or not is_better(best.score, form.score)


def pruned(search: Search, best: Optimum) -> Optimum:
    """Remove the terms, warps and orders above 4 that have no support, if the rest do as well."""
    judged = list(zip(best.parameters, best.information, strict=False))
    idle = [p for p, size in judged if p.name == "weight" and size < _MIN_INFORMATION]
    # A warp must lie two standard errors from the natural one.
    idle += [p for p, size in judged if p.name == "warp" and size * (p.read() - p.mean) ** 2 < 4]
    is_used = best.information[len(judged) : -1] > _MIN_INFORMATION / 10
    n_orders = 2 + np.flatnonzero(is_used).max(initial=2)
    if not idle and n_orders >= len(best.model.order_weights):
        return best
    template, start = best.template.copy(), best.model.copy()
    for model in (template, start):
        copies = dict(zip(map(id, best.model.families()), model.families(), strict=True))
        for parameter in idle:
            if parameter.name == "warp":
                model.inputs[parameter.position].warp = parameter.mean
            else:
                copies[id(parameter.owner)].weight = 0.0
        del model.order_weights[n_orders:]
    smaller = search.run(template, start, best.noise)
    if best.with_penalty(MARGIN).score.total < smaller.score.total:
        return best
    # The same rows chose what to remove, so the smaller form has not earned any more evidence.
    n_removed = best.score.n_parameters - smaller.score.n_parameters
    return smaller.with_penalty(max(best.loss - smaller.loss, 0), n_removed)


def with_profiles(search: Search, best: Optimum) -> Optimum | None:
    """Offer each input's main effect as a shape for its interactions. Return a fit that gains."""
    template, start, working = best.template.copy(), best.model.copy(), best.model.working_inputs()
    if best.error < EXACT or min(len(working), len(start.order_weights)) < 2:
        return None
    for position in working:
        blank, kernel = template.inputs[position], start.inputs[position]
        blank.warp, blank.saturation = kernel.warp, kernel.saturation
        knots = search.knots(position, kernel, best.noise)
        if profile := _main_effect(knots, kernel, best.coef @ knots.interpolation):
            shared = kernel.shared.families()
            if not (replaced := [term for term in shared if isinstance(term, Profile)]):
                # The main effect keeps its prior: its shape is no better known for being reused.
                prior = Hybrid([family for family, _ in kernel.terms() if family.weight])
                blank.main, kernel.main = copied(prior), copied(prior)
            # A profile starts as strong as what it replaces: the last profile or the shared kernel.
            weight = sum(term.weight or 0 for term in replaced or shared) or None
            _set_profile(blank, profile)
            _set_profile(kernel, replace(profile, weight=weight))
    if not start.has(Profile):
        return None
    # The shapes and their priors were tuned on these same rows, so the new form inherits what their
    # parameters cost. Half of those are tuned again, and pay for themselves.
    inherited = best.occam / 2
    target = best.loss - MARGIN - inherited
    # Unless the errors look like noise, they may be what the profiles are about to explain.
    is_noise = best.score.is_gaussian or best.model.has(Profile)
    noise = best.noise * (1 if is_noise else _START_NOISE_RATIO)
    shaped = search.run(template, start, noise, target=target)
    return shaped.with_penalty(inherited, best.score.n_parameters) if shaped.loss < target else None


def _set_profile(kernel: InputKernel, profile: Profile) -> None:
    others = [family for family in kernel.shared.families() if not isinstance(family, Profile)]
    kernel.shared = Hybrid([*others, profile])


def _main_effect(knots: Knots, kernel: InputKernel, coef: Floats) -> Profile | None:
    """Return the main effect as a shape of unit variance."""
    if not knots.column.is_curve:
        return None
    measure = knots.column.measure.coarsened(len(knots.values))
    ends = min(measure.low, measure.nodes[0]), max(measure.high, measure.nodes[-1])
    grid = covering_points(np.r_[ends[0], measure.nodes[1:-1], ends[1]], _N_POINTS)
    gaps = np.diff(grid)
    # A spline of high degree breaks down on points that are spread over orders of magnitude.
    if gaps.max() >= 1e4 * gaps.min():
        return None
    # The shape follows the effect some way beyond the range, where new rows may fall. Each side is
    # a separate spline, since the warp's curvature jumps at each end.
    beyond = _N_POINTS / 2 * np.linspace(0, 1, _N_POINTS // 8 + 1) ** 2
    grids = grid[0] - gaps[0] * beyond[::-1], grid, grid[-1] + gaps[-1] * beyond
    kernels = InputTerms(kernel, knots.column.measure).against(knots.values)
    effect = kernels(np.concatenate([*grids, measure.nodes])).sum(axis=0) @ coef
    *pieces, at_nodes = np.split(effect, np.cumsum(list(map(len, grids))))
    if (variance := float(measure.weights @ at_nodes**2)) < 1e-10:
        return None
    below, within, above = map(Profile.through, grids, [piece / variance**0.5 for piece in pieces])
    joined = *below.knots[:-6], *within.knots[:-6], *above.knots
    return Profile(joined, (*below.coef, *within.coef, *above.coef))
