"""Confidence intervals for Sobol indices.

An error e in the model moves an index S by ⟨g, e⟩, where g = 2 (part − S f) / V and `part` sums
the components that S counts. The posterior gives the spread of that term. The variance of e
itself is missing from V, and widens the interval by as much as it could move the index.
"""

import numpy as np
from scipy import special, stats

from ..._anova import FullKernel, Surrogate
from ..._typing import Floats
from .._analysis import SobolIndices
from .._posterior import Posterior

# Of Student's t. The posterior takes the kernel as known, and normal tails cover only 90% for 95%.
_FREEDOM = 5


def index_intervals(
    indices: SobolIndices,
    surrogate: Surrogate,
    deviation: float,
    posterior: Posterior,
    scale: float,
    n_rows: float,
    level: float,
) -> Floats:
    """Return the first-order and total intervals, of shape (2, n_features, 2).

    The posterior's calibrated `scale` is in units of `deviation`, that of the model.
    """
    kernel = surrogate.kernel
    points = _draw(kernel, int(np.clip(2 * n_rows, 512, 2048)))
    working, n_orders = kernel.working, len(kernel.order_weights)
    shares = np.array([indices.first_order, indices.total_order])
    parts = [surrogate.effects(points, own).T for own in (np.eye(n_orders)[0], np.ones(n_orders))]
    loads = (parts - shares[..., None] * surrogate.predict(points)) / deviation * (2 / len(points))
    errors = np.zeros_like(shares)
    spreads = posterior.variance_of_sums(points, loads[:, working].reshape(-1, len(points)))
    errors[:, working] = scale * np.sqrt(spreads).reshape(2, -1)

    missed = scale**2 * posterior.variance(points[:512]).mean()
    # A total index could gain all that is missed, and a first-order one its own main effect's part.
    gains = np.outer([0, missed], np.ones(shares.shape[1]))
    gains[0, working] = [scale**2 * posterior.variance(points[:128], [i]).mean() for i in working]
    score = special.stdtrit(_FREEDOM, (1 + level) / 2)
    # An effect that was dropped for lack of evidence can be as large as chance would make one.
    gains += score**2 * (missed + scale**2 * posterior.noise) / n_rows
    low = shares / (1 + missed) - score * errors
    high = (shares + gains) / (1 + gains) + score * errors
    return np.stack([low, high], axis=-1).clip(0, 1)


def _draw(kernel: FullKernel, size: int) -> Floats:
    """Return at least `size` quasi-random rows from the inputs' distributions."""
    cube = stats.qmc.Sobol(len(kernel.inputs), rng=0).random_base2((size - 1).bit_length())
    for x, own in zip(cube.T, kernel.inputs, strict=True):
        nodes, mass = own.measure.with_missing()
        x[:] = nodes[np.searchsorted(np.cumsum(mass[:-1]), x)]
    return cube
