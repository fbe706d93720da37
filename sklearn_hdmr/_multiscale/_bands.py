"""The uncertainty of a fitted HierarchicalSVR. Each result has a last axis of targets."""

from collections.abc import Iterator

import numpy as np

from .._arrays import HUGE, TINY, Floats
from ._layers import Points, SignalFit, Sites, curve_roots, curve_variances, noise_variances
from ._model import Model
from ._neighbours import nearest_rows


def deviations(model: Model, points: Points, weights: Floats | None = None) -> Floats:
    """Return the standard deviation of a new observation."""
    variances = [
        shares**2 * curve_variances(fit, sites, points)
        for fit, sites, shares in _errors(model, points)
    ]
    curve = _mixed(np.transpose(variances), _loadings(model))
    return np.hypot(curve, noise_deviations(model, points, weights))


def noise_deviations(model: Model, points: Points, weights: Floats | None = None) -> Floats:
    """Return the standard deviation about the curve, of rows of these weights or typical ones."""
    sites = _sites(model)
    variances = [noise_variances(fit, sites, points) for fit in model["fits"]]
    noise = np.hypot(_mixed(np.transpose(variances), model["loadings"]), model["rest"])
    if weights is None:
        return noise
    if "weight" not in sites:
        raise ValueError("This model was saved without its sample weights. Fit it again.")
    return noise * np.sqrt(sites["weight"] / weights)[:, None]


def noise_levels(model: Model) -> Floats:
    """Return the median standard deviation of the noise."""
    if "sites" not in model:
        return np.full(len(model["offsets"]), np.nan)
    variances = np.array([np.median(fit["spread"]["noise"]) for fit in model["fits"]])
    return np.hypot(_mixed(variances, model["loadings"]), model["rest"])


def covariances(model: Model, points: Points) -> Floats:
    """Return the covariance of the curve between the points."""
    loadings, size = _loadings(model), len(points.axes)
    total = np.zeros((size, size, loadings.shape[1]))
    for (fit, sites, shares), loading in zip(_errors(model, points), loadings, strict=True):
        covariance = np.zeros((size, size))
        for rows, root in curve_roots(fit, sites, points):
            covariance[np.ix_(rows, rows)] += root @ root.T
        total += (covariance * shares * shares[:, None])[..., None] * loading**2
    return total


def curve_errors(model: Model, points: Points, count: int, rng: np.random.Generator) -> Floats:
    """Return errors that the curve may have, of shape (n_points, count, n_targets)."""
    loadings, size = _loadings(model), len(points.axes)
    total = np.zeros((size, count, loadings.shape[1]))
    for (fit, sites, shares), loading in zip(_errors(model, points), loadings, strict=True):
        errors = np.zeros((size, count))
        for rows, root in curve_roots(fit, sites, points):
            errors[rows] += root @ rng.standard_normal((root.shape[1], count))
        total += (shares[:, None] * errors)[..., None] * loading
    return total


def _errors(model: Model, points: Points) -> Iterator[tuple[SignalFit, Sites, Floats]]:
    """Yield the fits whose errors are independent, and the factor on each at the points."""
    sites = _sites(model)
    yield from ((fit, sites, np.ones(len(points.axes))) for fit in model["fits"])
    if fills := model.get("fills"):
        nearest = nearest_rows(sites["X"], 1, points.axes.clip(-HUGE, HUGE))[1][:, 0]
        yield from ((fill["fit"], fill["sites"], fill["shares"][nearest]) for fill in fills)


def _loadings(model: Model) -> Floats:
    return np.vstack([model["loadings"], *(fill["loadings"] for fill in model.get("fills", ()))])


def _sites(model: Model) -> Sites:
    if "sites" not in model:
        raise ValueError(
            "This model has no uncertainty, as it was fitted by the published rule or saved by an "
            'earlier release. Fit it again, with rule="adaptive".'
        )
    return model["sites"]


def _mixed(variances: Floats, loadings: Floats) -> Floats:
    # In units of the largest loading, since the square of a y in extreme units would overflow.
    units = np.maximum(np.abs(loadings).max(axis=0), TINY)
    return np.asarray(units * np.sqrt(variances @ (loadings / units) ** 2))
