"""Fit all layers at once, with their gains and the noise from one marginal likelihood."""

from collections.abc import Callable
from functools import partial
from itertools import count, pairwise

import numpy as np
from scipy import optimize, sparse

from ..._arrays import TINY, Floats
from ..._solver import SparseDesign, SparsePosterior
from .._neighbours import Neighbours
from ._lattices import Part, as_observed, cell_centres
from ._noise import Noise
from ._terms import Points, Term, features
from ._variances import LocalVariances, squared

# Hats may come into use in the first _OPEN_ROUNDS, or while the log of the noise moves by more than
# _UNSETTLED. The later rounds then remove the hats that chance brought in.
_MAX_ROUNDS, _OPEN_ROUNDS, _UNSETTLED = 12, 4, 0.3
# The search stops once a round moves the fit by under _SETTLED × its posterior variance, the log
# noise by under _SETTLED, and the log likelihood by under 2 × _SETTLED per degree of freedom.
_SETTLED = 0.05
_MAX_NEWTON_STEPS = 50
# A row keeps this share of its information for an idle feature, however high its leverage.
_LEAST_INFORMATION = 0.1
# A feature shows at several scales, so a hat costs less where the layer above or below has a local
# gain in use: by up to _DISCOUNT, once the weights there are determined to a share _FULL_SUPPORT.
_DISCOUNT, _FULL_SUPPORT = 14.0, 0.15
# The share of its cost that a hat pays however well it is supported
_LEAST_SHARE = 0.12
# The `fall` of the gains. Undamped, layers that can replace each other would all shrink at once.
_FASTEST_FALL = 10.0
# A layer's local gains count as a steady gain of mean(local gains) / _LOCAL_TO_STEADY.
_LOCAL_TO_STEADY = 4


def design_of(terms: list[Term], points: Points) -> SparseDesign:
    """Return the features of the terms at rows in `dissection_order`."""
    return SparseDesign(lambda rows: features(terms, points.take(rows)), len(points.axes))


def fit_jointly(
    parts: list[Part],
    data: Neighbours,
    noise: Noise | None,
    least: float,
    on_step: Callable[[], object],
) -> SparsePosterior:
    """Learn the gains and the noise, whose variance is ≥ `least`, or `least` without `noise`."""
    design = design_of([part.term for part in parts], Points(data.X, data.covariates))
    gains = Gains(parts, data.X.shape[1])
    fitted: Floats = np.zeros(len(data.y))
    levels = np.maximum(noise.values if noise else fitted, least)
    loss, admit = np.inf, True
    for number in count(1):
        on_step()
        prior = gains.variances.values
        posterior = SparsePosterior(design, prior, data.weights / levels, data.y)
        before, fitted = fitted, design @ posterior.mean
        residual, last = data.y - fitted, loss
        loss = posterior.negative_log_evidence(residual)
        scores, information, leverage = _sensitivities(posterior, prior, residual)
        assumed = levels
        if noise:
            noise.update(data.weights * residual**2, leverage, admit, number < _OPEN_ROUNDS - 1)
            levels = np.maximum(noise.values, least)

        freedom = 1 + float(posterior.determined.sum())
        moved = float(posterior.precision @ (fitted - before) ** 2) / freedom
        change = float(np.abs(np.log(levels / assumed)).mean())
        is_settled = max(moved, change, abs(loss - last) / (4 + 2 * freedom)) < _SETTLED
        if is_settled or number == _MAX_ROUNDS:
            break
        gains.update(scores, information, admit)
        admit = number < _OPEN_ROUNDS or change > _UNSETTLED
    return posterior


def weights_with_tube(posterior: SparsePosterior, epsilon: float) -> Floats:
    """Return the weights under the squared ε-insensitive loss, by Newton's method."""
    design, y = posterior.design, posterior.y
    precision, prior = posterior.precision, posterior.prior
    ridge = np.divide(1, prior, out=np.zeros_like(prior), where=prior > 0)

    def beyond(residual: Floats) -> Floats:
        return residual - residual.clip(-epsilon, epsilon)

    def slope(length: float, step: Floats, change: Floats) -> float:
        loss = precision * beyond(residual - length * change) @ change
        return float((weights + length * step) @ (ridge * step) - loss)

    weights = posterior.mean
    for _ in range(_MAX_NEWTON_STEPS):
        residual = y - design @ weights
        excess = beyond(residual)
        step = SparsePosterior(design, prior, precision * (excess != 0), y - residual + excess).mean
        step -= weights
        along = partial(slope, step=step, change=design @ step)
        if along(0) > -1e-6:
            break
        weights = weights + step * (1 if along(1) <= 0 else optimize.brentq(along, 0, 1))
    return weights


