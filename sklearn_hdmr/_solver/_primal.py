"""Conjugate gradients on the primal of an SVR with sparse features and a rounded loss.

With several inputs, a lattice's system has no narrow band, and factoring it is not linear in the
rows. The rounded loss has a gradient, so products with the features are enough.
"""

import numpy as np
from scipy import optimize, sparse

from .._typing import Floats

_MAX_STEPS = 200


def solve_primal(
    features: sparse.csr_array,
    prior: Floats,
    y: Floats,
    softness: Floats,
    bound: Floats | float = np.inf,
    epsilon: Floats | float = 0.0,
    *,
    tol: float,
) -> Floats:
    """Return the weights of the features, for the kernel Φ diag(prior) Φᵀ with no intercept.

    `softness`, `bound` and `epsilon` are those of `solve_svr`; the defaults give least squares.
    It stops when the gradient has fallen to `tol` of its first size.
    """
    weights, used = np.zeros(len(prior)), prior > 0
    if not used.all():
        features = features[:, used]
        rows = np.diff(features.indptr) > 0
        features, prior, y, softness = features[rows], prior[used], y[rows], softness[rows]
        bound, epsilon = (np.broadcast_to(v, rows.shape)[rows] for v in (bound, epsilon))
    precision, transposed = 1 / softness, features.T
    diagonal = 1 / prior + features.power(2).T @ precision

    def dual(residual: Floats) -> Floats:
        outside = residual - np.minimum(np.maximum(residual, -epsilon), epsilon)
        return np.minimum(np.maximum(precision * outside, -bound), bound)

    def line_search(residual: Floats, change: Floats, pull: float, stiffness: float) -> float:
        def descent(step: float) -> float:
            return float(change @ dual(residual - step * change) - pull - step * stiffness)

        # The step for the largest possible curvature never overshoots.
        first = descent(0)
        short = long = first / float(stiffness + change @ (precision * change))
        while (left := descent(long) / first) > 0.01:
            short, long = long, 3 * long
        return long if left > -0.01 else optimize.brentq(descent, short, long, rtol=0.01)

    found, residual = np.zeros(len(prior)), y
    downhill = transposed @ dual(residual)
    direction = downhill / diagonal
    size = first_size = downhill @ direction
    for _ in range(_MAX_STEPS):
        if size <= tol**2 * first_size:
            break
        change = features @ direction
        step = line_search(
            residual, change, direction @ (found / prior), direction**2 @ (1 / prior)
        )
        found, residual = found + step * direction, residual - step * change

        previous, downhill = downhill, transposed @ dual(residual) - found / prior
        scaled = downhill / diagonal
        direction = scaled + max(scaled @ (downhill - previous) / size, 0) * direction
        size = downhill @ scaled
    weights[used] = found
    return weights
