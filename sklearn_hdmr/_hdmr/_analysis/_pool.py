"""The pool from which the next runs are chosen: new, feasible rows like the training rows."""

import numpy as np
from scipy import spatial, stats

from ..._inputs import MAX_DESIGN_LEVELS, Input, Marginal, level_rows, normal_scores
from ..._typing import Floats, Indices, Mask
from .._response import Response
from ._population import Population

# A row of tied inputs is moved toward one of this many nearest rows.
_N_NEIGHBOURS = 6


def pool(
    response: Response, population: Population, count: int, rng: np.random.Generator
) -> Floats:
    """Return `count` typical rows, then `count` further out. None has a missing value."""
    inputs, tied, columns = population.inputs, population.tied, response.layout.columns
    cubes = [stats.qmc.Sobol(len(inputs), rng=rng).random(count) for _ in range(2)]
    # The best runs lie further out than typical inputs do, as Chebyshev nodes do.
    cubes[1] = np.sin(np.pi / 2 * cubes[1]) ** 2
    blanks = [[k for k, level in enumerate(column["levels"]) if not level] for column in columns]
    has_levels = stays_on_levels(population)
    X = np.column_stack(list(map(_quantiles, inputs, has_levels, blanks, np.vstack(cubes).T)))
    is_whole = ~np.isnan(population.rows).any(axis=1)
    for i, x in zip(tied, population.rows.T, strict=True):
        is_whole &= ~np.isin(x, blanks[i])
    if tied and is_whole.any():
        rows, weights = population.rows[is_whole], population.weights[is_whole]
        starts = rng.choice(len(rows), len(X), p=weights / weights.sum())
        X[:, tied] = _between([inputs[i] for i in tied], has_levels[tied], rows, starts, rng)
    return X


def nearby(
    population: Population, centre: Floats, rows: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Return points at all distances from the centre, along the differences between pooled rows.

    Tied inputs move straight toward a row, which keeps their constraints.
    """
    first, second = rng.choice(rows, (2, count))
    centre = np.where(np.isnan(centre), first, centre)
    second[:, population.tied] = centre[:, population.tied]
    shares = 10 ** rng.uniform(-3, 0, (count, 1))
    X, jumps = centre + shares * (first - second), rng.random(first.shape) < shares
    has_levels = stays_on_levels(population)
    for i, column in enumerate(population.inputs):
        nodes = column.measure.nodes
        if has_levels[i]:
            stays = ~jumps[:, i] & np.isin(centre[:, i], nodes)
            X[:, i] = np.where(stays, centre[:, i], first[:, i])
        else:
            ends = max(nodes[0], column.measure.low), min(nodes[-1], column.measure.high)
            X[:, i] = _on_grid(column, X[:, i].clip(*ends))
    return np.asarray(X)


def stays_on_levels(population: Population) -> Mask:
    """Tell which inputs are discrete: categories, and numbers with few distinct values."""
    most = min(MAX_DESIGN_LEVELS, len(population.weights) - 1)
    return np.array(
        [column.is_category or len(column.measure.nodes) <= most for column in population.inputs]
    )


def _quantiles(column: Input, has_levels: bool, blanks: list[int], levels: Floats) -> Floats:
    """Return the input's quantiles, which fill the gaps of a sample."""
    nodes, mass = column.measure.nodes, column.measure.weights
    if column.distribution is not None:
        return Marginal(column)(normal_scores(levels))
    if has_levels:
        mass = np.where(np.isin(nodes, blanks), 1e-100, mass)
        return nodes[np.cumsum(mass[:-1]).searchsorted(levels * mass.sum())]
    return _on_grid(column, np.interp(levels, np.cumsum(mass) - mass / 2, nodes))


def _between(
    inputs: list[Input], has_levels: Mask, rows: Floats, starts: Indices, rng: np.random.Generator
) -> Floats:
    """Return points between neighbouring rows on the same levels, which keep linear constraints."""
    ranks = level_rows(inputs, rows)
    ranks[:, has_levels] *= len(rows)
    nearest = spatial.KDTree(ranks).query(ranks, np.arange(1, min(_N_NEIGHBOURS, len(rows)) + 1))[1]
    first, last = rows[starts], rows[rng.permuted(nearest[starts], axis=1)[:, 0]]
    is_alike = (first == last)[:, has_levels].all(axis=1, keepdims=True)
    points = first + is_alike * rng.random((len(first), 1)) * (last - first)
    return np.transpose(list(map(_on_grid, inputs, points.T)))


def _on_grid(column: Input, values: Floats) -> Floats:
    """Round to the common step of an input of whole numbers, such as counts, tens or days."""
    nodes = column.measure.nodes
    if (nodes % 1).any() or np.ptp(nodes) > 2**53:
        return values
    step = np.gcd.reduce(np.diff(nodes).astype(np.int64), initial=0) or 1
    return np.asarray(nodes[0] + step * np.rint((values - nodes[0]) / step))
