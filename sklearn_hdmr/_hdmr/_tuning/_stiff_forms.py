"""The forms of the automatic kernel that have little freedom, and a floor on their noise."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...kernels import Gaussian, InputKernel, Kernel, Matern, Polynomial
from .._model import KernelModel, plain_kernel
from ._comparison import MEASURED, is_far_behind, predicts_better
from ._pruning import pruned
from ._search import Optimum, Search

# The scale of a stiff form's prior on an input's own parameters, were it the only input.
_SHARED_FREEDOM = 0.8
# Noisy rows cannot tell each length and each order's weight apart, so the prior holds them closer.
NOISY_SHAPES = 0.5
# The least noise of a stiff form, as a share of its mean squared leave-one-out error. Without it,
# the evidence would have the kernel pass through a jump or through skewed noise.
NOISE_FLOOR, _LOWER_NOISE_FLOOR = 0.7, 0.3
# In log evidence. The additive form holds the linear one and loses little if that is right, so it
# takes a near tie.
_TIE = 0.5
# Under a warp of less than this, a long Gaussian kernel is as good as a line.
_BENT = 1.0


class StiffForms(NamedTuple):
    """The forms with a stiff prior. Those that are None could not have won."""

    best: Optimum
    interacting: Optimum
    additive: Optimum | None = None
    linear: Optimum | None = None


def stiffened(template: KernelModel) -> KernelModel:
    """Put a floor under the noise, and share a fixed amount of freedom among the inputs."""
    scale = _SHARED_FREEDOM / len(template.inputs) ** 0.5
    return replace(template, input_prior_scale=scale, noise_floor=NOISE_FLOOR)


def first_stiff_form(search: Search, plain: KernelModel) -> Optimum:
    """Tune the form with interactions, but no further than shows that the rows are precise.

    A rich form is then likely to dwarf it.
    """
    template = stiffened(_unwarped(search, plain, Matern(nu=2.5)))
    return search.sketched(template, enough=MEASURED)


def stiff_forms(search: Search, interacting: Optimum) -> StiffForms:
    """Finish the first form, or else tune the simpler ones for as long as they keep up with it."""
    if interacting.unexplained < MEASURED:
        return StiffForms(finished := search.resume(interacting), finished)
    template = interacting.template
    mains = replace(template, order_weights=template.order_weights[:1])
    if not (additive := _keeping_up(search, _with_lines(search, mains), interacting)):
        tried = StiffForms(interacting, interacting)
    else:
        lines = [
            plain_kernel(own.column, InputKernel(Polynomial(1), saturation=own.line_saturation))
            for own in search.knots
        ]
        linear = _keeping_up(search, replace(mains, inputs=lines), additive)
        simpler = linear if linear and linear.loss < additive.loss - _TIE else additive
        tried = StiffForms(simpler, interacting, additive, linear)
        if not predicts_better(interacting, simpler):
            return tried
    if not _is_held_by_floor(interacting):
        return tried._replace(best=interacting)
    # Where rows are sparse, much of the error is not noise.
    closer = replace(template, noise_floor=_LOWER_NOISE_FLOOR)
    challenger = search.resume(interacting, closer)
    return tried._replace(
        best=challenger if predicts_better(challenger, interacting) else interacting
    )


def _is_held_by_floor(form: Optimum) -> bool:
    """Tell whether the noise is within a tenth of its floor, so that a lower one could matter."""
    return 0.9 * form.likelihood.noise < NOISE_FLOOR * form.likelihood.mean_squared_error


def _keeping_up(search: Search, template: KernelModel, leader: Optimum) -> Optimum | None:
    """Tune a simpler form, unless it falls far behind, on all the rows or on half of them.

    More rows can only widen its lag. That is not so for a richer form, which often needs them all.
    """
    if leader.sketch is None:
        form = search.run(template, noise=leader.unexplained)
    elif sketch := _keeping_up(search.half(), template, leader.sketch):
        form = replace(search.resume(sketch), sketch=sketch)
    else:
        return None
    return None if is_far_behind(form, leader) else form


def sparse_forms(search: Search, plain: KernelModel, stiff: StiffForms) -> Iterator[Optimum]:
    """Yield simple forms under the free prior, which lets inert inputs go."""

    def freed(form: Optimum) -> Optimum:
        template = replace(form.template, input_prior_scale=1.0, shape_prior_scale=NOISY_SHAPES)
        return search.resume(form, template)

    yield freed(stiff.interacting)
    if stiff.linear and not is_far_behind(stiff.linear, stiff.best):
        yield pruned(search, freed(stiff.linear))
    if stiff.additive:
        template = _with_lines(search, _unwarped(search, plain, Gaussian()), _BENT)
        mains = replace(template, order_weights=plain.order_weights[:1], noise_floor=NOISE_FLOOR)
        yield pruned(search, search.run(mains, noise=stiff.additive.unexplained))


def _with_lines(search: Search, template: KernelModel, least_warp: float = 0.0) -> KernelModel:
    """Add to main effects a line in the input's own values, which no warp bends."""
    template = template.copy()
    for kernel, own in zip(template.inputs, search.knots, strict=True):
        if own.is_curve and abs(own.natural_warp) >= least_warp:
            kernel.main = own.line()
    return template


def _unwarped(search: Search, plain: KernelModel, family: Kernel) -> KernelModel:
    """Return the form with this family, and only the warps that the distributions suggest."""
    kernels = [
        plain_kernel(own.column, InputKernel(family, warp=own.natural_warp, saturation=None))
        for own in search.knots
    ]
    return replace(plain, inputs=kernels)
