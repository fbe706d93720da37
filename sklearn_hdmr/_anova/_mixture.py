"""Several outputs as mixtures of a few fitted functions, the modes: g(x) = g₀ + Σₖ fₖ(x) Lₖ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._inputs import Measure
from .._typing import Floats
from ._surrogate import Surrogate


@dataclass
class Mixture:
    """An output that was fitted alone is a mode of its own, with a loading of one."""

    modes: Sequence[Surrogate]
    loadings: Floats
    """Of shape (n_modes, n_outputs)."""
    offsets: Floats

    def mixed(self, function: Callable[[Surrogate], Floats]) -> Floats:
        """Return a result that is linear in the modes, with a last axis of outputs."""
        results = np.array([function(mode) for mode in self.modes])
        flat = np.dot(results.reshape(len(results), -1).T, self.loadings)
        return flat.reshape(*results.shape[1:], -1)

    def predict(self, X: Floats) -> Floats:
        """Return the outputs at each row."""
        return self.offsets + self.mixed(lambda mode: mode.predict(X))

    def component(self, subset: Sequence[int]) -> Mixture:
        """Return the component on exactly these inputs."""
        modes = [mode.component(subset) for mode in self.modes]
        return Mixture(modes, self.loadings, np.zeros_like(self.offsets))

    @cached_property
    def working(self) -> list[int]:
        """The positions of the inputs that have an effect."""
        return sorted({i for mode in self.modes for i in mode.features.bases})

    @cached_property
    def measures(self) -> list[Measure]:
        """For each input, the finest of the modes' quadrature rules for its distribution."""
        by_input = zip(*(mode.kernel.inputs for mode in self.modes), strict=True)
        return [max((t.measure for t in terms), key=lambda m: len(m.nodes)) for terms in by_input]

    @property
    def cost(self) -> int:
        """The approximate time to predict one row, in nanoseconds."""
        return sum(mode.cost for mode in self.modes) + len(self.offsets)

    @property
    def n_orders(self) -> int:
        """The most inputs in one component."""
        return max(len(mode.kernel.order_weights) for mode in self.modes)
