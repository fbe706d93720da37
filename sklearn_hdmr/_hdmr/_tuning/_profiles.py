"""The form of kernel in which interactions repeat the shapes of the main effects."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from ..._anova import InputTerms
from ..._typing import Floats
from ...kernels import Hybrid, InputKernel, Profile
from ._comparison import MARGIN
from ._knots import Knots, covering_points
from ._search import Optimum, Search

_N_POINTS = 96
# The points beyond each end, in units of the last gap: as far as half the range.
_BEYOND = np.arange(13) ** 2 / 3


def with_profiles(search: Search, best: Optimum) -> Optimum | None:
    """Offer each input's main effect as a shape for its interactions. Return that if it wins."""
    template, start = deepcopy(best.template), deepcopy(best.model)
    working, n_profiles = best.model.working_inputs(), 0
    if min(len(working), len(start.order_weights)) < 2:
        return None
    for position in working:
        blank, kernel = template.inputs[position], start.inputs[position]
        blank.warp, blank.saturation = kernel.warp, kernel.saturation
        knots = search.knots[position]
        coef = best.likelihood.coef @ knots.interpolation[search.rows]
        if profile := _main_effect(knots, kernel, coef):
            if not isinstance(kernel.shared.families()[-1], Profile):
                # The main effect keeps its prior: its shape is no better known for being reused.
                prior = Hybrid([family for family, _ in kernel.terms() if family.weight])
                blank.main, kernel.main = deepcopy(prior), deepcopy(prior)
            _set_profile(blank, replace(profile, weight=None))
            _set_profile(kernel, profile)
            n_profiles += 1
    if not n_profiles:
        return None
    # The shapes and their priors were tuned on these same rows, so the new form inherits what their
    # parameters cost. Half of those are tuned again, and pay for themselves.
    inherited = (best.loss - best.likelihood.loss) / 2
    target = best.loss - MARGIN - inherited
    shaped = search.run(template, start, best.likelihood.noise, target=target)
    if shaped.loss >= target:
        return None
    n_effective = shaped.n_effective + best.n_effective
    return replace(shaped, loss=shaped.loss + inherited, n_effective=n_effective)


def _set_profile(kernel: InputKernel, profile: Profile) -> None:
    others = [family for family in kernel.shared.families() if not isinstance(family, Profile)]
    kernel.shared = Hybrid([*others, profile])


def _main_effect(knots: Knots, kernel: InputKernel, coef: Floats) -> Profile | None:
    """Return the main effect as a shape of unit variance, whose weight is the effect's variance."""
    if not knots.is_curve:
        return None
    measure = knots.measure
    ends = min(measure.low, measure.nodes[0]), max(measure.high, measure.nodes[-1])
    grid = covering_points(np.r_[ends[0], measure.nodes[1:-1], ends[1]], _N_POINTS)
    gaps = np.diff(grid)
    # A spline of high degree breaks down on points that are spread over orders of magnitude.
    if gaps.max() >= 1e4 * gaps.min():
        return None
    kernels = InputTerms(kernel, knots.column.measure).against(knots.values)

    def effect(x: Floats) -> Floats:
        return kernels(x).sum(axis=0) @ coef

    if (variance := float(measure.weights @ effect(measure.nodes) ** 2)) < 1e-10:
        return None
    # The shape follows the effect some way beyond the range, where new rows may fall. It does so in
    # pieces of their own, since the warp's curvature jumps at each end.
    grids = grid[0] - gaps[0] * _BEYOND[::-1], grid, grid[-1] + gaps[-1] * _BEYOND
    below, within, above = (Profile.through(x, effect(x) / variance**0.5) for x in grids)
    joined = *below.knots[:-6], *within.knots[:-6], *above.knots
    return Profile(joined, (*below.coef, *within.coef, *above.coef), weight=variance)
