"""The forms of the automatic kernel, from stiff to rich, and the search for the best of them."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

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
    carries_over,
    has_gaussian_errors,
    is_beyond_doubt,
    likeliest,
    predicts_better,
)
from ._profiles import with_profiles
from ._search import Optimum, Search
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
_PROFILE_ROUNDS = 2
# A term goes if it has less information than this, and a warp if it is within two standard errors.
_MIN_INFORMATION = 0.3
# Shares of the variance left unexplained: by a fit to a smooth function, and to measured data.
# They only spare searches that would lose.
_SMOOTH, MEASURED = 1e-4, 1e-2


def choose_form(search: Search, plain: KernelModel, progress: Progress) -> Optimum:
    """Return the form with the most evidence, as far as the evidence can be trusted.

    It can under Gaussian noise. Elsewhere the best stiff form is kept, unless the gain of a rich
    one carries over to new rows. `plain` has one Gaussian kernel for each input, with its warp left
    to learn.
    """
    progress.stage("stiff forms")
    stiff_forms = _stiff_forms(search.coarse(), plain)
    stiff = stiff_forms[-1]
    if is_noisy := stiff.unexplained > MEASURED and has_gaussian_errors(stiff):
        plain = replace(plain, shape_prior_scale=_NOISY_SHAPES)
    rich_forms = list(_rich_forms(search, plain, progress))
    earned = [rich for rich in rich_forms if carries_over(rich, stiff)]
    if not any(is_beyond_doubt(rich, stiff) for rich in earned):
        # Every rich form has learned its warps, and may owe its evidence to them alone.
        template = _unwarped(search, plain, Gaussian())
        rich_forms.append(unwarped := search.run(template, *search.head_start(template)))
        if carries_over(unwarped, stiff):
            earned.append(unwarped)
    best = likeliest(earned) if earned else stiff
    if best.unexplained < MEASURED:
        return best
    sparse = _sparse_forms(search.coarse(), plain, *stiff_forms[:2]) if is_noisy else ()
    trusted = filter(has_gaussian_errors, [*sparse, *stiff_forms, *rich_forms])
    return min([best, *trusted], key=lambda form: form.loss)


def stiffened(template: KernelModel) -> KernelModel:
    """Put a floor under the noise, and share a fixed amount of freedom among the inputs."""
    scale = _SHARED_FREEDOM / len(template.inputs) ** 0.5
    return replace(template, input_prior_scale=scale, noise_floor=NOISE_FLOOR)


def _stiff_forms(search: Search, plain: KernelModel) -> list[Optimum]:
    """Return a form with interactions, a linear and an additive one, and last the best of them."""
    template = stiffened(_unwarped(search, plain, Matern(nu=2.5)))
    interacting = search.run(template, *search.head_start(template))
    if interacting.unexplained < MEASURED:
        return [interacting]
    additive = replace(template, order_weights=template.order_weights[:1])
    lines = [
        plain_kernel(own.column, InputKernel(Polynomial(1), saturation=own.line_saturation))
        for own in search.knots
    ]
    linear = search.run(replace(additive, inputs=lines))
    curved = search.run(_with_lines(search, additive))
    simpler = linear if linear.loss < curved.loss - _TIE else curved
    tried = [interacting, linear, curved]
    if not predicts_better(interacting, simpler):
        return [*tried, simpler]
    # Where rows are sparse, much of the error is not noise.
    closer = replace(template, noise_floor=_LOWER_NOISE_FLOOR)
    challenger = search.run(closer, interacting.model, interacting.likelihood.noise)
    return [*tried, challenger if predicts_better(challenger, interacting) else interacting]


def _sparse_forms(
    search: Search, plain: KernelModel, interacting: Optimum, linear: Optimum
) -> Iterator[Optimum]:
    """Yield simple forms under the free prior, which lets inert inputs go."""

    def freed(form: Optimum) -> Optimum:
        template = replace(form.template, input_prior_scale=1.0, shape_prior_scale=_NOISY_SHAPES)
        return search.run(template, form.model, form.likelihood.noise)

    yield freed(interacting)
    yield _pruned(search, freed(linear))
    template = _unwarped(search, plain, Gaussian())
    additive = replace(template, order_weights=plain.order_weights[:1], noise_floor=NOISE_FLOOR)
    yield _pruned(search, search.run(additive))


def _with_lines(search: Search, template: KernelModel) -> KernelModel:
    """Add to each main effect a line in the input's own values, which no warp bends."""
    template = deepcopy(template)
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


def _rich_forms(search: Search, plain: KernelModel, progress: Progress) -> Iterator[Optimum]:
    """Yield the best smooth form, and those with profiles or rough terms if they beat it."""
    progress.stage("smooth forms")
    best = search.run(plain)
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
        yield (best := profiled)

    progress.stage("rough terms")
    # Profiles take up kinks too.
    if best is pruned and smooth.unexplained > _SMOOTH:
        rough = rough or _enriched(search, smooth, Gaussian() + Exponential(), wiggles)
        if rough.loss < smooth.loss - MARGIN:
            yield _pruned(search, rough)


def _wiggles(search: Search, plain: Optimum) -> dict[int, Gaussian]:
    """Look for wiggles under the tuned warps, or a steep end would pass for one."""
    warped = deepcopy(plain.template)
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
    template = deepcopy(best.template)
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
    start = deepcopy(template)
    for position, wiggle in wiggles.items():
        if main := start.inputs[position].main:
            main.families()[0].set_params(**wiggle.get_params())
    target = best.loss - MARGIN
    if best.unexplained > MEASURED:
        challenger = search.run(template, *search.head_start(template, start), target=target)
    else:
        # A clear wiggle promises that this form will win, however slowly its search begins.
        challenger = search.run(template, start, target=np.inf if wiggles else target)
    return challenger if challenger.loss < target else best


def _pruned(search: Search, best: Optimum) -> Optimum:
    """Remove the terms and warps that the rows do not support, and tune the rest again."""
    template, start = deepcopy(best.template), deepcopy(best.model)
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
