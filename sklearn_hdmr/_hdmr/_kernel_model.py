"""The kernel's parameters, laid out by input position, to and from an `HDMRKernel`."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from .._anova import MAX_WARP
from .._inputs import Input, check_flag, check_number, column_position
from ..kernels import (
    Categorical,
    Family,
    Gaussian,
    HDMRKernel,
    Hybrid,
    InputKernel,
    Kernel,
    Missing,
)
from ..kernels._gaps import Gaps, check_gaps
from ..kernels._levels import Levels, check_levels

MAX_ORDER = 30


@dataclass
class KernelModel:
    """One kernel for each column and one weight for each order. None marks a value to learn."""

    inputs: list[InputKernel]
    order_weights: list[Any]
    noise: float | None = None
    noise_varies: bool = False
    noise_floor: float = 0.0
    """The least noise that tuning allows, as a share of the mean squared leave-one-out error."""
    is_stiff: bool = False
    """Whether the prior holds each input's parameters close to those of the others."""

    def families(self) -> list[Family]:
        """Return the terms of all inputs, shared or not."""
        return [family for kernel in self.inputs for family, _ in kernel.terms()]

    def has(self, kind: type[Family], *, is_shared: bool = False) -> bool:
        """Tell whether a term of this kind is in use: with `is_shared`, in the interactions."""
        terms = (term for kernel in self.inputs for term in kernel.terms())
        return any(isinstance(f, kind) and f.weight != 0 and role >= is_shared for f, role in terms)

    def is_complete(self) -> bool:
        """Tell whether nothing but the noise is left to learn."""
        values = [*self.order_weights]
        values += [value for kernel in self.inputs for value in (kernel.warp, kernel.saturation)]
        for family in self.families():
            if family.weight != 0:
                values += [getattr(family, name) for name in ("weight", *family.ranges)]
        values += [value for kernel in self.inputs for value in (kernel.gaps, kernel.levels)]
        return all(value is not None for value in values)

    def working_inputs(self) -> list[int]:
        """Return the positions of the inputs with a term in use, or else the first."""
        works = [any(family.weight != 0 for family, _ in k.terms()) for k in self.inputs]
        return [position for position, used in enumerate(works) if used] or [0]

    def copy(self) -> KernelModel:
        """Return a model whose parameters can be set without changing this one's."""
        return replace(
            self, inputs=list(map(copied, self.inputs)), order_weights=[*self.order_weights]
        )

    def of_inputs(self, positions: Sequence[int]) -> KernelModel:
        """Return the model on these inputs alone."""
        return replace(self, inputs=[self.inputs[i] for i in positions])

    def with_gaps(self, gaps: Sequence[Gaps | None]) -> KernelModel:
        """Return the model with these gaps in each input."""
        return self._with_attribute("gaps", gaps)

    def with_levels(self, levels: Sequence[Levels | None]) -> KernelModel:
        """Return the model with these levels in each input."""
        return self._with_attribute("levels", levels)

    def _with_attribute(self, name: str, values: Sequence[object]) -> KernelModel:
        inputs = list(map(copy, self.inputs))
        for kernel, value in zip(inputs, values, strict=True):
            setattr(kernel, name, value)
        return replace(self, inputs=inputs)

    def to_kernel(self, names: list[str]) -> HDMRKernel:
        return HDMRKernel(
            inputs=dict(zip(names, self.inputs, strict=True)),
            max_order=len(self.order_weights),
            order_weights=dict(enumerate(self.order_weights, start=1)),
            noise=self.noise,
            noise_varies=self.noise_varies,
        )


def copied(kernel: Any) -> Any:
    """Return a copy of a one-input kernel and of its terms, many times faster than `clone`."""
    if isinstance(kernel, Hybrid):
        return Hybrid(list(map(copied, kernel.terms)))
    kernel = copy(kernel)
    if isinstance(kernel, InputKernel):
        kernel.shared, kernel.main = copied(kernel.shared), copied(kernel.main)
    return kernel


def plain_kernel(column: Input, numeric: Kernel | InputKernel) -> InputKernel:
    """Return a copy of `numeric` that suits the column's type and its missing values."""
    if column.is_category:
        return InputKernel(Categorical())
    kernel = _checked_copy(numeric)
    if column.measure.missing and not any(isinstance(f, Missing) for f, _ in kernel.terms()):
        kernel.shared = kernel.shared + Missing()
    return kernel


def idle_kernel(column: Input) -> InputKernel:
    """Return the kernel that leaves the column out."""
    return InputKernel((Categorical if column.is_category else Gaussian)(weight=0.0))


def warped_gaussian() -> InputKernel:
    """Return the kernel from which "auto" starts: a Gaussian, in a coordinate that is learned."""
    return InputKernel(Gaussian(), warp=None, saturation=None, gaps=None, levels=None)


