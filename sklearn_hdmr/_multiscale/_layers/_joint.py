"""Fit all layers at once, with their gains and the noise from one marginal likelihood."""

from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np
from scipy import optimize

from ..._floats import TINY
from ..._solver import SparseDesign, SparsePosterior
from ..._typing import Floats
from .._neighbours import Neighbours
from ._gains import Gains
from ._lattices import Part
from ._noise import Noise
from ._terms import Points, Term, features
from ._variances import squared

# Hats may come into use in the first _OPEN_ROUNDS, or while the log of the noise moves by more than
# _UNSETTLED. The later rounds then remove the hats that chance brought in.
_MAX_ROUNDS, _OPEN_ROUNDS, _UNSETTLED = 12, 4, 0.3
# The search stops once a round moves the fit by under _SETTLED × its posterior variance, the log
# noise by under _SETTLED, and the log likelihood by under 2 × _SETTLED per degree of freedom.
_SETTLED = 0.05
_MAX_NEWTON_STEPS = 50
# A row keeps this share of its information for an idle feature, however high its leverage.
_LEAST_INFORMATION = 0.1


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
