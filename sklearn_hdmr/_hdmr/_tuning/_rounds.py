"""Tune a kernel on all the rows of a large table.

A round truncates the kernel to its strongest products, takes one pass over the rows, and then a few
steps whose cost is free of the rows. Rounds grow, so that the first, poor kernels cost little.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._anova import FeatureMap, FullKernel, InputTerms
from ..._inputs import Measure
from ..._solver import NormalEquations, RidgeFit
from ..._typing import Floats
from .._large_table import TRIAL_SHARE, LargeTable
from .._model import KernelModel
from ._eigenvalues import Eigenvalues
from ._knots import InputRange
from ._prior import Prior

SIZES = 300, 600, 1200
# The last size is repeated up to so many times, while a round lowers the loss by this for each row.
_REPEATS, _GAIN = 2, 0.03
_N_STEPS = 3
_START_NOISE, _LEAST_NOISE = 0.1, 1e-12
# The rows for each product in all but the last size. More would not change what such a round finds.
_ROWS_A_PRODUCT = 200
_N_NODES = 128


class Tuned(NamedTuple):
    """A complete model, with its noise for rows of mean weight, and its last round's fit."""

    model: KernelModel
    loss: float
    feature_map: FeatureMap
    fit: RidgeFit
    is_complete: bool
    """Whether the round had every product that the rows can show."""


def tune_in_rounds(
    template: KernelModel,
    ranges: Sequence[InputRange],
    table: LargeTable,
    on_step: Callable[[], object],
    sizes: Sequence[int] = SIZES,
) -> Tuned:
    """Learn what the template leaves as None. Warps stay as the distributions suggest them."""
    template = deepcopy(template)
    for kernel, own in zip(template.inputs, ranges, strict=True):
        kernel.warp = own.natural_warp if kernel.warp is None else kernel.warp
        kernel.saturation = (
            own.natural_saturation if kernel.saturation is None else kernel.saturation
        )
    model = deepcopy(template)
    prior = Prior(template, model, ranges)
    values, noise = (
        prior.start(model, template.noise or _START_NOISE),
        template.noise or _START_NOISE,
    )
    measures, losses = list(map(_coarse, ranges)), []
    for size in [*sizes, *[SIZES[-1]] * (_REPEATS if sizes[-1] == SIZES[-1] else 0)]:
        prior.write(model, values)
        truncation = table.truncation(_kernel(model, measures), noise, size)
        rows = table if size == SIZES[-1] else table.sample(_ROWS_A_PRODUCT * size)
        feature_map = FeatureMap.of(truncation)
        blocks = feature_map.blocks(rows.X, table.precision(noise))
        equations = NormalEquations(blocks, rows.y, rows.weights)
        eigenvalues, change = Eigenvalues(truncation, model, prior, values), np.zeros_like(values)
        for _ in range(_N_STEPS):
            fit = equations.solve(noise * np.exp(-eigenvalues.log_ratios(change)))
            loss, freedoms = fit.loss(len(rows.y), noise), fit.freedoms()
            noise = template.noise or _noise(fit, freedoms, len(rows.y))
            change = eigenvalues.step(change, freedoms[:-1], fit.coef[:-1])
            on_step()
        values = values + change
        losses.append(loss / len(rows.y))
        if size == SIZES[-1] and losses[-2] - losses[-1] < _GAIN:
            break
    prior.write(model, values)
    return Tuned(replace(model, noise=noise), loss, feature_map, fit, truncation.is_complete)


def rescaled_for_landmarks(
    model: KernelModel, ranges: Sequence[InputRange], table: LargeTable, *, learn_noise: bool
) -> KernelModel:
    """Learn the size of the interactions again, if landmarks are to carry them.

    Where inputs are correlated, the products that a round keeps grow to stand in for all the others.
    """
    noise = model.noise or _START_NOISE
    feature_map = table.feature_map(_kernel(model, list(map(_coarse, ranges))), noise, TRIAL_SHARE)
    if feature_map.landmarks is None:
        return model
    blocks = feature_map.blocks(table.X, table.precision(noise))
    equations, scale = NormalEquations(blocks, table.y, table.weights), 1.0
    is_landmark = np.arange(feature_map.size - 1) >= len(feature_map.products.inputs)
    for _ in range(_N_STEPS):
        fit = equations.solve(noise / np.where(is_landmark, scale, 1))
        freedoms, squares = fit.freedoms(), fit.coef**2
        scale = float((1 + squares[:-1] @ is_landmark) / (1 + freedoms[:-1] @ is_landmark))
        noise = _noise(fit, freedoms, len(table.y)) if learn_noise else noise
    first, *higher = model.order_weights
    return replace(model, order_weights=[first, *(scale * w for w in higher)], noise=noise)


def _coarse(own: InputRange) -> Measure:
    return own.column.measure.coarsened(_N_NODES) if own.is_curve else own.column.measure


def _kernel(model: KernelModel, measures: Sequence[Measure]) -> FullKernel:
    return FullKernel(list(map(InputTerms, model.inputs, measures)), np.array(model.order_weights))


def _noise(fit: RidgeFit, freedoms: Floats, n_rows: int) -> float:
    """Return the squared error for each degree of freedom that is left, and above round-off."""
    least = max(_LEAST_NOISE, 100 * float(np.finfo(fit.root.dtype).eps))
    return max(fit.squared_error / max(n_rows - float(freedoms.sum()), 1), least)
