"""The specification of the full kernel: which families each input has, and their parameters."""

import re
from collections.abc import Mapping
from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from ._base import Family, Kernel
from ._families import Gaussian
from ._gaps import Gaps
from ._levels import Levels
from ._named import NamedParts

_ORDER_WEIGHT = re.compile(r"order_weight_([1-9]\d*)")


class InputKernel(BaseEstimator):
    """Everything that the full kernel holds for one input.

    Parameters
    ----------
    shared : Kernel
        The kernel that the input brings to every order, its main effect included.
    main : Kernel, default=None
        A further kernel for the main effect alone. It lets an input be wiggly by itself, and
        smooth or absent in interactions.
    warp : float or None, default=0.0
        Bends the input logarithmically before the kernels see it, so that the low end of its
        range is stretched ``exp(warp)`` times as much as the high end. None learns it.
    saturation : float or None, default=0.0
        Bounds the warped input, so that a heavy tail neither sets its scale nor swings the
        predictions. Kernels see ``arctan(saturation * z)``, where z is the distance from the
        median in units of half the interquartile range. None learns it, if the tails are heavy.
    gaps : sequence of (start, end) or None, default=()
        Stretches to cut out of the input's axis before all else, in its own units and in ascending
        order. Clusters of values that lie far apart, such as the times of two campaigns, then lie
        side by side, and the model is level across each gap. None learns them.
    levels : sequence of float or None, default=()
        The two to seven levels of a designed experiment, in the input's own units and in ascending
        order. Between levels, the model is the polynomial through its values at the levels, in log
        x if they are far more evenly spaced in log x. The levels are dropped if a training row lies
        off them. None takes the input's values, if they are that few, repeated and about evenly
        spread.

    Examples
    --------
    >>> from sklearn_hdmr.kernels import Exponential, Gaussian, InputKernel
    >>> InputKernel(Gaussian(), main=Exponential(), warp=None)
    InputKernel(main=Exponential(), shared=Gaussian(), warp=None)
    """

    # Kernels in saved formats 1 and 2 lack these attributes, so they get these defaults.
    saturation: float | None = 0.0
    gaps: Gaps | None = ()
    levels: Levels | None = ()

    def __init__(
        self,
        shared: Kernel,
        main: Kernel | None = None,
        warp: float | None = 0.0,
        saturation: float | None = 0.0,
        gaps: Gaps | None = (),
        levels: Levels | None = (),
    ) -> None:
        self.shared = shared
        self.main = main
        self.warp = warp
        self.saturation = saturation
        self.gaps = gaps
        self.levels = levels

    def terms(self) -> list[tuple[Family, bool]]:
        """Return each term, and whether it takes part in interactions."""
        main = self.main.families() if self.main is not None else []
        return [(term, True) for term in self.shared.families()] + [(term, False) for term in main]


class HDMRKernel(NamedParts):
    """The zero-mean ANOVA kernel on all inputs.

    ``K(x, z) = Σᵢ aᵢ(xᵢ, zᵢ) + Σᵣ wᵣ eᵣ(k₁, …, k_d)``, where eᵣ sums all r-way products, kᵢ is
    the shared kernel of input i and aᵢ its optional main-effect kernel. Each input is
    standardised. Each term is made zero-mean under the input's distribution, scaled to unit
    variance, and multiplied by its weight. Values left as None are learned.

    Every value has a scalar name: ``<input>__length_scale`` or
    ``<input>__shared__length_scale``, and ``order_weight_<r>``. An input is named by its column,
    or as ``x0``, ``x1``, … by position.

    Parameters
    ----------
    default : Kernel or InputKernel, default=None
        The kernel of every numeric input that `inputs` leaves out. None is ``Gaussian()``.
    inputs : dict or list of Kernel or InputKernel, default=None
        Kernels for single inputs, by column name or position.
    max_order : int, default=4
        The most inputs in one component.
    order_weights : dict of int to float, default=None
        The weight wᵣ of each order r. If left out, w₁ is 1 and the others are learned.
    noise : float, default=None
        Added to K between a training row and itself, divided by its weight. It makes the loss
        quadratic outside the tube, so that the SVR estimates the mean of y. None learns it, unless
        the estimator is given both C and epsilon: the loss is then exactly ε-insensitive.
    noise_varies : bool, default=False
        Learn how the noise varies with the inputs and with the level of y, and weight the rows by
        the inverse of the noise. `noise` is then the mean noise.

    Examples
    --------
    >>> from sklearn_hdmr.kernels import Fourier, Gaussian, HDMRKernel
    >>> kernel = HDMRKernel(Gaussian(), inputs={"angle": Fourier()}, max_order=2)
    >>> kernel = kernel.set_params(angle__q=0.5, order_weight_2=0.1)
    >>> kernel.inputs, kernel.order_weights
    ({'angle': Fourier(q=0.5)}, {2: 0.1})
    """

    # Kernels in saved formats 1 and 2 lack these attributes, so they get these defaults.
    noise: float | None = None
    noise_varies: bool = False

    def __init__(
        self,
        default: Kernel | InputKernel | None = None,
        *,
        inputs: Any = None,
        max_order: int = 4,
        order_weights: dict[int, float | None] | None = None,
        noise: float | None = None,
        noise_varies: bool = False,
    ) -> None:
        self.default = default
        self.inputs = inputs
        self.max_order = max_order
        self.order_weights = order_weights
        self.noise = noise
        self.noise_varies = noise_varies

    def default_input(self) -> Kernel | InputKernel:
        """Return the kernel of the numeric inputs that are not listed."""
        return Gaussian() if self.default is None else self.default

    def given_inputs(self) -> dict[str | int, Any]:
        """Return the listed kernels, by column name or position."""
        if isinstance(self.inputs, Mapping):
            return dict(self.inputs)
        return dict(enumerate(self.inputs or []))

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of the inputs and the default included, and return the kernel."""
        if any(name.startswith("default__") for name in params):
            # A copy, since the same object may serve a listed input or another kernel.
            default = params.get("default", self.default)
            params["default"] = Gaussian() if default is None else clone(default)
        return super().set_params(**params)

    def _label(self, key: str | int) -> str:
        if not isinstance(key, str):
            return f"x{key}"
        stem = key.split("__")[0]
        reserved = stem in self.get_params(deep=False) or _ORDER_WEIGHT.fullmatch(stem)
        return f"input_{key}" if reserved else key

    def _parts(self) -> dict[str, Any]:
        weights = dict.fromkeys(range(1, self.max_order + 1)) | (self.order_weights or {})
        parts = {self._label(key): kernel for key, kernel in self.given_inputs().items()}
        return parts | {f"order_weight_{order}": weight for order, weight in weights.items()}

    def _locate(self, key: str) -> tuple[str, Any]:
        # The columns are unknown before fit, so an input that is not listed yet starts from the
        # default, and fit checks its name.
        if not any(f"{key}__".startswith(f"{name}__") for name in self._parts()):
            for suffix in sorted(self.default_input().get_params(), key=len, reverse=True):
                if key.endswith(f"__{suffix}"):
                    return key.removesuffix(f"__{suffix}"), clone(self.default_input())
        return super()._locate(key)

    def _set_part(self, name: str, value: Any) -> None:
        if order := _ORDER_WEIGHT.fullmatch(name):
            self.order_weights = {**(self.order_weights or {}), int(order[1]): value}
        else:
            keys = {self._label(key): key for key in self.given_inputs()}
            self.inputs = {**self.given_inputs(), keys.get(name, name): value}
