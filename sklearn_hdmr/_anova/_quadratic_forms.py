"""The variances of a kernel sum's interactions, as quadratic forms in its dual coefficients.

A close fit has huge dual coefficients, on which the forms cancel, so it is first expanded.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, combinations_with_replacement

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import linalg

from .._typing import Floats
from ._growth import grow_products
from ._kernel_sum import KernelSum
from ._symmetric import extend_products

# The centres on a side of a tile, so that the tiles of all inputs stay in cache.
_TILE = 96
# The relative round-off of one term of a form, with a margin; the error allowed in a Sobol index.
_ROUND_OFF, _TOLERANCE = 1e-14, 1e-7
# Coefficients below this, in standard deviations of the main effects, cannot show in an index.
_FLOOR = 1e-6
# The sizes of the random sketches that find a factor's range, and the oversampling: a rank is
# accepted only if it leaves more than _SPARE directions unused.
_SKETCHES, _SPARE = (32, 128), 8


class QuadraticForms:
    """The interactions of a kernel sum, through factors Γᵢ = BᵢBᵢᵀ with a row for each centre."""

    def __init__(self, kernel_sum: KernelSum, roots: Mapping[int, Floats], unit: float) -> None:
        self.coef, self.weights = kernel_sum.coef / unit, kernel_sum.order_weights
        self.factors = {i: _low_rank(kernel_sum.load(i, roots[i])) for i in kernel_sum.loadings}

    def expanded(self, main_variance: float) -> dict[tuple[int, ...], float]:
        """Return the variances as sums of squared coefficients, if the forms would cancel."""
        diagonal = sum(np.square(factor).sum(axis=1) for factor in self.factors.values())
        terms = self.coef**2 * polyval(diagonal, np.r_[0, self.weights**2])
        if _ROUND_OFF * terms.sum() <= _TOLERANCE * main_variance:
            return {}
        grown = grow_products(self.factors, self.weights, self.coef, _FLOOR * main_variance**0.5)
        if grown is None:
            return {}
        squares = np.square(grown.coef)
        return {subset: float(squares[rows].sum()) for subset, rows in grown.products.by_subset()}

    def pairs(self) -> dict[tuple[int, ...], float]:
        """Return the variance of each pair."""
        forms, positions = np.zeros((len(self.factors),) * 2), list(self.factors)
        for grams, outer in self._tiles(positions):
            flat = np.reshape(grams, (len(grams), -1))
            forms += (flat * outer.ravel()) @ flat.T
        forms = self.weights[1] ** 2 * forms.clip(0)
        pairs = combinations(range(len(positions)), 2)
        return {(positions[i], positions[j]): float(forms[i, j]) for i, j in pairs}

    def higher_orders(self, group: list[int]) -> list[tuple[int, Floats]]:
        """Return for each input its sums over the sets within the group, of orders 3, 4, …."""
        active = [i for i in group if i in self.factors]
        if (top := min(len(self.weights), len(active))) < 3:
            return []
        forms = np.zeros((len(active), top + 1))
        for grams, outer in self._tiles(active):
            sums: list[Floats] = []
            for gram in grams:
                sums = extend_products(sums, gram, top - 1)
            sums = [outer * products for products in sums]
            for input_forms, gram in zip(forms, grams, strict=True):
                # The r-way products with input i are Γᵢ times the (r − 1)-way products without it.
                containing = outer * gram
                for order, products in enumerate(sums, start=2):
                    containing = gram * (products - containing)
                    input_forms[order] += containing.sum()
        return list(zip(active, forms[:, 3:].clip(0) * self.weights[2:top] ** 2, strict=True))

    def _tiles(self, positions: list[int]) -> Iterator[tuple[list[Floats], Floats]]:
        """Yield the blocks of a triangle of each Γᵢ, and of ββᵀ, doubled where it is mirrored."""
        blocks = [slice(start, start + _TILE) for start in range(0, len(self.coef), _TILE)]
        for rows, columns in combinations_with_replacement(blocks, 2):
            grams: list[Floats] = [
                self.factors[i][rows] @ self.factors[i][columns].T for i in positions
            ]
            yield grams, np.outer(self.coef[rows], self.coef[columns]) * (1 + (rows != columns))


def _low_rank(factor: Floats) -> Floats:
    """Return a factor with the same B Bᵀ, and few columns if its numerical rank is low."""
    for size in _SKETCHES:
        sketch = factor.T @ np.random.default_rng(0).standard_normal((len(factor), size))
        span, triangle, _ = linalg.qr(sketch, mode="economic", pivoting=True, check_finite=False)
        sizes = np.abs(np.diag(triangle))
        if (rank := np.sum(sizes > _ROUND_OFF * sizes[0])) < size - _SPARE:
            return factor @ span[:, : max(rank, 1)]
    is_wide = factor.shape[1] > 2 * len(factor)
    return np.transpose(np.linalg.qr(factor.T, mode="r")) if is_wide else factor
