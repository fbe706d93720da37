"""The display of a scale selector's spectrum."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats
from .._multiscale import (
    SCALES_A_PERIOD,
    DMDScaleSelector,
    HierarchicalSVR,
    ScaleSelector,
    measures_time,
)
from ._display import Display, label_times, span_label, unwrap

_NAMED_TONES = 5
# A threshold or noise floor this many times below the least amplitude is not drawn.
# It would only flatten the picture.
_MAX_RATIO_BELOW = 10


class SpectrumDisplay(Display):
    """A spectrum with its noise floor and tones, and each chosen scale σ at the frequency 1/(6σ).

    The axes hold the spectrum and the tones. Scales and levels far outside them are not shown.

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
    noise_floor : float, default=0.0
        The amplitude that noise alone would have. Zero is not drawn.
    tones : array-like of shape (n_tones,), default=()
        The frequencies of the tones, from the strongest to the weakest.
    rhythm : float, default=nan
        The frequency at which the pattern of uneven sampling repeats. The aliases of the strongest
        tones, at tone ± rhythm, are marked.
    is_time : bool, default=False
        The frequencies are per second, to be labelled as periods in units of time.
    """

    def __init__(
        self,
        frequencies: Floats,
        amplitudes: Floats,
        threshold: float,
        scales: Floats,
        *,
        discrete: bool = False,
        noise_floor: float = 0.0,
        tones: ArrayLike = (),
        rhythm: float = np.nan,
        is_time: bool = False,
    ) -> None:
        self.frequencies = frequencies
        self.amplitudes = amplitudes
        self.threshold = threshold
        self.scales = scales
        self.discrete = discrete
        self.noise_floor = noise_floor
        self.tones = tones
        self.rhythm = rhythm
        self.is_time = is_time

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot the spectrum of a fitted selector, or of the selector in a fitted model.

        Parameters
        ----------
        estimator : scale selector, HierarchicalSVR, or a Pipeline or search that holds one
            The fitted estimator.
        ax : matplotlib Axes, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        SpectrumDisplay
            The display, with `ax_` and `figure_`.
        """
        model = unwrap(estimator, (ScaleSelector, HierarchicalSVR))[0]
        if (selector := getattr(model, "selector_", model)) is None:
            raise ValueError('The model has no selector. Fit it with scales="fft" or "dmd".')
        if not len(selector.frequencies_):
            raise ValueError("The selector has no spectrum: that needs one input and a signal.")
        spectrum = selector.frequencies_, selector.amplitudes_, selector._threshold()
        return cls(
            *spectrum,
            selector.scales_,
            discrete=isinstance(selector, DMDScaleSelector),
            noise_floor=selector.noise_floor_,
            tones=model.tones_["frequency"],
            rhythm=selector.rhythm_,
            is_time=measures_time(selector),
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        chosen = 1 / (SCALES_A_PERIOD * self.scales)
        # The mode of the mean has a frequency of about zero, which would stretch the axis.
        shown = self.frequencies > chosen[0] / 100
        amplitudes = np.maximum(self.amplitudes[shown], 1e-16)
        ax.loglog(self.frequencies[shown], amplitudes, "o" if self.discrete else "-", lw=1)
        # The coarsest layers lie far below the lowest frequency, and only carry the trend.
        left = ax.get_xlim()[0] / 2
        levels = (
            ("threshold", self.threshold, "grey", ":"),
            ("noise floor", self.noise_floor, "black", "--"),
        )
        for label, level, colour, line in levels:
            if _MAX_RATIO_BELOW * level > amplitudes.min(initial=np.inf):
                ax.axhline(level, color=colour, linestyle=line, lw=1, label=label)
        style = {"color": "C3", "alpha": 0.25, "transform": ax.get_xaxis_transform()}
        ax.vlines(chosen, 0, 1, label="chosen scales", **style)
        ax.set(xlabel="Cycles per unit of X", ylabel="Relative amplitude")
        tones = np.asarray(self.tones)
        low, high = max(left, ax.get_xlim()[0]), ax.get_xlim()[1]
        ax.set_xlim(min([low, *tones / 2]), max([high, *2 * tones]))
        if len(tones):
            self._mark(ax, tones)
        if self.is_time:
            label_times(ax.xaxis, ax.get_xlim(), inverse=True)
            ax.set_xlabel("Period")
        ax.legend(loc="lower left")

    def _mark(self, ax: Any, tones: Floats) -> None:
        """Put the tones along the top, with the periods of the strongest that have room."""
        top = ax.get_xaxis_transform()
        ax.plot(tones, np.full(len(tones), 0.98), "v", color="C2", transform=top, label="tones")
        if np.isfinite(self.rhythm):
            aliases = np.abs(tones[:_NAMED_TONES, None] + [-self.rhythm, self.rhythm]).ravel()
            style = {"color": "C1", "fillstyle": "none", "transform": top}
            ax.plot(aliases, np.full(len(aliases), 0.98), "v", label="aliases", **style)
        places = np.log(tones) / np.ptp(np.log(ax.get_xlim()))
        for i, tone in enumerate(tones[:_NAMED_TONES]):
            if (np.abs(places[:i] - places[i]) > 0.12).all():
                text = span_label(1 / tone, self.is_time)
                ax.text(tone, 1.01, text, color="C2", ha="center", va="bottom", transform=top)
