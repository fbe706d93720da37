"""The variances of a fitted model's components, by integration over one input at a time.

With Γᵢ the means of the products of input i's functions, a component with the coefficients c has
the variance cᵀ(∘Γᵢ)c. That holds for an expansion and for a kernel sum alike. But a close fit has
huge dual coefficients, on which the form cancels, so such a kernel sum is first expanded.
"""

from collections.abc import Iterator, Mapping
from heapq import nlargest
from itertools import combinations, combinations_with_replacement

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import linalg

from .._typing import Floats, Indices
from ._expansion import Products
from ._features import NO_INPUT
from ._growth import grow_products
from ._kernel_sum import KernelSum
from ._surrogate import Surrogate
from ._symmetric import extend_products

_TILE = 96
# Of one term of a quadratic form, with a margin; and the error allowed in an index.
_ROUND_OFF, _TOLERANCE = 1e-14, 1e-7
# In standard deviations of the main effects: a coefficient whose square cannot show in an index.
_FLOOR = 1e-6


class Variances:
    """The variances of a surrogate's components, in the square of the unit given.

    Entry (r, i) of `by_order` sums the components of order r + 1 that contain input i.
    """

    def __init__(self, surrogate: Surrogate, unit: float) -> None:
        self.n_orders, n_inputs = len(surrogate.kernel.order_weights), len(surrogate.kernel.inputs)
        roots = {i: basis.gram_root() for i, basis in surrogate.features.bases.items()}
        expansion, self._forms = surrogate.expansion, None
        self._listed = _components(expansion.products, expansion.coef / unit, roots)
        if surrogate.kernel_sum is not None:
            forms = _QuadraticForms(surrogate.kernel_sum, roots, unit)
            if listed := forms.expanded(sum(self._listed.values())):
                self._listed |= listed
            else:
                self._forms = forms

        self.main, self.pairs = np.zeros(n_inputs), np.zeros((n_inputs, n_inputs))
        if self._forms:
            self._listed |= self._forms.pairs()
        for subset, variance in self._listed.items():
            if len(subset) == 1:
                self.main[subset] = variance
            elif len(subset) == 2:
                self.pairs[subset] = self.pairs[subset[::-1]] = variance
        self.by_order = self._by_order(list(range(n_inputs)))
        self.total = float(self.shapley().sum())

    def shapley(self) -> Floats:
        """Return each input's part, when every component is split evenly."""
        return _split_evenly(self.by_order)

    def closed(self, group: list[int]) -> float:
        """Return the sum of the components that lie within the group."""
        return float(_split_evenly(self._by_order(group)).sum())

    def largest(self, count: int, floor: float) -> list[tuple[tuple[int, ...], float]]:
        """Return the largest components above the floor, with their variances."""
        found = dict(self._listed)
        for order in range(3, self.n_orders + 1) if self._forms else ():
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
        table, members = np.zeros((self.n_orders, len(self.main))), set(group)
        for subset, variance in self._listed.items():
            if members.issuperset(subset):
                table[len(subset) - 1, subset] += variance
        for position, higher in self._forms.higher_orders(group) if self._forms else ():
            table[2 : 2 + len(higher), position] = higher
        return table


def _split_evenly(by_order: Floats) -> Floats:
    return (1 / np.arange(1, len(by_order) + 1)) @ by_order


def _subsets(products: Products) -> Iterator[tuple[tuple[int, ...], Indices]]:
    """Yield each set of inputs, in ascending order, with the products that have it."""
    sets, labels = np.unique(np.sort(products.inputs, axis=1), axis=0, return_inverse=True)
    members = np.split(np.argsort(labels.ravel()), np.bincount(labels.ravel()).cumsum())
    for inputs, own in zip(sets, members, strict=False):
        yield tuple(inputs[inputs != NO_INPUT].tolist()), own


def _components(
    products: Products, coef: Floats, roots: Mapping[int, Floats]
) -> dict[tuple[int, ...], float]:
    """Return the variance of each component of an expansion."""
    variances: dict[tuple[int, ...], float] = {}
    interacting = set(products.inputs[products.orders > 1].ravel().tolist()) - {NO_INPUT}
    grams = {i: roots[i][:-1] @ roots[i][:-1].T for i in interacting}
    for subset, own in _subsets(products):
        inputs, degrees = products.take(own)
        if len(subset) == 1:
            values = coef[own] @ roots[subset[0]][degrees[inputs != NO_INPUT]]
            variances[subset] = float(values @ values)
            continue
        form = np.ones((len(own), len(own)))
        for i in subset:
            form *= grams[i][np.ix_(*[degrees[inputs == i]] * 2)]
        variances[subset] = max(float(coef[own] @ form @ coef[own]), 0.0)
    return variances


class _QuadraticForms:
    """The interactions of a kernel sum, through factors Γᵢ = BᵢBᵢᵀ with a row for each centre."""

    def __init__(self, kernel_sum: KernelSum, roots: Mapping[int, Floats], unit: float) -> None:
        self.coef, self.weights = kernel_sum.coef / unit, kernel_sum.order_weights
        self.factors = {i: _thinned(kernel_sum.load(i, roots[i])) for i in kernel_sum.loadings}

    def expanded(self, main_variance: float) -> dict[tuple[int, ...], float]:
        """Return the variances as sums of squared coefficients, if the forms would cancel."""
        diagonal = sum(np.square(factor).sum(axis=1) for factor in self.factors.values())
        terms = self.coef**2 * polyval(diagonal, np.r_[0, self.weights**2])
        if _ROUND_OFF * terms.sum() <= _TOLERANCE * main_variance:
            return {}
        grown = grow_products(self.factors, self.weights, self.coef, _FLOOR * main_variance**0.5)
        subsets = _subsets(grown.products) if grown else ()
        return {subset: float(np.square(grown.coef[own]).sum()) for subset, own in subsets if grown}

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
            for own, gram in zip(forms, grams, strict=True):
                # The r-way products with input i are Γᵢ times the (r − 1)-way products without it.
                containing = outer * gram
                for order, products in enumerate(sums, start=2):
                    containing = gram * (products - containing)
                    own[order] += containing.sum()
        return list(zip(active, forms[:, 3:].clip(0) * self.weights[2:top] ** 2, strict=True))

    def _tiles(self, positions: list[int]) -> Iterator[tuple[list[Floats], Floats]]:
        """Yield the blocks of a triangle of each Γᵢ, and of ββᵀ, doubled where it is mirrored."""
        blocks = [slice(start, start + _TILE) for start in range(0, len(self.coef), _TILE)]
        for rows, columns in combinations_with_replacement(blocks, 2):
            grams: list[Floats] = [
                self.factors[i][rows] @ self.factors[i][columns].T for i in positions
            ]
            yield grams, np.outer(self.coef[rows], self.coef[columns]) * (1 + (rows != columns))


def _thinned(factor: Floats) -> Floats:
    """Return a factor with the same B Bᵀ, and few columns if its numerical rank is low."""
    for size in (32, 128):
        sketch = factor.T @ np.random.default_rng(0).standard_normal((len(factor), size))
        span, triangle, _ = linalg.qr(sketch, mode="economic", pivoting=True, check_finite=False)
        sizes = np.abs(np.diag(triangle))
        if (rank := np.sum(sizes > 1e-14 * sizes[0])) < size - 8:
            return factor @ span[:, : max(rank, 1)]
    return (
        np.transpose(np.linalg.qr(factor.T, mode="r"))
        if factor.shape[1] > 2 * len(factor)
        else factor
    )
