"""Numerical evaluation of the full kernel against a fixed set of centres."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._runtime import cache_blocks
from .._typing import Floats
from ._input_basis import InputBasis
from ._products import product_slopes, symmetric_sums
from ._terms import InputTerms

# The floats that a term's mean takes for each row, however few the centres.
_LEAST_WIDTH = 64


class Basis:
    """The full kernel as a function of its first argument, with the second at fixed centres.

    Sums over the centres are row sums, since a matrix product rounds a row differently in
    another batch, and large coefficients would show it.
    """

    def __init__(
        self, inputs: Sequence[InputTerms], order_weights: Sequence[float], centres: Floats
    ) -> None:
        self.inputs, self.order_weights, self.centres = inputs, np.array(order_weights), centres
        self.working = [i for i, own in enumerate(inputs) if own.terms]
        self._kernels = self.of_inputs(self.working)

    def at(self, centres: Floats) -> "Basis":
        """Return the same kernel on other centres."""
        return Basis(self.inputs, self.order_weights.tolist(), centres)

    def of_inputs(self, subset: Sequence[int]) -> InputBasis:
        """Return the one-input kernels of these inputs."""
        return InputBasis([self.inputs[i] for i in subset], self.centres[:, subset])

    def __call__(self, X: Floats, subset: Sequence[int] | None = None) -> Floats:
        """Return the kernel matrix, or its part on exactly the inputs in `subset`."""
        matrix = np.empty((len(X), len(self.centres)))
        for rows, block in self._blocks(X, subset):
            matrix[rows] = block
        return matrix

    def predict(self, X: Floats, coef: Floats, subset: Sequence[int] | None = None) -> Floats:
        """Return that matrix times `coef`, in bounded memory."""
        values = np.empty(len(X))
        for rows, block in self._blocks(X, subset):
            values[rows] = (block * coef).sum(axis=1)
        return values

    def diagonal(self, X: Floats, subset: Sequence[int] | None = None) -> Floats:
        """Return the kernel, or its part on `subset`, between each row and itself."""
        columns = self.working if subset is None else subset
        values = np.empty(len(X))
        for rows in cache_blocks(len(X), max(len(columns), _LEAST_WIDTH)):
            kernels = np.zeros((2, len(columns), len(values[rows])))
            for place, i in enumerate(columns):
                kernels[:, place] = self.inputs[i].diagonal(X[rows, i])
            values[rows] = self._join(kernels, subset is None)
        return values

    def effects(self, X: Floats, coef: Floats, shares: Floats) -> Floats:
        """Return for each input the sum of the components that contain it.

        Those of order r count ``shares[r - 1]`` times.
        """
        values, weights = np.zeros(X.shape), (shares * self.order_weights).tolist()
        for rows in self._rows(len(X), len(self.working)):
            shared, main = self._kernels(X[rows, self.working])
            for i, slope in product_slopes(shared, weights):
                matrix = shares[0] * main[i] + shared[i] * slope
                values[rows, self.working[i]] = (matrix * coef).sum(axis=1)
        return values

    def effect_sizes(self, X: Floats, coef: Floats) -> Floats:
        """Return for each input the RMS, over some rows, of all the components that contain it."""
        effects = self.effects(X[:: 1 + len(X) // 501], coef, np.ones(len(self.order_weights)))
        return np.asarray(np.hypot.reduce(effects / np.sqrt(len(effects)), axis=0, initial=0))

    def _rows(self, n_rows: int, n_inputs: int) -> list[slice]:
        return cache_blocks(n_rows, n_inputs * max(len(self.centres), _LEAST_WIDTH))

    def _blocks(self, X: Floats, subset: Sequence[int] | None) -> Iterator[tuple[slice, Floats]]:
        columns = self.working if subset is None else subset
        kernels = self._kernels if subset is None else self.of_inputs(subset)
        for rows in self._rows(len(X), len(columns)):
            yield rows, self._join(kernels(X[rows, columns]), subset is None)

    def _join(self, kernels: Floats, all_orders: bool) -> Floats:
        """Return the full kernel on the inputs' kernels, or its part that holds them all."""
        shared, main = kernels
        if all_orders:
            sums = symmetric_sums(shared, len(self.order_weights), shared.shape[1:])
            return (sums.T * self.order_weights).T.sum(axis=0) + main.sum(axis=0)
        weight = self.order_weights[len(shared) - 1 : len(shared)].sum()
        return weight * shared.prod(axis=0) + (main[0] if len(shared) == 1 else 0)
