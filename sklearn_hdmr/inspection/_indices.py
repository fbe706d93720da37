"""Displays of Sobol indices."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from .._hdmr import HDMRKernelSVR, SobolIndices
from .._validation import check_number
from ._display import Display, label, unwrap


class _IndicesDisplay(Display):
    def __init__(self, indices: SobolIndices, *, max_features: int = 15) -> None:
        self.indices = indices
        self.max_features = max_features

    @classmethod
    def from_estimator(cls, estimator: Any, *, max_features: int = 15, ax: Any = None) -> Self:
        """Compute the indices of a fitted model, and plot them.

        Parameters
        ----------
        estimator : HDMRKernelSVR, or a Pipeline or search that holds one
            The fitted model.
        max_features : int, default=15
            Show only this many of the most important inputs.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : object
            The display, with `ax_` and `figure_`.
        """
        indices = unwrap(estimator, HDMRKernelSVR)[0].sobol_indices()
        return cls(indices, max_features=max_features).plot(ax)

    def _leading(self, ax: Any, importance: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return the inputs to show and their labels, and say so if some are left out."""
        check_number("max_features", self.max_features, 1, closed=True, kind=Integral)
        shown = np.argsort(-importance, kind="stable")[: self.max_features]
        if len(shown) < len(importance):
            ax.set_title(f"The top {len(shown)} of {len(importance)} inputs")
        return shown, [label(self.indices.feature_names[i]) for i in shown]


class SobolIndicesDisplay(_IndicesDisplay):
    """Bars of the first-order and total indices, largest first.

    Parameters
    ----------
    indices : SobolIndices
        The indices.
    max_features : int, default=15
        Show only this many of the most important inputs.
    """

    def _draw(self, ax: Any) -> None:
        shown, labels = self._leading(ax, self.indices.total_order)
        places = -np.arange(len(shown))
        ax.barh(places, self.indices.total_order[shown], color="C0", alpha=0.35, label="total")
        ax.barh(places, self.indices.first_order[shown], color="C0", label="first order")
        ax.set_yticks(places, labels)
        ax.set_xlabel("Share of the variance")
        ax.legend(loc="lower right")


class InteractionDisplay(_IndicesDisplay):
    """A map of the second-order indices, for the inputs that interact most.

    Parameters
    ----------
    indices : SobolIndices
        The indices.
    max_features : int, default=15
        Show only this many inputs.
    """

    def _draw(self, ax: Any) -> None:
        shown, labels = self._leading(ax, self.indices.second_order.sum(axis=0))
        pairs = self.indices.second_order[np.ix_(shown, shown)]
        # With a floor on the scale, so that an additive model does not show its round-off.
        image = ax.imshow(pairs, cmap="Blues", vmin=0, vmax=max(pairs.max(), 1e-3))
        ax.set_xticks(range(len(shown)), labels, rotation=60, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(len(shown)), labels)
        ax.figure.colorbar(image, ax=ax, label="Second-order index")
