"""The products of eigenfunctions that hold most of a kernel, which can then stand in for it.

Under the distribution of its rows, each input's kernel is Σⱼ ψⱼ(x) ψⱼ(z), where the ψⱼ are
orthogonal and their variances fall. The full kernel is then a sum over products of them, and the
prior variance of a product is wᵣ times the variances of its factors.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._arrays import Floats
from .._inputs import Measure
from ._basis import Basis, Features, range_values
from ._expansion import Products
from ._full_kernel import FullKernel
from ._kernel_sum import KernelSum
from ._symmetric import symmetric_sums
from ._terms import MAIN, SHARED, InputTerms

# Eigenfunctions are found on _LEAST_KNOTS knots. The knots are quadrupled, up to _MOST_KNOTS, while
# the functions in use number more than _CROWDED × the knots.
_LEAST_KNOTS, _MOST_KNOTS, _CROWDED = 40, 1000, 0.6
_LEAST_CELLS, _N_CHECKS = 256, 64
# The number of evenly spaced values of an input on which `TabulatedKernel` works.
_N_KNOTS = 160


class Eigenfunctions(NamedTuple):
    """The leading eigenfunctions of a mixture of an input's two kernels, by Nyström's method."""

    knots: Floats
    variances: Floats
    loads: Floats
    """Of shape (n_knots, n_functions): ψ(x) is the mixture between x and the knots, times this."""

    @classmethod
    def of(cls, terms: InputTerms, mixture: Floats, knots: Floats, mass: Floats) -> Eigenfunctions:
        root = np.sqrt(mass)[:, None]
        matrix = np.tensordot(mixture, terms.against(knots)(knots), 1) * root * root.T
        variances, vectors = linalg.eigh(matrix, driver="evd", overwrite_a=True, check_finite=False)
        kept = np.flatnonzero(variances > 1e-14 * variances[-1])[::-1]
        return cls(knots, variances[kept], root * vectors[:, kept] / np.sqrt(variances[kept]))

    def first(self, count: int) -> Eigenfunctions:
        """Return this many of the functions."""
        return Eigenfunctions(self.knots, self.variances[:count], self.loads[:, :count])


def mixtures(kernel: FullKernel) -> Floats:
    """Return the (shared, main) kernels' weights: row 0 for interactions, 1 for main effects."""
    return np.array([[1, 0], [kernel.order_weights[0], 1]])


def joined_basis(
    terms: InputTerms, spectra: Sequence[Eigenfunctions], weights: Floats, faint: float
) -> Basis:
    """Return the functions for interactions, followed by those for the main effect.

    The table's squared errors sum to less than `faint` plus, for each spectrum, its smallest
    variance times its number of functions. That allows more error for a rough kernel.
    """
    knots, places = np.unique(np.concatenate([s.knots for s in spectra]), return_inverse=True)
    loads, by_role = [], np.split(places, [len(spectra[SHARED].knots)])
    for spectrum, mixture, rows in zip(spectra, weights, by_role, strict=True):
        loads.append(np.zeros((2, len(knots), len(spectrum.variances))))
        loads[-1][:, rows] = mixture[:, None, None] * spectrum.loads
    basis = Basis(terms, knots, np.dstack(loads))
    x, mass = terms.coarse(terms.measure, _N_CHECKS).with_missing()
    allowed = faint + sum(s.variances[-1:].sum() * len(s.variances) for s in spectra)
    n_cells = max(_LEAST_CELLS, 2 * max(len(spectrum.knots) for spectrum in spectra))
    return basis.tabulated(x, basis.sums(x), np.sqrt(mass / allowed)[:, None], n_cells)


