"""The layer of a covariate: a weight for each level, or a line and bumps of a few scales."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import sparse

from ..._arrays import TINY, Floats
from ..._solver import padded, touched_cells
from .._channels import channels
from .._neighbours import Neighbours
from ._lattices import Part
from ._terms import (
    Points,
    Term,
    arsinh_warp,
    evaluate,
    features,
    new_term,
    spline_order,
    spline_pitch,
)
from ._variances import LocalVariances

# In ranges of the warped covariate. Bumps start with the variance scale², and a line with y's, 1.
_SCALES = 0.5, 0.18, 0.06
# What the prior charges a part for being in use
_COST = 2.0
# The widths that are tried for a covariate's warp, in its ranges. The last is nearly linear.
_WARP_WIDTHS = np.geomspace(1e-4, 10, 16)
# The ridges, or ratios of noise to prior variance, that are tried for the first fit
_RIDGES = np.geomspace(1e-9, 1e3, 25)[:, None]


def effect_parts(data: Neighbours, n_levels: Sequence[int], first_layer: int) -> list[Part]:
    """Return the covariates' parts. 0 levels means numeric. One extra level is for unseen ones."""
    parts, order = [], spline_order(1)
    for column, count in enumerate(n_levels):
        layer, edges = first_layer + column, np.arange(max(count, 1) + 1.0).repeat(2)[1:-1]
        parts.append(Part.uniform(new_term(layer, "steps", edges) | {"column": column}, 1.0, _COST))
        if count:
            continue
        warp = _normalising_warp(data.covariates[:, column])
        for scale in _SCALES:
            pitch = spline_pitch(scale, 1)
            cells = touched_cells(np.arange(0, 1 / pitch + 0.01)[:, None], order)
            term = new_term(layer, "splines", keys := padded(cells, order), scale)
            hats = sparse.csc_array(np.isin(keys, cells)[:, None].astype(float))
            gains = LocalVariances(hats, np.array([_COST]), np.array([scale**2]))
            term["column"], term["warp"] = column, warp
            parts.append(Part(term, gains, np.ones(len(keys)), len(cells)))
    return parts


def _normalising_warp(x: Floats) -> tuple[float, float]:
    """Return the warp under which the distinct x are most likely normal, as in Johnson's SU.

    Unwarped, a long tail would crowd most rows under one bump, and leave the others without data.
    """
    x = np.quantile(np.unique(np.r_[0, x, 1]), np.linspace(0, 1, 257))

    def cost(warp: tuple[float, float]) -> float:
        values, slopes = arsinh_warp(x, *warp)
        return float(np.log(values.std() / slopes).mean())

    centres = np.quantile(x, np.linspace(0, 1, 5))
    return min(product(centres.tolist(), _WARP_WIDTHS.tolist()), key=cost)


def first_effects(data: Neighbours, Y: Floats, n_levels: Sequence[int]) -> Floats:
    """Return the covariates' part of each column of Y, from the differences between neighbours."""
    if not (parts := effect_parts(data, n_levels, 0)):
        return np.zeros_like(Y)
    if np.isnan(Y).any():
        effects = np.zeros_like(Y)
        for channel, effect in zip(channels(data, Y), effects.T, strict=True):
            effect[channel.origin] = first_effects(channel, channel.y[:, None], n_levels)[:, 0]
        return effects
    terms: list[Term] = [part.term for part in parts]
    roots = np.sqrt(np.concatenate([part.gains.values for part in parts]))
    matrix = features(terms, Points(data.X, data.covariates)) @ sparse.diags_array(roots)
    changes, units = data.contrasts @ matrix, np.where(np.ptp(Y, axis=0), np.ptp(Y, axis=0), 1)
    differences = data.contrasts @ ((Y - Y.mean(axis=0)) / units)
    eigenvalues, vectors = np.linalg.eigh((changes.T @ changes).toarray())
    eigenvalues, loads = eigenvalues.clip(0), vectors.T @ (changes.T @ differences)
    # Each column takes the ridge with the best likelihood.
    misfits = np.sum(differences**2, axis=0) - (1 / (eigenvalues + _RIDGES)) @ loads**2
    costs = np.log1p(eigenvalues / _RIDGES).sum(axis=1, keepdims=True)
    best = np.argmin(len(Y) * np.log(misfits.clip(TINY)) + costs, axis=0)
    effects = matrix @ (vectors @ (loads / (eigenvalues + _RIDGES[best]).T))
    return np.asarray(units * (effects - effects.mean(axis=0)))


def centring(terms: list[Term], data: Neighbours) -> list[Term]:
    """Return constants that move the mean of each covariate's effect into the first layer."""
    points, constants = Points(data.X, data.covariates), []
    for term in (t for t in terms if "column" in t):
        mean = np.average(evaluate(term, points.of(term)), weights=data.weights, keepdims=True)
        constants += [
            new_term(k, "constant", weights=shift)
            for k, shift in [(term["layer"], -mean), (0, mean)]
        ]
    return constants
