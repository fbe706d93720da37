"""Drop the inert inputs of a wide table early, since every step of tuning pays for each input."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
from scipy import special

from .._typing import Indices
from ..kernels import Gaussian
from ._forms import MAX_RICH_INPUTS, POOLED, pools
from ._model import KernelModel
from ._search import Search
from ._wiggles import find_wiggles

_STEPS = 5
_SURVIVORS = 0.4


def relevant_inputs(template: KernelModel, search: Search) -> Indices:
    """Return the positions of the inputs to keep.

    Each round takes a few steps and drops the weaker inputs. The round with most evidence wins.
    """
    search, template, start = _held_back(search), deepcopy(template), deepcopy(template)
    for position, wiggle in find_wiggles(search, template).items():
        template.inputs[position].main, start.inputs[position].main = Gaussian(), wiggle
    everything = kept = np.arange(len(template.inputs))
    optimum = search.run(template, start, max_steps=_STEPS)
    winner, least, is_loose = kept, optimum.loss, pools(optimum)
    while len(kept) > MAX_RICH_INPUTS:
        # With more parameters than rows, noise soon looks like signal, so size counts too.
        sizes = [sum(family.weight or 0 for family, _ in k.terms()) for k in optimum.model.inputs]
        ranking = np.argsort(-optimum.information_by_input() * sizes, kind="stable")
        chosen = np.sort(ranking[: max(MAX_RICH_INPUTS, int(_SURVIVORS * len(kept)))])
        kept, model = kept[chosen], optimum.model.of_inputs(chosen)
        fewer = replace(search, knots=[search.knots[i] for i in kept.tolist()])
        optimum = fewer.run(template.of_inputs(kept), model, max_steps=_STEPS)
        if (loss := optimum.loss + _freedom(len(kept), len(everything)) / 2) < least:
            winner, least, is_loose = kept, loss, pools(optimum)
    if not is_loose or winner is everything:
        return winner

    # Many faint effects can be useful together. Against them, a selection pays in full.
    pooled = search.run(replace(template, individuality=POOLED), start, max_steps=_STEPS)
    in_full = least + _freedom(len(winner), len(everything)) / 2
    return everything if pooled.loss < in_full else winner


def _freedom(n_kept: int, n_inputs: int) -> float:
    """Return the log of the number of such selections. Tuning free weights has paid part of it."""
    return float(-special.betaln(n_kept + 1, n_inputs - n_kept + 1) - np.log(n_inputs + 1))


def _held_back(search: Search) -> Search:
    """Clip the far tails of y, since outliers are not known yet."""
    low, high = np.quantile(search.y, [0.03, 0.97])
    reach = (high - low) / 2 or np.inf
    return replace(search, y=search.y.clip(low - reach, high + reach))
