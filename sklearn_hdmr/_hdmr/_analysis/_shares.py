"""What the tables of shares have in common: their axis of targets, frames and printing."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from ..._inputs import target_position
from ..._typing import Floats
from ._result import MAX_PRINTED, Result, row_keys


class Shares(Result):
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

    def _frame(self) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        columns = {name: values.ravel() for name, values in self._columns().items()}
        return row_keys("feature", self.feature_names, self.target_names), columns

    def _lines(self) -> list[str]:
        names = self.target_names or []
        if len(names) > MAX_PRINTED:
            title = f"Aggregated over {len(names)} targets, by their variances"
            tables = [[title, *self.aggregated._table()]]
        else:
            tables = [[f"Target {n}", *self.of_target(k)._table()] for k, n in enumerate(names)]
        blocks = [*(tables or [self._table()]), *self._notices()]
        return [line for block in blocks for line in ("", *block)][1:]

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
