"""The forms of the automatic kernel, from stiff to rich, and the search for the best of them."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..._runtime import Progress
from ...kernels import (
    Categorical,
    Exponential,
    Gaussian,
    InputKernel,
    Kernel,
    Matern,
    Polynomial,
)
from .._model import KernelModel, plain_kernel
from ._comparison import (
    MARGIN,
    beats_the_mean,
    carries_over,
    has_gaussian_errors,
    is_beyond_doubt,
    is_far_behind,
    likeliest,
    most_evident,
    predicts_better,
)
from ._profiles import with_profiles
from ._search import START_NOISE, Optimum, Search
from ._wiggles import find_wiggles

N_STAGES = 4
# Beyond this many inputs, only the most informative get the richer forms.
MAX_RICH_INPUTS = 24
# The scale of a stiff form's prior on an input's own parameters, were it the only input.
_SHARED_FREEDOM = 0.8
# Noisy rows cannot tell each length and each order's weight apart, so the prior holds them closer.
_NOISY_SHAPES = 0.5
# The least noise of a stiff form, as a share of its mean squared leave-one-out error. Without it,
# the evidence would have the kernel pass through a jump or through skewed noise.
NOISE_FLOOR, _LOWER_NOISE_FLOOR = 0.7, 0.3
# In log evidence. The additive form holds the linear one and loses little if that is right, so it
# takes a near tie.
_TIE = 0.5
# The share of its weights that a form keeps if it predicts no better than the mean.
_DOUBTED = 0.25
# In log evidence: the most that one learned warp costs a form.
_WARP_COST = 2.0
# Profiles are made again while a round gains this much for each row: a quarter of the error.
_PROFILE_ROUNDS, _PROFILE_GAIN = 4, 0.15
# A term goes if it has less information than this, and a warp if it is within two standard errors.
_MIN_INFORMATION = 0.3
# Shares of the variance left unexplained: by a fit to a smooth function, and to measured data.
# They only spare searches that would lose.
_SMOOTH, MEASURED = 1e-4, 1e-2


class _StiffForms(NamedTuple):
    """The forms with a stiff prior. Those that are None could not have won."""

    best: Optimum
    interacting: Optimum
    additive: Optimum | None = None
    linear: Optimum | None = None


def choose_form(search: Search, plain: KernelModel, progress: Progress) -> Optimum:
    """Return the form with the most evidence, as far as the evidence can be trusted.

    It can under Gaussian noise. Elsewhere the best stiff form is kept, unless the gain of a rich
    one carries over to new rows. `plain` has one Gaussian kernel for each input, with its warp left
    to learn.
    """
    progress.stage("stiff forms")
    stiff = _stiff_forms(search.coarse(), plain)
    is_measured = stiff.interacting.unexplained > MEASURED
    if is_noisy := stiff.best.unexplained > MEASURED and has_gaussian_errors(stiff.best):
        plain = replace(plain, shape_prior_scale=_NOISY_SHAPES)

    progress.stage("smooth forms")
    warped = search.run(plain, *search.head_start(plain)) if is_measured else search.run(plain)
    rich_forms = list(_rich_forms(search, warped, progress))
    holder = stiff.best
    if not (is_measured or any(is_beyond_doubt(rich, holder) for rich in rich_forms)):
        holder = search.coarse().resume(holder)
    earned = [rich for rich in rich_forms if carries_over(rich, holder)]
    if _may_lose_to_unwarped(earned, holder, warped):
        rich_forms.append(unwarped := _without_warps(search, warped))
        earned += [unwarped] * carries_over(unwarped, holder)

    best = likeliest(earned) if earned else holder
    if best.unexplained < MEASURED:
        return best
    sparse = _sparse_forms(search.coarse(), plain, stiff) if is_noisy else ()
    trusted = filter(has_gaussian_errors, [*sparse, *filter(None, stiff), *rich_forms, warped])
    best = (
        most_evident([best, *trusted])
        if is_noisy
        else min([best, *trusted], key=attrgetter("loss"))
    )
    return best if beats_the_mean(best) else _shrunk(best)


def _shrunk(form: Optimum) -> Optimum:
    """Return the form with less weight on every term, so that it errs little more than the mean.

    Its effects are probably the pull of a few rows, which the evidence took for Gaussian.
    """
    model = form.model.copy()
    for family, _ in (term for kernel in model.inputs for term in kernel.terms()):
        family.weight = _DOUBTED * (family.weight or 0.0)
    return replace(form, model=model)


def _may_lose_to_unwarped(earned: list[Optimum], stiff: Optimum, warped: Optimum) -> bool:
    """Tell whether the rich forms may owe their evidence to their learned warps alone."""
    if any(is_beyond_doubt(rich, stiff) for rich in earned):
        return False
    # Without its warps, the plain form can gain no more than what they cost it.
    hope = warped.loss - _WARP_COST * len(warped.model.inputs)
    return not earned or hope < likeliest(earned).loss


def _without_warps(search: Search, warped: Optimum) -> Optimum:
    template, start = warped.template.copy(), warped.model.copy()
    for blank, kernel, own in zip(template.inputs, start.inputs, search.knots, strict=True):
        blank.warp = kernel.warp = own.natural_warp
    noise = max(warped.likelihood.noise, _LOWER_NOISE_FLOOR * warped.unexplained)
    return search.run(template, start, noise)


def stiffened(template: KernelModel) -> KernelModel:
    """Put a floor under the noise, and share a fixed amount of freedom among the inputs."""
    scale = _SHARED_FREEDOM / len(template.inputs) ** 0.5
    return replace(template, input_prior_scale=scale, noise_floor=NOISE_FLOOR)


def _stiff_forms(search: Search, plain: KernelModel) -> _StiffForms:
    """Tune a form with interactions, and the simpler ones for as long as they keep up.

    On precise rows the first is left unfinished, since a rich form is then likely to dwarf it.
    """
    template = stiffened(_unwarped(search, plain, Matern(nu=2.5)))
    interacting = search.run(template, *search.head_start(template), enough=MEASURED)
    if interacting.unexplained < MEASURED:
        return _StiffForms(interacting, interacting)
    mains = replace(template, order_weights=template.order_weights[:1])
    additive = search.run(_with_lines(search, mains), noise=interacting.unexplained)
    if is_far_behind(additive, interacting):
        tried = _StiffForms(interacting, interacting)
    else:
        lines = [
            plain_kernel(own.column, InputKernel(Polynomial(1), saturation=own.line_saturation))
            for own in search.knots
        ]
        linear = search.run(replace(mains, inputs=lines), noise=additive.unexplained)
        simpler = linear if linear.loss < additive.loss - _TIE else additive
        tried = _StiffForms(simpler, interacting, additive, linear)
        if not predicts_better(interacting, simpler):
            return tried
    # Where rows are sparse, much of the error is not noise.
    closer = replace(template, noise_floor=_LOWER_NOISE_FLOOR)
    challenger = search.resume(interacting, closer)
    return tried._replace(
        best=challenger if predicts_better(challenger, interacting) else interacting
    )


def _sparse_forms(search: Search, plain: KernelModel, stiff: _StiffForms) -> Iterator[Optimum]:
    """Yield simple forms under the free prior, which lets inert inputs go."""

    def freed(form: Optimum) -> Optimum:
        template = replace(form.template, input_prior_scale=1.0, shape_prior_scale=_NOISY_SHAPES)
        return search.resume(form, template)

    yield freed(stiff.interacting)
    if stiff.linear and not is_far_behind(stiff.linear, stiff.best):
        yield _pruned(search, freed(stiff.linear))
    if stiff.additive:
        template = _unwarped(search, plain, Gaussian())
        mains = replace(template, order_weights=plain.order_weights[:1], noise_floor=NOISE_FLOOR)
        yield _pruned(search, search.run(mains, noise=stiff.additive.unexplained))


def _with_lines(search: Search, template: KernelModel) -> KernelModel:
    """Add to each main effect a line in the input's own values, which no warp bends."""
    template = template.copy()
    for kernel, own in zip(template.inputs, search.knots, strict=True):
        if own.is_curve:
            kernel.main = own.line()
    return template


