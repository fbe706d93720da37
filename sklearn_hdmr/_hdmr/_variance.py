"""The variances of a fitted model's components, by integration.

With Γᵢ = ∫kᵢkᵢᵀdμ, the component on a set u has the variance w² αᵀ(∘Γᵢ)α. In a good fit α is huge
and that form cancels to nothing in double precision. So orders 1 and 2 are summed as squares,
through factors Γᵢ = BᵢBᵢᵀ, and the higher orders in double-double arithmetic.
"""

from itertools import combinations, combinations_with_replacement
from math import fsum

import numpy as np
from scipy import linalg

from .._typing import Floats
from ..kernels._basis import Basis, extend_products
from ._double import Double, Sliced

_TILE = 96


def component_variances(basis: Basis, coef: Floats) -> tuple[Floats, Floats]:
    """Return the variances by order and input, and those of the pairs.

    Entry (r, i) of the first array sums the components of order r + 1 that contain input i.
    """
    weights, n_inputs = np.array(basis.order_weights), len(basis.inputs)
    by_order, pairs = np.zeros((len(weights), n_inputs)), np.zeros((n_inputs, n_inputs))
    factors = {}
    for i, own in enumerate(basis.inputs):
        nodes, mass = own.measure.with_missing()
        shared, main = own(nodes)
        by_order[0, i] = mass @ ((main + weights[0] * shared) @ coef) ** 2
        if len(weights) > 1 and shared.any():
            factors[i] = _compress(shared.T * np.sqrt(mass))
    for i, j in combinations(factors, 2):
        spread = np.square((factors[i].T * coef) @ factors[j]).sum()
        pairs[i, j] = pairs[j, i] = weights[1] ** 2 * spread
    by_order[1:2] = pairs.sum(axis=0)
    if (top := min(len(weights), len(factors))) > 2:
        higher = _higher_orders(list(factors.values()), coef, top)
        by_order[2:top, list(factors)] = weights[2:top, None] ** 2 * higher
    return by_order, pairs


def _compress(factor: Floats) -> Floats:
    """Return a factor with the same B Bᵀ, and no more columns than its numerical rank."""
    triangle, pivots = linalg.qr(factor.T, mode="r", pivoting=True, check_finite=False)
    sizes = np.abs(np.diag(triangle))
    return triangle[: np.sum(sizes > 1e-14 * sizes[0])].T[np.argsort(pivots)]


def _higher_orders(factors: list[Floats], coef: Floats, top: int) -> Floats:
    """Return Σ αᵀ(∘Γ)α over the sets that contain each input, for orders 3 to `top`."""
    sliced = [Sliced.of(factor) for factor in factors]
    parts: list[list[list[float]]] = [[[] for _ in factors] for _ in range(top - 2)]
    blocks = [slice(start, start + _TILE) for start in range(0, len(coef), _TILE)]
    for rows, columns in combinations_with_replacement(blocks, 2):
        grams = [factor.gram(rows, columns) for factor in sliced]
        outer = Double(coef[rows, None] * (1 if rows == columns else 2)) * Double(coef[columns])
        sums: list[Double] = []
        for gram in grams:
            sums = extend_products(sums, gram, top - 1)
        sums = [outer * products for products in sums]
        for i, gram in enumerate(grams):
            # The r-way products with input i are Γᵢ times the (r − 1)-way products without it.
            containing = outer * gram
            for r, products in enumerate(sums, start=2):
                containing = gram * (products - containing)
                if r > 2:
                    parts[r - 3][i] += containing.partial_sums()
    return np.array([[max(fsum(own), 0.0) for own in order] for order in parts])
