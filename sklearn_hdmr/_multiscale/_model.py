"""A fitted HierarchicalSVR, on inputs in units of its first scale: how it is made and read."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

import numpy as np

from .._arrays import TINY, Floats
from .._inputs import Rows
from .._runtime import Progress
from ._channels import channels, from_other_channels, is_smooth, mixture
from ._layers import (
    Plan,
    Points,
    SignalFit,
    Sites,
    adaptive_fit,
    arsinh_warp,
    evaluate,
    gradient,
    jump_table,
    lines,
    new_term,
    published_terms,
)
from ._neighbours import Neighbours
from ._spectra import TONE, tone_table, with_all_fields

# In standard deviations of a mode. A wider tube or noise leaves it as flat, and could overflow.
_WIDEST = 1e6
# The paper's ε, in ranges of y.
_PUBLISHED_TUBE = 0.01


class Model(TypedDict):
    """The targets are `offsets` + (the values of the `fits`) @ `loadings`. It is saved as it is."""

    fits: list[SignalFit]
    loadings: Floats
    offsets: Floats
    epsilon: Floats
    sites: NotRequired[Sites]
    rest: NotRequired[Floats]
    """The standard deviation of what the fits leave out of each target."""
    fills: NotRequired[list[Fill]]


class Fill(TypedDict):
    """How the missing cells of a channel were guessed, for the uncertainty that this adds."""

    fit: SignalFit
    sites: Sites
    loadings: Floats
    shares: Floats
    """The factor on that fit's error at each row of the model: zero where the cell is seen."""


def adaptive_model(
    data: Neighbours,
    Y: Floats,
    plan: Plan,
    epsilon: float | None,
    noise: Floats | None,
    progress: Progress,
) -> Model:
    """Fit the modes of the channels."""
    is_seen, shares, fills = ~np.isnan(Y), np.ones_like(Y), list[Fill]()
    noise_levels = None if is_seen.all() else np.array([*map(_roughness, channels(data, Y))])
    if noise_levels is not None:
        Y, shares, fills = _filled(data, Y, noise_levels, plan._replace(on_step=progress.step))
    mixed, fits = mixture(data, Y, noise, noise_levels), []
    progress.total = len(mixed.loadings)
    for number, (y, loadings) in enumerate(zip(mixed.modes.T, mixed.loadings, strict=True)):
        progress.stage("layers")
        # The tube of a mode is the widest that keeps its part of each channel within ε.
        tube = epsilon / np.abs(loadings).max() if epsilon and loadings.any() else 0.0
        mode_plan = plan._replace(
            epsilon=min(tube, _WIDEST),
            noise=None if mixed.noise is None else min(float(mixed.noise[number]), _WIDEST),
            on_step=progress.step,
        )
        # Rounded far below the least noise, so that y in other units takes the very same path.
        rows = data.with_target(np.round(y, 9))
        if noise_levels is not None:
            parts = (loadings / noise_levels) ** 2 + TINY
            rows = rows.with_guesses(is_seen @ parts / parts.sum(), shares @ parts / parts.sum())
        fits.append(adaptive_fit(rows, mode_plan))
    return Model(
        fits=fits,
        loadings=mixed.loadings,
        offsets=mixed.offsets,
        epsilon=np.full(Y.shape[1], epsilon or 0.0),
        sites=_sites_of(data),
        rest=mixed.rest / np.sqrt(is_seen.mean(axis=0)),
        fills=fills,
    )


def _filled(
    data: Neighbours, Y: Floats, noise_levels: Floats, plan: Plan
) -> tuple[Floats, Floats, list[Fill]]:
    """Return Y with a guess in each missing cell, each cell's weight, and the guesses' fits."""
    predicted, Y, shares, fills = from_other_channels(Y), Y.copy(), np.ones_like(Y), []
    for k in np.flatnonzero(np.isnan(Y).any(axis=0)):
        y, guess, variances = Y[:, k], predicted.values[:, k], predicted.variances[:, k]
        is_missing = np.isnan(y)
        variances = variances / np.median(variances[~is_missing])
        seen = data.with_target(y - guess).part(~is_missing, 1 / variances)
        level, noise = np.average(seen.y, weights=seen.weights), _roughness(seen)
        # A guess has the noise of the other channels in it.
        shares[is_missing, k] = min(noise_levels[k] / noise, 1) ** 2 / variances[is_missing].clip(1)
        y[is_missing], rest = guess[is_missing] + level, (seen.y - level) / noise
        if is_smooth(power := np.average(rest**2, weights=seen.weights), 1.0, len(rest)):
            fit = adaptive_fit(seen.with_target(np.round(rest / power**0.5, 9)), plan)
            loadings = noise * power**0.5 * (np.arange(Y.shape[1]) == k)
            points = Points(data.X[is_missing], data.covariates[is_missing])
            y[is_missing] += loadings[k] * sum(evaluate(t, points.of(t)) for t in fit["terms"])
            error_factors = is_missing * np.sqrt(variances)
            fills.append(
                Fill(fit=fit, sites=_sites_of(seen), loadings=loadings, shares=error_factors)
            )
    return Y, shares, fills


def _roughness(data: Neighbours) -> float:
    """Return the standard deviation of white noise as rough as y, and never quite zero."""
    unit = np.ptp(data.y) or 1.0
    return float(unit * (np.sqrt(data.roughness((data.y - data.y[0]) / unit)) + 1e-7))


def _sites_of(data: Neighbours) -> Sites:
    return Sites(X=data.X, spacing=data.spacing, covariates=data.covariates)


