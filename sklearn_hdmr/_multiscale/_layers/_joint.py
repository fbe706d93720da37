"""Fit all layers at once, with their gains and the noise from one marginal likelihood."""

from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np
from scipy import optimize

from ..._solver import Design, Posterior
from ..._typing import Floats
from .._neighbours import Neighbours
from ._gains import Gains
from ._lattices import Part
from ._noise import Noise
from ._terms import Term, features
from ._variances import squared

# Hats may come into use in the first rounds, or while the log of the noise moves by this much.
# The later rounds then weed out those that chance brought in.
_MAX_ROUNDS, _OPEN_ROUNDS, _UNSETTLED = 12, 4, 0.3
# The search stops once a round moves the fit by this share of its own variance, the noise by this
# share of itself, and the log likelihood by twice this for each degree of freedom.
_SETTLED = 0.05
_MAX_NEWTON_STEPS = 50


def design_of(terms: list[Term], X: Floats) -> Design:
    """Return the features of the terms at rows in `dissection_order`."""
    return Design(lambda rows: features(terms, X[rows]), len(X))


def fit_jointly(
    parts: list[Part],
    data: Neighbours,
    noise: Noise | None,
    least: float,
    on_step: Callable[[], object],
) -> Posterior:
    """Learn the gains and the noise. The fit assumes a noise of at least `least`, or just that."""
    design, gains = design_of([part.term for part in parts], data.X), Gains(parts, data)
    fitted, loss, admit = np.zeros(len(data.y)), np.inf, True
    levels = np.maximum(noise.values if noise else np.zeros(len(fitted)), least)
    for number in count(1):
        on_step()
        precision, prior = data.weights / levels, gains.variances.values
        posterior = Posterior(design, prior, precision, data.y)
        (before, last), fitted = (fitted, loss), design @ posterior.mean
        residual, is_used = data.y - fitted, prior > 0
        standardised = posterior.mean[is_used] / np.sqrt(posterior.prior[is_used])
        determined = np.zeros(len(prior))
        determined[is_used] = (1 - posterior.variance[is_used] / posterior.prior[is_used]).clip(
            0, 1
        )
        loss = precision @ residual**2 + standardised @ standardised - np.log(precision).sum()
        loss = (loss + posterior.log_determinant) / 2

        scores, information, leverage = _sensitivities(design, precision, residual, determined)
        scores[is_used] = standardised / np.sqrt(prior[is_used])
        is_resolved = determined > 1e-7
        information[is_resolved] = determined[is_resolved] / prior[is_resolved]
        if noise:
            noise.update(data.weights * residual**2, leverage, admit)
            levels = np.maximum(noise.values, least)

        freedom, change = (
            1 + determined.sum(),
            np.abs(np.log(levels * precision / data.weights)).mean(),
        )
        moved = precision @ (fitted - before) ** 2 / freedom
        if (
            max(moved, change, abs(loss - last) / (4 + 2 * freedom)) < _SETTLED
            or number == _MAX_ROUNDS
        ):
            break
        gains.update(scores, information, admit)
        admit = number < _OPEN_ROUNDS or change > _UNSETTLED
    return posterior


def weights_with_tube(posterior: Posterior, epsilon: float) -> Floats:
    """Return the weights under the squared ε-insensitive loss, by Newton's method."""
    design, precision, y, prior = (
        posterior.design,
        posterior.precision,
        posterior.y,
        posterior.prior,
    )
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
        step = Posterior(design, prior, precision * (excess != 0), y - residual + excess).mean
        step -= weights
        along = partial(slope, step=step, change=design @ step)
        if along(0) > -1e-6:
            break
        weights = weights + step * (1 if along(1) <= 0 else optimize.brentq(along, 0, 1))
    return weights


def _sensitivities(
    design: Design, precision: Floats, residual: Floats, determined: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each feature's score, its information were it unused, and each row's leverage.

    The last two are approximate: a feature's degrees of freedom are shared out among its rows.
    """
    diagonal = sum(precision[rows] @ squared(matrix) for rows, matrix in design)
    scores, information = np.zeros((2, len(determined)))
    shares, leverage = determined / (diagonal + 1e-300), np.empty(len(residual))
    for rows, matrix in design:
        squares = squared(matrix)
        leverage[rows] = precision[rows] * (squares @ shares)
        scores += (precision * residual)[rows] @ matrix
        information += (precision[rows] * (1 - leverage[rows]).clip(0.1)) @ squares
    return scores, information, leverage
