"""The prior variances of all the weights of a joint fit, and how its layers inform each other."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from ..._floats import TINY
from ..._typing import Floats
from ._lattices import Part, as_observed, cell_centres
from ._terms import features
from ._variances import LocalVariances

# A feature shows at several scales, so a hat costs less where the layer above or below has a local
# gain in use: by up to _DISCOUNT, once the weights there are determined to a share _FULL_SUPPORT.
_DISCOUNT, _FULL_SUPPORT = 14.0, 0.15
# The share of its cost that a hat pays however well it is supported
_LEAST_SHARE = 0.12
# The `fall` of the gains. Undamped, layers that can replace each other would all shrink at once.
_FASTEST_FALL = 10.0
# A layer's local gains count as a steady gain of mean(local gains) / _LOCAL_TO_STEADY.
_LOCAL_TO_STEADY = 4


class Gains:
    """The variances of the parts, one after another."""

    def __init__(self, parts: list[Part], n_inputs: int) -> None:
        self.variances = LocalVariances.joined([part.gains for part in parts])
        self.overlap = np.concatenate([part.overlap for part in parts])
        self.full_costs = self.variances.costs.copy()
        self.areas = self.variances.hats.sum(axis=0) + TINY
        flats = np.cumsum([len(part.gains.sizes) for part in parts]) - 1
        self.is_local = ~np.isin(np.arange(len(self.areas)), flats)

        terms = [part.term for part in parts]
        bumps = [i for i, t in enumerate(terms) if t["kind"] == "splines" and not t["frequency"]]
        bumps = [i for i in bumps if "column" not in terms[i]]
        starts = np.cumsum([0] + [len(part.overlap) for part in parts])
        self.links: list[tuple[slice, slice, sparse.csr_array]] = [
            (
                slice(starts[coarse], starts[coarse + 1]),
                slice(starts[fine], starts[fine + 1]),
                features([terms[coarse]], cell_centres(terms[fine], n_inputs)),
            )
            for coarse, fine in pairwise(bumps)
        ]
        self.n_children = 2**n_inputs

    def update(self, scores: Floats, information: Floats, admit: bool) -> None:
        """Raise the likelihood, given the q and s of `as_observed`."""
        variances, prior = self.variances, self.variances.values
        local = (variances.hats @ (variances.sizes * self.is_local) * information).clip(0, 1)
        support = np.zeros(len(local))
        for coarse, fine, interpolation in self.links:
            support[fine] += interpolation @ local[coarse]
            support[coarse] += local[fine] @ interpolation / self.n_children
        support = support @ variances.hats / self.areas
        shares = self.is_local * np.minimum(support / _FULL_SUPPORT, 1)
        # Where a layer is strong in most places, neighbours that support each other prove nothing.
        steady = (variances.hats @ (variances.sizes * ~self.is_local) * information).clip(0, 1)
        for _, fine, _ in self.links:
            steady[fine] += local[fine].mean() / _LOCAL_TO_STEADY
        shares *= 1 - np.minimum(steady @ variances.hats / self.areas / _FULL_SUPPORT, 1)
        discounts = np.minimum((1 - _LEAST_SHARE) * self.full_costs, _DISCOUNT)
        variances.costs = self.full_costs - shares * discounts
        seen = as_observed(prior, self.overlap, scores, information)
        variances.update(seen, admit=admit, fall=_FASTEST_FALL)
