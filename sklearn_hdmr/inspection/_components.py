"""The display of one component function."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats
from .._hdmr import HDMRKernelSVR
from .._inputs import (
    Column,
    check_confidence_level,
    decode,
    input_subset,
    target_position,
    two_sided_score,
)
from ._display import Display, label, label_axis, spans_decades, unwrap

# The most levels that are drawn, and about the letters that fit along a small horizontal axis
_MAX_LEVELS, _AXIS_LETTERS = 25, 30
# The weight of even spacing in a grid, against spacing by rank, so that gaps and tails are drawn.
_EVEN = 0.15


class Axis(NamedTuple):
    """One input of a component: its grid and its data, or the names of its levels."""

    name: str
    grid: np.ndarray
    data: np.ndarray
    levels: list[str | None] | None
    is_logarithmic: bool = False


class ComponentDisplay(Display):
    """A main effect as a curve or bars with a band, or a pair as a map, in physical units.

    An input that spans decades has a logarithmic axis. Make one with :meth:`from_estimator`.

    Parameters
    ----------
    axes : list of Axis
        The one or two inputs.
    values : ndarray of shape (n_grid,) or (n_grid_0, n_grid_1)
        The component on their grid, on the link's scale.
    margin : ndarray of shape (n_grid,), default=None
        The half-width of the band around a main effect.
    missing : tuple of float, default=None
        The main effect of a missing number, and the half-width of its band.
    target_name : str, default="y"
        What the component is an effect on, such as "log y".
    """

    def __init__(
        self,
        axes: list[Axis],
        values: Floats,
        margin: Floats | None = None,
        *,
        missing: tuple[float, float] | None = None,
        target_name: str = "y",
    ) -> None:
        self.axes = axes
        self.values = values
        self.margin = margin
        self.missing = missing
        self.target_name = target_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        features: int | str | Sequence[int | str],
        *,
        target: int | str = 0,
        confidence_level: float | None = 0.95,
        ax: Any = None,
    ) -> Self:
        """Evaluate a component over the range of the data, and plot it.

        Parameters
        ----------
        estimator : HDMRKernelSVR, or a Pipeline or search that holds one
            The fitted model. After a Pipeline's transformers, units and names are their output's.
        X : array-like or data frame of shape (n_samples, n_features)
            The data, which sets the range and is marked on the plot. Of a categorical input, the
            25 commonest levels are shown.
        features : int, str, or a pair of them
            The inputs of the component, by position or name.
        target : int or str, default=0
            The column of a 2-D y.
        confidence_level : float or None, default=0.95
            The level of the band around a main effect, point by point. None draws none, and saves
            its cost.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        ComponentDisplay
            The display, with `ax_` and `figure_`.
        """
        model, X = unwrap(estimator, HDMRKernelSVR, X)
        encoded, names = model._encode(X), model._response.names
        subset = input_subset(features, names)
        if len(subset) > 2:
            raise ValueError(f"A plot takes one or two features; got {features!r}.")
        size, columns = 400 if len(subset) == 1 else 50, model._response.layout.columns
        parts = [_axis(names[i], columns[i], encoded[:, i], size) for i in subset]
        mesh = np.meshgrid(*(grid for grid, _ in parts), indexing="ij")
        # The extra last row evaluates the component at a missing value.
        rows = np.zeros((mesh[0].size + 1, len(names)))
        rows[:, subset] = np.column_stack([np.r_[values.ravel(), np.nan] for values in mesh])
        response, k = model._response, target_position(target, model._response.target_names)
        values, margin = response.mixture.component(subset).predict(rows)[:, k], None
        if confidence_level is not None and len(subset) == 1:
            check_confidence_level(confidence_level)
            score = two_sided_score(confidence_level)
            margin = score * model._calibrated().posterior.deviation(rows, subset)[:, k]
        has_missing = len(subset) == 1 and response.inputs[subset[0]].measure.missing
        return cls(
            [axis for _, axis in parts],
            values[:-1].reshape(mesh[0].shape),
            None if margin is None else margin[:-1],
            missing=(values[-1], 0 if margin is None else margin[-1]) if has_missing else None,
            target_name="log " * (response.link == "log") + response.output_names[k],
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        first = self.axes[0]
        if len(self.axes) == 2:
            self._draw_pair(ax)
        elif first.levels:
            ax.bar(first.grid, self.values, yerr=self.margin)
        else:
            ax.plot(first.grid, self.values, color="C0")
            if self.margin is not None:
                band = self.values - self.margin, self.values + self.margin
                ax.fill_between(first.grid, *band, color="C0", alpha=0.25, linewidth=0)
            rug = first.data[~np.isnan(first.data)]
            ax.plot(
                rug, np.full(len(rug), 0.02), "k|", alpha=0.3, transform=ax.get_xaxis_transform()
            )
        if self.missing:
            effect, margin = self.missing
            ax.axhline(effect, color="C1", linestyle="--", label="missing")
            ax.axhspan(effect - margin, effect + margin, xmin=0.97, color="C1", alpha=0.3, lw=0)
            ax.legend()
        ax.set_ylabel(f"Effect on {label(self.target_name)}")
        for name, axis, feature in zip("xy", (ax.xaxis, ax.yaxis), self.axes, strict=False):
            if feature.is_logarithmic:
                ax.set(**{f"{name}scale": "log"})
            label_axis(axis, feature.name, feature.grid)
            if feature.levels:
                labels = list(map(label, feature.levels))
                is_crowded = (
                    axis is ax.xaxis and len(labels) * max(map(len, labels)) > _AXIS_LETTERS
                )
                slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
                axis.set_ticks(feature.grid, labels, **slant if is_crowded else {})

    def _draw_pair(self, ax: Any) -> None:
        from matplotlib.ticker import MaxNLocator

        first, second = self.axes
        limit = np.abs(self.values).max() or 1.0
        surface = first.grid, second.grid, self.values.T
        if first.levels or second.levels:
            image = ax.pcolormesh(*surface, cmap="RdBu_r", vmin=-limit, vmax=limit)
        else:
            image = ax.contourf(*surface, levels=np.linspace(-limit, limit, 16), cmap="RdBu_r")
            ax.plot(first.data, second.data, "k.", markersize=2, alpha=0.4)
        ticks = MaxNLocator(6, symmetric=True)
        ax.figure.colorbar(
            image, ax=ax, label=f"Joint effect on {label(self.target_name)}", ticks=ticks
        )


def _axis(name: str, column: Column, x: Floats, size: int) -> tuple[Floats, Axis]:
    """Return the encoded grid of one input, and how to draw it."""
    values, counts = np.unique(x[~np.isnan(x)], return_counts=True)
    if len(values) < 2:
        raise ValueError(f"Column {name!r} has one value in X, so there is nothing to plot.")
    if column["kind"] == "category":
        codes = np.sort(values[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]])
        levels = [column["levels"][int(code)] for code in codes]
        return codes, Axis(name, np.arange(len(codes)), x, levels)
    is_wide = column["kind"] != "datetime" and spans_decades(x[~np.isnan(x)])
    drawn, below = np.log(values) if is_wide else values, np.cumsum(counts) - counts / 2
    by_rank, evenly = ((v - v[0]) / np.ptp(v) for v in (below, drawn))
    grid = np.interp(np.linspace(0, 1, size), (1 - _EVEN) * by_rank + _EVEN * evenly, drawn)
    grid = np.exp(grid) if is_wide else grid
    name += " (s)" if column["kind"] == "duration" else ""
    return grid, Axis(name, decode(grid, column), decode(x, column), None, is_wide)
