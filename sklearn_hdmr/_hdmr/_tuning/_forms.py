"""Choose the form of the automatic kernel, among stiff and rich ones."""

from dataclasses import replace

from ..._runtime import Progress
from .._model import KernelModel
from ._comparison import (
    MARGIN,
    MEASURED,
    beats_the_mean,
    carries_over,
    has_gaussian_errors,
    is_beyond_doubt,
    likeliest,
    most_evident,
)
from ._rich_forms import loss_without_warps, rich_forms, with_higher_orders, without_warps
from ._search import Optimum, Search
from ._stiff_forms import NOISY_SHAPES, first_stiff_form, sparse_forms, stiff_forms
from ._waves import find_waves, resolving, with_short_lengths

N_STAGES = 4
# The share of its weights that a form keeps if it predicts no better than the mean.
_DOUBTED = 0.25
# A share of the variance that is near the round-off of tuning.
_EXACT = 1e-7


def choose_form(search: Search, plain: KernelModel, progress: Progress) -> Optimum:
    """Return the form with the most evidence, as far as the evidence can be trusted.

    It can under Gaussian noise. Elsewhere the best stiff form is kept, unless the gain of a rich
    one carries over to new rows. `plain` has one Gaussian kernel for each input, with its warp left
    to learn.
    """
    progress.stage("smooth forms")
    coarse = search.coarse()
    first = first_stiff_form(coarse, plain)
    is_measured = first.unexplained > MEASURED
    if is_noisy := is_measured and has_gaussian_errors(first):
        plain = replace(plain, shape_prior_scale=NOISY_SHAPES)
    warped = search.sketched(plain) if is_measured else search.run(plain)
    if waves := find_waves(search, warped):
        search = resolving(search, waves)
        warped = with_short_lengths(search, warped, waves)
    # A warp runs straight beyond the rows, and there spoils a fit that is exact without it.
    bare = without_warps(search, warped) if warped.unexplained < _EXACT else None
    if bare and bare.unexplained < _EXACT:
        warped = bare
    warped = with_higher_orders(search, warped)
    rich = list(rich_forms(search, warped, progress))
    earned = [form for form in rich if carries_over(form, first)]
    if any(is_beyond_doubt(form, first) for form in earned):
        return likeliest(earned)

    progress.stage("stiff forms")
    stiff = stiff_forms(coarse, first)
    holder = stiff.best
    if len(warped.model.order_weights) > len(plain.order_weights):
        holder = with_higher_orders(coarse, holder)
    earned = [form for form in rich if carries_over(form, holder)]
    # The rich forms may owe their evidence to their warps, and the plain one may do without.
    if loss_without_warps(warped) < (likeliest(earned) if earned else holder).loss + MARGIN:
        rich.append(unwarped := bare or without_warps(search, warped))
        earned += [unwarped] * carries_over(unwarped, holder)

    best = likeliest(earned) if earned else holder
    if best.unexplained < MEASURED:
        return best
    sparse = sparse_forms(coarse, plain, stiff) if is_noisy else ()
    trusted = filter(has_gaussian_errors, [*sparse, *filter(None, stiff), *rich, warped])
    best = most_evident([best, *trusted], is_noisy=is_noisy)
    return best if beats_the_mean(best, search.variance) else _shrunk(best)


def _shrunk(form: Optimum) -> Optimum:
    """Return the form with less weight on every term, so that it errs little more than the mean.

    Its effects are probably the pull of a few rows, which the evidence took for Gaussian.
    """
    model = form.model.copy()
    for family in model.families():
        family.weight = _DOUBTED * (family.weight or 0.0)
    return replace(form, model=model)
