"""The posterior of the layers at some points, as a root R of its covariance, in blocks."""

from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

import numpy as np
from scipy import sparse

from ..._arrays import HUGE, Floats, Indices, memory_blocks
from ..._solver import SparsePosterior, dissection_order, extent, padded, touched_cells
from .._neighbours import nearest_rows
from ._fit import SignalFit
from ._joint import design_of
from ._scattered import POSTERIOR_ROWS, ScatteredPosterior
from ._terms import Points, Term, features, new_term, spline_order, spline_pitch
from ._variances import squared

# A bound on the width of the sparse solver's fronts, which sets the memory that a point takes
_FRONT = 64
# A gap begins _GAP_SPACINGS from a row. A layer's prior variance returns _GAP_SCALES further in.
_GAP_SPACINGS, _GAP_SCALES = 2, 1.5


class Sites(TypedDict):
    """Where the training rows are. A plain dict, because it is saved."""

    X: Floats
    spacing: Floats
    covariates: NotRequired[Floats]
    """Models saved in format 3 lack `covariates` and `weight`."""
    weight: NotRequired[float]
    """The sample weight of a typical row."""


def noise_variances(fit: SignalFit, sites: Sites, points: Points) -> Floats:
    """Return the variance of a typical observation about the curve, at each point."""
    nearest = nearest_rows(sites["X"], 1, points.axes.clip(-HUGE, HUGE))[1][:, 0]
    return np.asarray(fit["spread"]["inflation"] * fit["spread"]["noise"][nearest])


def curve_variances(fit: SignalFit, sites: Sites, points: Points) -> Floats:
    """Return the posterior variance of the sum of the layers, at each point."""
    variances = np.zeros(len(points.axes))
    if not fit["spread"]["priors"]:
        posterior = ScatteredPosterior(fit, sites["X"])
        for block in memory_blocks(len(variances), POSTERIOR_ROWS):
            variances[block] = posterior.variance(points.axes[block].clip(-HUGE, HUGE))
        return fit["spread"]["inflation"] * variances
    for block in memory_blocks(len(variances), _FRONT):
        for rows, root in curve_roots(fit, sites, points.take(block)):
            squares = squared(root) if sparse.issparse(root) else root**2
            variances[block][rows] += squares.sum(axis=1)
    return variances


def curve_roots(fit: SignalFit, sites: Sites, points: Points) -> Iterator[tuple[Indices, Any]]:
    """Yield blocks (rows, R). The covariance is the sum of each R Rᵀ, placed at its rows."""
    spread, points = fit["spread"], points._replace(axes=points.axes.clip(-HUGE, HUGE))
    if spread["priors"]:
        blocks = [*_on_lattices(fit, sites, points), *_in_gaps(fit, sites, points.axes)]
    else:
        root = ScatteredPosterior(fit, sites["X"]).root(points.axes)
        blocks = [(np.arange(len(root)), root)]
    return ((rows, spread["inflation"] ** 0.5 * root) for rows, root in blocks)


def _on_lattices(fit: SignalFit, sites: Sites, points: Points) -> Iterator[tuple[Indices, Any]]:
    """Yield the blocks of the fitted terms. The points join the rows, with zero precision."""
    spread, n_joint, X = fit["spread"], len(fit["spread"]["priors"]), sites["X"]
    precision = np.r_[np.zeros(len(points.axes)), 1 / spread["row_variances"]]
    covariates = np.r_[points.covariates, sites.get("covariates", X[:, :0])]
    both = Points(np.r_[points.axes, X], covariates)
    order = dissection_order(both.axes.clip(X.min(axis=0), X.max(axis=0)))
    design = design_of(fit["terms"][:n_joint], both.take(order))
    prior, y = np.concatenate(spread["priors"]), np.zeros(len(order))
    for rows, root in SparsePosterior(design, prior, precision[order], y).roots():
        yield order[rows], root
    for term, variances in zip(fit["terms"][n_joint:], spread["posteriors"], strict=True):
        root = features([term], points) @ sparse.diags_array(np.sqrt(variances))
        yield np.arange(len(points.axes)), root


def _in_gaps(fit: SignalFit, sites: Sites, axes: Floats) -> Iterator[tuple[Indices, Any]]:
    """Yield the blocks of what a gap may hide: a jump, and layers of their average strength."""
    distances, nearest = nearest_rows(sites["X"], 1, axes)
    depth = (distances - _GAP_SPACINGS * sites["spacing"][nearest])[:, 0]
    deep = np.flatnonzero(depth > 0)
    for term, power in zip(fit["terms"], fit["spread"]["powers"], strict=True):
        if power and len(deep):
            shares = -np.expm1(-(np.minimum(depth[deep] / term["scale"] / _GAP_SCALES, 10) ** 3))
            root = _fresh_splines(term, axes[deep])
            sizes = np.sqrt(power * shares / squared(root).sum(axis=1))
            yield deep, sparse.diags_array(sizes) @ root
    for start, end, size in fit["spread"].get("hidden_jumps", ()):
        inside = np.flatnonzero((axes[:, 0] > start) & (axes[:, 0] < end))
        # The jump is as likely anywhere in the gap, which gives a Brownian bridge.
        places = (axes[inside, :1] - start) / (end - start)
        passed = np.clip(_FRONT * places - np.arange(_FRONT), 0, 1)
        yield inside, size / _FRONT**0.5 * (passed - places)


def _fresh_splines(term: Term, axes: Floats) -> sparse.csr_array:
    """Return the features of a term like this one, with cells wherever the points are."""
    n_inputs = axes.shape[1]
    order, pitch = spline_order(n_inputs), spline_pitch(term["scale"], n_inputs)
    axes = axes.clip(-pitch * extent(n_inputs), pitch * extent(n_inputs))
    keys = padded(touched_cells(axes / pitch, order), order)
    fresh = new_term(0, "splines", keys, term["scale"], term["frequency"])
    return features([fresh], Points(axes, axes[:, :0]))
