"""The forms of the automatic kernel. Each must beat the evidence for the best one so far."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np

from .._runtime import Progress
from ..kernels import Categorical, Exponential, Gaussian, InputKernel, Kernel
from ._distributions import Input
from ._model import plain_kernel
from ._profiles import with_profiles
from ._search import Optimum, Search
from ._wiggles import find_wiggles

# Beyond this many inputs, only the most informative get the richer forms.
MAX_RICH_INPUTS = 24
# In log evidence: what a richer form must gain, since its optimum is also easier to overfit.
_MARGIN = 3.0
# A term goes if it has less information than this, and a warp if it is within two standard errors.
_MIN_INFORMATION = 0.3
# Shares of the variance left unexplained: by a fit to a smooth function, and to measured data.
_SMOOTH, _MEASURED = 1e-4, 1e-2
# The individuality of the pooled form
POOLED = 0.12
N_STAGES = 4


def choose_form(search: Search, plain: Optimum, inputs: list[Input], progress: Progress) -> Optimum:
    """Return the best form, starting from the optimum with one Gaussian kernel for each input."""
    progress.stage("pooling")
    best = _pooled(search, plain)
    progress.stage("main effects")
    enriched = partial(_enriched, search, inputs=inputs, wiggles=_wiggles(search, plain))
    rough = None
    if search.has_many_rows and best.unexplained > _MEASURED:
        # Runs are dear here, so the form that such data usually ends in goes first.
        rough = enriched(best, Gaussian() + Exponential())
        if rough.unexplained > _MEASURED and _rough_share(rough) > 1 / 3:
            return _pruned(search, rough)
    smooth = enriched(best, Gaussian())
    progress.stage("profiles")
    pruned = _pruned(search, smooth)
    best = with_profiles(search, pruned, inputs)
    progress.stage("rough terms")
    # Profiles take up kinks too, and only a smooth function is fitted this well without them.
    if best is not pruned or best.unexplained < _SMOOTH:
        return best
    rough = rough or enriched(smooth, Gaussian() + Exponential())
    return _pruned(search, rough) if rough.loss < smooth.loss - _MARGIN else best


def _wiggles(search: Search, plain: Optimum) -> dict[int, Gaussian]:
    """Look for wiggles under the tuned warps, or a steep end would pass for one."""
    warped = deepcopy(plain.template)
    for kernel, tuned in zip(warped.inputs, plain.model.inputs, strict=True):
        kernel.warp = tuned.warp
    return find_wiggles(search, warped)


def _rough_share(optimum: Optimum) -> float:
    """Return the part of the fit's degrees of freedom that lies in exponential terms."""
    pairs = zip(optimum.parameters, optimum.information, strict=True)
    rough = sum(i for p, i in pairs if p.name == "weight" and isinstance(p.owner, Exponential))
    return float(rough / (optimum.information_by_input().sum() or 1.0))


def pools(optimum: Optimum) -> bool:
    """Tell whether the rows leave the function loose enough for the pooled form to be tried."""
    n_rows = len(optimum.likelihood.coef)
    return optimum.unexplained > max(0.04, n_rows / (n_rows + 4000))


def _pooled(search: Search, best: Optimum) -> Optimum:
    """Hold the inputs' parameters close together, unless the rows clearly tell them apart."""
    if not pools(best):
        return best
    target = best.loss + _MARGIN
    template = replace(best.template, individuality=POOLED)
    challenger = search.run(template, *search.head_start(template), target=target)
    return challenger if challenger.loss < target else best


def _enriched(
    search: Search,
    best: Optimum,
    numeric: Kernel,
    inputs: list[Input],
    wiggles: dict[int, Gaussian],
) -> Optimum:
    """Try the form in which `numeric` is both the shared and the main-effect kernel."""
    template = replace(deepcopy(best.template), individuality=1.0)
    importance = best.information_by_input() + np.isin(range(len(inputs)), list(wiggles)) * 1e9
    for position in np.argsort(-importance, kind="stable")[:MAX_RICH_INPUTS]:
        if (column := inputs[position]).is_constant:
            continue
        if column.is_category:
            template.inputs[position].main = Categorical()
        else:
            kernel = numeric if search.knots[position].n_distinct > 3 else Gaussian()
            template.inputs[position] = plain_kernel(column, InputKernel(kernel, kernel, None))

    # From a fresh start, since a poorer form has often mistaken a wiggly effect for noise.
    start = deepcopy(template)
    for position, wiggle in wiggles.items():
        if main := start.inputs[position].main:
            main.families()[0].set_params(**wiggle.get_params())
    target = best.loss - _MARGIN
    if best.unexplained > _MEASURED:
        challenger = search.run(template, *search.head_start(template, start), target=target)
    else:
        challenger = search.run(template, start, target=target)
    return challenger if challenger.loss < target else best


def _pruned(search: Search, best: Optimum) -> Optimum:
    """Remove the terms and warps that the rows do not support, and tune the rest again."""
    if best.template.individuality < 1:
        return best  # Pooled terms are each faint, and useful together.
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
            if parameter.name == "warp" and parameter.read() ** 2 < 4 * variance:
                kernel.warp = 0.0
            if parameter.name == "weight" and information < threshold:
                kernel.terms()[terms.index(parameter.owner)][0].weight = 0.0
    pruned = search.run(template, start, best.likelihood.noise)
    # Information can miss a term that one row depends on. The evidence does not.
    return pruned if pruned.loss < best.loss + 2 * _MARGIN else best
