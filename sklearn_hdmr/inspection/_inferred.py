"""The display of inferred inputs."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._hdmr import HDMRKernelSVR, InferredInputs
from ._display import Display, label, label_axis, unwrap

_N_BINS, _MAX_COLUMNS = 60, 4


class InferredInputsDisplay(Display):
    """A panel for each input, with its prior in grey and its posterior in colour.

    Each histogram is scaled to the same height. `plot` fills the place of `ax_` with the panels,
    which it lists in `axes_`.

    Parameters
    ----------
    inferred : InferredInputs
        The result of `infer_inputs`.
    """

    def __init__(self, inferred: InferredInputs) -> None:
        self.inferred = inferred

    @classmethod
    def from_estimator(
        cls, estimator: Any, observed: Any, noise: Any, *, ax: Any = None, **options: Any
    ) -> Self:
        """Infer the inputs of a fitted model from measurements, and plot the result.

        Parameters
        ----------
        estimator : HDMRKernelSVR, or a Pipeline or search that holds one
            The fitted model.
        observed, noise : array-like
            As in `infer_inputs`.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.
        **options : dict
            The other arguments of `infer_inputs`.

        Returns
        -------
        InferredInputsDisplay
            The display, with `axes_`, `ax_` and `figure_`.
        """
        model = unwrap(estimator, HDMRKernelSVR)[0]
        return cls(model.infer_inputs(observed, noise, **options)).plot(ax)

    def _grid(self) -> tuple[int, int]:
        count = len(self.inferred.feature_names)
        n_rows = -(-count // _MAX_COLUMNS)
        return n_rows, -(-count // n_rows)

    def _size(self) -> tuple[float, float]:
        n_rows, n_columns = self._grid()
        return 1 + 2.4 * n_columns, 0.4 + 2.0 * n_rows

    def _draw(self, ax: Any) -> None:
        ax.set_axis_off()
        grid, self.axes_ = ax.get_subplotspec().subgridspec(*self._grid()), []
        for place, (name, draws) in enumerate(self.inferred._columns().items()):
            self.axes_.append(panel := ax.figure.add_subplot(grid[place], yticks=[]))
            (_bars if draws[0].dtype == object else _histograms)(panel, *draws)
            label_axis(panel.xaxis, name, draws[0].to_numpy())
        self.axes_[0].legend(fontsize="small")


def _histograms(ax: Any, posterior: pd.Series, prior: pd.Series) -> None:
    for draws, title, colour in (prior, "prior", "0.6"), (posterior, "posterior", "C0"):
        values = draws.dt.total_seconds() if draws.dtype.kind == "m" else draws
        values = values.astype(float) if values.dtype == bool else values
        ends = values.quantile([0.002, 0.998]).tolist()
        bars = ax.hist(values.dropna(), _N_BINS, range=ends, color=colour, alpha=0.6, label=title)
        for bar in bars[2]:
            bar.set_height(bar.get_height() / bars[0].max())
    ax.set_ylim(0, 1.35)


def _bars(ax: Any, posterior: pd.Series, prior: pd.Series) -> None:
    shares = pd.DataFrame({"prior": prior, "posterior": posterior}).map(str)
    shares = shares.apply(pd.Series.value_counts, normalize=True).fillna(0)
    places = np.arange(len(shares))
    ax.bar(places - 0.2, shares["prior"], 0.4, color="0.6", alpha=0.6, label="prior")
    ax.bar(places + 0.2, shares["posterior"], 0.4, color="C0", alpha=0.6, label="posterior")
    ax.set_xticks(places, list(map(label, shares.index)))
