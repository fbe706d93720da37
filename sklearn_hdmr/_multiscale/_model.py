"""A fitted HierarchicalSVR, on inputs in units of its first scale: how it is made and read."""

from collections.abc import Iterator
from typing import NotRequired, TypedDict

import numpy as np

from .._floats import TINY
from .._inputs import Rows
from .._runtime import Progress
from .._typing import Floats, Mask
from ._channels import mixture
from ._layers import (
    Fit,
    Plan,
    Sites,
    adaptive_fit,
    envelope,
    evaluate,
    predictive_variances,
    published_terms,
)
from ._neighbours import Neighbours
from ._spectra import tone_table

# In standard deviations of a mode. A wider tube or noise leaves it as flat, and could overflow.
_WIDEST = 1e6
# The paper's ε, in ranges of y.
_PUBLISHED_TUBE = 0.01


class Model(TypedDict):
    """The targets are `offsets` + (the values of the `fits`) @ `loadings`. It is saved as it is."""

    fits: list[Fit]
    loadings: Floats
    offsets: Floats
    epsilon: Floats
    sites: NotRequired[Sites]
    rest: NotRequired[Floats]
    """The standard deviation of what the fits leave out of each target."""


def adaptive_model(
    data: Neighbours,
    Y: Floats,
    plan: Plan,
    epsilon: float | None,
    noise: Floats | None,
    progress: Progress,
) -> Model:
    """Fit the modes of the channels."""
    mixed, fits = mixture(data, Y, noise), []
    progress.total = len(mixed.loadings)
    for number, (y, loadings) in enumerate(zip(mixed.modes.T, mixed.loadings, strict=True)):
        progress.stage("layers")
        # The tube of a mode is the widest that keeps its part of each channel within ε.
        tube = epsilon / np.abs(loadings).max() if epsilon and loadings.any() else 0.0
        own = plan._replace(
            epsilon=min(tube, _WIDEST),
            noise=None if mixed.noise is None else min(float(mixed.noise[number]), _WIDEST),
            on_step=progress.step,
        )
        # Rounded far below the least noise, so that y in other units takes the very same path.
        fits.append(adaptive_fit(data.with_target(np.round(y, 9)), own))
    return Model(
        fits=fits,
        loadings=mixed.loadings,
        offsets=mixed.offsets,
        epsilon=np.full(Y.shape[1], epsilon or 0.0),
        sites=Sites(X=data.X, spacing=data.spacing),
        rest=mixed.rest,
    )


def published_model(rows: Rows, scales: Floats, epsilon: float | None, progress: Progress) -> Model:
    """Fit each channel alone, on y mapped to [0, 1]."""
    rows = rows.take(np.argsort(rows.X[:, 0], kind="stable"))
    Y, fits = rows.y.reshape(len(rows.y), -1), []
    offsets, ranges = Y.min(axis=0), np.ptp(Y, axis=0)
    tubes = _PUBLISHED_TUBE * ranges if epsilon is None else np.full(len(ranges), epsilon)
    units = np.where(ranges > 0, ranges, 1.0)
    for y, tube in zip(((Y - offsets) / units).T, tubes / units, strict=True):
        progress.stage("layers")
        fits.append(
            Fit(terms=published_terms(rows._replace(y=y), scales, float(tube), progress.step))
        )
    return Model(fits=fits, loadings=np.diag(units), offsets=offsets, epsilon=tubes)


def layer_values(model: Model, n_layers: int, points: Floats, axis: int | None) -> Iterator[Floats]:
    """Yield each layer, or its derivative along an axis, of shape (n_points, n_targets)."""
    for layer in range(n_layers):
        modes = np.zeros((len(points), len(model["fits"])))
        for mode, fit in zip(modes.T, model["fits"], strict=True):
            for term in fit["terms"]:
                if term["layer"] == layer:
                    mode += evaluate(term, points, axis)
        yield modes @ model["loadings"] + model["offsets"] * (layer == 0 and axis is None)


def deviations(model: Model, points: Floats) -> Floats:
    """Return the standard deviation of a new observation, of shape (n_points, n_targets)."""
    if "sites" not in model:
        raise ValueError(
            "This model has no uncertainty, as it was fitted by the published rule or saved by an "
            'earlier release. Fit it again, with rule="adaptive".'
        )
    return _mixed_deviations(model, predictive_variances(model["fits"], model["sites"], points))


def noise_levels(model: Model) -> Floats:
    """Return the median standard deviation of each target's noise."""
    if "sites" not in model:
        return np.full(len(model["offsets"]), np.nan)
    variances = np.array([np.median(fit["spread"]["noise"]) for fit in model["fits"]])
    return _mixed_deviations(model, variances)


def jump_positions(model: Model) -> Floats:
    """Return the middle of each jump of any target."""
    edges = [t["centres"] for fit in model["fits"] for t in fit["terms"] if t["kind"] == "steps"]
    return np.unique(np.concatenate([[], *edges]).reshape(-1, 2).mean(axis=1))


def tones_of(model: Model, is_tone: Mask, points: Floats, unit: float) -> np.ndarray:
    """Describe the tones at some of the points, whose `unit` is given in that of x."""
    points = np.sort(points[:, :1], axis=0)[:: 1 + len(points) // 4096]
    waves: dict[float, np.ndarray] = {}
    for number, fit in enumerate(model["fits"]):
        for term in fit["terms"]:
            if (frequency := term["frequency"]) and is_tone[term["layer"]]:
                modes = waves.setdefault(
                    frequency, np.zeros((len(points), len(model["fits"])), complex)
                )
                modes[:, number] += envelope(term, points)
    loadings = model["loadings"] / np.sqrt(len(model["offsets"]))
    amplitudes = [np.hypot.reduce(np.abs(modes @ loadings), axis=1) for modes in waves.values()]
    return tone_table(unit * points[:, 0], np.array(list(waves)) / unit, amplitudes)


def _mixed_deviations(model: Model, variances: Floats) -> Floats:
    # In units of the largest loading, since the square of a y in extreme units would overflow.
    units = np.maximum(np.abs(model["loadings"]).max(axis=0), TINY)
    return np.hypot(units * np.sqrt(variances @ (model["loadings"] / units) ** 2), model["rest"])