def _unwarped(search: Search, plain: KernelModel, family: Kernel) -> KernelModel:
    """Return the form with this family, and only the warps that the distributions suggest."""
    kernels = [
        plain_kernel(own.column, InputKernel(family, warp=own.natural_warp, saturation=None))
        for own in search.knots
    ]
    return replace(plain, inputs=kernels)


def _rich_forms(search: Search, best: Optimum, progress: Progress) -> Iterator[Optimum]:
    """Yield the best smooth form, and those with profiles or rough terms if they beat it."""
    wiggles, rough = _wiggles(search, best), None
    if search.has_many_rows and best.unexplained > MEASURED:
        # Runs are dear here, so the form that such data usually ends in goes first.
        rough = _enriched(search, best, Gaussian() + Exponential(), wiggles)
        if rough.unexplained > MEASURED and _rough_share(rough) > 1 / 3:
            yield _pruned(search, rough)
            return
    smooth = _enriched(search, best, Gaussian(), wiggles)
    best = pruned = _pruned(search, smooth)
    yield pruned

    progress.stage("profiles")
    # A form with profiles knows the shapes better, and so makes better profiles in turn.
    for _ in range(_PROFILE_ROUNDS):
        if not (profiled := with_profiles(search, best)):
            break
        yield profiled
        best, before = profiled, best
        if best.loss > before.loss - _PROFILE_GAIN * len(search.rows):
            break

    progress.stage("rough terms")
    # Profiles take up kinks too.
    if best is pruned and smooth.unexplained > _SMOOTH:
        rough = rough or _enriched(search, smooth, Gaussian() + Exponential(), wiggles)
        if rough.loss < smooth.loss - MARGIN:
            yield _pruned(search, rough)


