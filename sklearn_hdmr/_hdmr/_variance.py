"""The variances of a fitted model's components, by integration.

With Γᵢ = ∫kᵢkᵢᵀdμ, the component on a set u has the variance w² αᵀ(∘Γᵢ)α. In a good fit α is huge
and that form cancels to nothing in double precision. Unless its round-off is negligible, order 2 is
summed as squares, through factors Γᵢ = BᵢBᵢᵀ, and the higher orders in double-double arithmetic.
"""

from collections.abc import Iterator
from heapq import nlargest
from itertools import combinations, combinations_with_replacement
from math import fsum
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import linalg

from .._typing import Floats
from ..kernels._basis import Basis
from ..kernels._products import extend_products
from ._double import Double, Sliced

_TILE = 96
# Of one term of a quadratic form, with a margin; and the error allowed in an index.
_ROUND_OFF, _TOLERANCE = 1e-14, 1e-7


class Variances:
    """The variances of the components of Σ coef × kernel, in units of `unit` squared.

    Entry (r, i) of `by_order` sums the components of order r + 1 that contain input i. A model
    whose standard deviation is no more than `resolution` is refused as constant.
    """

    def __init__(self, basis: Basis, coef: Floats, resolution: float = 0.0) -> None:
        # In units of the largest coefficient, since the square of an extreme y would overflow.
        self.unit = float(np.abs(coef).max(initial=0)) or 1.0
        self.coef, self.weights = coef / self.unit, np.array(basis.order_weights)
        n_inputs = len(basis.inputs)
        self.main, self.pairs = np.zeros(n_inputs), np.zeros((n_inputs, n_inputs))
        self.factors: dict[int, Floats] = {}
        for i in basis.working:
            nodes, mass = basis.inputs[i].measure.with_missing()
            shared, main = basis.of_inputs([i])(nodes[:, None])[:, 0]
            self.main[i] = mass @ (main @ self.coef + self.weights[0] * (shared @ self.coef)) ** 2
            if len(self.weights) > 1 and shared.any():
                self.factors[i] = _compress(shared.T * np.sqrt(mass))

        diagonal = sum(np.square(factor).sum(axis=1) for factor in self.factors.values())
        terms = self.coef**2 * polyval(diagonal, np.r_[0, 0, self.weights[1:] ** 2])
        self.cancels = bool(_ROUND_OFF * terms.sum() > _TOLERANCE * self.main.sum())
        if len(self.factors) > 1:
            pairs = _pairs_as_squares if self.cancels else _pairs
            spreads = self.weights[1] ** 2 * pairs(list(self.factors.values()), self.coef)
            self.pairs[np.ix_(*[list(self.factors)] * 2)] = spreads + spreads.T

        self.by_order = self._by_order(list(range(n_inputs)))
        self.total = float(_split_evenly(self.by_order).sum())
        if not self.total**0.5 * self.unit > resolution:
            raise ValueError(
                "The model is constant, so there is no variance to share out. "
                "Check that X varies, that y varies by more than epsilon, and that max_order is "
                "high enough for y."
            )

    def shapley(self) -> Floats:
        """Return each input's part, when every component is split evenly."""
        return _split_evenly(self.by_order)

    def closed(self, group: list[int]) -> float:
        """Return the sum of the components that lie within the group."""
        return float(_split_evenly(self._by_order(group)).sum())

    def largest(self, count: int, floor: float) -> list[tuple[tuple[int, ...], float]]:
        """Return the largest components above the floor, with their variances."""
        found: dict[tuple[int, ...], float] = {
            (i,): variance for i, variance in enumerate(self.main)
        }
        found |= {pair: self.pairs[pair] for pair in combinations(self.factors, 2)}
        for order in range(3, len(self.weights) + 1):
            # No component exceeds what any of its inputs has left at this order.
            left = self.by_order[order - 1].copy()
            cut = max([floor, *nlargest(count, found.values())[count - 1 :]])
            for subset in combinations([i for i in np.argsort(-left) if left[i] > cut], order):
                if left[list(subset)].min() > cut:
                    variance = self._by_order(list(subset))[order - 1].max()
                    left[list(subset)] -= variance
                    found[tuple(sorted(map(int, subset)))] = variance
                    cut = max([floor, *nlargest(count, found.values())[count - 1 :]])
        ranked = nlargest(count, found.items(), key=lambda item: item[1])
        return [(subset, float(variance)) for subset, variance in ranked if variance > floor]

    def _by_order(self, group: list[int]) -> Floats:
        """Return `by_order` for the components that lie within the group."""
        table = np.zeros((len(self.weights), len(self.main)))
        table[0, group] = self.main[group]
        table[1:2, group] = self.pairs[np.ix_(group, group)].sum(axis=0)
        active = [i for i in group if i in self.factors]
        if (top := min(len(self.weights), len(active))) > 2:
            higher = _higher_orders([self.factors[i] for i in active], self.coef, top, self.cancels)
            table[2:top, active] = self.weights[2:top, None] ** 2 * higher
        return table


