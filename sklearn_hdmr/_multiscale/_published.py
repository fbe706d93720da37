"""The layers of Mohr et al.: plain SVRs, with ε and C set by the ranges."""

from collections.abc import Iterator

import numpy as np

from .._solver import BandedSystem, Lattice, Loss, solve_kernel_svr, solve_svr
from .._typing import Floats
from .._validation import Rows
from ._layers import Fitted, Layer, evaluate, gaussian_at, lattice_layer


def published_layers(rows: Rows, scales: Floats, epsilon: float | None) -> Iterator[Fitted]:
    """Fit a layer at each scale to what the coarser ones leave."""
    residual = rows.y
    if epsilon is None:
        epsilon = 0.01 * float(np.ptp(residual))
    for scale in scales:
        points, loss = rows.X / scale, Loss(5 * float(np.ptp(residual) or 1.0), epsilon)
        if points.shape[1] == 1:
            system = BandedSystem(Lattice(points[:, 0]))
            solution = solve_svr(system, residual, loss.C * rows.weights, epsilon, tol=1e-7)
            layer, fitted = lattice_layer(system, solution)
            del system  # Two lattices at once would double the peak memory.
        else:
            support, solution, *_ = solve_kernel_svr(
                gaussian_at, points, residual, rows.weights, loss
            )
            layer = Layer(
                centres=points[support], weights=solution.coef, intercept=solution.intercept
            )
            fitted = evaluate(layer, points)
        residual = residual - fitted
        yield Fitted(layer, epsilon, solution)
