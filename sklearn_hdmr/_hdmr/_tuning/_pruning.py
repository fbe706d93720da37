"""Remove from a tuned form what the rows do not support."""

import numpy as np

from ._rule import MARGIN
from ._search import Optimum, Search

# A weight's information is about half the degrees of freedom of its term. One with less than this
# has found no more than noise would show. An order goes with a tenth of it.
_MIN_INFORMATION = 0.1


def pruned(search: Search, best: Optimum) -> Optimum:
    """Remove the terms, warps and orders above 4 that have no support, if the rest do as well."""
    template, start, n_free = best.template.copy(), best.model.copy(), len(best.parameters)
    for own, information in zip(best.parameters, best.information, strict=False):
        for kernel in (template.inputs[own.position], start.inputs[own.position]):
            if own.name == "weight" and information < _MIN_INFORMATION:
                tuned = [family for family, _ in best.model.inputs[own.position].terms()]
                kernel.terms()[tuned.index(own.owner)][0].weight = 0.0
            # A warp must lie two standard errors from the natural one.
            if own.name == "warp" and (own.read() - own.mean) ** 2 * information < 4:
                kernel.warp = own.mean
    is_used = best.information[n_free:-1] > _MIN_INFORMATION / 10
    n_orders = 2 + np.flatnonzero(is_used).max(initial=2)
    del template.order_weights[n_orders:], start.order_weights[n_orders:]
    smaller = search.run(template, start, best.noise)
    if best.paying(MARGIN).score.total < smaller.score.total:
        return best
    # The same rows chose what to remove, so the smaller form has not earned any more evidence.
    n_removed = best.score.n_parameters - smaller.score.n_parameters
    return smaller.paying(max(best.loss - smaller.loss, 0), n_removed)
