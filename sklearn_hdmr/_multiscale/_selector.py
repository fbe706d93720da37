"""What the scale selectors share: input handling, several inputs, and `transform`."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._runtime import Versioned, blas_threads
from .._typing import Floats
from .._validation import check_number, number_or_auto
from ._inputs import check_scales, equal_spread, is_published, read_points, read_training_rows
from ._neighbours import nearest_rows
from ._signal import Signal, average_repeats, denoised_view
from ._spectrum import ladder


class ScaleSelector(TransformerMixin, Versioned, ABC):
    """Base class of the transformers that choose the layers of a `HierarchicalSVR`."""

    rule: str
    threshold: float | str
    decay: float

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the scales. No model is trained.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers or times, in any order and with any spacing.
        y : array-like of shape (n_samples,)
            The signal. Masked rows are left out.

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
        rows = read_training_rows(self, X, y, None)
        points, target, *_ = rows.with_ties_restored()

        self.origin_ = points.min(axis=0)
        self.stretch_ = equal_spread(points - self.origin_)
        points = ((points - self.origin_) * self.stretch_)[:, self.stretch_ > 0]
        if points.shape[1] > 1:
            scales = _spatial_ladder(points, self.decay)
        elif not (points.size and np.ptp(target)):
            scales = np.array([points.max(initial=0) / 2 or 1.0])
        else:
            order = np.argsort(points[:, 0], kind="stable")
            x, values = points[order, 0], (target[order] - target.min()) / np.ptp(target)
            with blas_threads():
                scales = self._choose(x, values, published, threshold)
        self.scales_ = check_scales(scales)
        self.n_layers_ = len(scales)
        return self

    def _threshold(self) -> float:
        given = number_or_auto("threshold", self.threshold, 0, 1, closed=True)
        return (0.01 if is_published(self.rule) else 1e-5) if given is None else given

    def _choose(self, x: Floats, y: Floats, published: bool, threshold: float) -> Floats:
        # Copies count once, so that a weight in the model still equals repetition.
        span, weights = float(x[-1] - x[0]), np.ones(len(x))
        if published:
            scales = self._published_scales(average_repeats(x, y, weights), threshold)
            if len(scales):
                return scales
        signal, noise = denoised_view(x, y, weights)
        if len(signal.x) < 2 or not np.ptp(signal.y):
            return np.array([span / 2])
        # Trends and small steps have no frequency of their own, yet need several layers.
        for_trends = max(span / 128, float(np.median(np.diff(signal.x))))
        finest = min(self._finest_scale(signal, noise, threshold), for_trends)
        return ladder(span / 2, finest, self.decay)

    @abstractmethod
    def _reset(self) -> None:
        """Check the selector's own parameters, and empty its spectrum."""

    @abstractmethod
    def _published_scales(self, signal: Signal, threshold: float) -> Floats:
        """Return the paper's scales, or none if its rule finds none."""

    @abstractmethod
    def _finest_scale(self, signal: Signal, noise: Floats, threshold: float) -> float:
        """Return the scale at which the adaptive ladder ends."""

    def transform(self, X: ArrayLike) -> Floats:
        """Return one block of columns for each layer: X, less its origin, over the layer's scale.

        ``HierarchicalSVR(scales="precomputed")`` reads this.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_layers_ * n_features)
            The blocks, from coarse to fine.
        """
        shifted = read_points(self, X) - self.origin_
        return np.hstack([shifted * (self.stretch_ / scale) for scale in self.scales_])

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
        tags.target_tags.required = True
        return tags


def _spatial_ladder(points: Floats, decay: float) -> Floats:
    """Return scales from twice the usual distance between points down to the nearest ones."""
    distinct = np.unique(points, axis=0) / points.max()
    probes = distinct[np.random.default_rng(0).permutation(len(distinct))[:1000]]
    nearest = nearest_rows(distinct, 2, probes)[0][:, 1]
    usual = float(np.sqrt(2 * distinct.var(axis=0).sum()))
    return points.max() * ladder(
        2 * usual, max(0.7 * float(np.median(nearest)), 1e-4 * usual), decay
    )