def _sensitivities(
    posterior: SparsePosterior, prior: Floats, residual: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each feature's score q and information s, and each row's leverage.

    The leverage shares out a feature's degrees of freedom among its rows, and the s of a feature
    that is not in use rests on that. The rest is exact.
    """
    design, precision, determined = posterior.design, posterior.precision, posterior.determined
    scores, information = np.zeros((2, len(determined)))
    shares, leverage = determined / (posterior.diagonal + TINY), np.empty(len(residual))
    for rows, matrix in design:
        squares = squared(matrix)
        leverage[rows] = precision[rows] * (squares @ shares)
        scores += (precision * residual)[rows] @ matrix
        information += (precision[rows] * (1 - leverage[rows]).clip(_LEAST_INFORMATION)) @ squares
    # Where round-off has lowered a prior variance, q and s aim at the current weight's variance.
    is_used, is_resolved = prior > 0, determined > 1e-7
    scores[is_used] = posterior.mean[is_used] / np.sqrt(prior * posterior.prior)[is_used]
    information[is_resolved] = determined[is_resolved] / prior[is_resolved]
    return scores, information, leverage


class Gains:
    """The prior variances of all the parts' weights, in which the layers inform each other."""

    def __init__(self, parts: list[Part], n_inputs: int) -> None:
        self.variances = LocalVariances.joined([part.gains for part in parts])
        self.overlap = np.concatenate([part.overlap for part in parts])
        self.full_costs = self.variances.costs.copy()
        self.areas = self.variances.hats.sum(axis=0) + TINY
        flats = np.cumsum([len(part.gains.sizes) for part in parts]) - 1
        self.is_local = ~np.isin(np.arange(len(self.areas)), flats)

        terms = [part.term for part in parts]
        bumps = [i for i, t in enumerate(terms) if t["kind"] == "splines" and not t["frequency"]]
        bumps = [i for i in bumps if "column" not in terms[i]]
        starts = np.cumsum([0] + [len(part.overlap) for part in parts])
        self.links: list[tuple[slice, slice, sparse.csr_array]] = [
            (
                slice(starts[coarse], starts[coarse + 1]),
                slice(starts[fine], starts[fine + 1]),
                features([terms[coarse]], cell_centres(terms[fine], n_inputs)),
            )
            for coarse, fine in pairwise(bumps)
        ]
        self.n_children = 2**n_inputs

    def update(self, scores: Floats, information: Floats, admit: bool) -> None:
        """Raise the likelihood, given the q and s of `as_observed`."""
        variances, prior = self.variances, self.variances.values
        local = (variances.hats @ (variances.sizes * self.is_local) * information).clip(0, 1)
        support = np.zeros(len(local))
        for coarse, fine, interpolation in self.links:
            support[fine] += interpolation @ local[coarse]
            support[coarse] += local[fine] @ interpolation / self.n_children
        support = support @ variances.hats / self.areas
        shares = self.is_local * np.minimum(support / _FULL_SUPPORT, 1)
        # Where a layer is strong in most places, neighbours that support each other prove nothing.
        steady = (variances.hats @ (variances.sizes * ~self.is_local) * information).clip(0, 1)
        for _, fine, _ in self.links:
            steady[fine] += local[fine].mean() / _LOCAL_TO_STEADY
        shares *= 1 - np.minimum(steady @ variances.hats / self.areas / _FULL_SUPPORT, 1)
        discounts = np.minimum((1 - _LEAST_SHARE) * self.full_costs, _DISCOUNT)
        variances.costs = self.full_costs - shares * discounts
        seen = as_observed(prior, self.overlap, scores, information)
        variances.update(seen, admit=admit, fall=_FASTEST_FALL)