def resolve_kernel(kernel: Any, max_order: int | None, inputs: list[Input]) -> KernelModel:
    """Check the estimator's `kernel`, and return a copy of it for these inputs."""
    if isinstance(kernel, str) and kernel == "auto":
        kernel = HDMRKernel(warped_gaussian(), max_order=MAX_ORDER)
    if isinstance(kernel, Kernel | InputKernel):
        kernel = HDMRKernel(kernel)
    if not isinstance(kernel, HDMRKernel):
        raise ValueError(
            'kernel must be "auto" or a kernel from sklearn_hdmr.kernels, such as Gaussian(); '
            f"got {kernel!r}."
        )
    given = _by_position(kernel, [column.name for column in inputs])
    kernels = [
        _checked_copy(given[i]) if i in given else plain_kernel(column, kernel.default_input())
        for i, column in enumerate(inputs)
    ]
    for column, input_kernel in zip(inputs, kernels, strict=True):
        _check_input_kernel(column, input_kernel)

    max_order = kernel.max_order if max_order is None else max_order
    check_number("max_order", max_order, 1, closed=True, kind=Integral)
    if min(max_order, len(inputs)) > MAX_ORDER:
        raise ValueError(
            f"max_order is {max_order}, and the limit is {MAX_ORDER}. Lower it: 4 "
            "is enough for most functions."
        )
    weights = {order: w for order, w in (kernel.order_weights or {}).items() if w is not None}
    for order, weight in weights.items():
        check_number("A key of order_weights", order, 1, closed=True, kind=Integral)
        check_number(f"The weight of order {order}", weight, 0, closed=True)
    orders = range(2, min(max_order, len(inputs)) + 1)
    if kernel.noise is not None:
        check_number("The kernel's noise, unless it is None,", kernel.noise, 0)
    check_flag("The kernel's noise_varies", kernel.noise_varies)
    order_weights = [weights.get(1, 1.0), *map(weights.get, orders)]
    return KernelModel(kernels, order_weights, kernel.noise, kernel.noise_varies)


def _checked_copy(kernel: Any) -> InputKernel:
    if isinstance(kernel, Kernel):
        kernel = InputKernel(kernel)
    if not (isinstance(kernel, InputKernel) and isinstance(kernel.shared, Kernel)):
        raise ValueError(f"An input needs a one-input kernel, such as Gaussian(); got {kernel!r}.")
    return copied(kernel)


def _by_position(kernel: HDMRKernel, names: list[str]) -> dict[int, Any]:
    def position(key: str | int) -> int:
        if isinstance(key, str) and key not in names and re.fullmatch(r"x\d+", key):
            key = int(key[1:])
        return column_position(key, names, "kernel")

    # A kernel learned on a frame also serves the same columns as an array. Only the layout that
    # `to_kernel` writes is known to be in the order of the columns.
    given = kernel.given_inputs()
    learned = list(kernel.order_weights or {})[:1] == [1] and all(
        isinstance(key, str) and isinstance(entry, InputKernel) for key, entry in given.items()
    )
    unnamed = names == [f"x{i}" for i in range(len(names))]
    if learned and unnamed and len(given) == len(names) and set(given) != set(names):
        return dict(enumerate(given.values()))
    kernels = {position(key): entry for key, entry in given.items()}
    if len(kernels) < len(given):
        raise ValueError("kernel gives a column twice, by name and by position. Keep one of them.")
    return kernels


def _check_input_kernel(column: Input, kernel: InputKernel) -> None:
    if kernel.warp is not None:
        check_number(f"The warp of {column.name!r}", kernel.warp, -MAX_WARP - 1, MAX_WARP + 1)
    if kernel.saturation is not None:
        check_number(f"The saturation of {column.name!r}", kernel.saturation, 0, closed=True)
    if kernel.gaps is not None:
        check_gaps(kernel.gaps, column.name)
    if kernel.levels is not None:
        check_levels(kernel.levels, column.name)
    for family, _ in kernel.terms():
        family.check()
        if column.is_category and not isinstance(family, Categorical):
            raise ValueError(
                f"Column {column.name!r} is categorical, so its kernel must be Categorical(); "
                f"got {family!r}."
            )
        if column.is_constant and family.weight is None:
            family.weight = 0.0


def without_idle_terms(kernel: InputKernel) -> InputKernel:
    """Return the kernel without its terms of zero weight, but with at least one shared term."""

    def working(part: Kernel | None) -> Kernel | None:
        terms = [family for family in part.families() if family.weight] if part else []
        return Hybrid(terms) if len(terms) > 1 else next(iter(terms), None)

    shared = working(kernel.shared) or replace(kernel.shared.families()[0], weight=0.0)
    warp, saturation = kernel.warp or 0.0, kernel.saturation or 0.0
    return InputKernel(shared, working(kernel.main), warp, saturation, kernel.gaps)