def published_model(rows: Rows, scales: Floats, epsilon: float | None, progress: Progress) -> Model:
    """Fit each channel alone, on y mapped to [0, 1]."""
    rows = rows.take(np.argsort(rows.X[:, 0], kind="stable"))
    Y, fits = rows.y.reshape(len(rows.y), -1), []
    offsets = np.nanmin(Y, axis=0)
    ranges = np.nanmax(Y, axis=0) - offsets
    tubes = _PUBLISHED_TUBE * ranges if epsilon is None else np.full(len(ranges), epsilon)
    units = np.where(ranges > 0, ranges, 1.0)
    for y, tube in zip(((Y - offsets) / units).T, tubes / units, strict=True):
        progress.stage("layers")
        channel = rows._replace(y=y).take(~np.isnan(y))
        fits.append(SignalFit(terms=published_terms(channel, scales, float(tube), progress.step)))
    return Model(fits=fits, loadings=np.diag(units), offsets=offsets, epsilon=tubes)


def layer_values(model: Model, n_layers: int, points: Points) -> Iterator[Floats]:
    """Yield each layer, of shape (n_points, n_targets)."""
    for layer in range(n_layers):
        modes = np.zeros((len(points.axes), len(model["fits"])))
        for mode, fit in zip(modes.T, model["fits"], strict=True):
            for term in (t for t in fit["terms"] if t["layer"] == layer):
                mode += evaluate(term, points.of(term))
        yield modes @ model["loadings"] + model["offsets"] * (layer == 0)


def gradients(model: Model, points: Points) -> list[Floats]:
    """Return the derivatives along the axes and along the covariates: (points, inputs, targets)."""
    along_axes, along_covariates = (np.zeros((*x.shape, len(model["fits"]))) for x in points)
    for k, fit in enumerate(model["fits"]):
        for term in (t for t in fit["terms"] if t["kind"] != "constant"):
            if "column" in term:
                slopes = gradient(term, points.of(term))[:, 0]
                if "warp" in term:
                    slopes *= arsinh_warp(points.covariates[:, term["column"]], *term["warp"])[1]
                along_covariates[:, term["column"], k] += slopes
            else:
                along_axes[..., k] += gradient(term, points.axes)
    return [modes @ model["loadings"] for modes in (along_axes, along_covariates)]


def jumps_of(model: Model) -> tuple[Floats, Floats]:
    """Return the middle of each jump of any target, and its size in each."""
    tables = [jump_table(fit["terms"]) for fit in model["fits"]]
    middles = np.unique(np.vstack(tables)[:, :2].mean(axis=1))
    sizes = np.zeros((len(middles), len(tables)))
    for column, table in zip(sizes.T, tables, strict=True):
        column[middles.searchsorted(table[:, :2].mean(axis=1))] = table[:, 2]
    return middles, sizes @ model["loadings"]


def tones_of(
    model: Model, frequencies: dict[int, float], points: Floats, unit: float
) -> np.ndarray:
    """Describe the layers that have these frequencies, at points whose `unit` is in that of x."""
    points = np.sort(points[:, :1], axis=0)[:: 1 + len(points) // 4096]
    loadings, rows = model["loadings"] / np.sqrt(len(model["offsets"])), []
    for layer, frequency in frequencies.items():
        waves = defaultdict[float, np.ndarray](
            lambda: np.zeros((len(points), len(loadings)), complex)
        )
        for number, fit in enumerate(model["fits"]):
            for term in (t for t in fit["terms"] if t["layer"] == layer and t["frequency"]):
                for line, amplitude in lines(term, points).items():
                    waves[line][:, number] += amplitude
        if waves:
            sizes = [np.hypot.reduce(np.abs(modes @ loadings), axis=1) for modes in waves.values()]
            error = min(fit.get("errors", {}).get(layer, np.inf) for fit in model["fits"])
            rows.append((frequency, np.hypot.reduce(sizes, axis=0), error / unit))
    found, envelopes, errors = zip(*rows, strict=True) if rows else ((), (), ())
    return tone_table(unit * points[:, 0], np.array(found), list(envelopes), np.array(errors))


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    """Return a saved state with the attributes that its format lacks, and its layers as terms."""
    # A model from before covariates is refitted as it was fitted, on all its columns.
    state = {"noise": "auto", "robust": False, "periods": None, "covariates": None, **state}
    if "_model" in state:
        return {"_covariates": [], **state, "tones_": with_all_fields(state["tones_"])}
    if "_layers" not in state:
        return state
    terms, on_lattice = [], "bumps" if np.count_nonzero(state["_factors"]) <= 1 else "splines"
    layers = zip(state.pop("_layers"), state.pop("_ratios"), strict=True)
    for number, (layer, scale) in enumerate(layers):
        terms.append(new_term(number, "constant", weights=np.array([layer["intercept"]])))
        if len(centres := layer["centres"]):
            kind: Any = "gaussians" if centres.ndim == 2 else on_lattice
            terms.append(new_term(number, kind, centres, float(scale), weights=layer["weights"]))
    model = Model(
        fits=[SignalFit(terms=terms)],
        loadings=np.array([[state.pop("_unit")]]),
        offsets=np.zeros(1),
        epsilon=np.array([state["epsilon_"]]),
    )
    return state | {
        "_model": model,
        "_shape": (),
        "_covariates": [],
        "_warp": np.inf,
        "layer_kinds_": np.full(state["n_layers_"], "bumps"),
        "tones_": np.empty(0, TONE),
        "jumps_": np.empty(0),
        "noise_": np.nan,
        "outliers_": np.empty(0, dtype=np.intp),
        "selector_": None,
    }
