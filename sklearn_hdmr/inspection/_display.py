"""What the displays share: finding the model, making axes, and labelling them."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

_LONGEST_LABEL = 32
# An axis is logarithmic if q90 / q10 exceeds this. For a uniform sample from zero the ratio is 9.
_WIDE_SPAN = 25
TIME_UNITS = {"µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600, "d": 86400, "yr": 31557600}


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
            ax = plt.subplots(layout="constrained", figsize=self._size())[1]
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    def _size(self) -> tuple[float, float] | None:
        """Return the size of a new figure in inches, or None for matplotlib's default."""
        return None

    @abstractmethod
    def _draw(self, ax: Any) -> None:
        """Draw on the axes."""


def unwrap(estimator: Any, kind: type | tuple[type, ...], X: Any = None) -> tuple[Any, Any]:
    """Return the fitted model inside a search or a Pipeline, and X as that model sees it."""
    if hasattr(estimator, "best_estimator_"):
        return unwrap(estimator.best_estimator_, kind, X)
    if isinstance(estimator, Pipeline):
        for position, (_, step) in enumerate(estimator.steps):
            if isinstance(step, kind) or position == len(estimator) - 1:
                seen = estimator[:position].transform(X) if position and X is not None else X
                return unwrap(step, kind, seen)
    if not isinstance(estimator, kind):
        names = " or ".join(cls.__name__ for cls in np.atleast_1d(np.array(kind)))
        raise TypeError(
            f"This display needs a fitted {names}, alone or in a Pipeline or a search; "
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


def spans_decades(values: np.ndarray) -> bool:
    """Tell whether positive values need a logarithmic axis. An even sample from zero does not."""
    low, high = np.quantile(values, [0.1, 0.9])
    return bool(values.min() > 0 and high > _WIDE_SPAN * low)


def span_label(span: float, is_time: bool) -> str:
    """Return a distance along x as text. Seconds are given in the largest unit that fits."""
    if not is_time:
        return f"{span:.3g}"
    unit = max(TIME_UNITS, key=lambda name: TIME_UNITS[name] * (TIME_UNITS[name] < 1.0005 * span))
    return f"{span / TIME_UNITS[unit]:.3g} {unit}"


def label_times(axis: Any, limits: tuple[float, float], *, inverse: bool = False) -> None:
    """Label a logarithmic axis of seconds, or of their inverse, with round times."""
    times = np.array([*np.logspace(-6, 1, 8), 60, 600, 3600, 21600, 86400, 604800, 2592000])
    times = np.r_[times, TIME_UNITS["yr"] * np.logspace(0, 4, 5)]
    places = 1 / times if inverse else times
    if (shown := (places >= min(limits)) & (places <= max(limits))).sum() < 2:
        places = np.array(limits)
        times, shown = 1 / places if inverse else places, np.ones(2, dtype=bool)
    axis.set_ticks(places[shown], [span_label(time, True) for time in times[shown]])
    axis.set_ticks([], minor=True)


def signal_column(model: Any, remedy: str) -> int:
    """Return the position of a HierarchicalSVR's only input."""
    if len(used := np.flatnonzero(model._factors)) != 1:
        raise ValueError(f"This display needs a model of one input. {remedy}")
    return int(used[0])


def label_axis(axis: Any, name: str, values: np.ndarray) -> None:
    """Name an axis, and keep its dates from overlapping."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    axis.set_label_text(label(name))
    if values.dtype.kind == "M":
        axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
        axis.set_major_formatter(ConciseDateFormatter(locator))
