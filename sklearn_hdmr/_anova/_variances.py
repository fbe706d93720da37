"""The variances of a fitted model's components, by integration over one input at a time.

With Γᵢ the means of the products of input i's functions, two components on the same inputs, with
the coefficients b and c, have the covariance bᵀ(∘Γᵢ)c. Under another distribution, each function is
its mean plus a centred function, and the products are multiplied out first.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from heapq import nlargest
from itertools import combinations, combinations_with_replacement

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import linalg

from .._arrays import Floats, Indices, memory_blocks
from .._inputs import Measure
from ._basis import NO_INPUT
from ._expansion import Products
from ._growth import grow_products
from ._kernel_sum import KernelSum
from ._sampled_variances import LEAST_SHARE, SampledVariances
from ._surrogate import Mixture
from ._symmetric import extend_products

type _Subset = tuple[int, ...]
# The centres on a side of a tile, so that the tiles of all inputs stay in cache.
_TILE = 96
# The relative round-off of one term of a form, with a margin; the error allowed in a Sobol index.
_ROUND_OFF, _TOLERANCE = 1e-14, 1e-7
# Coefficients below this, in standard deviations of the main effects, cannot show in an index.
_FLOOR = 1e-6
# The sizes of the random sketches that find a factor's range, and the oversampling: a rank is
# accepted only if it leaves more than _SPARE directions unused.
_SKETCHES, _SPARE = (32, 128), 8


class Variances:
    """The variances of a mixture's components, with a last axis of outputs, each in its unit.

    The inputs in `changed` have other measures than in the fit. If there are any, no mode may have
    a kernel sum. A mode that shares an output with another mode may never have one.
    """

    def __init__(
        self, mixture: Mixture, measures: Sequence[Measure], changed: Collection[int], units: Floats
    ) -> None:
        self._shape = mixture.n_orders, len(measures), len(units)
        # Each mode is scaled before it is squared, since an extreme y would overflow.
        scales = np.abs(mixture.loadings / units).max(axis=1)
        loadings = mixture.loadings / units / scales[:, None]
        roots, terms = [], []
        for mode, scale in zip(mixture.modes, scales, strict=True):
            means, mode_roots = {}, {}
            for i, basis in mode.features.bases.items():
                nodes, mass = measures[i].with_missing()
                values = basis(nodes)
                if i in changed:
                    means[i] = mass @ values
                mode_roots[i] = (values - means.get(i, 0)).T * np.sqrt(mass)
            roots.append(mode_roots)
            terms.append(_centred(mode.expansion.products, scale * mode.expansion.coef, means))
        components = _components(terms, roots, loadings)
        self._listed = defaultdict(lambda: np.zeros(len(units)), components)

        self._forms: list[tuple[QuadraticForms, Floats]] = []
        mains = sum(self._listed.values(), np.zeros(len(units)))
        for k, (mode, loading) in enumerate(zip(mixture.modes, loadings, strict=True)):
            if mode.kernel_sum is not None:
                forms = QuadraticForms(mode.kernel_sum, roots[k], 1 / scales[k])
                if not (listed := forms.expanded(mains[np.abs(loading).argmax()])):
                    listed = forms.pairs()
                    self._forms.append((forms, loading**2))
                for subset, variance in listed.items():
                    self._listed[subset] += variance * loading**2

        self._table = self._by_order(range(len(measures)))
        self.main, self.containing = self._table[0], self._table.sum(axis=0)
        self.shapley = _split_evenly(self._table)
        self.total = self.shapley.sum(axis=0)

    @property
    def pairs(self) -> Floats:
        """The variance of each pair's interaction."""
        pairs = np.zeros((self._shape[1], *self._shape[1:]))
        for subset, variance in self._listed.items():
            if len(subset) == 2:
                pairs[subset] = pairs[subset[::-1]] = variance
        return pairs

    def closed(self, group: Collection[int]) -> Floats:
        """Return the sum of the components that lie within the group."""
        return _split_evenly(self._by_order(group)).sum(axis=0)

    def largest(self, count: int, weights: Floats) -> list[tuple[_Subset, Floats]]:
        """Return the largest components by weighted sum over the outputs, if above LEAST_SHARE."""
        found = dict(self._listed)
        sizes = {subset: float(variance @ weights) for subset, variance in found.items()}

        def least_listed() -> float:
            return max([LEAST_SHARE, *nlargest(count, sizes.values())[count - 1 :]])

        for order in range(3, self._shape[0] + 1) if self._forms else ():
            # No component exceeds what any of its inputs has left at this order.
            left = self._table[order - 1] @ weights
            cut = least_listed()
            for subset in combinations([i for i in np.argsort(-left) if left[i] > cut], order):
                if left[list(subset)].min() > cut:
                    subset = tuple(sorted(map(int, subset)))
                    found[subset] = self._by_order(subset)[order - 1].max(axis=0)
                    sizes[subset] = float(found[subset] @ weights)
                    left[list(subset)] -= sizes[subset]
                    cut = least_listed()
        ranked = nlargest(count, sizes, key=sizes.__getitem__)
        return [(subset, found[subset]) for subset in ranked if sizes[subset] > LEAST_SHARE]

    def _by_order(self, group: Collection[int]) -> Floats:
        """Return at (r, i) the sum of the group's components of order r + 1 that hold input i."""
        table, members = np.zeros(self._shape), set(group)
        for subset, variance in self._listed.items():
            if members.issuperset(subset):
                table[len(subset) - 1, subset] += variance
        for forms, shares in self._forms:
            for position, higher in forms.higher_orders(list(group)):
                table[2 : 2 + len(higher), position] += np.outer(higher, shares)
        return table