class Truncation:
    """At most `size` products, none with a prior variance below `faint`.

    `measures` are the distributions of the rows, by the position of the input.
    """

    def __init__(
        self, kernel: FullKernel, measures: Sequence[Measure], size: int, faint: float
    ) -> None:
        self.kernel, self._measures = kernel, measures
        # An input gets at most size / min(n_inputs, 6) knots, within the limits on knots.
        share = size / np.clip(len(kernel.working), 1, 6)
        max_knots = int(np.clip(share, _LEAST_KNOTS, _MOST_KNOTS))
        n_knots = {(i, role): _LEAST_KNOTS for i in kernel.working for role in (SHARED, MAIN)}
        spectra: dict[tuple[int, int], Eigenfunctions] = {}
        crowded = list(n_knots)
        while True:
            spectra |= {key: self._spectrum(*key, n_knots[key]) for key in crowded}
            variances = [{i: spectra[i, role].variances for i in kernel.working} for role in (0, 1)]
            products, self.variances = _strongest(variances, kernel.order_weights, size, faint)
            roles = products.take(products.orders > 1), products.take(products.orders == 1)
            used = {(i, role): roles[role].n_used(i) for i, role in n_knots}
            crowded = [
                (i, role)
                for (i, role), count in n_knots.items()
                if count < max_knots
                and len(spectra[i, role].knots) < len(measures[i].nodes)
                and used[i, role] > _CROWDED * len(spectra[i, role].knots)
            ]
            if not crowded:
                break
            n_knots |= {key: min(4 * n_knots[key], max_knots) for key in crowded}

        self.spectra = {
            i: [spectra[i, role].first(used[i, role]) for role in (SHARED, MAIN)]
            for i in kernel.working
            if used[i, SHARED] + used[i, MAIN]
        }
        join = partial(joined_basis, weights=mixtures(kernel), faint=faint)
        self.features = Features({i: join(kernel.inputs[i], s) for i, s in self.spectra.items()})
        for row in np.flatnonzero(products.orders == 1):
            products.degrees[row, 0] += used[products.inputs[row, 0], SHARED]
        self.products, self.is_complete = products, len(self.variances) < size

    def _spectrum(self, position: int, role: int, n_knots: int) -> Eigenfunctions:
        terms, measure = self.kernel.inputs[position], self._measures[position]
        if role == SHARED and not (terms.interacts and self.kernel.order_weights[1:].any()):
            return Eigenfunctions(np.empty(0), np.empty(0), np.empty((0, 0)))
        knots, mass = terms.coarse(measure, n_knots).with_missing()
        return Eigenfunctions.of(terms, mixtures(self.kernel)[role], knots, mass)


def _strongest(
    variances: list[dict[int, Floats]], order_weights: Floats, size: int, faint: float
) -> tuple[Products, Floats]:
    """Return the products of greatest prior variance, by order, and those variances.

    A strong product is one of the strongest of the order below, times a weaker function.
    """
    mains, main_vars = _ranked(variances[MAIN], size)
    factors, factor_vars = _ranked(variances[SHARED], size)
    parts, found = [mains], [main_vars]
    level, level_vars, last = factors, factor_vars, np.arange(len(factor_vars))
    for order in range(2, len(order_weights) + 1):
        so_far = np.sort(np.concatenate(found))[::-1]
        floor = so_far[size - 1 :].max(initial=faint)
        # The largest prior variance at each order from here up, per unit of a product's variance
        later = order_weights[order - 1 :]
        gains = later * factor_vars.max(initial=0) ** np.arange(len(later))
        least = floor / (gains.max() or 1e-300)
        n_factors = int(np.sum(factor_vars * level_vars.max(initial=0) > least))
        candidates = level_vars[:, None] * factor_vars[:n_factors]
        parents, chosen = np.nonzero((candidates > least) & (last[:, None] < np.arange(n_factors)))
        is_new = (level.inputs[parents] != factors.inputs[chosen]).all(axis=1)
        parents, chosen = parents[is_new], chosen[is_new]
        best = _largest(candidates[parents, chosen], size)
        parents, last = parents[best], chosen[best]
        level_vars = candidates[parents, last]
        level = Products(*map(np.hstack, zip(level.take(parents), factors.take(last), strict=True)))
        parts.append(level)
        found.append(order_weights[order - 1] * level_vars)
    strengths = np.concatenate(found)
    kept = np.sort(_largest(strengths, min(size, int(np.sum(strengths > faint)))))
    return Products.stacked(parts).take(kept), strengths[kept]


