"""What the scale selectors share: input handling, several inputs, and `transform`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._arrays import Floats
from .._inputs import Rows, check_number, number_or_auto
from .._runtime import Versioned, blas_threads
from ._axes import isotropic_factors, logarithmic_unit, warped
from ._channels import channels, mixture, observe
from ._jumps import cycles_beside_jumps
from ._neighbours import MAX_FIELD_INPUTS, Neighbours, nearest_rows
from ._points import (
    check_axes,
    check_scales,
    equal_spread,
    is_published,
    read_points,
    read_training_rows,
)
from ._spectra import (
    SCALES_A_PERIOD,
    TONE,
    Signal,
    average_repeats,
    critical_scale,
    ladder,
    merged_tones,
    sampling_rhythm,
    thinned_scales,
    with_all_fields,
)

# The modes of a 2-D target whose spectra are read
_MAX_MODES = 24
# The "auto" threshold: the paper's, and a low one since the adaptive rule also heeds the noise.
_PUBLISHED_THRESHOLD, _ADAPTIVE_THRESHOLD = 0.01, 1e-5
# With several inputs, the scales fall from _COARSEST × the RMS distance between points to _FINEST ×
# the median distance to the nearest point, but not below _LEAST_SCALE × the RMS distance.
_COARSEST, _FINEST, _LEAST_SCALE = 16, 0.7, 1e-5


class ScaleSelector(TransformerMixin, Versioned, ABC):
    """Base class of the transformers that choose the layers of a `HierarchicalSVR`."""

    rule: str
    threshold: float | str
    decay: float

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the layers. No model is trained.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers or times, in any order and with any spacing.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The signal. NaN or a mask marks a gap. Several channels get the layers that any needs.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. The published rule heeds only which rows have none.

        Returns
        -------
        self : object
            The fitted selector.
        """
        self.__dict__.pop("scales_", None)
        published = is_published(self.rule)
        check_number("decay", self.decay, 1)
        threshold = self._threshold()
        self._reset()
        rows = read_training_rows(self, X, y, sample_weight)[0]
        check_axes(self, X, rows)
        self.origin_ = rows.X.min(axis=0)
        self.stretch_ = equal_spread(rows.X - self.origin_)
        points = ((rows.X - self.origin_) * self.stretch_)[:, self.stretch_ > 0]
        self.tones_, self.noise_floor_, self.warp_ = np.empty(0, TONE), 0.0, np.inf
        self.rhythm_ = np.nan
        if points.shape[1] > 1:
            if points.shape[1] <= MAX_FIELD_INPUTS and not published:
                with blas_threads():
                    factors = isotropic_factors(points, rows)
                self.stretch_[self.stretch_ > 0] *= factors
                points *= factors
            scales = _spatial_ladder(points, self.decay)
        elif not (points.size and np.any(np.nanmax(rows.y, axis=0) > np.nanmin(rows.y, axis=0))):
            scales = np.array([points.max(initial=0) / 2 or 1.0])
        else:
            self.warp_ = np.inf if published else logarithmic_unit(points[:, 0])
            points = warped(points, self.warp_)
            with blas_threads():
                scales = self._published(points, rows, threshold) if published else np.empty(0)
                scales = scales if len(scales) else self._adaptive(points, rows, threshold)

        kinds = np.repeat(["bumps", "tone"], [len(scales), len(self.tones_)])
        scales = np.r_[check_scales(scales), self.tones_["period"] / SCALES_A_PERIOD]
        order = np.argsort(-scales, kind="stable")
        self.layer_kinds_, self.n_layers_ = kinds[order], len(scales)
        self.scales_ = scales[order]
        return self

    def _threshold(self) -> float:
        given = number_or_auto("threshold", self.threshold, 0, 1, closed=True)
        auto = _PUBLISHED_THRESHOLD if is_published(self.rule) else _ADAPTIVE_THRESHOLD
        return auto if given is None else given

    def _published(self, points: Floats, rows: Rows, threshold: float) -> Floats:
        rows = rows._replace(X=points).with_ties_restored()
        rows = rows.take(np.argsort(rows.X[:, 0], kind="stable"))
        Y = rows.y.reshape(len(rows.y), -1)
        seen = (rows._replace(y=y).take(~np.isnan(y)) for y in Y.T[::-1])
        # Copies count once, so that a weight in the model still equals repetition.
        signals = (
            average_repeats(x[:, 0], (y - y.min()) / np.ptp(y), np.ones(len(y)))
            for x, y, *_ in seen
            if np.ptp(y)
        )
        frequencies = [self._published_frequencies(signal, threshold) for signal in signals]
        return thinned_scales(np.concatenate(frequencies), self.decay)

    def _adaptive(self, points: Floats, rows: Rows, threshold: float) -> Floats:
        """Find the tones, and return the scales of the bumps."""
        data, Y = observe(points, rows)
        span, tables = float(points.max()), []
        # Trends and small steps have no frequency of their own, yet need several layers.
        # So the scales reach 1/16 of the width of the densest eighth of x, if the spacing allows.
        eighth = 1 + len(x := np.unique(points)) // 8
        finest = max(float((x[eighth:] - x[:-eighth]).min()) / 16, float(data.spacing.min()) / 2)
        # The leading mode is read last, so that its spectrum stays in the attributes.
        for mode, loadings in reversed(list(islice(_modes(data, Y), _MAX_MODES))):
            signal, noise = _signal_and_noise(mode)
            if len(signal.x) < 2 or not np.ptp(signal.y):
                continue
            scale, guesses = self._read_spectrum(signal, float(np.median(noise)), threshold)
            finest = min(finest, scale, critical_scale(signal, noise, threshold))
            if self.rule == "adaptive" and self.warp_ == np.inf:
                table = cycles_beside_jumps(mode, threshold, guesses)
                table["amplitude"] *= np.hypot.reduce(loadings) / np.sqrt(Y.shape[1])
                tables.append(table)
        self.tones_ = merged_tones(tables, span)
        self.rhythm_ = sampling_rhythm(x) if len(self.tones_) else np.nan
        return ladder(2 * span, finest, self.decay)

    @abstractmethod
    def _reset(self) -> None:
        """Check the selector's own parameters, and empty its spectrum."""

    @abstractmethod
    def _published_frequencies(self, signal: Signal, threshold: float) -> Floats:
        """Return the frequencies that the paper's rule keeps."""

    @abstractmethod
    def _read_spectrum(
        self, signal: Signal, noise: float, threshold: float
    ) -> tuple[float, list[tuple[float, float]]]:
        """Return a scale that the layers must reach, and the frequency and damping of likely tones.

        `noise` is the variance of a row of weight 1.
        """

    def transform(self, X: ArrayLike) -> Floats:
        """Return one block of columns for each layer: X, less its origin, over the layer's scale.

        The block of a tone is negated. ``HierarchicalSVR(scales="precomputed")`` reads this.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_layers_ * n_features)
            The blocks, from coarse to fine.
        """
        shifted = warped(read_points(self, X) - self.origin_, self.warp_)
        scales = np.where(self.layer_kinds_ == "tone", -self.scales_, self.scales_)
        return np.hstack([shifted * (self.stretch_ / scale) for scale in scales])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the output columns, as ``<input>_layer<number>``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input columns, if they are not those seen in `fit`.

        Returns
        -------
        ndarray of str of shape (n_layers_ * n_features,)
            The names.
        """
        check_is_fitted(self)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array([f"{n}_layer{i}" for i in range(self.n_layers_) for n in names], object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scales_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "scales_" in state and "tones_" not in state:  # Formats 1 and 2
            state = state | {"layer_kinds_": np.full(state["n_layers_"], "bumps")}
            state |= {"tones_": np.empty(0, TONE), "noise_floor_": 0.0, "warp_": np.inf}
        if "tones_" in state:
            state = {"rhythm_": np.nan} | state | {"tones_": with_all_fields(state["tones_"])}
        super().__setstate__(state)


def _modes(data: Neighbours, Y: Floats) -> Iterator[tuple[Neighbours, Floats]]:
    """Yield each mode and its loadings. Channels that miss cells are read one by one."""
    if np.isnan(Y).any():
        for channel in channels(data, Y):
            yield from _modes(channel, channel.y[:, None])
    else:
        modes, loadings, *_ = mixture(data, Y)
        yield from zip(map(data.with_target, modes.T), loadings, strict=True)


def _signal_and_noise(data: Neighbours) -> tuple[Signal, Floats]:
    """Return the means at distinct x, and there the variance of a row of weight 1."""
    signal = data.signal()[0]
    noise = np.maximum(data.noise(data.y, data.tail(data.y)), data.rounding)
    return signal, noise[data.X[:, 0].searchsorted(signal.x)]


def _spatial_ladder(points: Floats, decay: float) -> Floats:
    """Return scales from far above the usual distance between points down to the nearest ones.

    The widest layers are nearly planes.
    """
    distinct = np.unique(points, axis=0) / points.max()
    probes = distinct[np.random.default_rng(0).permutation(len(distinct))[:1000]]
    nearest = nearest_rows(distinct, 2, probes)[0][:, 1]
    usual = float(np.sqrt(2 * distinct.var(axis=0).sum()))
    finest = np.clip(_FINEST * float(np.median(nearest)), _LEAST_SCALE * usual, 2 * usual / decay)
    return points.max() * ladder(_COARSEST * usual, finest, decay)
