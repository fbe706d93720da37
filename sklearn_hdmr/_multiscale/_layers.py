"""Fitted layers, and their evaluation. They are plain dicts, because they are saved."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.spatial.distance import cdist

from .._runtime import memory_blocks
from .._solver import SPLINE_PITCH, BandedSystem, Solution, sum_bumps, sum_splines
from .._typing import Floats


class Layer(TypedDict):
    """A sum of bumps plus a constant, on inputs measured in the layer's own scale."""

    centres: np.ndarray
    """Points of shape (n, n_inputs), or cells of shape (n,): of splines, for several inputs."""
    weights: Floats
    intercept: float


class Fitted(NamedTuple):
    """A layer as it comes from a rule. A flat one has no solution."""

    layer: Layer
    epsilon: float
    solution: Solution | None


def constant_layer() -> Layer:
    return Layer(centres=np.empty(0, dtype=np.int64), weights=np.empty(0), intercept=0.0)


def lattice_layer(system: BandedSystem, solution: Solution) -> tuple[Layer, Floats]:
    """Return the layer for a solution, and its values at the training rows."""
    weights = system.gains * system.project(solution.coef)
    used, intercept = weights != 0, solution.intercept
    layer = Layer(centres=system.lattice.cells[used], weights=weights[used], intercept=intercept)
    return layer, system.lattice.features @ weights + intercept


def gaussian_at(centres: Floats) -> Callable[[Floats], Floats]:
    return partial(_gaussian_kernel, centres=centres)


def _gaussian_kernel(points: Floats, centres: Floats) -> Floats:
    """Return exp(−‖x − z‖²) for every point and centre."""
    matrix = cdist(points, centres, "sqeuclidean")
    # Beyond this, the values would be subnormal, and arithmetic on those is very slow.
    np.minimum(matrix, 200, out=matrix)
    return np.exp(np.negative(matrix, out=matrix), out=matrix)


def evaluate(layer: Layer, points: Floats) -> Floats:
    """Return the layer at points of shape (n, n_inputs), in blocks that fit `working_memory`."""
    centres, weights = layer["centres"], layer["weights"]
    values = np.full(len(points), layer["intercept"])
    if not len(weights):
        return values
    if centres.ndim == 2:
        add_up, floats_a_row = _sum_kernels, 2 * len(weights)
    elif points.shape[1] == 1:
        add_up, floats_a_row = _sum_bumps, 80
    else:
        add_up, floats_a_row = _sum_splines, 4 * 4 ** points.shape[1]
    for rows in memory_blocks(len(points), floats_a_row, 2**18):
        values[rows] += add_up(centres, weights, points[rows])
    return values


def _sum_kernels(centres: np.ndarray, weights: Floats, points: Floats) -> Floats:
    return (_gaussian_kernel(points, centres) * weights).sum(axis=1)


def _sum_bumps(centres: np.ndarray, weights: Floats, points: Floats) -> Floats:
    return sum_bumps(centres, weights, points[:, 0])


def _sum_splines(centres: np.ndarray, weights: Floats, points: Floats) -> Floats:
    return sum_splines(centres, weights, points / SPLINE_PITCH)
