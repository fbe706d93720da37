"""A sparse sum of products of one-input functions: f(x) = Σₜ cₜ Πᵢ ψᵢ,ⱼ₍ₜ,ᵢ₎(xᵢ).

Terms that differ only in their highest function share a parent, the product of the other factors.
So f = Σ parents × (C ψ), where the sparse matrix C has a row for each parent.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._arrays import Floats, Indices, Mask
from ._basis import NO_INPUT, Features


class Products(NamedTuple):
    """Products of basis functions. Both arrays have a row for each, and a column for each factor.

    A product of few factors is padded with NO_INPUT and a degree of 0.
    """

    inputs: Indices
    degrees: Indices
    """The index of the function within its input's basis."""

    @classmethod
    def stacked(cls, parts: Sequence[Products]) -> Products:
        """Return all the products in one list."""
        ends = np.cumsum([0, *(len(part.inputs) for part in parts)])
        shape = ends[-1], max((part.inputs.shape[1] for part in parts), default=1)
        inputs, degrees = np.full(shape, NO_INPUT), np.zeros(shape, dtype=np.intp)
        for start, end, part in zip(ends, ends[1:], parts, strict=False):
            block = slice(start, end), slice(part.inputs.shape[1])
            inputs[block], degrees[block] = part
        return cls(inputs, degrees)

    @classmethod
    def single(cls, inputs: Sequence[int] | Indices, degrees: Sequence[int] | Indices) -> Products:
        """Return products of one factor each."""
        return cls(np.array(inputs, np.intp)[:, None], np.array(degrees, np.intp)[:, None])

    @property
    def orders(self) -> Indices:
        """The number of factors in each product."""
        return (self.inputs != NO_INPUT).sum(axis=1)

    def take(self, chosen: Indices | Mask) -> Products:
        """Return some of the products."""
        return Products(self.inputs[chosen], self.degrees[chosen])

    def within(self, subset: Sequence[int]) -> Mask:
        """Tell which products have exactly these inputs."""
        has_all = np.isin(self.inputs, subset).sum(axis=1) == len(subset)
        return has_all & (self.orders == len(subset))

    def n_used(self, position: int) -> int:
        """Return the highest index in use among an input's functions, plus one."""
        return int(self.degrees[self.inputs == position].max(initial=-1)) + 1

    def by_subset(self) -> Iterator[tuple[tuple[int, ...], Indices]]:
        """Yield each set of inputs, in ascending order, with the products that have it."""
        sets, labels = np.unique(np.sort(self.inputs, axis=1), axis=0, return_inverse=True)
        ranking = np.argsort(labels.ravel(), kind="stable")
        members = np.split(ranking, np.bincount(labels.ravel()).cumsum())
        for inputs, indices in zip(sets, members, strict=False):
            yield tuple(inputs[inputs != NO_INPUT].tolist()), indices

    def by_parent(self, features: Features) -> tuple[Indices, Indices, Indices]:
        """Return the factors of each parent, then each product's parent and its last factor."""
        rows = features.rows(*self)
        ranking = np.argsort(np.where(self.inputs == NO_INPUT, -1, self.degrees), kind="stable")
        rows = np.take_along_axis(rows, ranking, axis=1)
        rows[:, :-1].sort(axis=1)
        if rows.shape[1] == 1:
            rows = np.insert(rows, 0, features.size - 1, axis=1)
        parents, parent_of = np.unique(rows[:, :-1], axis=0, return_inverse=True)
        return parents.T, parent_of.ravel(), rows[:, -1]


def multiplied(values: Floats, factors: Indices) -> Floats:
    """Return the product of the rows of `values` that each column of `factors` lists."""
    product = values.take(factors[0], axis=0)
    for rows in factors[1:]:
        product *= values.take(rows, axis=0)
    return product


class Expansion:
    """Σ coef × products, as a function of the values of the features."""

    def __init__(self, features: Features, products: Products, coef: Floats) -> None:
        self.features, self.products, self.coef = features, products, coef
        self._parents, *places = products.by_parent(features)
        self.width = self._parents.shape[1]
        """The floats that a row of X needs, beside its features."""
        self._matrix = sparse.csr_array((coef, places), (self.width, features.size))

    def predict(self, values: Floats) -> Floats:
        """Return the sum at each row."""
        return np.einsum("pn,pn->n", multiplied(values, self._parents), self._matrix @ values)

    def effects(self, values: Floats) -> Floats:
        """Return for each basis the sum of the terms that contain one of its functions."""
        parents = multiplied(values, self._parents)
        as_last = (self._matrix.T @ parents) * values
        parents *= self._matrix @ values
        in_features, in_parents = self._memberships
        return in_features @ as_last + in_parents @ parents

    def derivatives(self, values: Floats, slopes: Floats) -> Floats:
        """Return for each basis the sum's derivative along the `slopes` of its features."""
        in_features, factors = self._memberships[0], values[self._parents]
        derivatives = in_features @ ((self._matrix.T @ factors.prod(axis=0)) * slopes)
        children = self._matrix @ values
        for place, rows in enumerate(self._parents):
            others = np.delete(factors, place, axis=0).prod(axis=0)
            derivatives += in_features[:, rows] @ (children * others * slopes[rows])
        return derivatives

    def weighted(self, shares: Floats) -> Expansion:
        """Return the sum in which the terms of order r count ``shares[r - 1]`` times."""
        return Expansion(self.features, self.products, self.coef * shares[self.products.orders - 1])

    def component(self, features: Features, subset: Sequence[int]) -> Expansion:
        """Return the part on exactly these inputs, as a function of the given `features`."""
        chosen = self.products.within(subset)
        return Expansion(features, self.products.take(chosen), self.coef[chosen])

    @cached_property
    def _memberships(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Tell which features, and which parents, contain a function of each basis."""
        bases = self.features.bases
        rows = [np.arange(self.features.size)[self.features.span(i)] for i in bases]
        starts = np.cumsum([0, *map(len, rows)])
        in_features = sparse.csr_array(
            (np.ones(starts[-1]), np.concatenate([[], *rows]).astype(np.intp), starts),
            (len(bases), self.features.size),
        )
        return in_features, sum(in_features[:, factor] for factor in self._parents)
