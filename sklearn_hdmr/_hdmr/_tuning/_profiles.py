"""The form of kernel in which interactions repeat the shapes of the main effects."""

from dataclasses import replace

import numpy as np

from ..._anova import InputTerms
from ..._typing import Floats
from ...kernels import Hybrid, InputKernel, Profile
from .._model import copied
from ._comparison import MARGIN, has_gaussian_errors
from ._knots import Knots, covering_points
from ._search import Optimum, Search

# What a search for the first profiles takes the noise to be, as a share of that without them.
_UNMASKED = 0.03
_N_POINTS = 96
# The points beyond each end, in units of the last gap: as far as half the range.
_BEYOND = np.arange(13) ** 2 / 3


def with_profiles(search: Search, best: Optimum) -> Optimum | None:
    """Offer each input's main effect as a shape for its interactions. Return that if it wins."""
    template, start = best.template.copy(), best.model.copy()
    working, n_profiles = best.model.working_inputs(), 0
    if min(len(working), len(start.order_weights)) < 2:
        return None
    for position in working:
        blank, kernel = template.inputs[position], start.inputs[position]
        blank.warp, blank.saturation = kernel.warp, kernel.saturation
        knots = search.knots[position]
        coef = best.likelihood.coef @ knots.interpolation[search.rows]
        if profile := _main_effect(knots, kernel, coef):
            if not _has_profile(kernel):
                # The main effect keeps its prior: its shape is no better known for being reused.
                prior = Hybrid([family for family, _ in kernel.terms() if family.weight])
                blank.main, kernel.main = copied(prior), copied(prior)
            # A profile starts as strong as what it is to replace: the shared kernel, or the last.
            shared = kernel.shared.families()
            replaced = [own for own in shared if isinstance(own, Profile)] or shared
            _set_profile(blank, profile)
            _set_profile(
                kernel, replace(profile, weight=sum(own.weight or 0 for own in replaced) or None)
            )
            n_profiles += 1
    if not n_profiles:
        return None
    # The shapes and their priors were tuned on these same rows, so the new form inherits what their
    # parameters cost. Half of those are tuned again, and pay for themselves.
    inherited = (best.loss - best.likelihood.loss) / 2
    target = best.loss - MARGIN - inherited
    # Unless the errors look like noise, they may be what the profiles are about to explain.
    is_noise = has_gaussian_errors(best) or any(map(_has_profile, best.model.inputs))
    noise = best.likelihood.noise * (1 if is_noise or search.has_many_rows else _UNMASKED)
    shaped = search.run(template, start, noise, target=target)
    if shaped.loss >= target:
        return None
    n_effective = shaped.n_effective + best.n_effective
    return replace(shaped, loss=shaped.loss + inherited, n_effective=n_effective)


def _has_profile(kernel: InputKernel) -> bool:
    return isinstance(kernel.shared.families()[-1], Profile)


def _set_profile(kernel: InputKernel, profile: Profile) -> None:
    others = [family for family in kernel.shared.families() if not isinstance(family, Profile)]
    kernel.shared = Hybrid([*others, profile])


def _main_effect(knots: Knots, kernel: InputKernel, coef: Floats) -> Profile | None:
    """Return the main effect as a shape of unit variance."""
    if not knots.is_curve:
        return None
    measure = knots.column.measure.coarsened(len(knots.values))
    ends = min(measure.low, measure.nodes[0]), max(measure.high, measure.nodes[-1])
    grid = covering_points(np.r_[ends[0], measure.nodes[1:-1], ends[1]], _N_POINTS)
    gaps = np.diff(grid)
    # A spline of high degree breaks down on points that are spread over orders of magnitude.
    if gaps.max() >= 1e4 * gaps.min():
        return None
    # The shape follows the effect some way beyond the range, where new rows may fall. It does so in
    # pieces of their own, since the warp's curvature jumps at each end.
    grids = grid[0] - gaps[0] * _BEYOND[::-1], grid, grid[-1] + gaps[-1] * _BEYOND
    kernels = InputTerms(kernel, knots.column.measure).against(knots.values)
    effect = kernels(np.concatenate([*grids, measure.nodes])).sum(axis=0) @ coef
    *pieces, at_nodes = np.split(effect, np.cumsum(list(map(len, grids))))
    if (variance := float(measure.weights @ at_nodes**2)) < 1e-10:
        return None
    below, within, above = map(Profile.through, grids, [own / variance**0.5 for own in pieces])
    joined = *below.knots[:-6], *within.knots[:-6], *above.knots
    return Profile(joined, (*below.coef, *within.coef, *above.coef))
