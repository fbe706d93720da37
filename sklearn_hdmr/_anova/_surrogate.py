"""Fitted functions and their mixtures. Each is an expansion, and perhaps a kernel sum."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._arrays import Floats, memory_blocks
from .._inputs import Measure
from ._basis import NO_INPUT, Basis, Features, row_blocks
from ._expansion import Expansion, Products
from ._full_kernel import FullKernel
from ._kernel_sum import KernelSum

# The most rows over which the size of an effect is taken. That is only a scale, and may be rough.
EFFECT_ROWS = 500


@dataclass
class Surrogate:
    """The main effects are in the expansion. The interactions are there or in the kernel sum."""

    kernel: FullKernel
    expansion: Expansion
    kernel_sum: KernelSum | None = None

    @classmethod
    def exact(cls, kernel: FullKernel, centres: Floats, coef: Floats) -> Surrogate:
        """Return Σ coef × K(x, centres), with nothing left out and no tables."""
        weights, bases = kernel.order_weights, {}
        for i in kernel.working:
            loads = np.array([weights[0] * coef, coef])[..., None]
            is_raw = kernel.inputs[i].interacts and len(weights) > 1
            bases[i] = Basis(kernel.inputs[i], centres[:, i], loads, is_raw=is_raw)
        loadings = dict.fromkeys(i for i, basis in bases.items() if basis.is_raw)
        return cls.on_centres(kernel, Features(bases), loadings, coef)

    @classmethod
    def on_centres(
        cls,
        kernel: FullKernel,
        features: Features,
        loadings: Mapping[int, Floats | None],
        coef: Floats,
    ) -> Surrogate:
        """Return the kernel sum, plus the last function of each basis as its main effect."""
        weights = kernel.interaction_weights
        kernel_sum = KernelSum(features, loadings, weights, coef) if len(loadings) > 1 else None
        return cls(kernel, cls.on_products(kernel, features).expansion, kernel_sum)

    @classmethod
    def on_products(
        cls,
        kernel: FullKernel,
        features: Features,
        products: Products | None = None,
        coef: Floats | Sequence[float] = (),
    ) -> Surrogate:
        """Return Σ coef × products, plus the last function of each basis as its main effect."""
        bases = features.bases
        mains = Products.single(list(bases), [basis.size - 1 for basis in bases.values()])
        products = Products.stacked([mains, products] if products else [mains])
        return cls(kernel, Expansion(features, products, np.r_[np.ones(len(bases)), coef]))

    @property
    def features(self) -> Features:
        """The bases of the inputs that have an effect."""
        return self.expansion.features

    @property
    def interacting(self) -> set[int]:
        """The positions of the inputs that take part in an interaction."""
        products = self.expansion.products
        inputs = {*products.inputs[products.orders > 1].ravel().tolist()} - {NO_INPUT}
        return inputs.union(self.kernel_sum.loadings if self.kernel_sum else ())

    @property
    def cost(self) -> int:
        """The approximate time to predict one row, in nanoseconds."""
        kernel_sum = self.kernel_sum
        n_kernels = len(kernel_sum.coef) * len(kernel_sum.loadings) if kernel_sum else 0
        return 4 * self.features.size + len(self.expansion.coef) + 2 * n_kernels

    def predict(self, X: Floats) -> Floats:
        """Return the function at each row."""
        return self._summed(X, (), [part.predict for part in self._parts()])

    def of_features(self, values: Floats) -> Floats:
        """Return the function at each column of the values of the features."""
        total, parts = np.zeros(values.shape[1]), self._parts()
        for rows in row_blocks(len(total), self._width()):
            block = np.ascontiguousarray(values[:, rows])
            total[rows] = sum(part.predict(block) for part in parts)
        return total

    def derivatives(self, values: Floats, slopes: Floats) -> Floats:
        """Return for each basis the function's derivative along the `slopes` of its features."""
        total = np.zeros((len(self.features.bases), values.shape[1]))
        for rows in row_blocks(values.shape[1], 2 * self._width()):
            blocks = [np.ascontiguousarray(array[:, rows]) for array in (values, slopes)]
            total[:, rows] = sum(part.derivatives(*blocks) for part in self._parts())
        return total

    def gradient(self, X: Floats) -> Floats:
        """Return the derivative in each input at each row, by the chain rule."""
        gradient, features = np.zeros(X.shape), self.features
        for rows in memory_blocks(len(X), features.size, 2**19):
            derivatives = self.derivatives(features(X[rows]), features.slopes(X[rows]))
            gradient[rows, list(features.bases)] = derivatives.T
        return gradient

    def component(self, subset: Sequence[int]) -> Surrogate:
        """Return the component on exactly these inputs."""
        bases = self.features.bases
        features = Features({i: bases[i] for i in subset if i in bases})
        expansion = self.expansion.component(features, subset)
        if self.kernel_sum is None or len(subset) == 1:
            return Surrogate(self.kernel, expansion)
        return Surrogate(self.kernel, expansion, self.kernel_sum.component(features, subset))

    def effects(self, X: Floats, shares: Floats) -> Floats:
        """Return for each row and input the sum of the components that contain that input.

        Those of order r count ``shares[r - 1]`` times.
        """
        effects, bases = np.zeros(X.shape), list(self.features.bases)
        functions = [part.weighted(shares).effects for part in self._parts()]
        effects[:, bases] = self._summed(X, (len(bases),), functions).T
        return effects

    def effect_sizes(self, X: Floats) -> Floats:
        """Return for each input the RMS, over some rows, of all the components that contain it."""
        stride = 1 + len(X) // (EFFECT_ROWS + 1)
        effects = self.effects(X[::stride], np.ones_like(self.kernel.order_weights))
        return np.asarray(np.hypot.reduce(effects / np.sqrt(len(effects)), axis=0, initial=0))

    def to_state(self) -> dict[str, Any]:
        """Return what the kernel does not determine, as plain data."""
        state: dict[str, Any] = {
            "bases": self.features.to_state(),
            "products": list(self.expansion.products),
            "coef": self.expansion.coef,
        }
        if (part := self.kernel_sum) is not None:
            state["kernel_sum"] = list(part.loadings.items()), part.order_weights, part.coef
        return state

    @classmethod
    def from_state(cls, kernel: FullKernel, state: dict[str, Any]) -> Surrogate:
        """Undo `to_state`."""
        features = Features.from_state(kernel.inputs, state["bases"])
        expansion = Expansion(features, Products(*state["products"]), state["coef"])
        if "kernel_sum" not in state:
            return cls(kernel, expansion)
        loadings, *rest = state["kernel_sum"]
        return cls(kernel, expansion, KernelSum(features, dict(loadings), *rest))

    def _parts(self) -> list[Expansion | KernelSum]:
        return [self.expansion] if self.kernel_sum is None else [self.expansion, self.kernel_sum]

    def _width(self) -> int:
        return 2 * self.features.size + sum(part.width for part in self._parts())

    def _summed(
        self, X: Floats, shape: tuple[int, ...], functions: Sequence[Callable[[Floats], Floats]]
    ) -> Floats:
        """Return the sum of some functions of the features, with the rows along its last axis."""
        total = np.zeros((*shape, len(X)))
        for rows in row_blocks(len(X), self._width()):
            values = self.features(X[rows])
            for function in functions:
                total[..., rows] += function(values)
        return total


@dataclass
class Mixture:
    """Several outputs from a few fitted functions, the modes: g(x) = g₀ + Σₖ fₖ(x) Lₖ.

    An output that was fitted alone is a mode of its own, with a loading of one.
    """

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
