"""The HierarchicalSVR estimator."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._runtime import Progress, Versioned, blas_threads
from .._solver import warn_if_unconverged
from .._typing import Floats
from .._validation import Regressor, Rows, number_or_auto
from ._adaptive import adaptive_layers
from ._dmd_selector import DMDScaleSelector
from ._fft_selector import FFTScaleSelector
from ._inputs import (
    check_rows,
    check_scales,
    is_published,
    read_points,
    read_training_rows,
    split_blocks,
)
from ._layers import Layer, evaluate
from ._published import published_layers
from ._scattered import scattered_layers
from ._selector import ScaleSelector

_SELECTORS = {"fft": FFTScaleSelector, "dmd": DMDScaleSelector}


def as_selector(scales: object, rule: str) -> ScaleSelector | None:
    """Return a new selector for the `scales` parameter, if that is what it stands for."""
    if isinstance(scales, str) and scales in _SELECTORS:
        return _SELECTORS[scales](rule=rule)
    return clone(scales) if isinstance(scales, ScaleSelector) else None


class HierarchicalSVR(Regressor, Versioned):
    """A sum of Gaussian SVR layers from coarse to fine, for signals with many scales.

    Each layer has the kernel ``exp(-‖x - z‖² / σ²)`` and is fitted to what the coarser layers
    leave. Time and memory are linear in the rows, and with up to three inputs the detail grows
    with them. The model interpolates: it does not forecast.

    Parameters
    ----------
    scales : {"fft", "dmd", "precomputed"}, selector or array-like, default="fft"
        Where the layers come from: the default selector of that name, under this `rule`; a
        selector of your own, which is cloned; values of σ in the units of X (seconds, for times);
        or, with "precomputed", the blocks of columns that a selector's `transform` made.
    rule : {"adaptive", "published"}, default="adaptive"
        "adaptive" estimates the noise, ignores wild spikes, and shrinks each layer where it would
        only fit noise. "published" is the method of Mohr et al.: ε is 1% of the range of y, C is
        five times the range of each layer's target, and nothing is shrunk.
    epsilon : float or "auto", default="auto"
        The half-width of the tube in which errors cost nothing, in the units of y. Under the
        adaptive rule, "auto" is a third of the local noise level.
    verbose : bool, default=False
        Show a progress bar during `fit`.

    Attributes
    ----------
    scales_ : ndarray of shape (n_layers_,)
        σ for each layer, from coarse to fine. With "precomputed", relative to the first layer's.
    n_layers_ : int
        The number of layers. Under the adaptive rule some may be flat.
    epsilon_ : float
        The tube half-width; its median, where it varies with the noise.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    References
    ----------
    Mohr, Fonoberova, Drmač, Manojlović and Mezić, "Predicting the critical number of layers for
    hierarchical support vector regression", Entropy 23(1), 37, 2021.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_hdmr import HierarchicalSVR
    >>> x = np.linspace(0, 2, 2001)
    >>> y = x + np.sin(2 * np.pi * x**4)
    >>> model = HierarchicalSVR().fit(x[::2, None], y[::2])
    >>> bool(np.abs(model.predict(x[1::2, None]) - y[1::2]).max() < 1e-3)
    True
    """

    def __init__(
        self,
        scales: str | ScaleSelector | ArrayLike = "fft",
        *,
        rule: str = "adaptive",
        epsilon: float | str = "auto",
        verbose: bool = False,
    ) -> None:
        self.scales = scales
        self.rule = rule
        self.epsilon = epsilon
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the scales, and fit the layers one after another.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers or times, in any order and with any spacing.
        y : array-like of shape (n_samples,)
            The target. A masked row has a weight of zero, at which y may be NaN.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. An integer weight equals repeating the row.

        Returns
        -------
        self : HierarchicalSVR
            The fitted estimator.
        """
        # So that a fit that fails or is interrupted leaves no mixture of two models.
        self.__dict__.pop("_layers", None)
        published = is_published(self.rule)
        epsilon = number_or_auto("epsilon", self.epsilon, 0, closed=True)
        rows = read_training_rows(self, X, y, sample_weight)
        observations = rows.with_ties_restored()
        self._choose_scales(observations)
        rows = rows if published else observations

        points = self._in_coarsest_scale(rows.X)
        one_input = points.shape[1] == 1
        check_rows(*points.shape)
        order = np.argsort(points[:, 0], kind="stable")
        # The layers see y in [0, 1], whatever its units.
        offset, self._unit = float(rows.y.min()), float(np.ptp(rows.y)) or 1.0
        target = (rows.y[order] - offset) / self._unit
        rows = Rows(points[order], target, rows.weights[order], rows.origin[order])
        rule = published_layers if published else adaptive_layers if one_input else scattered_layers
        fits = rule(rows, self._ratios, None if epsilon is None else epsilon / self._unit)

        layers: list[Layer] = []
        threads = blas_threads(0 if one_input else len(points))
        with Progress(self.n_layers_, self.verbose) as progress, threads:
            for scale in self.scales_:
                progress.stage(f"scale {scale:.3g}")
                layer, tube, solution = next(fits)
                layers.append(layer)
                if solution is not None:
                    warn_if_unconverged(solution)
            progress.finish()
        layers[0]["intercept"] += offset / self._unit
        self.epsilon_ = tube * self._unit if epsilon is None else epsilon
        self._layers = layers
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the target.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples,)
            The sum of all layers.
        """
        layers = self._layer_values(X)
        return sum(layers, start=next(layers))

    def staged_predict(self, X: ArrayLike) -> Iterator[Floats]:
        """Predict with the first layer, then the first two, and so on.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Yields
        ------
        ndarray of shape (n_samples,)
            The prediction so far. The last one equals `predict`.
        """
        return accumulate(self._layer_values(X))

    def predict_layers(self, X: ArrayLike) -> Floats:
        """Return the contribution of each layer. The first includes the level of y.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_layers_)
            The layers, from coarse to fine. Each row sums to `predict`.
        """
        return np.column_stack(list(self._layer_values(X)))

    def _choose_scales(self, rows: Rows) -> None:
        """Set the scales, and the map from X to multiples of the coarsest."""
        source = self.scales
        origin = rows.X.min(axis=0)
        stretch: Floats = np.ones(len(origin))
        if selector := as_selector(source, self.rule):
            selector.fit(rows.X, rows.y)
            scales, origin, stretch = selector.scales_, selector.origin_, selector.stretch_
        elif isinstance(source, str) and source == "precomputed":
            width, scales = split_blocks(rows.X)
            origin[:], stretch[width:] = 0, 0
        else:
            scales = check_scales(source)
        self.scales_, self.n_layers_ = scales, len(scales)
        self._origin = origin
        self._factors = stretch / scales[0] * (np.ptp(rows.X, axis=0) > 0)
        # Rounded, so that scales read back from a selector's columns give the very same model.
        self._ratios = np.array([float(f"{ratio:.10e}") for ratio in scales / scales[0]])

    def _in_coarsest_scale(self, X: Floats) -> Floats:
        used = np.flatnonzero(self._factors) if self._factors.any() else np.zeros(1, dtype=int)
        return (X[:, used] - self._origin[used]) * self._factors[used]

    def _layer_values(self, X: ArrayLike) -> Iterator[Floats]:
        points = self._in_coarsest_scale(read_points(self, X))
        layers = zip(self._layers, self._ratios, strict=True)
        return (self._unit * evaluate(layer, points / ratio) for layer, ratio in layers)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_layers")
