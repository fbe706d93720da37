"""Remove from a tuned form what the rows do not support."""

from dataclasses import replace

from ._comparison import MARGIN
from ._search import Optimum, Search

# A term goes if it has less information than this, and a warp if it is within two standard errors.
_MIN_INFORMATION = 0.3


def pruned(search: Search, best: Optimum) -> Optimum:
    """Remove the terms and warps that the rows do not support, and tune the rest again."""
    template, start = best.template.copy(), best.model.copy()
    weights = [
        i for p, i in zip(best.parameters, best.information, strict=True) if p.name == "weight"
    ]
    threshold = min(_MIN_INFORMATION, max(weights, default=0))
    for parameter, information, variance in zip(
        best.parameters, best.information, best.variance, strict=True
    ):
        terms = [family for family, _ in best.model.inputs[parameter.position].terms()]
        for kernel in (template.inputs[parameter.position], start.inputs[parameter.position]):
            if parameter.name == "warp" and (parameter.read() - parameter.mean) ** 2 < 4 * variance:
                kernel.warp = parameter.mean
            if parameter.name == "weight" and information < threshold:
                kernel.terms()[terms.index(parameter.owner)][0].weight = 0.0
    smaller = search.run(template, start, best.likelihood.noise)
    # Information can miss a term that one row depends on. The evidence does not.
    if smaller.loss > best.loss + 2 * MARGIN:
        return best
    # The same rows chose what to remove, so the smaller form has not earned any more evidence.
    return replace(smaller, loss=max(smaller.loss, best.loss), n_effective=best.n_effective)
