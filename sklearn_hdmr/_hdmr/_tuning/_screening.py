"""Drop the inert inputs of a wide table, which would cost time and match the noise by chance."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import special

from ..._typing import Indices
from .._model import KernelModel
from ._rich_forms import MAX_RICH_INPUTS
from ._search import Optimum, Search
from ._stiff_forms import NOISE_FLOOR, stiffened
from ._waves import find_waves
from ._wiggles import with_wiggles

_STEPS = 5
# The share of the inputs that outlast a round, while they are many and once they are few.
_SURVIVORS, _LATE_SURVIVORS = 0.4, 0.8


def relevant_inputs(plain: KernelModel, search: Search) -> Indices:
    """Return the positions of the inputs to keep: the selection with the most evidence."""
    template, start = with_wiggles(search, replace(plain, noise_floor=NOISE_FLOOR))
    # A free prior finds inputs that act only together. A stiff one is less misled by noise, and
    # shows whether many faint effects are useful as a whole.
    selections = chain(
        _selections(search, template, start, lambda form: form),
        _selections(search, plain, plain, stiffened),
    )
    _, kept, best = min(selections, key=lambda selection: selection[0])
    # Inputs that act only through a short wave look inert to a smooth kernel.
    wavy = [i for wave in find_waves(search, best) for i in wave.counts]
    return np.union1d(kept, wavy).astype(np.intp)


def _selections(
    search: Search,
    template: KernelModel,
    start: KernelModel,
    with_prior: Callable[[KernelModel], KernelModel],
) -> Iterator[tuple[float, Indices, Optimum]]:
    """Yield ever fewer inputs with their loss and optimum.

    A round takes a few steps and drops the weaker.
    """
    kept = np.arange(len(template.inputs))
    while len(kept):
        fewer = replace(search, knots=[search.knots[i] for i in kept.tolist()])
        optimum = fewer.run(with_prior(template.of_inputs(kept)), start, max_steps=_STEPS)
        yield optimum.loss + _selection_cost(len(kept), len(template.inputs)), kept, optimum
        share = _SURVIVORS if len(kept) > MAX_RICH_INPUTS else _LATE_SURVIVORS
        chosen = _strongest(optimum, int(share * len(kept)))
        kept, start = kept[chosen], optimum.model.of_inputs(chosen)


def _strongest(optimum: Optimum, count: int) -> Indices:
    # With more parameters than rows, noise soon looks like signal, so size counts too.
    sizes = [sum(family.weight or 0 for family, _ in k.terms()) for k in optimum.model.inputs]
    return np.sort(np.argsort(-optimum.information_by_input() * sizes, kind="stable")[:count])


def _selection_cost(n_kept: int, n_inputs: int) -> float:
    """Return log C(d, k), which is what selecting k of d columns costs in evidence."""
    return float(-special.betaln(n_kept + 1, n_inputs - n_kept + 1) - np.log(n_inputs + 1))
