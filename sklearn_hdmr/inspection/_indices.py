"""Displays of Sobol indices."""

from numbers import Integral
from typing import Any, Self

import numpy as np

from .._hdmr import HDMRKernelSVR, SobolIndices
from .._inputs import check_number
from ._display import Display, label, unwrap


class _IndicesDisplay(Display):
    def __init__(self, indices: SobolIndices, *, max_features: int = 15) -> None:
        self.indices = indices
        self.max_features = max_features

    def _leading(self, ax: Any, importance: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return the inputs to show and their labels, and say so if some are left out."""
        check_number("max_features", self.max_features, 1, closed=True, kind=Integral)
        shown = np.argsort(-importance, kind="stable")[: self.max_features]
        if len(shown) < len(importance):
            ax.set_title(f"The top {len(shown)} of {len(importance)} inputs")
        return shown, [label(self.indices.feature_names[i]) for i in shown]


class SobolIndicesDisplay(_IndicesDisplay):
    """Bars of the first-order and total indices, largest first, with any intervals.

    Parameters
    ----------
    indices : SobolIndices
        The indices.
    max_features : int, default=15
        Show only this many of the most important inputs.
    """

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        confidence_level: float | None = 0.95,
        max_features: int = 15,
        ax: Any = None,
    ) -> Self:
        """Compute the indices of a fitted model, and plot them.

        Parameters
        ----------
        estimator : HDMRKernelSVR, or a Pipeline or search that holds one
            The fitted model.
        confidence_level : float or None, default=0.95
            The level of the intervals. None draws none, and saves their cost.
        max_features : int, default=15
            Show only this many of the most important inputs.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        SobolIndicesDisplay
            The display, with `ax_` and `figure_`.
        """
        indices = unwrap(estimator, HDMRKernelSVR)[0].sobol_indices(confidence_level)
        return cls(indices, max_features=max_features).plot(ax)

    def _draw(self, ax: Any) -> None:
        shown, labels = self._leading(ax, self.indices.total_order)
        places = -np.arange(len(shown))
        indices = self.indices
        for name, shares, interval, shift, colour in (
            ("total", indices.total_order, indices.total_order_interval, -0.2, "#a9cce8"),
            ("first order", indices.first_order, indices.first_order_interval, 0.2, "C0"),
        ):
            ax.barh(places + shift, shares[shown], height=0.4, color=colour, label=name)
            if interval is not None and indices.confidence_level:
                title = f"{100 * indices.confidence_level:g}% interval" if shift > 0 else None
                ax.hlines(places + shift, *interval[shown].T, color="k", label=title)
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
        InteractionDisplay
            The display, with `ax_` and `figure_`.
        """
        indices = unwrap(estimator, HDMRKernelSVR)[0].sobol_indices()
        return cls(indices, max_features=max_features).plot(ax)

    def _draw(self, ax: Any) -> None:
        shown, labels = self._leading(ax, self.indices.second_order.sum(axis=0))
        pairs = self.indices.second_order[np.ix_(shown, shown)]
        # With a floor on the scale, so that an additive model does not show its round-off.
        image = ax.imshow(pairs, cmap="Blues", vmin=0, vmax=max(pairs.max(), 1e-3))
        ax.set_xticks(range(len(shown)), labels, rotation=60, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(len(shown)), labels)
        ax.figure.colorbar(image, ax=ax, label="Second-order index")
