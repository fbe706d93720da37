"""The rows on offer for the next runs: which are new, and which are likely to crash."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from ..._floats import TINY
from ..._typing import Floats, Indices, Mask
from .._response import Response

# The most of the caller's candidates that are compared
_MAX_CANDIDATES = 2048
# The odds of a crash are (distance to a good run / distance to a crashed run) to this power.
_SHARPNESS = 6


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
