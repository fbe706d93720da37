"""Displays of Sobol indices."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._hdmr import HDMRKernelSVR, SobolIndices
from .._inputs import check_number
from ._display import Display, label, label_axis, unwrap

# The most targets whose names all fit on an axis.
_MAX_TICKS = 12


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

    For a 2-D y they are the aggregated indices. To draw one target, pass ``indices.of_target(…)``.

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
        indices = self.indices.aggregated
        shown, labels = self._leading(ax, indices.total_order)
        places = -np.arange(len(shown))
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


class SobolCurvesDisplay(_IndicesDisplay):
    """Each input's index along the targets of a 2-D y, with any interval as a band.

    A constant target leaves a gap.

    Parameters
    ----------
    indices : SobolIndices
        The indices, with an axis of targets.
    positions : array-like of shape (n_targets,), default=None
        Where each target lies, such as its time. None spaces them evenly, under their names.
    kind : {"total_order", "first_order", "shapley"}, default="total_order"
        The index to draw.
    max_features : int, default=8
        Show only this many of the most important inputs.
    """

    _TITLES = {
        "total_order": "Total index",
        "first_order": "First-order index",
        "shapley": "Shapley effect",
    }

    def __init__(
        self,
        indices: SobolIndices,
        positions: ArrayLike | None = None,
        *,
        kind: str = "total_order",
        max_features: int = 8,
    ) -> None:
        super().__init__(indices, max_features=max_features)
        self.positions = positions
        self.kind = kind

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        positions: ArrayLike | None = None,
        *,
        kind: str = "total_order",
        confidence_level: float | None = 0.95,
        max_features: int = 8,
        ax: Any = None,
    ) -> Self:
        """Compute the indices of a fitted model, and plot them.

        Parameters
        ----------
        estimator : HDMRKernelSVR, or a Pipeline or search that holds one
            The model, fitted on a 2-D y.
        positions : array-like of shape (n_targets,), default=None
            Where each target lies, such as its time. None spaces them evenly, under their names.
        kind : {"total_order", "first_order", "shapley"}, default="total_order"
            The index to draw.
        confidence_level : float or None, default=0.95
            The level of the bands. None draws none, and saves their cost.
        max_features : int, default=8
            Show only this many of the most important inputs.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        SobolCurvesDisplay
            The display, with `ax_` and `figure_`.
        """
        indices = unwrap(estimator, HDMRKernelSVR)[0].sobol_indices(confidence_level)
        return cls(indices, positions, kind=kind, max_features=max_features).plot(ax)

    def _draw(self, ax: Any) -> None:
        indices, targets = self.indices, self.indices.target_names
        if targets is None:
            raise ValueError("This display needs a model of a 2-D y. Use SobolIndicesDisplay.")
        if self.kind not in self._TITLES:
            raise ValueError(f"kind must be one of {list(self._TITLES)}; got {self.kind!r}.")
        x = np.asarray(range(len(targets)) if self.positions is None else self.positions)
        is_named = self.positions is None
        if x.shape != (len(targets),):
            raise ValueError(f"positions must have the shape ({len(targets)},); got {x.shape}.")
        if x.dtype.kind in "US" or (x.dtype == object and isinstance(x[0], str)):
            targets, x, is_named = list(map(str, x)), np.arange(len(x)), True
        order, gaps = np.argsort(x), np.where(indices.variance, 0, np.nan)[:, None]
        shares = (getattr(indices, self.kind) + gaps)[order]
        interval = getattr(indices, f"{self.kind}_interval", None)
        shown, labels = self._leading(ax, np.nanmean(shares, axis=0))
        is_few, lines = len(targets) <= _MAX_TICKS, []
        for i in shown:
            lines += ax.plot(x[order], shares[:, i], marker="o" if is_few else None)
            if interval is not None:
                band = (interval[:, i] + gaps)[order].T
                ax.fill_between(x[order], *band, color=lines[-1].get_color(), alpha=0.2, lw=0)
        if is_named:
            ticks = x[:: -(-len(x) // _MAX_TICKS)]
            ax.set_xticks(ticks, [label(targets[k]) for k in ticks], rotation=45, ha="right")
        label_axis(ax.xaxis, "Target", x)
        ax.set(ylabel=self._TITLES[self.kind], ylim=(0, 1.02))
        ax.legend(lines, labels)


class InteractionDisplay(_IndicesDisplay):
    """A map of the second-order indices, for the inputs that interact most.

    For a 2-D y they are the aggregated indices.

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
        second_order = self.indices.aggregated.second_order
        shown, labels = self._leading(ax, second_order.sum(axis=0))
        pairs = second_order[np.ix_(shown, shown)]
        # The colour scale reaches at least 1e-3, so that an additive model does not show round-off.
        image = ax.imshow(pairs, cmap="Blues", vmin=0, vmax=max(pairs.max(), 1e-3))
        ax.set_xticks(range(len(shown)), labels, rotation=60, ha="right", rotation_mode="anchor")
        ax.set_yticks(range(len(shown)), labels)
        ax.figure.colorbar(image, ax=ax, label="Second-order index")
