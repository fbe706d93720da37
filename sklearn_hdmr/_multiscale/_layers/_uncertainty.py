"""The variance of a new observation: its noise, and the posterior variance of the layers."""

from typing import TypedDict

import numpy as np

from ..._floats import HUGE
from ..._runtime import memory_blocks
from ..._solver import Posterior, dissection_order
from ..._typing import Floats
from .._neighbours import nearest_rows
from ._fit import Fit
from ._joint import design_of
from ._scattered import POSTERIOR_ROWS, scattered_variance
from ._terms import features
from ._variances import squared

# The width of a front, at most, for the memory that a point takes
_FRONT = 64
# A gap begins this many spacings from a row. A layer's prior variance sets in this many scales on.
_GAP_SPACINGS, _GAP_SCALES = 2, 1.5


class Sites(TypedDict):
    """Where the training rows are. A plain dict, because it is saved."""

    X: Floats
    spacing: Floats


def predictive_variances(fits: list[Fit], sites: Sites, points: Floats) -> Floats:
    """Return the variance at each point under each fit, of shape (n_points, n_fits)."""
    points = points.clip(-HUGE, HUGE)
    distances, rows_near = nearest_rows(sites["X"], 1, points)
    nearest = rows_near[:, 0]
    depth = np.maximum(distances[:, 0] - _GAP_SPACINGS * sites["spacing"][nearest], 0)
    variances = np.array([fit["spread"]["noise"][nearest] for fit in fits]).T
    for fit, total in zip(fits, variances.T, strict=True):
        if not fit["spread"]["priors"]:
            variance = scattered_variance(fit, sites["X"])
            for rows in memory_blocks(len(points), POSTERIOR_ROWS):
                total[rows] += variance(points[rows])
            continue
        for rows in memory_blocks(len(points), _FRONT):
            total[rows] += _on_lattices(fit, sites["X"], points[rows])
        # A lattice has no cells deep in a gap, where its layer is as strong as it is on average.
        for term, power in zip(fit["terms"], fit["spread"]["powers"], strict=True):
            total -= power * np.expm1(-(np.minimum(depth / term["scale"] / _GAP_SCALES, 10) ** 3))
    return variances * [fit["spread"]["inflation"] for fit in fits]


def _on_lattices(fit: Fit, X: Floats, points: Floats) -> Floats:
    """Return the posterior variance of the terms. The points join the rows, with no precision."""
    spread, n_joint = fit["spread"], len(fit["spread"]["priors"])
    precision = np.r_[np.zeros(len(points)), 1 / spread["row_variances"]]
    both = np.vstack([points, X])
    order = dissection_order(both.clip(X.min(axis=0), X.max(axis=0)))
    design, prior = design_of(fit["terms"][:n_joint], both[order]), np.concatenate(spread["priors"])
    posterior = Posterior(design, prior, precision[order], np.zeros(len(order)))
    variance = posterior.row_variance[np.argsort(order)[: len(points)]].clip(0)
    for term, variances in zip(fit["terms"][n_joint:], spread["posteriors"], strict=True):
        variance += squared(features([term], points)) @ variances
    return variance
