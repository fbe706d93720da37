"""The form of kernel in which interactions repeat the shapes of the main effects."""

from dataclasses import replace

import numpy as np

from ..._anova import InputTerms
from ..._typing import Floats
from ...kernels import Hybrid, InputKernel, Profile
from .._model import copied
from ._knots import Knots, covering_points
from ._rule import EXACT, MARGIN
from ._search import Optimum, Search

# The noise from which the search for the first profiles starts, as a share of that without them
_START_NOISE_RATIO = 0.003
_N_POINTS = 96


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
    return shaped.paying(inherited, best.score.n_parameters) if shaped.loss < target else None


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
