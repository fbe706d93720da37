"""Displays of the layers of a HierarchicalSVR."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._multiscale import HierarchicalSVR, read_points
from .._table import decode, feature_names
from .._typing import Floats
from .._validation import training_rows
from ._display import Display, label_axis, unwrap


class LayersDisplay(Display):
    """The layers of a model of one input, stacked from coarse to fine.

    Each is stretched to fill its row, and labelled on the right with its true range.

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
    """

    def __init__(self, x: np.ndarray, layers: Floats, scales: Floats, name: str = "x") -> None:
        self.x = x
        self.layers = layers
        self.scales = scales
        self.name = name

    @classmethod
    def from_estimator(cls, estimator: Any, X: ArrayLike, *, ax: Any = None) -> Self:
        """Evaluate the layers of a fitted model, and plot them.

        Parameters
        ----------
        estimator : HierarchicalSVR, or a Pipeline or search that holds one
            The fitted model. After a Pipeline's transformers, the units are their output's.
        X : array-like or data frame of shape (n_samples, 1)
            Where to evaluate the layers.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        LayersDisplay
            The display, with `ax_` and `figure_`.
        """
        model, X = unwrap(estimator, HierarchicalSVR, X)
        if len(used := np.flatnonzero(model._factors)) != 1:
            raise ValueError("Layers can be drawn for one input only. Use LayerErrorDisplay.")
        x = read_points(model, X)[:, used[0]]
        order, name = np.argsort(x), feature_names(model)[used[0]]
        drawn = decode(x[order], model._columns[used[0]])
        return cls(drawn, model.predict_layers(X)[order], model.scales_, name).plot(ax)

    def _draw(self, ax: Any) -> None:
        heights = np.ptp(self.layers, axis=0)
        places = -1.2 * np.arange(len(heights))
        centred = self.layers - self.layers.min(axis=0) - heights / 2
        ax.plot(self.x, centred / np.where(heights, heights, 1) + places, "C0", lw=1)
        ax.set_yticks(places, [f"{scale:.3g}" for scale in self.scales])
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
        The root-mean-square error of the layers up to each.
    """

    def __init__(self, scales: Floats, errors: Floats) -> None:
        self.scales = scales
        self.errors = errors

    @classmethod
    def from_estimator(cls, estimator: Any, X: ArrayLike, y: ArrayLike, *, ax: Any = None) -> Self:
        """Measure the error of each stage of a fitted model, and plot it.

        Parameters
        ----------
        estimator : HierarchicalSVR, or a Pipeline or search that holds one
            The fitted model.
        X : array-like or data frame of shape (n_samples, n_features)
            Inputs, preferably held out from the fit.
        y : array-like of shape (n_samples,)
            Their targets.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        LayerErrorDisplay
            The display, with `ax_` and `figure_`.
        """
        model, X = unwrap(estimator, HierarchicalSVR, X)
        stages = training_rows(np.cumsum(model.predict_layers(X), axis=1), y, None)
        squares = np.average((stages.X - stages.y[:, None]) ** 2, axis=0, weights=stages.weights)
        return cls(model.scales_, np.sqrt(squares)).plot(ax)

    def _draw(self, ax: Any) -> None:
        critical = self.scales[np.argmax(self.errors <= 1.1 * self.errors.min())]
        ax.loglog(self.scales, self.errors, "o-")
        ax.axvline(critical, color="C3", linestyle="--", label=f"critical scale {critical:.3g}")
        ax.xaxis.set_inverted(True)
        ax.set(xlabel="Scale σ of the last layer", ylabel="RMSE")
        ax.legend()
