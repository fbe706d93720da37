"""Displays of the layers of a HierarchicalSVR."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats
from .._inputs import check_number, decode, feature_names, series_name, weighted_target
from .._multiscale import SCALES_A_PERIOD, HierarchicalSVR, measures_time, read_points, wide_gaps
from ._display import (
    Display,
    label_axis,
    label_times,
    signal_column,
    span_label,
    unwrap,
)

# The critical scale is the first whose error is within this factor of the least.
_CRITICAL_ERROR_RATIO = 1.1


class LayersDisplay(Display):
    """The layers of a model of one input, stacked from coarse to fine.

    Each is stretched to fill its row, and labelled on the right with its true range. The lines
    break at wide gaps in the input.

    Parameters
    ----------
    x : ndarray of shape (n_samples,)
        The input, ascending.
    layers : ndarray of shape (n_samples, n_layers)
        The contribution of each layer.
    scales : ndarray of shape (n_layers,)
        σ for each layer.
    name : str, default="x"
        The name of the input.
    kinds : ndarray of str of shape (n_layers,), default=None
        "bumps", "tone" or "jumps", for each layer. None is bumps for all.
    is_time : bool, default=False
        The scales are seconds, to be labelled in units of time.
    """

    def __init__(
        self,
        x: np.ndarray,
        layers: Floats,
        scales: Floats,
        name: str = "x",
        *,
        kinds: np.ndarray | None = None,
        is_time: bool = False,
    ) -> None:
        self.x = x
        self.layers = layers
        self.scales = scales
        self.name = name
        self.kinds = kinds
        self.is_time = is_time

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: ArrayLike, *, target: int = 0, ax: Any = None
    ) -> Self:
        """Evaluate the layers of a fitted model, and plot them.

        Parameters
        ----------
        estimator : HierarchicalSVR, or a Pipeline or search that holds one
            The fitted model. After a Pipeline's transformers, the units are their output's.
        X : array-like or data frame of shape (n_samples, n_features)
            Where to evaluate the layers: one input, and any covariates.
        target : int, default=0
            The column of a 2-D y.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        LayersDisplay
            The display, with `ax_` and `figure_`.
        """
        model, X = unwrap(estimator, HierarchicalSVR, X)
        column = signal_column(model, "Use LayerErrorDisplay.")
        x = read_points(model, X)[:, column]
        order, name = np.argsort(x), series_name(X, feature_names(model)[column])
        layers = np.atleast_3d(model.predict_layers(X))[order]
        check_number("target", target, 0, layers.shape[2], closed=True, kind=Integral)
        layers = layers[..., target]
        drawn, kinds = decode(x[order], model._columns[column]), model.layer_kinds_
        display = cls(drawn, layers, model.scales_, name, kinds=kinds, is_time=measures_time(model))
        return display.plot(ax)

    def _label(self, layer: int) -> str:
        kind, scale = "bumps" if self.kinds is None else self.kinds[layer], self.scales[layer]
        if kind == "tone":
            return f"period {span_label(SCALES_A_PERIOD * scale, self.is_time)}"
        return span_label(scale, self.is_time) if kind == "bumps" else str(kind)

    def _size(self) -> tuple[float, float]:
        return 6.4, max(4.8, 0.22 * len(self.scales))

    def _draw(self, ax: Any) -> None:
        heights = np.ptp(self.layers, axis=0)
        places = -1.2 * np.arange(len(heights))
        centred = self.layers - self.layers.min(axis=0) - heights / 2
        curves = centred / np.where(heights, heights, 1) + places
        x = np.asarray(self.x)
        after = wide_gaps(x.astype(float)) + 1
        curves = np.insert(curves, after, np.nan, axis=0)
        ax.plot(np.insert(x, after, x[after]), curves, "C0", lw=1)
        ax.set_yticks(places, list(map(self._label, range(len(places)))))
        right = ax.secondary_yaxis("right", ylabel="Range of the layer")
        right.set_yticks(places, [f"{height:.3g}" for height in heights])
        ax.set_ylabel("Scale σ of the layer")
        label_axis(ax.xaxis, self.name, self.x)


class LayerErrorDisplay(Display):
    """The error after each layer. The critical scale is the first within 10% of the least error.

    Parameters
    ----------
    scales : ndarray of shape (n_layers,)
        σ for each layer.
    errors : ndarray of shape (n_layers,)
        The root-mean-square error of the sum of the layers up to each one.
    is_time : bool, default=False
        The scales are seconds, to be labelled in units of time.
    """

    def __init__(self, scales: Floats, errors: Floats, *, is_time: bool = False) -> None:
        self.scales = scales
        self.errors = errors
        self.is_time = is_time

    @classmethod
    def from_estimator(cls, estimator: Any, X: ArrayLike, y: ArrayLike, *, ax: Any = None) -> Self:
        """Measure the error of each stage of a fitted model, and plot it.

        Parameters
        ----------
        estimator : HierarchicalSVR, or a Pipeline or search that holds one
            The fitted model.
        X : array-like or data frame of shape (n_samples, n_features)
            Inputs, preferably held out from the fit.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets. The errors of several are pooled.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        LayerErrorDisplay
            The display, with `ax_` and `figure_`.
        """
        model, X = unwrap(estimator, HierarchicalSVR, X)
        values, weights = weighted_target(y, None, ragged=True)
        squares = [
            np.nanmean((stage.reshape(values.shape) - values)[weights > 0] ** 2)
            for stage in model.staged_predict(X)
        ]
        return cls(model.scales_, np.sqrt(squares), is_time=measures_time(model)).plot(ax)

    def _draw(self, ax: Any) -> None:
        critical = self.scales[np.argmax(self.errors <= _CRITICAL_ERROR_RATIO * self.errors.min())]
        text = f"critical scale {span_label(critical, self.is_time)}"
        ax.loglog(self.scales, self.errors, "o-")
        ax.axvline(critical, color="C3", linestyle="--", label=text)
        if self.is_time:
            label_times(ax.xaxis, ax.get_xlim())
        ax.xaxis.set_inverted(True)
        ax.set(xlabel="Scale σ of the last layer", ylabel="RMSE")
        ax.legend()
