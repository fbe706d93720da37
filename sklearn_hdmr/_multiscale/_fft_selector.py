"""The FFTScaleSelector transformer."""

import numpy as np

from .._arrays import Floats
from ._selector import ScaleSelector
from ._spectra import Signal, fourier_spectrum, uneven_spectrum


class FFTScaleSelector(ScaleSelector):
    """Choose the layers of a `HierarchicalSVR` from the Fourier spectrum of y.

    Several inputs have no spectrum. Their scales fall from the size of the data to its spacing. Of
    several channels, the spectrum is that of the leading mode.

    Parameters
    ----------
    rule : {"adaptive", "published"}, default="adaptive"
        "adaptive" steps down from twice the span of x to the highest frequency that stands above
        the noise in any stretch of x, and adds a layer for each tone. "published" takes σ = 1/(6f)
        for the frequencies above `threshold`, as Mohr et al. do.
    threshold : float or "auto", default="auto"
        Amplitudes below this share of the largest are ignored. "auto" is 0.01 for the published
        rule and 1e-5 for the adaptive one.
    decay : float, default=2.0
        Each scale of bumps is at least this many times finer than the one before.

    Attributes
    ----------
    scales_ : ndarray of shape (n_layers_,)
        σ for each layer, from coarse to fine, in the units of X (seconds, for times). That of a
        tone is a sixth of its period. With several inputs, they apply to X times `stretch_`.
    layer_kinds_ : ndarray of str of shape (n_layers_,)
        "bumps" or "tone", for each layer.
    n_layers_ : int
        The number of layers, at least 1.
    frequencies_ : ndarray of shape (n_frequencies,)
        The frequencies of the whole signal's FFT, in cycles per unit of X. Empty for several
        inputs or a constant y. Uneven samples are taken less a parabola, and reach far beyond half
        their mean rate.
    amplitudes_ : ndarray of shape (n_frequencies,)
        Their moduli, as a share of the largest.
    noise_floor_ : float
        The value in `amplitudes_` that noise alone would give. Zero for the published rule.
    tones_ : structured ndarray of shape (n_tones,)
        The steady and damped cycles, from the strongest to the weakest; none for the published
        rule. The fields are those of `HierarchicalSVR`.
    rhythm_ : float
        The frequency at which uneven samples come back, or NaN. A tone has aliases this far off.
    origin_ : ndarray of shape (n_features,)
        What `transform` subtracts from X.
    warp_ : float
        Infinite, unless one input is sampled logarithmically. Then σ holds at `origin_`, and grows
        by that much again over each further `warp_` of x.
    stretch_ : ndarray of shape (n_features,)
        What `transform` multiplies each column by, to give them the same spread or, in a field, the
        same roughness. It is zero for a column that is constant or repeats another.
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
        self.frequencies_, self.amplitudes_, self.noise_floor_ = uneven_spectrum(signal, noise)
        return np.inf, []
