"""The parameters that tuning may move, and a Gaussian prior on them.

Most of the prior's variance is shared: by the same parameter of all inputs, and by all such
parameters of one input. A few rows then fix the common level, and inputs differ only on evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from math import exp
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from ..._anova import MAX_WARP
from ..._arrays import TINY, Floats
from ...kernels import Exponential, Family, Gaussian, InputKernel, Matern
from .._kernel_model import KernelModel
from ._column import TuningColumn


class _Local(NamedTuple):
    """A source of variation that belongs to one input or one term."""

    name: str
    owner: int


@dataclass
class Parameter:
    """An attribute of a kernel, on the scale on which it is searched."""

    position: int
    owner: Any
    name: str
    mean: float
    limits: tuple[float, float]
    loadings: dict[object, float] = field(default_factory=dict)
    """The standard deviation of each independent source of its prior variation."""

    def read(self) -> float:
        value = getattr(self.owner, self.name)
        if value is None:
            return self.mean
        return float(value if self.name == "warp" else np.log(value))

    def write(self, value: float) -> None:
        setattr(self.owner, self.name, float(value) if self.name == "warp" else exp(value))


class Prior:
    """The prior on the free parameters, then the log weights of orders 2, 3, …, then log noise.

    Whatever `template` leaves as None is free, and refers to the same place in `model`.
    """

    def __init__(
        self, template: KernelModel, model: KernelModel, columns: Sequence[TuningColumn]
    ) -> None:
        self.parameters = [
            parameter
            for i, kernels in enumerate(zip(template.inputs, model.inputs, strict=True))
            for parameter in _free_parameters(i, *kernels, columns[i], len(columns))
        ]
        orders = list(map(_order_parameter, range(1, len(template.order_weights))))
        noise = Parameter(-1, None, "noise", -5.0, (-30, 2), {"noise": 10.0})
        everything = [*self.parameters, *orders, noise]
        fixed_orders = [weight is not None for weight in template.order_weights[1:]]
        self.fixed = np.array(
            [False] * len(self.parameters) + fixed_orders + [template.noise is not None]
        )
        self.mean = np.array([parameter.mean for parameter in everything])
        self.low, self.high = np.array([parameter.limits for parameter in everything], float).T
        self.strides = np.r_[np.ones(len(self.parameters)), np.arange(1, len(orders) + 1), 1]
        """How far each value moves in a typical step. Order r follows the decay r − 1 times."""

        self._everything, self._template = everything, template

    def _scale(self, source: object) -> float:
        """Return the factor on a source of variation. A stiff form's inputs share their freedom."""
        if not isinstance(source, _Local):
            return 1.0
        is_held = self._template.is_stiff and source.name != "length_scale"
        return 0.8 / len(self._template.inputs) ** 0.5 if is_held else 1.0

    @cached_property
    def _inverse(self) -> tuple[Floats, float]:
        sources: dict[object, int] = {}
        free = list(compress(self._everything, ~self.fixed))
        entries = [
            (size * self._scale(source), row, sources.setdefault(source, len(sources)))
            for row, parameter in enumerate(free)
            for source, size in parameter.loadings.items()
        ]
        sizes, rows, columns = np.reshape(entries, (-1, 3)).T
        cells = rows.astype(int), columns.astype(int)
        loadings = sparse.csr_array((sizes, cells), (len(free), len(sources)))
        precision, covariance = np.eye(len(self.fixed)), (loadings @ loadings.T).toarray()
        precision[np.ix_(~self.fixed, ~self.fixed)], log_determinant = inverse(covariance)
        return precision, -log_determinant

    @property
    def precision(self) -> Floats:
        """The inverse of the covariance, with ones for the fixed values."""
        return self._inverse[0]

    @property
    def log_determinant(self) -> float:
        """The log determinant of the precision."""
        return self._inverse[1]

    def start(self, model: KernelModel, noise: float) -> Floats:
        """Return the vector for the model as it stands, with defaults for values that are None."""
        noise, weights = self._template.noise or noise, enumerate(model.order_weights)
        orders = [0.5**r if weight is None else max(weight, TINY) for r, weight in weights]
        values = np.r_[[p.read() for p in self.parameters], np.log([*orders[1:], noise])]
        return np.where(self.fixed, values, values.clip(self.low, self.high))

    def write(self, model: KernelModel, values: Floats) -> None:
        """Put the values into the model."""
        for parameter, value in zip(self.parameters, values.tolist(), strict=False):
            parameter.write(value)
        for order, index in enumerate(range(len(self.parameters), len(values) - 1), start=1):
            if not self.fixed[index]:
                model.order_weights[order] = float(np.exp(values[index]))

    def gradient(self, values: Floats) -> Floats:
        """Return the gradient of the negative log density."""
        return self.precision @ np.where(self.fixed, 0, values - self.mean)

    def loss(self, values: Floats) -> float:
        """Return the negative log density, up to a constant."""
        return float((values - self.mean) @ self.gradient(values) / 2)