def _ranked(variances: dict[int, Floats], size: int) -> tuple[Products, Floats]:
    """Return the strongest functions of all inputs, as products of one factor."""
    inputs = np.repeat(list(variances), [len(v) for v in variances.values()])
    degrees = np.concatenate([[], *(np.arange(len(v)) for v in variances.values())])
    strengths = np.concatenate([[], *variances.values()])
    best = _largest(strengths, size)
    return Products.single(inputs[best], degrees[best]), strengths[best]


def _largest(values: Floats, count: int) -> np.ndarray:
    """Return the positions of the largest values, in descending order."""
    if len(values) <= count:
        return np.argsort(-values, kind="stable")
    chosen = np.sort(np.argpartition(-values, count)[:count])
    return chosen[np.argsort(-values[chosen], kind="stable")]


class TabulatedKernel:
    """The kernel against fixed centres, from tables of the eigenfunctions above `faint`.

    The kernel between x and itself comes from the same functions as that between x and a centre, so
    the small difference that a posterior variance takes between them is not lost.
    """

    def __init__(self, kernel: FullKernel, centres: Floats, faint: float) -> None:
        bases, self._shared, loadings = {}, {}, {}
        mains = []
        for i in kernel.working:
            terms = kernel.inputs[i]
            knots = range_values(terms, _N_KNOTS, centres[:, i])
            mass = np.full(len(knots), 1 / len(knots))
            spectra = [Eigenfunctions.of(terms, mix, knots, mass) for mix in mixtures(kernel)]
            spectra = [s.first(int(np.sum(s.variances > faint))) for s in spectra]
            if len(kernel.order_weights) == 1:
                spectra[SHARED] = spectra[SHARED].first(0)
            if n_shared := len(spectra[SHARED].variances):
                self._shared[i] = n_shared
            if n_shared + len(spectra[MAIN].variances):
                bases[i] = joined_basis(terms, spectra, mixtures(kernel), faint)
                values = bases[i].sums(centres[:, i])
                loadings[i] = np.ascontiguousarray(values[:, :n_shared])
                mains.append(values[:, n_shared:])
        self.features, self._main_loadings = Features(bases), np.hstack([centres[:, :0], *mains])
        rows = np.arange(self.features.size)
        main_rows = [rows[self.features.span(i)][self._shared.get(i, 0) :] for i in bases]
        self._main_rows = np.concatenate([rows[:0], *main_rows])
        loadings = {i: loadings[i] for i in self._shared}
        weights = kernel.interaction_weights
        diagonals = (np.einsum("nj,nj->n", loading, loading) for loading in loadings.values())
        sizes = weights * symmetric_sums(diagonals, len(weights), (len(centres),)).mean(axis=1)
        weights[np.cumsum(sizes[::-1])[::-1] < faint] = 0
        self._interactions = KernelSum(self.features, loadings, weights, np.ones(len(centres)))

    def __call__(self, X: Floats) -> tuple[Floats, Floats]:
        """Return K between the centres and the rows, and between each row and itself.

        The diagonal is NaN at rows beyond the tables, where the eigenfunctions no longer span K.
        """
        values, is_beyond = self.features.with_reach(X)
        mains, weights = values[self._main_rows], self._interactions.order_weights
        cross = self._interactions.matrix(values)
        cross += self._main_loadings @ mains
        shared = (values[self.features.span(i)][:count] for i, count in self._shared.items())
        diagonals = (np.einsum("jn,jn->n", block, block) for block in shared)
        interactions = weights @ symmetric_sums(diagonals, len(weights), (len(X),))
        diagonal = interactions + np.einsum("jn,jn->n", mains, mains)
        return cross, np.where(is_beyond.any(axis=0), np.nan, diagonal)
