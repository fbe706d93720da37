"""Expand a kernel sum in products, without visiting those that cannot matter.

With kᵢ(x, zₙ) = Σⱼ Lᵢ[n, j] ψᵢⱼ(x) on orthonormal ψ, a product has the coefficient wᵣ Σₙ βₙ Πᵢ
Lᵢ[n, j]. Products grow by one input at a time. A product goes on growing while the sum of the
squared coefficients of its descendants, which a few random values of the ψ estimate, is above a
floor.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._arrays import Floats
from ._basis import NO_INPUT
from ._expansion import Products

# The random probes for each estimate. An estimate is only compared with a floor, so may be rough.
_N_PROBES = 12
# The most products that may be growing at once. Each holds a number for every centre.
_MAX_GROWING = 4000
# The most children whose descendants are estimated at once. More would give too many terms to pay.
_MAX_PROBED = 8 * _MAX_GROWING


class Growth(NamedTuple):
    """The products of two or more factors that were found, and their coefficients."""

    products: Products
    coef: Floats
    lost: float
    """The sum of the squared coefficients of all other products."""


def grow_products(
    loadings: Mapping[int, Floats], order_weights: Floats, coef: Floats, floor: float
) -> Growth | None:
    """Return the products whose coefficient exceeds the floor, or None if they are too many."""
    max_order = len(order_weights)
    weights = np.r_[0, 0, order_weights[1:]]
    growing = Products(np.full((1, max_order), NO_INPUT), np.zeros((1, max_order), dtype=np.intp))
    sums, found, coefs, lost = coef[None], [], [], 0.0
    tail_sums = _tail_sums(loadings, weights)
    for (position, loading), later in zip(loadings.items(), tail_sums, strict=True):
        if later.any() and len(sums) * loading.shape[1] > _MAX_PROBED:
            return None
        orders = growing.orders
        children = (sums @ loading) * weights[orders + 1, None]
        is_kept = np.abs(children) > floor
        found.append(_extended(growing, position, is_kept))
        coefs.append(children[is_kept])

        # The estimated RMS of all the descendants of each product, and of each of its children
        parent_rms, child_rms = np.zeros(len(sums)), np.zeros(children.shape)
        for order in np.unique(orders):
            rows = orders == order
            parent_rms[rows] = _rms(sums[rows] @ later[order])
            # Most children are of the highest order, and have no descendants.
            if later[order + 1].any():
                probes = (loading[:, :, None] * later[order + 1][:, None]).reshape(len(loading), -1)
                child_rms[rows] = _rms((sums[rows] @ probes).reshape(rows.sum(), -1, _N_PROBES))
        stays, grows = parent_rms > floor, child_rms > floor
        for dropped in (children[~is_kept], parent_rms[~stays], child_rms[~grows]):
            lost += float(dropped @ dropped)
        if stays.sum() + grows.sum() > _MAX_GROWING:
            return None
        parents, degrees = grows.nonzero()
        sums = np.vstack([sums[stays], sums[parents] * loading.T[degrees]])
        growing = Products.stacked([growing.take(stays), _extended(growing, position, grows)])
    return Growth(Products.stacked(found), np.concatenate(coefs), lost)


def _tail_sums(loadings: Mapping[int, Floats], weights: Floats) -> list[Floats]:
    """Return Σ_q w[s + q] e_q, over q ≥ 1, of the kernels after each input, for each order s.

    The kernels are taken at random values of their features. Each array has the shape
    (n_orders + 1, n_centres, n_probes).
    """
    rng, n_centres = np.random.default_rng(0), len(next(iter(loadings.values())))
    sums: list[Floats] = [np.zeros((len(weights), n_centres, _N_PROBES))]
    for loading in list(loadings.values())[:0:-1]:
        kernel = loading @ rng.choice([-1.0, 1.0], (loading.shape[1], _N_PROBES))
        sums.append(sums[-1].copy())
        sums[-1][:-1] += kernel * (weights[1:, None, None] + sums[-2][1:])
    return sums[::-1]


def _extended(products: Products, position: int, chosen: np.ndarray) -> Products:
    """Return the products times those functions of an input that each row of the mask marks."""
    parents, degrees = chosen.nonzero()
    children = products.take(parents)
    places = np.arange(len(parents)), children.orders
    children.inputs[places], children.degrees[places] = position, degrees
    return children


def _rms(values: Floats) -> Floats:
    return np.sqrt(np.einsum("...s,...s->...", values, values) / _N_PROBES)
