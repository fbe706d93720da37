"""Remove from a tuned form what the rows do not support."""

from itertools import compress

import numpy as np

from ._rule import MARGIN
from ._search import Optimum, Search

# A weight's information is about half the degrees of freedom of its term. One with less than this
# has found little more than noise would show. An order goes with a tenth of it.
_MIN_INFORMATION = 0.3


def pruned(search: Search, best: Optimum) -> Optimum:
    """Remove the terms, and the orders above 4, that have no support, if the rest do as well."""
    template, start, n_free = best.template.copy(), best.model.copy(), len(best.parameters)
    is_idle = best.information < _MIN_INFORMATION
    idle = [own.owner for own in compress(best.parameters, is_idle) if own.name == "weight"]
    for tuned, *copies in zip(
        best.model.families(), template.families(), start.families(), strict=True
    ):
        for family in copies if tuned in idle else ():
            family.weight = 0.0
    is_used = best.information[n_free:-1] > _MIN_INFORMATION / 10
    n_orders = 2 + np.flatnonzero(is_used).max(initial=2)
    if not idle and n_orders >= len(start.order_weights):
        return best
    del template.order_weights[n_orders:], start.order_weights[n_orders:]
    smaller = search.run(template, start, best.noise)
    if best.paying(2 * MARGIN).score.total < smaller.score.total:
        return best
    # The same rows chose what to remove, so the smaller form has not earned any more evidence.
    n_removed = best.score.n_parameters - smaller.score.n_parameters
    return smaller.paying(max(best.loss - smaller.loss, 0), n_removed)
