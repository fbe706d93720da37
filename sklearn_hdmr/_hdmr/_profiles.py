"""The form of kernel in which interactions repeat the shapes of the main effects."""

from copy import deepcopy

import numpy as np

from ..kernels import Hybrid, Profile
from ..kernels._input_basis import InputBasis
from ..kernels._terms import InputTerms
from ._distributions import Input
from ._knots import spread
from ._search import Optimum, Search


def with_profiles(search: Search, best: Optimum, inputs: list[Input]) -> Optimum:
    """Offer each input's main effect as a shape for its interactions."""
    template, start = deepcopy(best.template), deepcopy(best.model)
    working, n_profiles = best.model.working_inputs(), 0
    if min(len(working), len(start.order_weights)) < 2:
        return best
    for position in working:
        knots, kernel = search.knots[position], start.inputs[position]
        template.inputs[position].warp = kernel.warp
        if inputs[position].is_category or knots.n_distinct < 3 or not knots.is_even:
            continue
        measure = knots.measure
        grid = np.unique(spread(np.unique(np.r_[measure.low, measure.nodes, measure.high]), 96))
        basis = InputBasis([InputTerms(kernel, measure)], knots.values[:, None])
        shared, main = basis(np.r_[grid, measure.nodes][:, None])[:, 0]
        effect = (shared + main) @ (best.likelihood.coef @ knots.interpolation[search.rows])
        variance = float(measure.weights @ effect[len(grid) :] ** 2)
        if variance > 1e-10 and len(grid) > 5:
            shape = effect[: len(grid)] / np.sqrt(variance)
            # The main effect keeps its prior, since its shape is no better known for being reused.
            prior = Hybrid([family for family, _ in kernel.terms() if family.weight])
            template.inputs[position].main, kernel.main = deepcopy(prior), deepcopy(prior)
            for own, weight in ((template.inputs[position], None), (kernel, variance)):
                own.shared = Hybrid([*own.shared.families(), Profile.through(grid, shape, weight)])
            n_profiles += 1
    if not n_profiles:
        return best
    # The shapes come from these same rows, which flatters their evidence. Only a gain that amounts
    # to a fifth of the squared error carries over to new rows, or to half in a table, whose
    # inputs may be correlated.
    declared = all(inputs[position].is_declared for position in working)
    target = best.loss - max((0.12 if declared else 0.35) * len(search.rows), 3 * n_profiles)
    shaped = search.run(template, start, best.likelihood.noise, target=target)
    return shaped if shaped.loss < target else best
