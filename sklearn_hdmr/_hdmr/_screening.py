"""Drop the inert inputs of a wide table early, since every step of tuning pays for each input."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._typing import Floats, Indices
from ._forms import MAX_RICH_INPUTS, MIN_INFORMATION, POOLED, pools
from ._model import KernelModel
from ._search import Search

_STEPS = 5
_N_BINS = 8


def relevant_inputs(template: KernelModel, search_on: Callable[[Indices], Search]) -> Indices:
    """Return the positions of the inputs to keep. `search_on` gives the search on some of them.

    Each round takes a few steps, and drops up to two thirds of the inputs if they show no effect.
    """
    kept, start, noise = np.arange(len(template.inputs)), template, 0.03
    while len(kept) > MAX_RICH_INPUTS:
        search, own = search_on(kept), template.of_inputs(kept)
        # Outliers are not known yet, so they are held back.
        low, high = np.quantile(search.y, [0.03, 0.97])
        if low < high:
            search = replace(search, y=search.y.clip(1.5 * low - high / 2, 1.5 * high - low / 2))
        best = search.run(own, start, noise, max_steps=_STEPS)
        if start is template and pools(best):
            pooled = replace(own, individuality=POOLED)
            if search.run(pooled, max_steps=_STEPS).loss < best.loss:
                break  # Many faint effects, which are useful together.
        used = best.information_by_input()
        used += [_is_wiggly(knots.interpolation, best.likelihood.coef) for knots in search.knots]
        count = max(MAX_RICH_INPUTS, len(kept) // 3, int(np.sum(used > MIN_INFORMATION)))
        if count > 0.9 * len(kept):
            break
        chosen = np.sort(np.argsort(-used, kind="stable")[:count])
        kept, start, noise = kept[chosen], best.model.of_inputs(chosen), best.likelihood.noise
    return kept


def _is_wiggly(interpolation: Floats, residual: Floats) -> bool:
    """Tell whether the residual varies along an input, in a way that a smooth start can miss."""
    bins = interpolation.argmax(axis=1) * _N_BINS // interpolation.shape[1]
    sums = np.bincount(bins, residual - residual.mean())
    # χ² with seven degrees of freedom exceeds 25 once in 1,300 times.
    return bool(np.sum(sums**2 / np.maximum(np.bincount(bins), 1)) > 25 * residual.var())