def _split_evenly(by_order: Floats) -> Floats:
    return (1 / np.arange(1, len(by_order) + 1)) @ by_order


def _compress(factor: Floats) -> Floats:
    """Return a factor with the same B Bᵀ, and few columns if its numerical rank is low."""
    for size in (32, 128):
        sketch = factor.T @ np.random.default_rng(0).standard_normal((len(factor), size))
        span, triangle, _ = linalg.qr(sketch, mode="economic", pivoting=True, check_finite=False)
        sizes = np.abs(np.diag(triangle))
        if (rank := np.sum(sizes > 1e-14 * sizes[0])) < size - 8:
            return factor @ span[:, :rank]
    return (
        np.transpose(np.linalg.qr(factor.T, mode="r"))
        if factor.shape[1] > 2 * len(factor)
        else factor
    )


def _tiles(coef: Floats) -> Iterator[tuple[slice, slice, Floats]]:
    """Yield the blocks of a triangle, each with its rows' coefficients, doubled if mirrored."""
    blocks = [slice(start, start + _TILE) for start in range(0, len(coef), _TILE)]
    for rows, columns in combinations_with_replacement(blocks, 2):
        yield rows, columns, coef[rows, None] * (1 if rows == columns else 2)


def _pairs(factors: list[Floats], coef: Floats) -> Floats:
    """Return αᵀ(Γᵢ ∘ Γⱼ)α for i < j."""
    spreads = np.zeros((len(factors), len(factors)))
    for rows, columns, left in _tiles(coef):
        grams = np.array([(factor[rows] @ factor[columns].T).ravel() for factor in factors])
        spreads += (grams * (left * coef[columns]).ravel()) @ grams.T
    return np.triu(spreads, 1).clip(0)


def _pairs_as_squares(factors: list[Floats], coef: Floats) -> Floats:
    spreads = np.zeros((len(factors), len(factors)))
    for i, j in combinations(range(len(factors)), 2):
        spreads[i, j] = np.square((factors[i].T * coef) @ factors[j]).sum()
    return spreads


def _higher_orders(factors: list[Floats], coef: Floats, top: int, cancels: bool) -> Floats:
    """Return Σ αᵀ(∘Γ)α over the sets that contain each input, for orders 3 to `top`."""
    sliced = [Sliced.of(factor) for factor in factors] if cancels else []
    parts: list[list[list[float]]] = [[[] for _ in factors] for _ in range(top - 2)]
    for rows, columns, left in _tiles(coef):
        grams: list[Any] = [factor.gram(rows, columns) for factor in sliced]
        grams = grams or [factor[rows] @ factor[columns].T for factor in factors]
        outer: Any = Double(left) * Double(coef[columns]) if cancels else left * coef[columns]
        sums: list[Any] = []
        for gram in grams:
            sums = extend_products(sums, gram, top - 1)
        sums = [outer * products for products in sums]
        for i, gram in enumerate(grams):
            # The r-way products with input i are Γᵢ times the (r − 1)-way products without it.
            containing = outer * gram
            for r, products in enumerate(sums, start=2):
                containing = gram * (products - containing)
                if r > 2:
                    parts[r - 3][i] += containing.partial_sums() if cancels else [containing.sum()]
    return np.array([[max(fsum(own), 0.0) for own in order] for order in parts])
