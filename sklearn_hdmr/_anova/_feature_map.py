"""Explicit features Φ(x) for which Φ(x)·Φ(z) stands in for the kernel, on a table of many rows.

The main effects are always eigenfunctions. The interactions are products of eigenfunctions, or,
where correlated inputs leave most of those off the data, kernels at landmark rows (Nyström's
method).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from .._arrays import Floats
from .._solver import Block, Landmarks
from ._basis import Features, row_blocks
from ._eigenfunctions import Truncation
from ._expansion import Products, multiplied
from ._full_kernel import FullKernel
from ._kernel_sum import KernelSum
from ._surrogate import Surrogate
from ._terms import SHARED

# The rows whose features are made at once: enough for BLAS to be fast, in bounded memory.
_BLOCK_ROWS = 1024
# A landmark is dropped if its residual variance is below this share of the kernel, or round-off.
_REDUNDANT = 1e-10


@dataclass
class FeatureMap:
    """The features are the products, then the whitened kernels at any landmarks, then 1."""

    kernel: FullKernel
    features: Features
    products: Products
    n_shared: dict[int, int]
    """For each input, the number of its leading functions that serve interactions."""
    landmarks: Floats | None = None
    """Rows of X."""

    @classmethod
    def of(cls, truncation: Truncation) -> FeatureMap:
        """Return the map of all the products."""
        n_shared = {i: len(pair[SHARED].variances) for i, pair in truncation.spectra.items()}
        return cls(truncation.kernel, truncation.features, truncation.products, n_shared)

    def with_landmarks(self, candidates: Floats, dtype: DTypeLike) -> FeatureMap:
        """Return the map in which these rows, less the redundant ones, carry the interactions."""
        mains = replace(self, products=self.products.take(self.products.orders == 1))
        gram = replace(mains, landmarks=candidates)._among_landmarks()
        redundant = max(8 * float(np.finfo(dtype).eps), _REDUNDANT)
        found = Landmarks.of(gram, redundant * float(gram.diagonal().mean()))
        chosen = replace(mains, landmarks=candidates[found.chosen])
        chosen._root = found.root
        return chosen

    @property
    def size(self) -> int:
        """The number of features."""
        n_landmarks = 0 if self.landmarks is None else len(self.landmarks)
        return len(self.products.inputs) + n_landmarks + 1

    def blocks(self, X: Floats, dtype: DTypeLike, subset: Sequence[int] = ()) -> Iterator[Block]:
        """Yield the features of all rows, or their part in the component on `subset`."""
        parents, parent_of, last = self.products.by_parent(self.features)
        scales = self._scales * (self.products.within(subset) if subset else 1)
        scales = scales.astype(dtype)[:, None]
        if self.landmarks is not None:
            kernel_sum = self._kernel_sum(dtype)
            if subset:
                kernel_sum = kernel_sum.component(self.features, subset)
            whitening = self._whitening.astype(dtype, order="F", copy=False)
            whiten = linalg.get_blas_funcs("trmm", [whitening])
        for start in range(0, len(X), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            values = self._values(X[rows], dtype)
            block = np.empty((self.size, values.shape[1]), dtype)
            products, kernels = block[: len(last)], block[len(last) : -1]
            multiplied(values, parents).take(parent_of, axis=0, out=products, mode="clip")
            products *= values.take(last, axis=0)
            products *= scales
            if self.landmarks is not None:
                kernel_sum.matrix(values, out=kernels)
                whiten(1.0, whitening, kernels.T, side=1, lower=1, trans_a=1, overwrite_b=1)
            block[-1] = not subset
            yield Block(rows, block)

    def surrogate(self, coef: Floats) -> Surrogate:
        """Return the function that has these weights on the features, less the constant."""
        n_products, is_main = len(self._scales), self.products.orders == 1
        scaled, bases = coef[:n_products] * self._scales, {}
        for i, basis in self.features.bases.items():
            is_input_main, n_shared = is_main & (self.products.inputs[:, 0] == i), self.n_shared[i]
            combinations = np.eye(basis.size, n_shared + 1)
            combinations[:, -1] = 0
            combinations[self.products.degrees[is_input_main, 0], -1] = scaled[is_input_main]
            bases[i] = basis.combined(combinations)
        features = Features(bases)
        if self.landmarks is None:
            interactions = self.products.take(~is_main)
            return Surrogate.on_products(self.kernel, features, interactions, scaled[~is_main])
        dual = linalg.solve_triangular(self._root, coef[n_products:-1], lower=True, trans="T")
        return Surrogate.on_centres(self.kernel, features, self._kernel_sum(float).loadings, dual)

    def to_state(self) -> dict[str, Any]:
        """Return what the kernel does not determine, as plain data."""
        shared, products = list(self.n_shared.items()), list(self.products)
        bases = self.features.to_state()
        return {"bases": bases, "products": products, "shared": shared, "landmarks": self.landmarks}

    @classmethod
    def from_state(cls, kernel: FullKernel, state: dict[str, Any]) -> FeatureMap:
        """Undo `to_state`."""
        features = Features.from_state(kernel.inputs, state["bases"])
        products = Products(*state["products"])
        return cls(kernel, features, products, dict(state["shared"]), state["landmarks"])

    @cached_property
    def _scales(self) -> Floats:
        """The square root of each product's order weight. w₁ is already in the main functions."""
        return np.sqrt(np.r_[1, self.kernel.order_weights[1:]])[self.products.orders - 1]

    @cached_property
    def _root(self) -> Floats:
        return linalg.cholesky(self._among_landmarks(), lower=True, check_finite=False)

    @cached_property
    def _whitening(self) -> Floats:
        return linalg.lapack.dtrtri(self._root, lower=True)[0]

    @cached_property
    def _at_landmarks(self) -> Floats:
        assert self.landmarks is not None
        return self._values(self.landmarks, float)

    def _among_landmarks(self) -> Floats:
        return self._kernel_sum(float).matrix(self._at_landmarks)

    def _kernel_sum(self, dtype: DTypeLike) -> KernelSum:
        values, weights = self._at_landmarks, self.kernel.interaction_weights
        loadings = {
            i: values[self.features.span(i)][:count].T.astype(dtype, order="C")
            for i, count in self.n_shared.items()
            if count
        }
        return KernelSum(self.features, loadings, weights, np.ones(values.shape[1]))

    def _values(self, X: Floats, dtype: DTypeLike) -> Floats:
        values = np.empty((self.features.size, len(X)), dtype)
        for rows in row_blocks(len(X), 2 * self.features.size):
            values[:, rows] = self.features(X[rows])
        return values
