"""The result of a sensitivity analysis."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from ..._typing import Floats


class GroupIndex(NamedTuple):
    """The Sobol indices of a group of inputs.

    Attributes
    ----------
    closed : float
        The share of the components that lie within the group.
    total : float
        The share of the components that contain any of its inputs.
    """

    closed: float
    total: float


@dataclass(frozen=True, repr=False, eq=False)
class SobolIndices:
    """Shares of a model's variance, with the inputs taken as independent.

    It prints as a table.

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
    """

    first_order: Floats
    total_order: Floats
    second_order: Floats
    shapley: Floats
    variance: float
    feature_names: list[str]
    dependent_features: list[str]
    confidence_level: float | None = None
    first_order_interval: Floats | None = None
    total_order_interval: Floats | None = None
    q2: float | None = None

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return the first-order, total and Shapley indices, with a row for each input.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"
            The library to use, which must be installed. In pandas the names are the index;
            elsewhere they are the column ``feature``.

        Returns
        -------
        DataFrame of shape (n_features, 3) or (n_features, 7)
            The table. Intervals add ``first_order_low``, ``first_order_high`` and the like.
        """
        columns = {name: getattr(self, name) for name in ("first_order", "total_order", "shapley")}
        for name in ("first_order", "total_order") if self.confidence_level else ():
            columns[f"{name}_low"], columns[f"{name}_high"] = getattr(self, f"{name}_interval").T
        frame = nw.from_dict({"feature": self.feature_names, **columns}, backend=backend)  # type: ignore[arg-type]
        return nw.maybe_set_index(frame, "feature").to_native()

    def __repr__(self) -> str:
        names = self.feature_names
        strong = [p for p in combinations(range(len(names)), 2) if self.second_order[p] >= 1e-3]
        strong = sorted(strong, key=lambda pair: -self.second_order[pair])[:5]
        pairs = {f"{names[i]} × {names[j]}": self.second_order[i, j] for i, j in strong}
        width = max(map(len, ["input", *names, *pairs]))
        lines = [
            f"Sobol indices for independent inputs (variance {self.variance:.5g}, without noise)",
        ]
        if self.q2 is not None:
            lines.append(f"Q² on held-out rows: {_near_one(self.q2)}")
        columns = [
            [f"{name:<{width}}" for name in ["input", *names]],
            *self._cells("first order", self.first_order, self.first_order_interval),
            *self._cells("total order", self.total_order, self.total_order_interval),
            *self._cells("Shapley", self.shapley, None),
        ]
        lines += ["  ".join(cells) for cells in zip(*columns, strict=True)]
        if pairs:
            lines += ["", f"{'pair':<{width}} second order"]
            lines += [f"{pair:<{width}}  {share:11.4f}" for pair, share in pairs.items()]
        if self.dependent_features:
            lines += [
                "",
                f"Not independent in the training data: {', '.join(self.dependent_features)}.",
                "For shares that allow for this, use covariance_decomposition(X).",
            ]
        return "\n".join(lines)

    def _cells(self, title: str, shares: Floats, interval: Floats | None) -> list[list[str]]:
        """Return the printed column of the shares, and that of their interval if there is one."""
        columns = [[title, *(f"{share:{len(title)}.4f}" for share in shares)]]
        if interval is not None and self.confidence_level:
            bounds = (f"[{low:.4f}, {high:.4f}]" for low, high in interval)
            columns.append([f"{f'{100 * self.confidence_level:g}% interval':>16}", *bounds])
        return columns


def _near_one(value: float) -> str:
    """Format with enough decimals to show two digits of the distance from 1."""
    return f"{value:.{int(np.clip(2 - np.log10(max(1 - value, 1e-12)), 2, 12))}f}"
