"""The full kernel K = Σ aᵢ + Σ wᵣ eᵣ(k₁, …, k_d), evaluated exactly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import Floats, cache_blocks
from ._symmetric import symmetric_sums
from ._terms import InputTerms

# The floats that a term's mean takes for each row, however few the centres.
_LEAST_WIDTH = 64


@dataclass
class FullKernel:
    """With `subset`, each method gives the part of K on exactly those inputs."""

    inputs: Sequence[InputTerms]
    order_weights: Floats

    @cached_property
    def working(self) -> list[int]:
        """The positions of the inputs that have a term."""
        return [i for i, input_terms in enumerate(self.inputs) if input_terms.terms]

    @property
    def interaction_weights(self) -> Floats:
        """The order weights with none on order 1, for a sum that leaves the main effects out."""
        return np.r_[0, self.order_weights[1:]]

    def matrix(self, X: Floats, Z: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return K between the rows of X and those of Z."""
        kernels = {i: self.inputs[i].against(Z[:, i]) for i in subset or self.working}
        matrix = np.empty((len(X), len(Z)))
        for rows in cache_blocks(len(X), 2 * max(len(Z), _LEAST_WIDTH)):
            parts = (kernel(X[rows, i]) for i, kernel in kernels.items())
            matrix[rows] = self._join(parts, matrix[rows].shape, subset)
        return matrix

    def diagonal(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return K between each row and itself."""
        values = np.empty(len(X))
        for rows in cache_blocks(len(X), _LEAST_WIDTH):
            parts = (self.inputs[i].diagonal(X[rows, i]) for i in subset or self.working)
            values[rows] = self._join(parts, values[rows].shape, subset)
        return values

    def _join(
        self, parts: Iterable[Floats], shape: tuple[int, ...], subset: Sequence[int]
    ) -> Floats:
        weights, mains = self.order_weights, np.zeros(shape)
        if subset:
            weights = weights * (np.arange(1, len(weights) + 1) == len(subset))

        def shared_kernels() -> Iterable[Floats]:
            for shared, main in parts:
                mains[:] += main
                yield shared

        joined = np.tensordot(weights, symmetric_sums(shared_kernels(), len(weights), shape), 1)
        return joined if len(subset) > 1 else joined + mains
