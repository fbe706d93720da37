"""The result of a sensitivity analysis."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._arrays import Floats
from ._result import PerInputResult, aligned, q2_line

# The most pairs that are printed, and the least share for which one is worth a line.
_N_PAIRS, _MIN_PAIR_SHARE = 5, 1e-3


class _Pair(NamedTuple):
    closed: float | Floats
    total: float | Floats


class GroupIndex(_Pair):
    """The Sobol indices of a group of inputs, which unpack as ``(closed, total)``.

    For a 2-D y, each attribute has a leading axis of targets.

    Attributes
    ----------
    closed : float
        The share of the components that lie within the group.
    total : float
        The share of the components that contain any of its inputs.
    closed_interval, total_interval : ndarray of shape (2,) or None
        With a confidence level, the bounds on the two indices of the true function.
    """

    closed_interval: Floats | None = None
    total_interval: Floats | None = None

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in (self._asdict() | vars(self)).items())
        return f"GroupIndex({', '.join(fields)})"


@dataclass(frozen=True, repr=False, eq=False)
class SobolIndices(PerInputResult):
    """Shares of a model's variance, with the inputs taken as independent.

    It prints as a table. For a 2-D y, the indices, their intervals, `variance` and `q2` have a
    leading axis of targets, and a constant target has indices of zero.

    Attributes
    ----------
    first_order : ndarray of shape (n_features,)
        The share of each input's main effect.
    total_order : ndarray of shape (n_features,)
        The share of all components that contain the input.
    second_order : ndarray of shape (n_features, n_features)
        The share of each pair's interaction alone. Symmetric, with a zero diagonal.
    shapley : ndarray of shape (n_features,)
        The Shapley effects: each component's share, split evenly among its inputs. They sum to 1.
    variance : float
        The variance of the model, in the squared units of y.
    feature_names : list of str
        The names of the inputs.
    dependent_features : list of str
        The inputs that were clearly not independent in training.
    confidence_level : float or None
        The level that was asked for. Without one, the next three are None.
    first_order_interval : ndarray of shape (n_features, 2) or None
        The lower and upper bounds on the first-order indices of the true function.
    total_order_interval : ndarray of shape (n_features, 2) or None
        The same for the total indices.
    q2 : float or None
        The R² on held-out rows, with the fit's tuning repeated. Noise in y counts against it.
    target_names : list of str or None
        The names of the columns of a 2-D y.
    aggregated : SobolIndices
        For a 2-D y, the shares of the summed variance of all targets.
    spans_decades : bool
        Whether y was positive and so wide in range that the log link is worth trying.
    """

    first_order: Floats
    total_order: Floats
    second_order: Floats
    shapley: Floats
    variance: float | Floats
    feature_names: list[str]
    dependent_features: list[str]
    confidence_level: float | None = None
    first_order_interval: Floats | None = None
    total_order_interval: Floats | None = None
    q2: float | Floats | None = None
    target_names: list[str] | None = None
    spans_decades: bool = False

    _BY_TARGET = (
        *("first_order", "total_order", "second_order", "shapley", "variance"),
        *("first_order_interval", "total_order_interval", "q2"),
    )

    def _columns(self) -> dict[str, Floats]:
        columns = {name: getattr(self, name) for name in ("first_order", "total_order", "shapley")}
        return columns | self._bounds(["first_order", "total_order"])

    def _table(self) -> list[str]:
        names = self.feature_names
        lines = [
            f"Sobol indices for independent inputs (variance {self.variance:.5g}, without noise)",
        ]
        if self.q2 is not None:
            lines.append(q2_line(self.q2))
        columns = [
            *self._cells("first order", self.first_order, self.first_order_interval),
            *self._cells("total order", self.total_order, self.total_order_interval),
            *self._cells("Shapley", self.shapley, None),
        ]
        strong = np.argwhere(np.triu(self.second_order) >= _MIN_PAIR_SHARE).tolist()
        strong.sort(key=lambda pair: -self.second_order[tuple(pair)])
        pairs = {f"{names[i]} × {names[j]}": self.second_order[i, j] for i, j in strong[:_N_PAIRS]}
        width = max(map(len, ["input", *names, *pairs]))
        lines += aligned(["input".ljust(width), *names], columns)
        if pairs:
            shares = ["second order", *(f"{share:.4f}" for share in pairs.values())]
            lines += ["", *aligned(["pair".ljust(width), *pairs], [shares])]
        return lines

    def _notices(self) -> list[list[str]]:
        dependent = [
            f"Not independent in the training data: {', '.join(self.dependent_features)}.",
            "For shares that allow for this, use shapley_effects().",
        ]
        wide = ['y is positive and spans orders of magnitude: link="auto" may fit it far better.']
        return [dependent] * bool(self.dependent_features) + [wide] * self.spans_decades

    def _cells(self, title: str, shares: Floats, interval: Floats | None) -> list[list[str]]:
        """Return the printed column of the shares, and that of their interval if there is one."""
        return [[title, *(f"{share:.4f}" for share in shares)], *self._interval_cells(interval)]
