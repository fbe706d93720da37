"""Turn a sum of kernels into a short expansion, within a tolerance.

Along one input, with the others held anywhere, the model is a curve. The leading singular functions
of many such curves become that input's basis. The interactions are then projected on products of
these functions, and the small terms are dropped.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from .._arrays import Floats
from ..kernels._gaps import uncut
from ._basis import Features
from ._full_kernel import FullKernel
from ._growth import grow_products
from ._surrogate import Surrogate
from ._symmetric import product_gradient
from ._terms import SHARED, InputTerms

# The numbers of curves to try, and the least by which they must exceed the rank. An input that
# needs more functions keeps its raw kernel.
_N_CURVES, _SPARE_CURVES = (24, 192), 6
_N_POINTS = 48
# The smallest coefficient that is searched for, as a share of the tolerance.
_FLOOR = 0.02
# Terms beyond the first _FEW_TERMS may be dropped until the error is _MAX_ERROR tolerances.
_FEW_TERMS, _MAX_ERROR = 300, 2.5


class _Sample(NamedTuple):
    """Values of an input at which the error counts, and its kernels there against the centres."""

    x: Floats
    root_mass: Floats
    kernels: Floats
    """Multiplied by `root_mass`, so that the norm of a function is its root mean square."""


class _Principal(NamedTuple):
    """Orthonormal functions of an input, in descending order of their sizes in the interactions."""

    loads: Floats
    loadings: Floats
    """The projection of the shared kernel at each centre on these functions."""
    sizes: Floats


def compress(kernel: FullKernel, centres: Floats, coef: Floats, tolerance: float) -> Surrogate:
    """Return Σ coef × K(x, centres), to a root mean square error of one to three tolerances."""
    exact = Surrogate.exact(kernel, centres, coef)
    if not (tolerance and len(coef) and kernel.working):
        return exact
    share, weights = 1 / np.sqrt(4 * len(kernel.working)), kernel.order_weights
    # No table can be closer to the sum than the sum's own round-off.
    unit = max(tolerance, 3 * _round_off(exact, centres) / share)
    samples = {i: _sample(kernel.inputs[i], centres[:, i]) for i in kernel.working}
    interacting = {i: samples[i] for i in (exact.kernel_sum.loadings if exact.kernel_sum else ())}
    curves = cache(partial(_curves, interacting, kernel.interaction_weights, coef / unit))

    bases, loadings = dict(exact.features.bases), {}
    for i, basis in exact.features.bases.items():
        found = _principal(samples[i], (curves(n).get(i) for n in _N_CURVES), share)
        if found is None or len(found.sizes):
            loadings[i] = None if found is None else found.loadings
        if found is not None:
            loads = np.dstack([[found.loads, np.zeros_like(found.loads)], basis.loads])
            x, root_mass, kernels = samples[i]
            sums = (kernels @ loads).sum(axis=0) / root_mass[:, None]
            scales = np.outer(root_mass, np.r_[found.sizes, 1 / unit] / share)
            bases[i] = replace(basis, loads=loads, is_raw=False).tabulated(x, sums, scales)

    features = Features(bases)
    orthonormal = {i: loading for i, loading in loadings.items() if loading is not None}
    is_expandable = len(orthonormal) == len(loadings) > 1
    if is_expandable and (grown := grow_products(orthonormal, weights, coef / unit, _FLOOR)):
        ranking = np.argsort(-np.abs(grown.coef))
        left_out = grown.lost + np.cumsum(grown.coef[ranking[::-1]] ** 2)
        n_close, n_loose = np.sum(left_out > 0.5), np.sum(left_out > _MAX_ERROR**2)
        kept = ranking[: max(n_loose, min(n_close, _FEW_TERMS))]
        # Beyond this many terms, the kernel sum is the faster.
        max_terms = max(_FEW_TERMS, 3 * len(coef) * len(loadings))
        if grown.lost < _MAX_ERROR**2 and len(kept) <= max_terms:
            products = grown.products.take(kept)
            return Surrogate.on_products(kernel, features, products, unit * grown.coef[kept])
    return Surrogate.on_centres(kernel, features, loadings, coef)


def _round_off(exact: Surrogate, centres: Floats) -> float:
    """Return the root mean square round-off of the sum, from second differences over tiny steps."""
    rng = np.random.default_rng(0)
    X = np.tile(rng.choice(centres, _N_POINTS), (3, 1, 1))
    for i in exact.kernel.working:
        if not (terms := exact.kernel.inputs[i]).has_levels:
            X[..., i] = _range_points(terms, rng.random(_N_POINTS) + 1e-7 * np.arange(3)[:, None])
    before, middle, after = exact.predict(X.reshape(-1, X.shape[-1])).reshape(3, -1)
    return float(np.hypot.reduce(before - 2 * middle + after) / np.sqrt(6 * _N_POINTS))


def _range_points(terms: InputTerms, shares: Floats) -> Floats:
    """Return the values at these fractions of the range, measured in the input's coordinate."""
    axis = terms.coordinate
    low, high = axis(np.array([axis.low, axis.low + axis.width]))
    return uncut(axis.inverse(low + (high - low) * shares), terms.gaps)


def _sample(terms: InputTerms, centres: Floats) -> _Sample:
    """Mix the training values, the distribution, and a little of the whole range."""
    coarse = terms.coarse(terms.measure, _N_POINTS)
    parts = [np.unique(centres, return_counts=True), coarse.with_missing()]
    shares = [0.45, 0.45]
    if not terms.has_levels:
        parts.append((_range_points(terms, np.linspace(0, 1, _N_POINTS)), np.ones(_N_POINTS)))
        shares.append(0.1)
    x = np.concatenate([values for values, _ in parts])
    mass = np.concatenate([s * w / w.sum() for s, (_, w) in zip(shares, parts, strict=True)])
    return _Sample(x, np.sqrt(mass), terms.against(centres)(x) * np.sqrt(mass)[:, None])


def _curves(
    samples: dict[int, _Sample], weights: Floats, coef: Floats, count: int
) -> dict[int, Floats]:
    """Return for each input the loads on its kernel of random curves through the interactions.

    The other inputs are held at random mixtures of all their values, so no rare one is missed.
    """
    rng = np.random.default_rng(0)
    mixtures = [
        sample.kernels[SHARED].T @ rng.choice([-1.0, 1.0], (len(sample.x), count))
        for sample in samples.values()
    ]
    gradient, positions = product_gradient(mixtures, weights), list(samples)
    return {positions[k]: coef[:, None] / count**0.5 * derivative for k, derivative in gradient}


def _principal(
    sample: _Sample, curves: Iterable[Floats | None], tolerance: float
) -> _Principal | None:
    """Return the leading singular functions of the first set of curves of low rank, or None."""
    kernel = sample.kernels[SHARED]
    for loads in curves:
        if loads is None:
            return _Principal(none := np.empty((kernel.shape[1], 0)), none, np.empty(0))
        functions, sizes, mixtures = np.linalg.svd(kernel @ loads, full_matrices=False)
        rank = int(np.sum(np.cumsum(sizes[::-1] ** 2) > tolerance**2))
        if rank <= loads.shape[1] - _SPARE_CURVES:
            function_loads = loads @ mixtures[:rank].T / sizes[:rank]
            return _Principal(function_loads, kernel.T @ functions[:, :rank], sizes[:rank])
    return None