def _wiggles(search: Search, plain: Optimum) -> dict[int, Gaussian]:
    """Look for wiggles under the tuned warps, or a steep end would pass for one."""
    warped = plain.template.copy()
    for kernel, tuned in zip(warped.inputs, plain.model.inputs, strict=True):
        kernel.warp, kernel.saturation = tuned.warp, tuned.saturation
    return find_wiggles(search, warped)


def _rough_share(optimum: Optimum) -> float:
    """Return the part of the fit's degrees of freedom that lies in exponential terms."""
    pairs = zip(optimum.parameters, optimum.information, strict=True)
    rough = sum(i for p, i in pairs if p.name == "weight" and isinstance(p.owner, Exponential))
    return float(rough / (optimum.information_by_input().sum() or 1.0))


def _enriched(
    search: Search, best: Optimum, numeric: Kernel, wiggles: dict[int, Gaussian]
) -> Optimum:
    """Try the form in which `numeric` is both the shared and the main-effect kernel."""
    template = best.template.copy()
    importance = best.information_by_input()
    importance[list(wiggles)] = np.inf
    for position in np.argsort(-importance, kind="stable")[:MAX_RICH_INPUTS]:
        if (column := search.knots[position].column).is_constant:
            continue
        if column.is_category:
            template.inputs[position].main = Categorical()
        else:
            kernel = numeric if search.knots[position].n_distinct > 3 else Gaussian()
            both = InputKernel(kernel, kernel, warp=None, saturation=None)
            template.inputs[position] = plain_kernel(column, both)

    # From a fresh start, since a poorer form has often mistaken a wiggly effect for noise.
    start = template.copy()
    for position, wiggle in wiggles.items():
        if main := start.inputs[position].main:
            main.families()[0].set_params(**wiggle.get_params())
    target = best.loss - MARGIN
    if best.unexplained > MEASURED:
        challenger = search.run(template, *search.head_start(template, start), target=target)
    else:
        # From more noise than is left, the search would settle for the first plateau on its way.
        noise = min(START_NOISE, 2 * best.unexplained)
        # A clear wiggle promises that this form will win, however slowly its search begins.
        challenger = search.run(template, start, noise, target=np.inf if wiggles else target)
    return challenger if challenger.loss < target else best


def _pruned(search: Search, best: Optimum) -> Optimum:
    """Remove the terms and warps that the rows do not support, and tune the rest again."""
    template, start = best.template.copy(), best.model.copy()
    weights = [
        i for p, i in zip(best.parameters, best.information, strict=True) if p.name == "weight"
    ]
    threshold = min(_MIN_INFORMATION, max(weights, default=0))
    for parameter, information, variance in zip(
        best.parameters, best.information, best.variance, strict=True
    ):
        terms = [family for family, _ in best.model.inputs[parameter.position].terms()]
        for kernel in (template.inputs[parameter.position], start.inputs[parameter.position]):
            if parameter.name == "warp" and (parameter.read() - parameter.mean) ** 2 < 4 * variance:
                kernel.warp = parameter.mean
            if parameter.name == "weight" and information < threshold:
                kernel.terms()[terms.index(parameter.owner)][0].weight = 0.0
    pruned = search.run(template, start, best.likelihood.noise)
    # Information can miss a term that one row depends on. The evidence does not.
    if pruned.loss > best.loss + 2 * MARGIN:
        return best
    # The same rows chose what to remove, so the smaller form has not earned any more evidence.
    return replace(pruned, loss=max(pruned.loss, best.loss), n_effective=best.n_effective)
