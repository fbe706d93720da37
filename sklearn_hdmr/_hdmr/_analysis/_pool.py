"""The rows from which the next runs are chosen: which are feasible, new, and unlikely to crash."""

import numpy as np
from scipy import spatial, stats
from sklearn.metrics.pairwise import euclidean_distances

from ..._arrays import TINY, Floats, Indices, Mask
from ..._inputs import MAX_DESIGN_LEVELS, Input, Marginal, level_rows, normal_scores
from .._response import Response
from ._population import Population

# A row of tied inputs is moved toward one of this many nearest rows.
_N_NEIGHBOURS = 6
# The most of the caller's candidates that are compared
_MAX_CANDIDATES = 2048
# The odds of a crash are (distance to a good run / distance to a crashed run) to this power.
_SHARPNESS = 6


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


class Offer:
    """The `rows` to pick from. `candidates` replace all but the first `n_kept`, never picked."""

    def __init__(
        self,
        response: Response,
        rows: Floats,
        n_kept: int,
        candidates: Floats | None,
        n_runs: int,
        rng: np.random.Generator,
    ) -> None:
        self._order, self._taken = np.arange(len(rows)), list[int]()
        if candidates is not None:
            is_new = _novelty(candidates, response)
            self._order = np.lexsort([rng.random(len(candidates)), *~is_new])[:_MAX_CANDIDATES]
            rows = np.r_[rows[:n_kept], candidates[self._order]]
        self.rows, self._n_hidden = rows, len(rows) - len(self._order)
        marks = _novelty(rows[self._n_hidden :], response)
        self._is_distinct, is_new = np.pad(marks, [(0, 0), (self._n_hidden, 0)])
        self._is_unused = self._is_distinct.copy()
        self._is_open = self._is_distinct.copy() if _may_repeat(response) else is_new
        may_reuse = candidates is None and (response.stated_noise != 0).any()
        if (n_open := self._is_open.sum()) < n_runs and not (may_reuse and self._is_distinct.any()):
            raise ValueError(
                f"{n_runs} runs were asked for, but only {n_open} can be found that have not "
                "been made. Ask for fewer, or widen the distributions or the candidates."
            )

    def take(self, gains: Floats) -> int:
        """Take the row that gains most. A point is repeated only when the inputs have no other."""
        if not self._is_unused.any():
            self._is_unused = self._is_distinct.copy()
        allowed = np.flatnonzero(self._is_open if self._is_open.any() else self._is_unused)
        self._taken.append(best := int(allowed[gains[allowed].argmax()]))
        self._is_open[best] = self._is_unused[best] = False
        return best

    def taken(self) -> tuple[Floats, Indices]:
        """Return the rows that were taken, and their positions among any candidates."""
        return self.rows[self._taken], self._order[np.array(self._taken) - self._n_hidden]


def chance_of_success(X: Floats, good: Floats, bad: Floats) -> Floats:
    """Return each row's chance of not crashing, from the nearest good and crashed runs."""
    if not len(bad):
        return np.ones(len(X))
    to_good, to_bad = (
        euclidean_distances(X, runs).min(axis=1) ** _SHARPNESS for runs in (good, bad)
    )
    return np.asarray(to_bad / (to_good + to_bad + TINY))


def _novelty(X: Floats, response: Response) -> Mask:
    """Return two masks: the distinct rows that have not crashed, and those never run at all."""

    def is_first(known: Floats) -> Mask:
        first = np.unique(np.nan_to_num(np.r_[known, X], nan=np.inf), axis=0, return_index=True)[1]
        return np.isin(len(known) + np.arange(len(X)), first)

    crashed, others = response.crashed, response.on_other_levels
    made = np.r_[crashed, response.sample["X"], X[:0] if others is None else others]
    return np.array([is_first(crashed), is_first(made)])


def _may_repeat(response: Response) -> bool:
    """Tell whether y is known to be noisy, from a stated noise or replicates that disagree."""
    sample = np.nan_to_num(response.sample["X"], nan=np.inf)
    return bool((response.stated_noise > 0).any()) or len(np.unique(sample, axis=0)) < len(sample)
