"""Fitted layers, and their evaluation. They are plain dicts, because they are saved."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.spatial.distance import cdist

from .._solver import BandedSystem, Lattice, Solution
from .._typing import Floats


class Layer(TypedDict):
    """A sum of Gaussian bumps plus a constant, on inputs measured in the layer's own scale."""

    centres: np.ndarray
    """Lattice cells of shape (n,) for one input, or points of shape (n, n_inputs) for several."""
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
    """Return the layer at points of shape (n, n_inputs), in bounded memory."""
    centres, weights = layer["centres"], layer["weights"]
    values = np.full(len(points), layer["intercept"])
    height = 2**14 if centres.ndim == 1 else 2**8
    for start in range(0, len(points) if len(weights) else 0, height):
        rows = slice(start, start + height)
        if centres.ndim == 1:
            lattice = Lattice(points[rows, 0])
            place = np.searchsorted(centres, lattice.cells).clip(max=len(centres) - 1)
            values[rows] += lattice.features @ (weights[place] * (centres[place] == lattice.cells))
        else:
            values[rows] += (_gaussian_kernel(points[rows], centres) * weights).sum(axis=1)
    return values
