"""The marginal likelihood of the least-squares counterpart of the SVR, and its derivatives.

Each input's kernels are tabulated on a few dozen knots and interpolated to the rows, so that
kᵢ = QᵢTᵢQᵢᵀ. Everything that grows with the rows is then a matrix product with a fixed Qᵢ, and
parameters act only on the small tables Tᵢ, where differencing serves any kernel family.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import linalg

from .._solver import JITTER
from .._typing import Floats
from ..kernels._basis import extend_products, product_slopes, running_products

_TILE = 128

Tables: TypeAlias = Floats
"""One input's shared and main-effect kernels on its knots, of shape (2, n_knots, n_knots)."""


class Slopes(NamedTuple):
    """The derivatives of the negative log-likelihood in some parameters."""

    gradient: Floats
    information: Floats
    """The average of the observed and expected information, which stands in for the Hessian."""


class Sample(NamedTuple):
    """The rows that the kernel is tuned on."""

    interpolation: list[Floats]
    y: Floats
    weights: Floats


class Likelihood:
    """The Gaussian model y ~ N(0, 1 + K + noise / weights) at one set of parameters."""

    def __init__(
        self, sample: Sample, tables: Sequence[Tables], order_weights: Floats, noise: float
    ) -> None:
        self.sample, self.tables, self.order_weights = sample, tables, order_weights
        self.noise = noise
        self.halves = [q @ t[0] for q, t in zip(sample.interpolation, tables, strict=True)]
        covariance = self.gram() + 1
        self.jitter = JITTER * float(np.trace(covariance))
        covariance[np.diag_indices_from(covariance)] += noise / sample.weights + self.jitter
        self.root = linalg.cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
        self.coef = linalg.cho_solve((self.root, True), sample.y, check_finite=False)
        self.loss = float(sample.y @ self.coef / 2 + np.log(np.diag(self.root)).sum())

    def gram(self) -> Floats:
        """Return K on the sample."""
        pairs = zip(self.sample.interpolation, self.tables, strict=True)
        first = np.hstack([q @ (t[1] + self.order_weights[0] * t[0]) for q, t in pairs])
        gram = first @ np.hstack(self.sample.interpolation).T
        for rows, columns in self._tiles():
            sums: list[Floats] = []
            for factor in self._factors(rows, columns):
                sums = extend_products(sums, factor, len(self.order_weights))
            for weight, products in zip(self.order_weights[1:], sums[1:], strict=False):
                gram[rows, columns] += weight * products
            gram[columns, rows] = gram[rows, columns].T
        return gram

    def precision(self) -> Floats:
        """Return the inverse of the covariance."""
        lower = linalg.lapack.dpotri(self.root, lower=True)[0]
        return lower + np.tril(lower, -1).T

    def leave_one_out_variance(self) -> Floats:
        """Return the variance of each row given the others."""
        return 1 / np.diag(self.precision())

    def slopes(self, changes: Sequence[Sequence[Tables]]) -> Slopes:
        """Differentiate in each input's `changes`, then in log w₂, log w₃, … and log noise.

        A change dK moves the loss by ½ tr(P dK) − ½ αᵀ dK α, where P is the precision and α the
        coefficients. The information needs only the vectors dK α.
        """
        precision, coef = self.precision(), self.coef
        # The jitter is a multiple of the trace, so it follows every change.
        precision_and_jitter = precision.copy()
        precision_and_jitter[np.diag_indices_from(precision)] += JITTER * (
            np.trace(precision) - coef @ coef
        )
        inputs, orders = self._interaction_slopes(precision_and_jitter)
        traces, pushes = [], []
        for q, (trace, push), own in zip(self.sample.interpolation, inputs, changes, strict=True):
            if not own:
                continue
            main_trace, main_push = q.T @ precision_and_jitter @ q, coef @ q
            for shared, main in own:
                first = main + self.order_weights[0] * shared
                traces.append(np.vdot(main_trace, first) + np.vdot(trace, shared))
                pushes.append(q @ (first @ main_push))
                if shared.any():
                    pushes[-1] += np.einsum("ij,ij->i", q @ shared, push)
        noise = self.noise / self.sample.weights
        for order_trace, order_push in [*orders, (np.diag(precision) @ noise, noise * coef)]:
            traces.append(order_trace)
            pushes.append(order_push)
        moved = np.column_stack(pushes)
        whitened = linalg.solve_triangular(self.root, moved, lower=True, check_finite=False)
        return Slopes((np.array(traces) - coef @ moved) / 2, whitened.T @ whitened / 2)

    def _interaction_slopes(
        self, precision: Floats
    ) -> tuple[list[tuple[Floats, Floats]], list[tuple[float, Floats]]]:
        """Return what the orders above 1 add to tr(P dK) and dK α, by input and by order.

        With Gᵢ = ∂K/∂kᵢ, an input's pair is Qᵢᵀ(P ∘ Gᵢ)Qᵢ and Gᵢ diag(α) Qᵢ.
        """
        interpolation, weights, coef = self.sample.interpolation, self.order_weights, self.coef
        loaded = [q * coef[:, None] for q in interpolation]
        traces = [np.zeros((q.shape[1], q.shape[1])) for q in interpolation]
        pushes = [np.zeros_like(q) for q in interpolation]
        order_traces, order_pushes = np.zeros(len(weights)), np.zeros((len(weights), len(coef)))
        for rows, columns in self._tiles():
            mirrored = rows != columns
            tile = precision[rows, columns] * (1 + mirrored)
            factors = list(self._factors(rows, columns))
            running = running_products(factors, len(weights))
            for r, products in enumerate(running[-1]):
                order_traces[r] += weights[r] * np.vdot(tile, products)
                order_pushes[r, rows] += weights[r] * (products @ coef[columns])
                if mirrored:
                    order_pushes[r, columns] += weights[r] * (coef[rows] @ products)
            for i, slope in product_slopes(factors, running, [0.0, *weights[1:]]):
                q = interpolation[i]
                traces[i] += q[rows].T @ ((tile * slope) @ q[columns])
                pushes[i][rows] += slope @ loaded[i][columns]
                if mirrored:
                    pushes[i][columns] += slope.T @ loaded[i][rows]
        orders: list[tuple[float, Floats]] = list(
            zip(order_traces[1:].tolist(), order_pushes[1:], strict=True)
        )
        return list(zip(traces, pushes, strict=True)), orders

    def _tiles(self) -> list[tuple[slice, slice]]:
        """Return the blocks of the lower triangle, small enough to stay in cache."""
        if len(self.order_weights) == 1:
            return []
        n = len(self.sample.y)
        size = -(-n // -(-n // _TILE))
        blocks = [slice(start, start + size) for start in range(0, n, size)]
        return [(rows, columns) for i, rows in enumerate(blocks) for columns in blocks[: i + 1]]

    def _factors(self, rows: slice, columns: slice) -> Iterator[Floats]:
        for half, q in zip(self.halves, self.sample.interpolation, strict=True):
            yield half[rows] @ q[columns].T
