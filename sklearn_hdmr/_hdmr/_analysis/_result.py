"""What all results share: they print as text, show as tables in a notebook, and give a frame."""

from abc import ABC, abstractmethod
from html import escape
from itertools import groupby
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._typing import Floats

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
