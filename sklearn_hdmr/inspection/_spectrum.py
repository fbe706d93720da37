"""The display of a scale selector's spectrum."""

from typing import Any, Self

import numpy as np

from .._multiscale import DMDScaleSelector, ScaleSelector
from .._typing import Floats
from ._display import Display, unwrap


class SpectrumDisplay(Display):
    """A selector's spectrum and threshold, with each chosen scale σ at the frequency 1/(6σ).

    Parameters
    ----------
    frequencies, amplitudes : ndarray of shape (n_frequencies,)
        The spectrum.
    threshold : float
        The amplitude below which the selector ignores a frequency.
    scales : ndarray of shape (n_layers,)
        The chosen scales.
    discrete : bool, default=False
        Draw separate modes, and not a curve.
    """

    def __init__(
        self,
        frequencies: Floats,
        amplitudes: Floats,
        threshold: float,
        scales: Floats,
        *,
        discrete: bool = False,
    ) -> None:
        self.frequencies = frequencies
        self.amplitudes = amplitudes
        self.threshold = threshold
        self.scales = scales
        self.discrete = discrete

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot the spectrum of a fitted selector.

        Parameters
        ----------
        estimator : FFTScaleSelector, DMDScaleSelector, or a Pipeline or search that holds one
            The fitted selector.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        SpectrumDisplay
            The display, with `ax_` and `figure_`.
        """
        selector = unwrap(estimator, ScaleSelector)[0]
        if not len(selector.frequencies_):
            raise ValueError("The selector has no spectrum: that needs one input and a signal.")
        spectrum = selector.frequencies_, selector.amplitudes_, selector._threshold()
        discrete = isinstance(selector, DMDScaleSelector)
        return cls(*spectrum, selector.scales_, discrete=discrete).plot(ax)

    def _draw(self, ax: Any) -> None:
        chosen = 1 / (6 * self.scales)
        # The mode of the mean has a frequency of about zero, which would stretch the axis.
        shown = self.frequencies > chosen[0] / 100
        amplitudes = np.maximum(self.amplitudes[shown], 1e-16)
        ax.loglog(self.frequencies[shown], amplitudes, "o" if self.discrete else "-", lw=1)
        ax.axhline(self.threshold, color="grey", linestyle=":", label="threshold")
        style = {"color": "C3", "alpha": 0.4, "transform": ax.get_xaxis_transform()}
        ax.vlines(chosen, 0, 1, label="chosen scales", **style)
        ax.set(xlabel="Cycles per unit of X", ylabel="Relative amplitude")
        ax.legend(loc="lower left")
