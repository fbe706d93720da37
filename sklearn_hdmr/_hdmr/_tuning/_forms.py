"""The table of the automatic kernel's forms, and the values from which their searches start."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...kernels import Categorical, Exponential, Gaussian, InputKernel, Kernel, Matern, Polynomial
from .._kernel_model import MAX_ORDER, KernelModel, idle_kernel, plain_kernel
from ._column import TuningColumn
from ._rule import EXACT, NOISY, PRECISE
from ._scan import Effect
from ._search import Optimum

# The least noise, as a share of the mean squared leave-one-out error. Without it, the evidence
# would have every kernel pass through a jump or through skewed noise.
NOISE_FLOOR = 0.5
# A lag in log evidence that is more than a simpler form could make up
FAR_BEHIND = 20.0
# The most scanned effects that a start uses. Correlated inputs repeat one effect many times.
_MAX_EFFECTS = 4


class Form(NamedTuple):
    """A kernel for each numeric input, the highest order, and when it is worth a search."""

    kernel: Callable[[TuningColumn], InputKernel]
    max_order: int
    min_error: float
    """The form is searched only while the best error is at least this share of y's variance."""
    is_stiff: bool = False
    """Whether the prior holds the inputs' weights close together, which suits few or noisy rows."""
    noise_floor: float = 0.0
    """The least noise, as a share of the mean squared leave-one-out error."""
    parent: str = ""
    """The form from whose optimum the search starts."""
    max_lag: float = FAR_BEHIND
    """The form is searched only if its parent is within this much log evidence of the best."""

    def template(self, plain: KernelModel, columns: Sequence[TuningColumn]) -> KernelModel:
        """Return the form on these columns, with the orders and the noise that `plain` allows."""
        return replace(
            plain,
            inputs=list(map(self._input_kernel, columns)),
            order_weights=plain.order_weights[: min(self.max_order, len(columns) or 1)],
            noise_floor=self.noise_floor,
            is_stiff=self.is_stiff,
        )

    def _input_kernel(self, column: TuningColumn) -> InputKernel:
        if column.source.is_constant:
            return idle_kernel(column.source)
        numeric = self.kernel(column)
        if column.source.is_category and numeric.main:
            return InputKernel(Categorical(), Categorical())
        return plain_kernel(column.source, numeric)


def _line(column: TuningColumn, weight: float | None = None) -> InputKernel:
    return InputKernel(Polynomial(1, weight=weight), None, column.line_warp, column.line_saturation)


def _parabola(column: TuningColumn) -> InputKernel:
    main = Polynomial(2) + column.line() if column.is_curve else None
    return InputKernel(Polynomial(1), main, column.line_warp, column.line_saturation)


def _gaussian(column: TuningColumn) -> InputKernel:
    return InputKernel(Gaussian(), None, column.natural_warp, saturation=None)


def _matern(column: TuningColumn, *, has_line: bool = False) -> InputKernel:
    line = column.line() if has_line and column.is_curve else None
    return InputKernel(Matern(nu=2.5), line, column.natural_warp, saturation=None)


def _warped(shared: Kernel, main: Kernel | None = None) -> Callable[[TuningColumn], InputKernel]:
    # On two values, all kernels are the same.
    binary = InputKernel(Gaussian(), main and Gaussian())
    return lambda column: InputKernel(shared, main, None, None) if column.is_curve else binary


_STIFF: dict[str, Any] = {"is_stiff": True, "noise_floor": NOISE_FLOOR}
# They are tried in this order, so a form follows its parent.
FORMS = {
    "plain": Form(_gaussian, 4, 0.0),
    "warped": Form(_warped(Gaussian()), 4, EXACT, parent="plain", max_lag=np.inf),
    "smooth": Form(_warped(Gaussian(), Gaussian()), 6, PRECISE),
    "stiff": Form(_matern, 4, NOISY, **_STIFF),
    "quadratic": Form(_parabola, 2, 0.0, is_stiff=True),
    "additive": Form(partial(_matern, has_line=True), 1, NOISY, parent="stiff", **_STIFF),
    "ridge": Form(_line, 1, NOISY, is_stiff=True, parent="additive"),
    "linear": Form(_line, 1, NOISY, parent="ridge"),
    "rough": Form(
        _warped(Exponential()),
        MAX_ORDER,
        PRECISE,
        is_stiff=True,
        noise_floor=NOISE_FLOOR / 2,
        parent="stiff",
        max_lag=0,
    ),
    "faint": Form(partial(_line, weight=3e-3), 1, 1.0, is_stiff=True),
    # Only the scan calls for this one.
    "mixed": Form(_warped(Gaussian() + Exponential(), Gaussian()), MAX_ORDER, np.inf),
}


def with_effects(model: KernelModel, effects: Sequence[Effect], variance: float) -> KernelModel:
    """Return a start in which a Gaussian term is short and strong enough for each effect."""
    start = model.copy()
    for _, n_cosines, share in effects[:_MAX_EFFECTS]:
        order = len(n_cosines)
        for position, count in n_cosines.items() if order <= len(model.order_weights) else ():
            kernel = start.inputs[position]
            family = ((order == 1 and kernel.main) or kernel.shared).families()[0]
            weight = (share * variance / (model.order_weights[order - 1] or 1)) ** (1 / order)
            family.weight = max(family.weight or 0, weight)
            if isinstance(family, Gaussian):
                # A Gaussian kernel that follows k cosines has about the length 2 / k.
                family.length_scale = min(family.length_scale or np.inf, 2 / count)
    return start


def start_from(template: KernelModel, tuned: Optimum) -> KernelModel:
    """Return a start with the tuned values of the terms that both forms have."""
    start, weights = template.copy(), [*tuned.model.order_weights]
    for kernel, source in zip(start.inputs, tuned.model.inputs, strict=True):
        kernel.warp = source.warp if kernel.warp is None else kernel.warp
        kernel.saturation = source.saturation if kernel.saturation is None else kernel.saturation
        known = {(type(family), role): family for family, role in source.terms() if family.weight}
        for family, role in kernel.terms():
            if found := known.get((type(family), role)):
                for name in ("weight", *family.ranges):
                    setattr(family, name, getattr(found, name))
    while len(weights) < len(start.order_weights):
        weights.append(weights[-1] ** (len(weights) / max(len(weights) - 1, 1)))
    return replace(start, order_weights=weights[: len(start.order_weights)])
