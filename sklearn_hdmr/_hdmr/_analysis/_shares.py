"""What the tables of shares have in common: their axis of targets, frames and printing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np

from ..._inputs import target_position
from ..._typing import Floats

# The most targets that are printed one by one.
MAX_PRINTED = 5


class Shares(ABC):
    """A dataclass whose fields in `_BY_TARGET` have a leading axis of targets if y had one."""

    _BY_TARGET: ClassVar[tuple[str, ...]]
    variance: Any
    feature_names: list[str]
    target_names: list[str] | None
    confidence_level: float | None

    @property
    def aggregated(self) -> Self:
        """The shares of the summed variance of all targets: their mean, weighted by variance."""
        if self.target_names is None:
            return self
        weights = self.variance / self.variance.max()
        means = {name: np.average(value, 0, weights) for name, value in self._by_target().items()}
        return self._without_targets(means | {"variance": self.variance.sum()})

    def of_target(self, target: int | str) -> Self:
        """Return the result for one column of a 2-D y.

        Parameters
        ----------
        target : int or str
            Its position or name.

        Returns
        -------
        object
            A result of this class, with no axis of targets.
        """
        position = target_position(target, self.target_names)
        if self.target_names is None:
            return self
        return self._without_targets({k: value[position] for k, value in self._by_target().items()})

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return the first-order, total and Shapley indices, with a row for each target and input.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"
            The library to use, which must be installed. In pandas the names are the index;
            elsewhere they are the column ``feature``, after ``target`` for a 2-D y.

        Returns
        -------
        DataFrame
            The table. Intervals add ``first_order_low``, ``first_order_high`` and the like, and
            standard errors ``shapley_error`` and the like.
        """
        keys = {"feature": self.feature_names}
        if targets := self.target_names:
            repeated = [target for target in targets for _ in self.feature_names]
            keys = {"target": repeated, "feature": self.feature_names * len(targets)}
        columns = {name: values.ravel() for name, values in self._columns().items()}
        return named_frame(keys, columns, backend)

    def __repr__(self) -> str:
        names = self.target_names or []
        if len(names) > MAX_PRINTED:
            title = f"Aggregated over {len(names)} targets, by their variances"
            tables = [[title, *self.aggregated._table()]]
        else:
            tables = [[f"Target {n}", *self.of_target(k)._table()] for k, n in enumerate(names)]
        return "\n\n".join(map("\n".join, [*(tables or [self._table()]), *self._notices()]))

    @abstractmethod
    def _columns(self) -> dict[str, Floats]:
        """Return the columns of a frame."""

    @abstractmethod
    def _table(self) -> list[str]:
        """Return the printed lines for a single target."""

    def _bounds(self, names: Iterable[str]) -> dict[str, Floats]:
        """Return the columns of a frame for the intervals of these shares, if there are any."""
        return {
            f"{name}_{end}": getattr(self, f"{name}_interval")[..., k]
            for name in (names if self.confidence_level else ())
            for k, end in enumerate(["low", "high"])
        }

    def _interval_cells(self, interval: Floats | None) -> list[list[str]]:
        """Return the printed column of an interval, if there is one."""
        if interval is None or not self.confidence_level:
            return []
        bounds = (f"[{low:.4f}, {high:.4f}]" for low, high in interval)
        return [[f"{100 * self.confidence_level:g}% interval", *bounds]]

    def _notices(self) -> list[list[str]]:
        return []

    def _by_target(self) -> dict[str, Floats]:
        return {
            name: value for name in self._BY_TARGET if (value := getattr(self, name)) is not None
        }

    def _without_targets(self, fields: dict[str, Any]) -> Self:
        plain = {name: value if np.ndim(value) else float(value) for name, value in fields.items()}
        return replace(self, **plain, target_names=None)  # type: ignore[type-var]


def named_frame(keys: dict[str, list[str]], columns: dict[str, Any], backend: str) -> Any:
    """Return a frame of the columns, with the keys as its index or as its first columns."""
    frame = nw.from_dict({**keys, **columns}, backend=backend)  # type: ignore[arg-type]
    return nw.maybe_set_index(frame, list(keys)).to_native()


def cell(value: Any) -> str:
    """Return the value of an input as it is printed: a number, a time or a level."""
    return f"{value:.5g}" if isinstance(value, float | np.floating) else str(value)


def q2_line(q2: float | Floats) -> str:
    """Return the printed Q², with enough decimals to show two digits of its distance from 1."""
    decimals = np.clip(2 - np.log10(np.maximum(1 - np.atleast_1d(q2), 1e-12)), 2, 12).astype(int)
    cells = (f"{value:.{count}f}" for value, count in zip(np.atleast_1d(q2), decimals, strict=True))
    return f"Q² on held-out rows: {', '.join(cells)}"


def untied_notice(names: list[str]) -> list[str]:
    """Return the printed lines on declared inputs that the training rows show to be dependent."""
    lines = [
        f"Taken as independent, but not so in the training data: {', '.join(names)}.",
        "Give their correlation, or leave them undeclared to follow the rows.",
    ]
    return lines * bool(names)


def aligned(names: list[str], columns: list[list[str]]) -> list[str]:
    """Return the lines of a table: the names to the left, and each column of cells to the right."""
    cells = [[name.ljust(max(map(len, names))) for name in names]]
    cells += [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(row).rstrip() for row in zip(*cells, strict=True)]
