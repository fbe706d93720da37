"""The FFTScaleSelector transformer."""

import numpy as np

from .._typing import Floats
from ._selector import ScaleSelector
from ._spectra import Signal, fourier_spectrum


class FFTScaleSelector(ScaleSelector):
    """Choose the layers of a `HierarchicalSVR` from the Fourier spectrum of y.

    Several inputs have no spectrum. Their scales fall from the size of the data to its spacing.

    Parameters
    ----------
    rule : {"adaptive", "published"}, default="adaptive"
        "adaptive" steps down from half the span of x to the highest frequency that stands above
        the noise in any stretch of x. "published" takes σ = 1/(6f) for the frequencies above
        `threshold`, as Mohr et al. do.
    threshold : float or "auto", default="auto"
        Amplitudes below this share of the largest are ignored. "auto" is 0.01 for the published
        rule and 1e-5 for the adaptive one.
    decay : float, default=2.0
        Each scale is at least this many times finer than the one before.

    Attributes
    ----------
    scales_ : ndarray of shape (n_layers_,)
        σ for each layer, from coarse to fine, in the units of X (seconds, for times). With
        several inputs, in the units of the one with the largest standard deviation.
    n_layers_ : int
        The number of layers, at least 1.
    frequencies_ : ndarray of shape (n_frequencies,)
        The frequencies of the whole signal's FFT, in cycles per unit of X. Empty for several
        inputs or a constant y.
    amplitudes_ : ndarray of shape (n_frequencies,)
        Their moduli, as a share of the largest.
    origin_ : ndarray of shape (n_features,)
        What `transform` subtracts from X.
    stretch_ : ndarray of shape (n_features,)
        What `transform` multiplies each column by, to give them all the same spread. It is zero
        for a column that is constant or repeats another.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_hdmr import FFTScaleSelector
    >>> x = np.arange(1000) / 500
    >>> y = np.sin(2 * np.pi * x) + np.sin(20 * np.pi * x)
    >>> FFTScaleSelector(rule="published").fit(x[:, None], y).scales_.round(4)
    array([0.1667, 0.0167])
    """

    def __init__(
        self, *, rule: str = "adaptive", threshold: float | str = "auto", decay: float = 2.0
    ) -> None:
        self.rule = rule
        self.threshold = threshold
        self.decay = decay

    def _reset(self) -> None:
        self.frequencies_: Floats = np.empty(0)
        self.amplitudes_: Floats = np.empty(0)

    def _published_frequencies(self, signal: Signal, threshold: float) -> Floats:
        self.frequencies_, self.amplitudes_, _ = fourier_spectrum(signal)
        return self.frequencies_[self.amplitudes_ > threshold]

    def _read_spectrum(
        self, signal: Signal, noise: float, threshold: float
    ) -> tuple[float, list[tuple[float, float]]]:
        self.frequencies_, self.amplitudes_, self.noise_floor_ = fourier_spectrum(signal, noise)
        return np.inf, []
