"""The second-order response surface: lines, parabolas, and products of two lines.

A smooth kernel reaches it only in the limit of long lengths and huge weights, which its prior
forbids. Yet central composite and Box–Behnken designs have rows for no other model.
"""

from dataclasses import replace

import numpy as np

from ...kernels import InputKernel, Polynomial
from .._model import KernelModel, plain_kernel
from ._comparison import MARGIN, MEASURED, carries_over, is_far_behind
from ._knots import Knots
from ._search import Optimum, Search
from ._stiff_forms import stiffened

# The levels of a central composite design, which has the most.
_DESIGN_LEVELS = 5
# As a share of the range: how far one lost run can move the mean of a small design.
_IMBALANCE = 0.05
# The share of the variance that a surface leaves as noise, at most, if it is the right model.
_CLOSE_FIT = 0.1


def with_quadratic(search: Search, plain: KernelModel, best: Optimum) -> Optimum:
    """Return the response surface if it beats the best form. With many rows it is not tried.

    In a design, a row that is left out is often the only one to show the curvature. So if the
    surface fits a design closely, with rows to spare, the evidence decides alone.
    """
    curves = [own for own in search.knots if own.is_curve]
    n_coefficients = 1 + len(curves) + len(search.knots) * (len(search.knots) + 1) // 2
    is_design = bool(curves) and all(map(_is_factor, curves))
    is_design &= n_coefficients < len(best.squared_errors)
    if search.has_many_rows or not (is_design or best.unexplained > MEASURED):
        return best
    kernels = []
    for own in search.knots:
        parabola = Polynomial(2) if own.is_curve else None
        kernel = InputKernel(Polynomial(1), parabola, saturation=own.line_saturation)
        kernels.append(plain_kernel(own.column, kernel))
    # The noise has no floor, since in a design the leave-one-out error far exceeds it.
    template = replace(
        stiffened(plain), inputs=kernels, order_weights=plain.order_weights[:2], noise_floor=0.0
    )
    surface = search.run(template, target=best.loss)
    if is_design and surface.likelihood.noise < _CLOSE_FIT:
        return surface if surface.loss < best.loss else best
    is_trusted = carries_over(surface, best) or is_far_behind(best, surface)
    return surface if is_trusted and surface.loss < best.loss - MARGIN else best


def _is_factor(knots: Knots) -> bool:
    """Tell whether the input has a few levels that balance about its centre, unlike counts."""
    low, high = np.nanmin(knots.x), np.nanmax(knots.x)
    is_balanced = abs(np.nanmean(knots.x) - (low + high) / 2) < _IMBALANCE * (high - low)
    return bool(knots.n_distinct <= _DESIGN_LEVELS and is_balanced)
