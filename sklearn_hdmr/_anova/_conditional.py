"""Conditional means of a mixture under independent inputs, with no sampling of the other inputs.

Each mode is linear in each input's features, so to average an input out is to put the means of its
features in their place.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from .._arrays import Floats, Indices
from .._inputs import Measure
from ._surrogate import Mixture


class Conditional:
    """The mixture less its offsets, divided by each output's unit, on the nodes of the measures.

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

    def diagonal(self, values: list[Floats]) -> Floats:
        """Return output t at point t, for each t."""
        return np.einsum("kt,kt->t", self._modes_at(values), self.loadings)

    def at(self, nodes: Mapping[int, Indices]) -> list[Floats]:
        """Return the features at points that are given by a node index for each input."""
        return self._stacked(
            [{i: features[i][:, nodes[i]] for i in features} for features in self._at_nodes]
        )

    def averaged(self, masses: Mapping[int, Floats]) -> list[Floats]:
        """Return the mean features under each column of the masses on each input's nodes."""
        return self._stacked(
            [{i: features[i] @ masses[i] for i in features} for features in self._at_nodes]
        )

    def joined(
        self, subset: Collection[int], inside: list[Floats], outside: list[Floats]
    ) -> list[Floats]:
        """Return the features of the subset's inputs from `inside`, and the rest from `outside`."""
        joined = []
        for mode, inner, outer in zip(self.modes, inside, outside, strict=True):
            joined.append(values := np.empty_like(inner))
            values[:] = outer
            for span in (mode.features.span(i) for i in subset if i in mode.features.bases):
                values[span] = inner[span]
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
        """Yield what each input adds at the points, over its mean, with the rest at `others`.

        If `others` holds the means, this is the input's main effect. If `others` is `values`, it is
        the sum of the components that contain the input.
        """
        by_mode = []
        for mode, points, held, means in zip(self.modes, values, others, self.means, strict=True):
            effects = mode.derivatives(np.broadcast_to(held, points.shape), points - means)
            by_mode.append(dict(zip(mode.features.bases, effects, strict=True)))
        absent = np.zeros(values[0].shape[1])
        for i in self.masses:
            yield np.transpose([by_input.get(i, absent) for by_input in by_mode]) @ self.loadings

    def _modes_at(self, values: list[Floats]) -> Floats:
        return np.array([m.of_features(v) for m, v in zip(self.modes, values, strict=True)])

    def _stacked(self, by_mode: list[dict[int, Floats]]) -> list[Floats]:
        widths = [rows.shape[1] for by_input in by_mode for rows in by_input.values()]
        stacked = [np.ones((mode.features.size, max(widths, default=1))) for mode in self.modes]
        for mode, values, by_input in zip(self.modes, stacked, by_mode, strict=True):
            for i, rows in by_input.items():
                values[mode.features.span(i)] = rows
        return stacked


def drawn_nodes(masses: Mapping[int, Floats], cube: Floats) -> dict[int, Indices]:
    """Return the index of each input's node, at the probabilities in the columns of `cube`."""
    pairs = zip(masses.items(), cube.T, strict=False)
    return {i: np.cumsum(mass[:-1]).searchsorted(levels) for (i, mass), levels in pairs}