type AnyVariances = Variances | SampledVariances


def variances_of(
    mixture: Mixture, measures: Sequence[Measure], changed: Collection[int], units: Floats
) -> AnyVariances:
    """Return the variances of a mixture: exactly, wherever that is possible."""
    is_shared = np.count_nonzero(mixture.loadings, axis=0) > 1
    for mode, loadings in zip(mixture.modes, mixture.loadings, strict=True):
        if mode.kernel_sum and (changed or loadings[is_shared].any()):
            return SampledVariances(mixture, measures, units)
    return Variances(mixture, measures, changed, units)


def _split_evenly(by_order: Floats) -> Floats:
    return np.tensordot(1 / np.arange(1, len(by_order) + 1), by_order, 1)


def _centred(
    products: Products, coef: Floats, means: Mapping[int, Floats]
) -> tuple[Products, Floats]:
    """Rewrite the sum, less its constant, in terms of the functions minus their `means`."""
    for position, input_means in means.items():
        rows, places = (products.inputs == position).nonzero()
        shorter, factor = products.take(rows), (np.arange(len(rows)), places)
        coef = np.r_[coef, coef[rows] * input_means[shorter.degrees[factor]]]
        shorter.inputs[factor], shorter.degrees[factor] = NO_INPUT, 0
        inputs, degrees = Products.stacked([products, shorter])
        ranking = np.argsort(inputs, axis=1)
        keys = np.hstack([np.take_along_axis(a, ranking, axis=1) for a in (inputs, degrees)])
        keys, labels = np.unique(keys, axis=0, return_inverse=True)
        products = Products(*np.hsplit(keys, 2))
        coef = np.bincount(labels.ravel(), coef).astype(float)
    return products.take(products.orders > 0), coef[products.orders > 0]


def _components(
    terms: list[tuple[Products, Floats]], roots: list[dict[int, Floats]], loadings: Floats
) -> dict[_Subset, Floats]:
    """Return the variance of each component of a mixture of expansions. Γᵢ is root × rootᵀ."""
    parts: dict[_Subset, dict[int, tuple[list[Indices], Floats]]] = defaultdict(dict)
    for k, (products, coef) in enumerate(terms):
        for subset, rows in products.by_subset():
            inputs, degrees = products.take(rows)
            parts[subset][k] = [degrees[inputs == i] for i in subset], coef[rows]
    are_mixed = np.abs(loadings) @ np.abs(loadings).T > 0

    @cache
    def gram(i: int, first: int, second: int) -> Floats:
        return roots[first][i] @ roots[second][i].T

    variances = {}
    for subset, by_mode in parts.items():
        modes = list(by_mode)
        if len(subset) == 1:
            values = np.array([c @ roots[k][subset[0]][d[0]] for k, (d, c) in by_mode.items()])
            covariance = values @ values.T
        else:
            covariance = np.zeros((len(modes), len(modes)))
            for a, b in np.argwhere(np.triu(are_mixed[np.ix_(modes, modes)])):
                grams = [gram(i, modes[a], modes[b]) for i in subset]
                form = _form(grams, *by_mode[modes[a]], *by_mode[modes[b]])
                covariance[a, b] = covariance[b, a] = form
        mixed = np.einsum("kt,kt->t", covariance @ loadings[modes], loadings[modes])
        variances[subset] = np.maximum(mixed, 0)
    return variances


def _form(
    grams: list[Floats], rows: list[Indices], left: Floats, columns: list[Indices], right: Floats
) -> float:
    """Return leftᵀ(∘Γᵢ)right, for terms whose function indices are `rows` and `columns`."""
    total = 0.0
    for block in memory_blocks(len(left), len(right), 2**20):
        form = np.outer(left[block], right)
        for gram, row, column in zip(grams, rows, columns, strict=True):
            form *= gram[row[block]][:, column]
        total += form.sum()
    return total


class QuadraticForms:
    """The interactions of a kernel sum, through factors Γᵢ = BᵢBᵢᵀ with a row for each centre.

    A close fit has huge dual coefficients, on which the forms cancel, so it is first expanded.
    """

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
