"""The kernels of some inputs, each against fixed centres."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from .._typing import Floats
from ._coordinate import Coordinate
from ._gaps import cut
from ._stacks import stack_of
from ._terms import ABSENCE, InputTerms, Term, presence, view_of, views


class InputBasis:
    """Takes values in physical units. A kernel is zero at NaN, which averages its input out."""

    def __init__(self, inputs: Sequence[InputTerms], centres: Floats) -> None:
        self.n_centres = len(centres)
        fields = np.reshape([own.coordinate for own in inputs], (-1, len(Coordinate._fields)))
        self.coordinate = Coordinate(*fields.T[..., None])
        self.gaps = {i: own.gaps for i, own in enumerate(inputs) if len(own.gaps)}
        seen = self._views(centres)
        self.stacks = []
        for group in _like_terms(inputs):
            positions, terms = np.array(list(group)), list(group.values())
            view = view_of(terms[0].family)
            stack = stack_of(terms, seen[view][positions], presence(seen, view)[positions])
            self.stacks.append((stack, positions, view, 0 if terms[0].is_shared else 1))

    def __call__(self, X: Floats) -> Floats:
        """Return the shared and the main-effect kernels: (2, n_inputs, n_rows, n_centres)."""
        seen = self._views(X)
        any_absent = seen[ABSENCE].any()
        kernels = np.zeros((2, X.shape[1], len(X), self.n_centres))
        for stack, positions, view, role in self.stacks:
            values = stack(seen[view][positions])
            if any_absent:
                values *= presence(seen, view)[positions, :, None]
            kernels[role, slice(None) if len(positions) == X.shape[1] else positions] += values
        return kernels

    def _views(self, X: Floats) -> tuple[Floats, Floats, Floats]:
        columns = X.T.copy() if self.gaps else X.T
        for i, gaps in self.gaps.items():
            columns[i] = cut(columns[i], gaps)
        return views(columns, self.coordinate)


def _like_terms(inputs: Sequence[InputTerms]) -> list[dict[int, Term]]:
    """Group the terms by family and role, with at most one from each input in a group."""
    groups: dict[object, dict[int, Term]] = defaultdict(dict)
    for position, own in enumerate(inputs):
        counts: Counter[object] = Counter()
        for term in own.terms:
            kind = type(term.family), term.is_shared
            groups[kind, counts[kind]][position] = term
            counts[kind] += 1
    return list(groups.values())
