"""The display of a signal, its fit and its residuals."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length

from .._arrays import Floats
from .._inputs import (
    check_confidence_level,
    check_number,
    decode,
    feature_names,
    series_name,
    target_names,
    two_sided_score,
    weighted_target,
)
from .._multiscale import HierarchicalSVR, read_points
from ._display import Display, label, label_axis, signal_column, unwrap

_GRID_POINTS = 2000


class FitDisplay(Display):
    """The samples of a signal, the fit with its prediction band, and below them the residuals.

    `plot` splits the axes that it is given into `ax_` and `residual_ax_`.

    Parameters
    ----------
    x, y, residuals : ndarray of shape (n_samples,)
        The samples, and y minus the fit at each.
    grid, fit : ndarray of shape (n_points,)
        Ascending values of the input, and the fit there.
    half_width : ndarray of shape (n_points,), default=None
        The half-width of the band around the fit. None draws no band.
    name : str, default="x"
        The name of the input.
    target_name : str, default="y"
        The name of the target.
    """

    def __init__(
        self,
        x: np.ndarray,
        y: Floats,
        residuals: Floats,
        grid: np.ndarray,
        fit: Floats,
        half_width: Floats | None = None,
        name: str = "x",
        target_name: str = "y",
    ) -> None:
        self.x = x
        self.y = y
        self.residuals = residuals
        self.grid = grid
        self.fit = fit
        self.half_width = half_width
        self.name = name
        self.target_name = target_name

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        target: int = 0,
        confidence_level: float | None = 0.95,
        ax: Any = None,
    ) -> Self:
        """Evaluate a fitted model over the range of some samples, gaps included, and plot it.

        Parameters
        ----------
        estimator : HierarchicalSVR, or a Pipeline or search that holds one
            The fitted model. After a Pipeline's transformers, the units are their output's.
        X : array-like or data frame of shape (n_samples, n_features)
            One input, and any covariates.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets. Gaps are not drawn.
        target : int, default=0
            The column of a 2-D y.
        confidence_level : float or None, default=0.95
            The share of new observations that the band should hold. None draws no band, and nor
            does a model of the published rule.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        FitDisplay
            The display, with `ax_`, `residual_ax_` and `figure_`.
        """
        check_confidence_level(confidence_level)
        model, X = unwrap(estimator, HierarchicalSVR, X)
        column = signal_column(model, "Use scikit-learn's PredictionErrorDisplay.")
        values, weights = weighted_target(y, None, ragged=True)
        check_consistent_length(X, values)
        check_number("target", target, 0, values[0].size, closed=True, kind=Integral)
        values = values.reshape(len(values), -1)[:, target]
        is_seen = (weights > 0) & ~np.isnan(values)
        values, points = values[is_seen], read_points(model, X)[is_seen]
        x = points[:, column]

        grid = np.union1d(x, np.linspace(x.min(), x.max(), _GRID_POINTS))
        # Between two samples, any covariates are those of the later one.
        rows = points[np.argsort(x)[np.sort(x).searchsorted(grid)]]
        rows[:, column] = grid
        mean, std = model._curve(rows, confidence_level is not None)
        fit, half_width = mean[:, target], None
        if std is not None and confidence_level is not None:
            half_width = two_sided_score(confidence_level) * std[:, target]
        residuals = values - fit[grid.searchsorted(x)]
        x, grid = (decode(encoded, model._columns[column]) for encoded in (x, grid))
        targets = target_names(y, mean.shape[1]) if np.ndim(y) > 1 else [series_name(y)]
        names = series_name(X, feature_names(model)[column]), targets[target]
        return cls(x, values, residuals, grid, fit, half_width, *names).plot(ax)

    def _size(self) -> tuple[float, float]:
        return 8, 5

    def _draw(self, ax: Any) -> None:
        ax.set_axis_off()
        below = self.residual_ax_ = ax.inset_axes([0, 0, 1, 0.26])
        ax = self.ax_ = ax.inset_axes([0, 0.3, 1, 0.7], sharex=below)
        dots = {"color": "0.45", "linestyle": "", "marker": ".", "markersize": 3}
        ax.plot(self.x, self.y, label="samples", **dots)
        ax.plot(self.grid, self.fit, "C0", lw=1.2, label="fit")
        if self.half_width is not None:
            edges = self.fit - self.half_width, self.fit + self.half_width
            ax.fill_between(self.grid, *edges, color="C0", alpha=0.25, lw=0, label="band")
        ax.set_ylabel(label(self.target_name))
        ax.tick_params(labelbottom=False)
        ax.legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, markerscale=2
        )

        below.plot(self.x, self.residuals, **dots)
        below.axhline(0, color="C0", lw=1)
        below.set_ylabel("Residual")
        label_axis(below.xaxis, self.name, self.x)
        ax.xaxis.get_offset_text().set_visible(False)
