"""The DMDScaleSelector transformer."""

from math import comb
from numbers import Integral

import numpy as np

from .._arrays import TINY, Floats
from .._inputs import check_number
from .._runtime import warn_caller
from ._selector import ScaleSelector
from ._spectra import (
    SCALES_A_PERIOD,
    DynamicModes,
    Signal,
    critical_scale,
    finest_scale,
    hankel_modes,
    resample,
)

_MAX_DELAYS = 1000
# A longer signal is decimated, as far as its bandwidth allows, so the delays span enough of it.
_ENOUGH_SAMPLES = 2000
# That bandwidth ignores amplitudes below about this share of the range of y.
_FAINT = 1e-3
# "auto" takes one delay for every _SAMPLES_A_DELAY samples, within the two bounds.
_SAMPLES_A_DELAY, _MIN_AUTO_DELAYS, _MAX_AUTO_DELAYS = 10, 8, 200


class DMDScaleSelector(ScaleSelector):
    """Choose the layers of a `HierarchicalSVR` by Hankel dynamic mode decomposition of y.

    Several inputs have no spectrum. Their scales fall from the size of the data to its spacing. Of
    several channels, the spectrum is that of the leading mode.

    Parameters
    ----------
    rule : {"adaptive", "published"}, default="adaptive"
        "adaptive" leaves out what noise explains, and steps down from twice the span of x to the
        fastest mode or burst. The modes start the search for tones, each of which gets a layer.
        "published" takes σ = 1/(6f) for the frequency of each mode, as Mohr et al. do; if that
        gives no usable scale, it warns and uses the adaptive scales.
    threshold : float or "auto", default="auto"
        Modes with less than this share of the energy are ignored: the paper's η. "auto" is 0.01
        for the published rule and 1e-5 for the adaptive one.
    decay : float, default=2.0
        Each scale of bumps is at least this many times finer than the one before.
    tol : float, default=0.01
        Modes with a larger residual are ignored.
    n_delays : int or "auto", default="auto"
        The rows of the Hankel matrix: at most 1,000, and cut to half the samples. "auto" is a
        tenth of the samples, up to 200.

    Attributes
    ----------
    scales_ : ndarray of shape (n_layers_,)
        σ for each layer, from coarse to fine, in the units of X (seconds, for times). That of a
        tone is a sixth of its period. With several inputs, they apply to X times `stretch_`.
    layer_kinds_ : ndarray of str of shape (n_layers_,)
        "bumps" or "tone", for each layer.
    n_layers_ : int
        The number of layers, at least 1.
    eigenvalues_ : ndarray of shape (n_modes,)
        The eigenvalue λ of each mode, one for each conjugate pair. Empty for several inputs or a
        constant y.
    frequencies_ : ndarray of shape (n_modes,)
        arg λ in cycles per unit of X; for the adaptive rule, |log λ|.
    amplitudes_ : ndarray of shape (n_modes,)
        The share of the energy in each mode: that of the first snapshot for the published rule,
        and of all snapshots for the adaptive one.
    residuals_ : ndarray of shape (n_modes,)
        The residual of each refined mode.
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
    >>> from sklearn_hdmr import DMDScaleSelector
    >>> x = np.arange(1000) / 500
    >>> y = np.sin(2 * np.pi * x) + np.sin(20 * np.pi * x)
    >>> DMDScaleSelector(rule="published").fit(x[:, None], y).scales_.round(4)
    array([0.1667, 0.0167])
    """

    def __init__(
        self,
        *,
        rule: str = "adaptive",
        threshold: float | str = "auto",
        decay: float = 2.0,
        tol: float = 0.01,
        n_delays: int | str = "auto",
    ) -> None:
        self.rule = rule
        self.threshold = threshold
        self.decay = decay
        self.tol = tol
        self.n_delays = n_delays

    def _reset(self) -> None:
        check_number("tol", self.tol, 0)
        if self.n_delays != "auto":
            check_number("n_delays", self.n_delays, 2, _MAX_DELAYS + 1, closed=True, kind=Integral)
        self.eigenvalues_ = np.empty(0, dtype=complex)
        self.frequencies_: Floats = np.empty(0)
        self.amplitudes_: Floats = np.empty(0)
        self.residuals_: Floats = np.empty(0)

    def _published_frequencies(self, signal: Signal, threshold: float) -> Floats:
        modes, step = self._decompose(signal, 0.0)
        self.frequencies_ = np.abs(np.angle(modes.eigenvalues)) / (2 * np.pi * step)
        self.amplitudes_ = modes.first_energy
        kept = (self.residuals_ < self.tol) & (self.amplitudes_ > threshold)
        # Round-off gives a trend frequencies near zero, whose scales dwarf the data.
        usable = kept & (SCALES_A_PERIOD * self.frequencies_ * np.ptp(signal.x) > 1)
        if not usable.any():
            warn_caller(
                "The published DMD rule found no oscillating mode, as happens for polynomials and "
                "exponentials. The adaptive scales are used instead."
            )
        return self.frequencies_[usable]

    def _read_spectrum(
        self, signal: Signal, noise: float, threshold: float
    ) -> tuple[float, list[tuple[float, float]]]:
        modes, step = self._decompose(signal, float(np.sqrt(noise / np.median(signal.weights))))
        self.noise_floor_ = modes.noise_energy
        logarithms = np.log(np.where(modes.eigenvalues == 0, TINY, modes.eigenvalues))
        self.frequencies_ = np.abs(logarithms) / (2 * np.pi * step)
        self.amplitudes_ = modes.mean_energy
        kept = self.amplitudes_ > threshold
        accurate = kept & (self.residuals_ < self.tol)
        fastest = float(self.frequencies_[accurate].max(initial=0))
        rates = logarithms[np.argsort(-self.amplitudes_)[: kept.sum()]] / step
        guesses = [(rate.imag / (2 * np.pi), -rate.real) for rate in rates]
        return float(finest_scale(fastest, float(np.median(np.diff(signal.x))))), guesses

    def _decompose(self, signal: Signal, noise: float) -> tuple[DynamicModes, float]:
        """Return the modes and the step between snapshots."""
        values, step = resample(signal)
        if (stride := len(values) // _ENOUGH_SAMPLES) > 1:
            # The published rule has no noise estimate, so the roughness of y stands in for one.
            # The fourth difference of white noise has C(8, 4) times its variance.
            roughness = np.full(len(signal.x), np.nanmean(np.diff(values, 4) ** 2) / comb(8, 4))
            stride = int(np.clip(critical_scale(signal, roughness, _FAINT) / step, 1, stride))
            values = values[: len(values) // stride * stride].reshape(-1, stride).mean(axis=1)
            step, noise = step * stride, noise / np.sqrt(stride)
        auto = np.clip(len(values) // _SAMPLES_A_DELAY, _MIN_AUTO_DELAYS, _MAX_AUTO_DELAYS)
        longest = np.diff(np.flatnonzero(np.isnan(np.r_[np.nan, values, np.nan]))).max() - 1
        n_delays = min(int(auto if self.n_delays == "auto" else self.n_delays), int(longest) // 2)
        modes = hankel_modes(values, n_delays, noise)
        self.eigenvalues_, self.residuals_ = modes.eigenvalues, modes.residuals
        return modes, step
