"""Redraw some inputs given the others, in their normal scores.

Under a Gaussian copula with the correlation Σ, a draw b becomes one given a_u by the shift
Σ·ᵤ Σᵤᵤ⁻¹ (a_u − b_u). For inputs that are tied as the rows are, b is a row that is near a in the
known inputs u. The shift then only makes up the rest of the distance, so constraints and categories
keep their shape, and the method still works when there are too many inputs for any row to be near.
"""

import numpy as np
from scipy import stats

from ..._arrays import TINY, Floats, Indices
from ..._inputs import Marginal, input_scores, normal_scores
from ._population import Population

# The cost of a row on another level of a category: too large for the Gumbel noise to overcome
_OTHER_LEVEL = 1e3


class Conditioning:
    """Scores have a last axis over `used`: the `working` inputs, and any tied or correlated one."""

    def __init__(self, population: Population, working: list[int]) -> None:
        inputs, tied, weights = population.inputs, population.tied, population.weights
        self._rows = input_scores([inputs[i] for i in tied], population.rows)
        self._is_category = np.array([inputs[i].is_category for i in tied], dtype=bool)
        given = population.correlation
        self.whole = np.eye(len(inputs)) if given is None else given
        """The correlation of all inputs. A category of over two levels is unordered, and gets 0."""
        is_ordered = [not inputs[i].is_category or len(inputs[i].measure.nodes) == 2 for i in tied]
        self.whole[np.ix_(tied, tied)] = _correlation(self._rows * is_ordered, weights)
        correlated = np.flatnonzero(np.count_nonzero(self.whole, axis=0) > 1)
        self.used = np.unique(np.r_[working, tied, correlated]).astype(np.intp)
        self.correlation = self.whole[np.ix_(self.used, self.used)]
        self._population, self._tied = population, self.used.searchsorted(tied)
        self._marginals = {i: Marginal(inputs[i]) for i in self.used}
        self.cost = self._rows.size
        """About the nanoseconds that one point takes to find its near rows."""

    def rows(self, scores: Floats, inputs: list[int]) -> Floats:
        """Return a row for each point, with these inputs set and the others at zero."""
        X = np.zeros((len(self.whole), scores[..., 0].size))
        for i in inputs:
            X[i] = self._marginals[i](scores[..., self.used.searchsorted(i)].ravel())
        return X.T

    def pairs(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Indices]:
        """Return two independent draws of the scores, and the rows that the first come from."""
        size = len(self.used)
        cube = stats.qmc.Sobol(2 * size + 2, rng=rng).random(count).reshape(count, -1, 2).T
        scores = normal_scores(cube[:, :-1]).swapaxes(1, 2) @ np.linalg.cholesky(self.correlation).T
        numbers = self._population.row_numbers(cube[:, -1])
        scores[..., self._tied] = self._rows[numbers]
        return scores[0], scores[1], numbers[0]

    def redrawn(
        self,
        kept: Floats,
        other: Floats,
        numbers: Indices,
        orders: Indices,
        rng: np.random.Generator,
    ) -> tuple[Floats, Floats, Floats]:
        """Return scores given each input alone, given all but each, and given the first k in order.

        After the axis of points, the first two have an axis of inputs, and the last one of k = 0…d.
        """
        points, size, places = np.arange(len(kept))[:, None], len(self.used), np.argsort(orders)
        alone, last, chain = self._near_rows(kept, other, numbers, orders, rng)
        eye, precision = np.eye(size), np.linalg.inv(self.correlation)
        alone = alone + np.sum((kept[:, None] - alone) * eye, -1, keepdims=True) * self.correlation
        shifts = np.sum((last - kept[:, None]) * precision, axis=-1) / precision.diagonal()
        # In each point's order, the Cholesky factor separates what the first k inputs determine.
        roots = np.linalg.cholesky(self.correlation[orders[:, :, None], orders[:, None]])
        steps = np.linalg.solve(roots, (kept[:, None] - chain).swapaxes(1, 2)[points, orders])
        moves = roots @ np.triu(np.broadcast_to(steps, (len(kept), size, size + 1)), 1)
        last = kept[:, None] + shifts[..., None] * eye
        return alone, last, chain + moves[points, places].swapaxes(1, 2)

    def _near_rows(
        self,
        kept: Floats,
        other: Floats,
        numbers: Indices,
        orders: Indices,
        rng: np.random.Generator,
    ) -> list[Floats]:
        """Return `other` with its tied inputs from a near row, for each set of known inputs."""
        if not len(self._tied):
            return [other[:, None]] * 3
        weights, points = self._population.weights, np.arange(len(kept))
        # The Gumbel-max trick: argmin(cost − gumbel) is a draw in proportion to weight exp(−cost).
        others = weights - weights.min() * (numbers[:, None] == np.arange(len(weights)))
        gumbel = np.log((others + TINY) / rng.standard_exponential(others.shape))[:, None]
        gaps = (kept[:, self._tied, None] - self._rows.T).astype(np.float32)
        # A Gaussian window, with Silverman's width of n^(−1/5)
        costs = gaps**2 * np.float32(len(weights) ** 0.4 / 2)
        costs[:, self._is_category] = (gaps[:, self._is_category] != 0) * _OTHER_LEVEL
        places, gumbel = np.argsort(orders)[:, self._tied], gumbel.astype(np.float32)
        running = np.cumsum(costs[points[:, None], np.argsort(places)], axis=1)
        unknown, everything = gumbel.argmax(axis=-1), running[:, -1:]
        alone, last = np.tile(unknown, (2, 1, len(self.used)))
        alone[:, self._tied] = (costs - gumbel).argmin(axis=-1)
        last[:, self._tied] = (everything - gumbel - costs).argmin(axis=-1)
        n_known = np.sum(places[:, None] < np.arange(len(self.used) + 1)[:, None], axis=-1)
        chain = np.c_[unknown, (running - gumbel).argmin(axis=-1)][points[:, None], n_known]
        found = [other[:, None].repeat(chosen.shape[1], axis=1) for chosen in (alone, last, chain)]
        for scores, chosen in zip(found, (alone, last, chain), strict=True):
            scores[..., self._tied] = self._rows[chosen]
        return found


def _correlation(scores: Floats, weights: Floats) -> Floats:
    """Return the correlation of the columns, a little away from singular."""
    scores = (scores - weights @ scores / weights.sum()) * np.sqrt(weights)[:, None]
    scores /= np.maximum(np.linalg.norm(scores, axis=0), TINY)
    return np.where(np.eye(scores.shape[1]), 1, (1 - 1e-9) * scores.T @ scores)
