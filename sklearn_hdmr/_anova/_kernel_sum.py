"""The interactions of a rough fit, as a sum of kernels: f(x) = Σₙ βₙ Σᵣ wᵣ eᵣ(k₁(x₁, zₙ), …).

Each kᵢ(xᵢ, zₙ) is linear in the features of input i, with the loadings of centre n.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Floats
from ._basis import Features
from ._symmetric import product_gradient, weighted_sum

# The most rows of X in a tile, and the bytes of a tile, of which a few stay in cache.
_TILE_ROWS, _TILE_BYTES = 256, 2**17


@dataclass
class KernelSum:
    """A function of the values of the features, like an `Expansion`."""

    features: Features
    loadings: Mapping[int, Floats | None]
    """By input, of shape (n_centres, n_leading_functions). A raw basis needs none."""
    order_weights: Floats
    coef: Floats

    @property
    def width(self) -> int:
        """The floats that a row of X needs, beside its features."""
        return len(self.coef)

    def matrix(self, values: Floats, out: Floats | None = None) -> Floats:
        """Return the kernel between each centre and each row, in the precision of the values."""
        matrix = np.empty((len(self.coef), values.shape[1]), values.dtype) if out is None else out
        weights = self.order_weights.astype(values.dtype)
        for tile in self._tiles(values):
            matrix[tile] = weighted_sum(self._factors(values, *tile), len(self.loadings), weights)
        return matrix

    def predict(self, values: Floats) -> Floats:
        """Return the sum at each row."""
        return self.coef @ self.matrix(values)

    def effects(self, values: Floats) -> Floats:
        """Return for each basis the sum of the components that contain its input."""
        return self.derivatives(values, values)

    def derivatives(self, values: Floats, slopes: Floats) -> Floats:
        """Return for each basis the sum's derivative along the `slopes` of its features."""
        derivatives = np.zeros((len(self.features.bases), values.shape[1]))
        places = [list(self.features.bases).index(i) for i in self.loadings]
        for centres, rows in self._tiles(values):
            factors = list(self._factors(values, centres, rows))
            changes = factors if slopes is values else list(self._factors(slopes, centres, rows))
            for k, derivative in product_gradient(factors, self.order_weights):
                derivatives[places[k], rows] += self.coef[centres] @ (changes[k] * derivative)
        return derivatives

    def weighted(self, shares: Floats) -> KernelSum:
        """Return the sum in which the components of order r count ``shares[r - 1]`` times."""
        return replace(self, order_weights=self.order_weights * shares)

    def component(self, features: Features, subset: Sequence[int]) -> KernelSum:
        """Return the part on exactly these inputs, as a function of the given `features`."""
        loadings = {i: self.loadings[i] for i in subset if i in self.loadings}
        is_order = np.arange(1, len(self.order_weights) + 1) == len(subset)
        return KernelSum(features, loadings, self.order_weights * is_order, self.coef)

    def load(self, position: int, functions: Floats, centres: slice = slice(None)) -> Floats:
        """Turn an input's functions, along the first axis, into its kernel at the centres."""
        if (loadings := self.loadings[position]) is None:
            return functions[: len(self.coef)][centres]
        return loadings[centres] @ functions[: loadings.shape[1]]

    def _factors(self, values: Floats, centres: slice, rows: slice) -> Iterator[Floats]:
        return (self.load(i, values[self.features.span(i), rows], centres) for i in self.loadings)

    def _tiles(self, values: Floats) -> Iterator[tuple[slice, slice]]:
        n_rows = values.shape[1]
        height = _TILE_BYTES // (values.itemsize * max(min(n_rows, _TILE_ROWS), 1))
        for first in range(0, n_rows, _TILE_ROWS):
            for start in range(0, len(self.coef), height):
                yield slice(start, start + height), slice(first, first + _TILE_ROWS)
