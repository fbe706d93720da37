"""Remove from a tuned form what the rows do not support."""

import numpy as np

from ._rule import MARGIN
from ._search import Optimum, Search

# A weight's information is about half the degrees of freedom of its term. One with less than this
# has found no more than noise would show. For an order, the limit is a tenth of this.
_MIN_INFORMATION = 0.2


def pruned(search: Search, best: Optimum) -> Optimum:
    """Remove the terms, warps and orders above 4 that have no support, if the rest do as well."""
    judged = list(zip(best.parameters, best.information, strict=False))
    idle = [p for p, size in judged if p.name == "weight" and size < _MIN_INFORMATION]
    # A warp must lie two standard errors from the natural one.
    idle += [p for p, size in judged if p.name == "warp" and size * (p.read() - p.mean) ** 2 < 4]
    is_used = best.information[len(judged) : -1] > _MIN_INFORMATION / 10
    n_orders = 2 + np.flatnonzero(is_used).max(initial=2)
    if not idle and n_orders >= len(best.model.order_weights):
        return best
    template, start = best.template.copy(), best.model.copy()
    for model in (template, start):
        copies = dict(zip(map(id, best.model.families()), model.families(), strict=True))
        for parameter in idle:
            if parameter.name == "warp":
                model.inputs[parameter.position].warp = parameter.mean
            else:
                copies[id(parameter.owner)].weight = 0.0
        del model.order_weights[n_orders:]
    smaller = search.run(template, start, best.noise)
    if best.paying(MARGIN).score.total < smaller.score.total:
        return best
    # The same rows chose what to remove, so the smaller form has not earned any more evidence.
    n_removed = best.score.n_parameters - smaller.score.n_parameters
    return smaller.paying(max(best.loss - smaller.loss, 0), n_removed)
