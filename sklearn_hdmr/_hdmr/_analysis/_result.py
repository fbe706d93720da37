"""What all results share: they print as text, show as tables in a notebook, and give a frame."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from html import escape
from itertools import groupby
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np

from ..._arrays import Floats
from ..._inputs import target_position

# The most targets that are printed one by one.
MAX_PRINTED = 5


class TableLine(str):
    """A printed line of a table, which keeps its `cells` for HTML."""

    cells: tuple[str, ...]


class Result(ABC):
    """The answer to a question about a fitted model."""

    @abstractmethod
    def _lines(self) -> list[str]:
        """Return the printed lines. Those of a table come from `aligned`."""

    @abstractmethod
    def _frame(self) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        """Return the columns that name the rows of a frame, and the columns of figures."""

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return the figures as a data frame.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default="pandas"
            The library to use, which must be installed. In pandas the names of the rows are the
            index. Elsewhere they are the leading columns, such as ``target`` and ``feature``.

        Returns
        -------
        DataFrame
            The table. An interval adds two columns, whose names end in ``_low`` and ``_high``.
        """
        keys, columns = self._frame()
        frame = nw.from_dict(keys | columns, backend=backend)  # type: ignore[arg-type]
        return nw.maybe_set_index(frame, list(keys)).to_native()

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        parts = []
        for is_table, lines in groupby(self._lines(), lambda line: isinstance(line, TableLine)):
            if is_table:
                head, *body = (line.cells for line in lines)  # type: ignore[attr-defined]
                rows = _html_row(head, "th"), *(_html_row(cells, "td") for cells in body)
                parts.append(f"<table>{''.join(rows)}</table>")
            else:
                parts += [f"<p>{escape(line)}</p>" for line in lines if line]
        # These classes stop Jupyter from reading the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class ShareTable(Result, dict[Any, Any]):
    """A dict of shares of the variance, by group or by component, which prints as a table.

    For a 2-D y each share is an array over the targets, and the table has a row for each.
    """

    def __init__(
        self,
        entries: Mapping[Any, Any],
        noun: str,
        columns: dict[str, list[Any]],
        target_names: list[str] | None,
    ) -> None:
        super().__init__(entries)
        self._noun, self._target_names = noun, target_names
        self._columns = {
            title: dict(zip(entries, columns[title], strict=True)) for title in columns
        }

    def _frame(self) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        keys = [key for key in self if all(key in cells for cells in self._columns.values())]
        names = [" × ".join(map(str, k)) if isinstance(k, tuple) else str(k) for k in keys]
        columns = {
            title: np.ravel(np.transpose([cells[key] for key in keys]))
            for title, cells in self._columns.items()
        }
        return row_keys(self._noun, names, self._target_names), columns

    def _lines(self) -> list[str]:
        keys, columns = self._frame()
        names, *others = ([title, *cells] for title, cells in keys.items())
        shares = ([title, *map("{:.4f}".format, cells)] for title, cells in columns.items())
        return aligned(names, [*others, *shares])


def row_keys(noun: str, names: list[str], targets: list[str] | None) -> dict[str, list[Any]]:
    """Return the columns that name a row for each of the names, within each target of a 2-D y."""
    if targets is None:
        return {noun: names}
    return {"target": [target for target in targets for _ in names], noun: names * len(targets)}


def _html_row(cells: tuple[str, ...], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in cells) + "</tr>"


def aligned(names: list[str], columns: list[list[str]]) -> list[str]:
    """Return the lines of a table: the names to the left, and each column of cells to the right."""
    first, *widths = (max(map(len, column)) for column in [names, *columns])
    lines: list[str] = []
    for name, *cells in zip(names, *columns, strict=True):
        line = TableLine("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip())
        line.cells = name.rstrip(), *cells
        lines.append(line)
    return lines


def cell(value: Any) -> str:
    """Return the value of an input as it is printed: a number, a time or a level."""
    return f"{value:.5g}" if isinstance(value, float | np.floating) else str(value)


def q2_line(q2: float | Floats) -> str:
    """Return the printed Q², with enough decimals to show two digits of its distance from 1."""
    decimals = np.clip(2 - np.log10(np.maximum(1 - np.atleast_1d(q2), 1e-12)), 2, 12).astype(int)
    cells = (f"{value:.{count}f}" for value, count in zip(np.atleast_1d(q2), decimals, strict=True))
    return f"Q² on held-out rows: {', '.join(cells)}"


def dependence_notice(names: list[str]) -> list[str]:
    """Return the printed lines on declared inputs that the training rows show to be dependent."""
    lines = [
        f"Taken as independent, but not so in the training data: {', '.join(names)}.",
        "Give their correlation, or leave them undeclared to follow the rows.",
    ]
    return lines * bool(names)


class PerInputResult(Result):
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
