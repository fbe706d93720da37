"""The forms of the automatic kernel that learn warps, main effects, profiles and rough terms."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._anova import symmetric_sums
from ..._runtime import Progress
from ...kernels import Categorical, Exponential, Gaussian, InputKernel, Kernel
from .._model import plain_kernel
from ._comparison import MARGIN, MEASURED, has_gaussian_errors, predicts_better
from ._profiles import with_profiles
from ._pruning import pruned
from ._search import START_NOISE, Optimum, Search
from ._wiggles import find_wiggles

# Beyond this many inputs, only the most informative get the richer forms.
MAX_RICH_INPUTS = 24
# Orders up to this are tried if the next one would hold this share of the error.
_HIGHEST_ORDER, _NOTABLE = 6, 0.1
# Profiles are made again while a round divides the error by this much. True shapes do that at once.
# At a jump it takes several rounds, in which the profiles learn the rows by heart.
_PROFILE_ROUNDS, _PROFILE_GAIN = 3, 2.0
# Shares of the variance left unexplained. Below the first, rough terms would lose. Below the
# second, what separate main effects could gain is not worth a search, and profiles gain more.
_SMOOTH, _PRECISE = 1e-4, 1e-5
# With this share of its degrees of freedom in rough terms, a fit will beat every smooth one.
_MOSTLY_ROUGH = 1 / 3


def with_higher_orders(search: Search, best: Optimum) -> Optimum:
    """Return the form with more orders if that wins, as it does on a ridge across many inputs."""
    weights = best.model.order_weights
    shared = [sum(family.weight or 0 for family in k.shared.families()) for k in best.model.inputs]
    n_added = min(len(shared), _HIGHEST_ORDER) - len(weights)
    may_grow = best.template.may_add_orders and len(weights) > 1 and n_added > 0
    if not (may_grow and best.unexplained > MEASURED):
        return best
    # The variance of the next order, if the weights go on falling as they have.
    added = [weights[-1] ** (1 + k / (len(weights) - 1)) for k in range(1, n_added + 1)]
    products = symmetric_sums(np.array(shared)[:, None], len(weights) + 1, (1,))[-1, 0]
    if added[0] * products < _NOTABLE * best.unexplained:
        return best
    template = replace(best.template, order_weights=best.template.order_weights + [None] * n_added)
    start, target = replace(best.model, order_weights=weights + added), best.loss - MARGIN
    challenger = search.run(template, start, best.likelihood.noise, target=target)
    return challenger if challenger.loss < target and predicts_better(challenger, best) else best


def rich_forms(search: Search, best: Optimum, progress: Progress) -> Iterator[Optimum]:
    """Yield the best smooth form, and those with profiles or rough terms if they beat it."""
    wiggles, rough = _wiggles(search, best), None
    if search.has_many_rows and best.unexplained > MEASURED:
        # Runs are dear here, so the form that such data usually ends in goes first.
        rough = _enriched(search, best, Gaussian() + Exponential(), wiggles)
        if rough.unexplained > MEASURED and _rough_share(rough) > _MOSTLY_ROUGH:
            yield pruned(search, rough)
            return
    smooth = best if best.unexplained < _PRECISE else _enriched(search, best, Gaussian(), wiggles)
    best = simplest = pruned(search, smooth)
    yield simplest

    progress.stage("profiles")
    # A form with profiles knows the shapes better, and so makes better profiles in turn.
    for _ in range(_PROFILE_ROUNDS):
        if not (profiled := with_profiles(search, best)):
            break
        yield profiled
        best, before = profiled, best
        if _PROFILE_GAIN * best.unexplained > before.unexplained:
            break

    progress.stage("rough terms")
    # Profiles take up kinks too.
    if best is simplest and smooth.unexplained > _SMOOTH:
        rough = rough or _enriched(search, smooth, Gaussian() + Exponential(), wiggles)
        if rough.loss < smooth.loss - MARGIN:
            yield pruned(search, rough)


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
        challenger = search.sketched(template, start, target=target)
    else:
        # From more noise than is left, the search would settle for the first plateau on its way.
        noise = min(START_NOISE, 2 * best.unexplained)
        # A clear wiggle promises that this form will win, however slowly its search begins.
        challenger = search.run(template, start, noise, target=np.inf if wiggles else target)
    return challenger if challenger.loss < target else best


def loss_without_warps(warped: Optimum) -> float:
    """Return a hopeful guess at the loss of `without_warps`, by the Savage–Dickey ratio.

    The misfit of each warp counts half, since the posterior is far from Gaussian in its tails.
    """
    loss = warped.loss
    for parameter, variance in zip(warped.parameters, warped.variance, strict=True):
        if parameter.name == "warp":
            misfit = (parameter.read() - parameter.mean) ** 2 / variance / 2
            prior_variance = sum(size**2 for size in parameter.loadings.values())
            loss += (misfit - np.log(prior_variance / variance)) / 2
    return loss


def without_warps(search: Search, warped: Optimum) -> Optimum:
    """Return the plain form with only the warps that the distributions suggest."""
    template, start = warped.template.copy(), warped.model.copy()
    for blank, kernel, own in zip(template.inputs, start.inputs, search.knots, strict=True):
        blank.warp = kernel.warp = own.natural_warp
    # Other errors may have led the warps to an optimum that memorises rows, which must not be kept.
    if not has_gaussian_errors(warped):
        return search.sketched(template)
    return search.run(template, start, warped.likelihood.noise)