def inverse(matrix: Floats) -> tuple[Floats, float]:
    """Return the inverse of a positive definite matrix, and the logarithm of its determinant."""
    root = linalg.cholesky(matrix, lower=True, check_finite=False)
    lower = linalg.lapack.dpotri(root, lower=True)[0] if len(root) else root
    return lower + np.tril(lower, -1).T, 2 * float(np.log(root.diagonal()).sum())


def _order_parameter(r: int) -> Parameter:
    """Return the log weight of order r + 1. The weight stays within single precision."""
    return Parameter(-1, None, "order", 0.0, (-15 * r, min(8 * r, 60)), {"decay": 2.0 * r, r: 0.75})


def _free_parameters(
    position: int, template: InputKernel, kernel: InputKernel, column: TuningColumn, n_inputs: int
) -> list[Parameter]:
    free = []
    for (blank, shared), (family, _) in zip(template.terms(), kernel.terms(), strict=True):
        if blank.weight != 0:
            parameters = _family_parameters(position, family, shared, n_inputs)
            free += [p for p in parameters if getattr(blank, p.name) is None]
    if not (column.is_curve and any(family.weight != 0 for family, _ in template.terms())):
        return free
    if template.warp is None:
        # A skewed input may as well act through its own value as through its logarithm.
        natural, limits = column.natural_warp, (-MAX_WARP, MAX_WARP)
        sources: dict[object, float] = {_Local("warp", position): np.hypot(0.6, 0.4 * natural)}
        free.append(Parameter(position, kernel, "warp", natural, limits, sources))
    if template.saturation is None and column.natural_saturation:
        typical, sources = np.log(column.natural_saturation), {_Local("saturation", position): 1.5}
        free.append(Parameter(position, kernel, "saturation", typical, (-12, 1), sources))
    return free


def _family_parameters(
    position: int, family: Family, shared: bool, n_inputs: int
) -> list[Parameter]:
    def loadings(name: str, alone: float, by_role: float, by_input: float) -> dict[object, float]:
        role = (name, type(family), shared)
        return {_Local(name, id(family)): alone, role: by_role, _Local(name, position): by_input}

    share = (1 if shared else 0.3) * (0.05 if isinstance(family, Exponential) else 1) / n_inputs
    weight = Parameter(
        position, family, "weight", np.log(share), (-30, 10), loadings("weight", 4, 2, 1)
    )
    parameters = [weight]
    for name, (low, typical, high) in family.ranges.items():
        sources = loadings(name, 0.35, 1.0, 0.3)
        if name == "length_scale":
            typical = typical if shared else 0.55 * typical
        if isinstance(family, Gaussian | Matern):
            # As in an ARD process, an input that matters less is also smoother.
            weight.loadings |= {source: -2 * loading for source, loading in sources.items()}
        limits = np.log(low), np.log(high)
        parameters.append(Parameter(position, family, name, np.log(typical), limits, sources))
    return parameters
