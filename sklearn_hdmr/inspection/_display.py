"""What the displays share: finding the model, making axes, and labelling them."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

_LONGEST_LABEL = 32


class Display(ABC):
    """Computed values that can be drawn again. `plot` sets `ax_` and `figure_`."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        self : object
            The display.
        """
        if ax is None:
            try:
                import matplotlib.pyplot as plt
            except ImportError as error:
                raise ImportError(
                    "Plots need matplotlib. Install this package with its extra, "
                    "sklearn-hdmr[plot]."
                ) from error
            ax = plt.subplots(layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    @abstractmethod
    def _draw(self, ax: Any) -> None:
        """Draw on the axes."""


def unwrap(estimator: Any, kind: type, X: Any = None) -> tuple[Any, Any]:
    """Return the fitted model inside a search or a Pipeline, and X as that model sees it."""
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_, kind, X)
    if isinstance(estimator, Pipeline):
        for position, (_, step) in enumerate(estimator.steps):
            if isinstance(step, kind) or position == len(estimator) - 1:
                seen = estimator[:position].transform(X) if position and X is not None else X
                return unwrap(step, kind, seen)
    if not isinstance(estimator, kind):
        raise TypeError(
            f"This display needs a fitted {kind.__name__}, alone or in a Pipeline or a search; "
            f"got {type(estimator).__name__}."
        )
    check_is_fitted(estimator)
    return estimator, X


def label(text: str | None) -> str:
    """Return a user's name as plain text of bounded length. None is a missing level."""
    text = "(missing)" if text is None else text
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[1 - _LONGEST_LABEL // 2 :]}"
    return text.replace("$", r"\$")


def label_axis(axis: Any, name: str, values: np.ndarray) -> None:
    """Name an axis, and keep its dates from overlapping."""
    from matplotlib.dates import ConciseDateFormatter

    axis.set_label_text(label(name))
    if values.dtype.kind == "M":
        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))
