"""Numerical evaluation of the full kernel against a fixed set of centres."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._typing import Floats
from ._hdmr_kernel import InputKernel
from ._input_basis import InputBasis
from ._measure import Measure


class Basis:
    """The full kernel as a function of its first argument, with the second at fixed centres."""

    def __init__(
        self,
        kernels: Iterable[InputKernel],
        order_weights: Sequence[float],
        measures: Sequence[Measure],
        centres: Floats,
    ) -> None:
        self.order_weights, self.size = order_weights, len(centres)
        self.inputs = [
            InputBasis(*parts) for parts in zip(kernels, measures, centres.T, strict=True)
        ]

    def __call__(self, X: Floats) -> Floats:
        """Return the kernel matrix, of shape (len(X), n_centres)."""
        matrix = np.empty((len(X), self.size))
        for rows in self._blocks(len(X)):
            matrix[rows] = self._block(X[rows])
        return matrix

    def predict(self, X: Floats, coef: Floats) -> Floats:
        """Return the kernel matrix times `coef`, in bounded memory."""
        return np.concatenate([(self._block(X[r]) * coef).sum(1) for r in self._blocks(len(X))])

    def component(self, X: Floats, coef: Floats, subset: Sequence[int]) -> Floats:
        """Return the part of the prediction that belongs to exactly the inputs in `subset`."""
        values = np.zeros(len(X))
        if len(subset) <= len(self.order_weights):
            for rows in self._blocks(len(X)):
                shared, main = zip(*(self.inputs[i](X[rows, i]) for i in subset), strict=True)
                matrix = self.order_weights[len(subset) - 1] * np.prod(shared, axis=0)
                values[rows] = ((matrix + main[0] if len(subset) == 1 else matrix) * coef).sum(1)
        return values

    def shapley_values(self, X: Floats, coef: Floats) -> Floats:
        """Return each input's part of the prediction: every component, split evenly."""
        weights = [weight / order for order, weight in enumerate(self.order_weights, start=1)]
        values = np.zeros(X.shape)
        for rows in self._blocks(len(X), len(self.inputs)):
            shared, main = zip(
                *(f(x) for f, x in zip(self.inputs, X[rows].T, strict=True)), strict=True
            )
            for i, slope in product_slopes(shared, running_products(shared, len(weights)), weights):
                values[rows, i] = ((main[i] + shared[i] * slope) * coef).sum(axis=1)
        return values

    def _blocks(self, n_rows: int, n_held: int = 1) -> list[slice]:
        height = max(1, 2**17 // max(self.size * n_held, 1))
        return [slice(start, start + height) for start in range(0, n_rows, height)]

    def _block(self, X: Floats) -> Floats:
        matrix = np.zeros((len(X), self.size))
        sums: list[Floats] = []
        for basis, x in zip(self.inputs, X.T, strict=True):
            if basis.terms:
                shared, main = basis(x)
                matrix += main
                sums = extend_products(sums, shared, len(self.order_weights))
        for weight, products in zip(self.order_weights, sums, strict=False):
            matrix += weight * products
        return matrix


def extend_products(sums: list[Any], factor: Any, max_order: int) -> list[Any]:
    """Given e₁, e₂, … of some factors, return the same with one more factor.

    eᵣ is the elementary symmetric polynomial: the sum of all r-way products.
    """
    gained = [factor, *(products * factor for products in sums[: max_order - 1])]
    return [old + new for old, new in zip(sums, gained, strict=False)] + gained[len(sums) :]


def running_products(factors: Sequence[Floats], max_order: int) -> list[list[Floats]]:
    """Return e₁, e₂, … of no factors, of the first one, of the first two, and so on."""
    running: list[list[Floats]] = [[]]
    for factor in factors:
        running.append(extend_products(running[-1], factor, max_order))
    return running


def product_slopes(
    factors: Sequence[Floats], running: list[list[Floats]], weights: Iterable[float]
) -> Iterator[tuple[int, Floats]]:
    """Yield the position of each factor, and the derivative of Σ wᵣ eᵣ in it.

    This runs the recurrence backwards, since dividing a factor out of eᵣ would cancel.
    """
    after: list[Any] = list(weights)
    for i in reversed(range(len(factors))):
        slope = after[0] + np.zeros_like(factors[i])
        for products, later in zip(running[i], after[1:], strict=False):
            slope += products * later
        after[:-1] = [a + factors[i] * b for a, b in pairwise(after)]
        yield i, slope
