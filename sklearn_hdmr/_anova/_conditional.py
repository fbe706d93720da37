"""Conditional means of a mixture under independent inputs, with no sampling of the other inputs.

Each mode is linear in each input's features, so to average an input out is to put the means of its
features in their place.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from .._inputs import Measure
from .._typing import Floats, Indices
from ._mixture import Mixture


class Conditional:
    """The mixture less its offsets, in a unit for each output, on the nodes of some measures.

    `values` hold the features of each mode, with a column for each point.
    """

    def __init__(self, mixture: Mixture, measures: Sequence[Measure], units: Floats) -> None:
        self.modes, self.loadings = mixture.modes, mixture.loadings / units
        rules = {i: measures[i].with_missing() for i in mixture.working}
        self.masses = {i: mass for i, (_, mass) in rules.items()}
        self._at_nodes = [
            {i: basis(rules[i][0]).T for i, basis in mode.features.bases.items()}
            for mode in self.modes
        ]
        self.means = self.averaged({i: mass[:, None] for i, mass in self.masses.items()})
        self.mean = self(self.means)[0]

    def __call__(self, values: list[Floats]) -> Floats:
        """Return the outputs, of shape (n_points, n_outputs)."""
        return self._modes_at(values).T @ self.loadings

    def each_at_own(self, values: list[Floats]) -> Floats:
        """Return each output at the point of the same number."""
        return np.einsum("kt,kt->t", self._modes_at(values), self.loadings)

    def at(self, nodes: Mapping[int, Indices]) -> list[Floats]:
        """Return the values at the points whose inputs are the nodes of these numbers."""
        return self._stacked([{i: own[i][:, nodes[i]] for i in own} for own in self._at_nodes])

    def averaged(self, masses: Mapping[int, Floats]) -> list[Floats]:
        """Return the mean values under each column of the masses on each input's nodes."""
        return self._stacked([{i: own[i] @ masses[i] for i in own} for own in self._at_nodes])

    def joined(
        self, subset: Collection[int], inside: list[Floats], outside: list[Floats]
    ) -> list[Floats]:
        """Return the values that take the subset's features from `inside`, and others' not."""
        joined = []
        for mode, own, other in zip(self.modes, inside, outside, strict=True):
            joined.append(values := np.empty_like(own))
            values[:] = other
            for span in (mode.features.span(i) for i in subset if i in mode.features.bases):
                values[span] = own[span]
        return joined

    def given(self, subset: Collection[int], values: list[Floats]) -> Floats:
        """Return E[g | the subset] − E[g] at each point."""
        return self(self.joined(subset, values, self.means)) - self.mean

    def main_effects(self) -> dict[int, Floats]:
        """Return each input's main effect at its nodes."""
        sizes = {i: len(mass) for i, mass in self.masses.items()}
        numbers = np.arange(max(sizes.values(), default=1))
        values = self.at({i: np.minimum(numbers, size - 1) for i, size in sizes.items()})
        effects = zip(sizes.items(), self.effects(values, self.means), strict=True)
        return {i: effect[:size] for (i, size), effect in effects}

    def effects(self, values: list[Floats], others: list[Floats]) -> Iterator[Floats]:
        """Yield what each input adds at the points, over its mean, with the others held so.

        With the others at their means that is its main effect. With them at the points too, it is
        the sum of the components that contain it.
        """
        by_mode = []
        for mode, own, held, means in zip(self.modes, values, others, self.means, strict=True):
            effects = mode.derivatives(np.broadcast_to(held, own.shape), own - means)
            by_mode.append(dict(zip(mode.features.bases, effects, strict=True)))
        absent = np.zeros(values[0].shape[1])
        for i in self.masses:
            yield np.transpose([own.get(i, absent) for own in by_mode]) @ self.loadings

    def _modes_at(self, values: list[Floats]) -> Floats:
        return np.array([m.of_features(own) for m, own in zip(self.modes, values, strict=True)])

    def _stacked(self, by_mode: list[dict[int, Floats]]) -> list[Floats]:
        n_points = max((rows.shape[1] for own in by_mode for rows in own.values()), default=1)
        stacked = [np.ones((mode.features.size, n_points)) for mode in self.modes]
        for mode, values, own in zip(self.modes, stacked, by_mode, strict=True):
            for i, rows in own.items():
                values[mode.features.span(i)] = rows
        return stacked


def drawn_nodes(masses: Mapping[int, Floats], cube: Floats) -> dict[int, Indices]:
    """Return the number of each input's node, at the probabilities in the columns of `cube`."""
    pairs = zip(masses.items(), cube.T, strict=False)
    return {i: np.cumsum(mass[:-1]).searchsorted(levels) for (i, mass), levels in pairs}
