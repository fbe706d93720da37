"""Drop the inert inputs of a wide table early, since every step of tuning pays for each input."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import numpy as np

from .._typing import Indices
from ..kernels import Gaussian
from ._forms import MAX_RICH_INPUTS, MIN_INFORMATION, POOLED, pools
from ._model import KernelModel
from ._search import START_NOISE, Search
from ._wiggles import find_wiggles

_STEPS = 5


def relevant_inputs(template: KernelModel, search_on: Callable[[Indices], Search]) -> Indices:
    """Return the positions of the inputs to keep. `search_on` gives the search on some of them.

    Each round takes a few steps, and drops up to two thirds of the inputs if they show no effect.
    """
    kept, noise = np.arange(len(template.inputs)), START_NOISE
    template, start = deepcopy(template), deepcopy(template)
    while len(kept) > MAX_RICH_INPUTS:
        search, is_first = _held_back(search_on(kept)), len(kept) == len(template.inputs)
        if is_first:
            for position, wiggle in find_wiggles(search, template).items():
                template.inputs[position].main, start.inputs[position].main = Gaussian(), wiggle
        best = search.run(template.of_inputs(kept), start, noise, max_steps=_STEPS)
        if is_first and pools(best):
            pooled = search.run(replace(template, individuality=POOLED), start, max_steps=_STEPS)
            if pooled.loss < best.loss:
                break  # Many faint effects, which are useful together.
        used = best.information_by_input()
        count = max(MAX_RICH_INPUTS, len(kept) // 3, int(np.sum(used > MIN_INFORMATION)))
        if count > 0.9 * len(kept):
            break
        chosen = np.sort(np.argsort(-used, kind="stable")[:count])
        kept, start, noise = kept[chosen], best.model.of_inputs(chosen), best.likelihood.noise
    return kept


def _held_back(search: Search) -> Search:
    """Clip the far tails of y, since outliers are not known yet."""
    low, high = np.quantile(search.y, [0.03, 0.97])
    reach = (high - low) / 2 or np.inf
    return replace(search, y=search.y.clip(low - reach, high + reach))
