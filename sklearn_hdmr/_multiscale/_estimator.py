"""The HierarchicalSVR estimator."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from .._inputs import (
    Regressor,
    Rows,
    check_flag,
    checked_noise,
    decode,
    given_positions,
    number_or_auto,
)
from .._runtime import Progress, Versioned, blas_threads
from .._typing import Floats, Indices
from ._axes import unwarped, warped
from ._channels import observe
from ._dmd_selector import DMDScaleSelector
from ._fft_selector import FFTScaleSelector
from ._layers import Plan
from ._migration import migrated
from ._model import (
    Model,
    adaptive_model,
    deviations,
    jump_positions,
    layer_values,
    noise_levels,
    published_model,
    tones_of,
)
from ._outliers import find_spikes, warn_of_spikes
from ._points import (
    check_rows,
    check_scales,
    equal_spread,
    is_published,
    measures_time,
    read_blocks,
    read_points,
    read_training_rows,
)
from ._precomputed import read_layers
from ._selector import ScaleSelector

_SELECTORS = {"fft": FFTScaleSelector, "dmd": DMDScaleSelector}


def as_selector(scales: object, rule: str) -> ScaleSelector | None:
    """Return a new selector for the `scales` parameter, if that is what it stands for."""
    if isinstance(scales, str) and scales in _SELECTORS:
        return _SELECTORS[scales](rule=rule)
    return clone(scales) if isinstance(scales, ScaleSelector) else None


class HierarchicalSVR(Regressor, Versioned):
    """A sum of SVR layers from coarse to fine, for signals and fields with many scales.

    A layer of bumps has the kernel ``exp(-‖x - z‖² / σ²)``, and is only as strong as the data
    around it demands. A signal also gets a layer for each tone, and one for its jumps. Time and
    memory are linear in the rows. The model interpolates and fills gaps: it does not forecast.

    Parameters
    ----------
    scales : {"fft", "dmd", "precomputed"}, selector or array-like, default="fft"
        Where the layers come from: the default selector of that name, under this `rule`; a
        selector of your own, which is cloned; with "precomputed", the blocks of columns that a
        selector's `transform` made; or values of σ, for those layers of bumps and no others. They
        are in the units of X, and for times they are timedeltas or seconds.
    rule : {"adaptive", "published"}, default="adaptive"
        "adaptive" fits the layers jointly, and learns their strengths and the noise by maximum
        likelihood. "published" is the method of Mohr et al.: each layer is fitted to what the
        coarser ones leave, with ε at 1% of the range of y and C at five times that of its target.
    epsilon : float or "auto", default="auto"
        The half-width of the tube in which errors cost nothing, in the units of y. Under the
        adaptive rule the loss is quadratic beyond it, and "auto" is zero, to estimate the mean.
    noise : float, array-like of shape (n_targets,) or "auto", default="auto"
        The standard deviation of the noise in a row of typical weight, for the adaptive rule.
        "auto" learns it, and how it varies with x.
    robust : bool, default=False
        Leave out spikes: lone rows that are far from their neighbours. By default every row is
        kept, with a warning if there are any such.
    verbose : bool, default=False
        Show a progress bar during `fit`.

    Attributes
    ----------
    scales_ : ndarray of shape (n_layers_,)
        σ for each layer, from coarse to fine. That of a tone is a sixth of its period, and jumps
        come last. With "precomputed", they are relative to the first layer's.
    layer_kinds_ : ndarray of str of shape (n_layers_,)
        "bumps", "tone" or "jumps", for each layer.
    n_layers_ : int
        The number of layers. Under the adaptive rule some may be flat.
    tones_ : structured ndarray of shape (n_tones,)
        The tones that are not flat, from the strongest to the weakest. The fields are `frequency`
        and `period`, in the units of `scales_`; the RMS `amplitude`; and `damping`, the rate at
        which the amplitude decays.
    jumps_ : ndarray of shape (n_jumps,)
        Where the signal jumps, midway between two samples. For dates they are dates, in UTC.
    noise_ : float or ndarray of shape (n_targets,)
        The median standard deviation of the noise. NaN under the published rule.
    epsilon_ : float or ndarray of shape (n_targets,)
        The half-width of the tube.
    outliers_ : ndarray of shape (n_outliers,)
        The positions of the rows that `robust=True` left out.
    selector_ : FFTScaleSelector, DMDScaleSelector or None
        The fitted selector, if `scales` stands for one.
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
        noise: ArrayLike | str = "auto",
        robust: bool = False,
        verbose: bool = False,
    ) -> None:
        self.scales = scales
        self.rule = rule
        self.epsilon = epsilon
        self.noise = noise
        self.robust = robust
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the layers, and fit them.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers or times, in any order and with any spacing.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target. A masked row has a weight of zero, at which y may be NaN. With several
            channels, every result gains a last axis of targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. An integer weight equals repeating the row.

        Returns
        -------
        self : HierarchicalSVR
            The fitted estimator.
        """
        # So that a fit that fails or is interrupted leaves no mixture of two models.
        self.__dict__.pop("_model", None)
        published = is_published(self.rule)
        epsilon = number_or_auto("epsilon", self.epsilon, 0, closed=True)
        check_flag("robust", self.robust)
        rows, places = read_training_rows(self, X, y, sample_weight)
        noise, self._shape = checked_noise(self.noise, rows.y[0].size), rows.y.shape[1:]
        self.outliers_ = np.empty(0, dtype=np.intp)
        if self.robust:
            rows, sample_weight = self._without_spikes(rows, places)
        self.selector_ = as_selector(self.scales, self.rule)
        if self.selector_ is not None:
            self.selector_.fit(X, y, sample_weight)
        plan = self._choose_layers(rows)
        points = self._in_coarsest_scale(rows.X)
        check_rows(*points.shape)

        threads = blas_threads(len(points) if points.shape[1] > 3 else 0)
        with Progress(rows.y[0].size, self.verbose) as progress, threads:
            if published:
                model = published_model(rows._replace(X=points), plan.scales, epsilon, progress)
            else:
                data, Y = observe(points, rows)
                model = adaptive_model(data, Y, plan, epsilon, noise, progress)
                if not self.robust:
                    warn_of_spikes(data, Y, places)
            progress.finish()
        self._describe(model, points)
        self._model = model
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict the target.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.
        return_std : bool, default=False
            Also return the uncertainty, under the adaptive rule. Each call takes about a tenth of
            the time of `fit` or more, so ask for many points at once.

        Returns
        -------
        y_mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The sum of all layers.
        y_std : ndarray of the same shape
            With `return_std`, the standard deviation of a new observation, noise included.
        """
        mean = self._by_blocks(X, lambda points: sum(self._layer_values(points)))
        if not return_std:
            return mean
        with blas_threads():
            return mean, self._by_blocks(X, lambda points: deviations(self._model, points))

    def predict_gradient(self, X: ArrayLike) -> Floats:
        """Return the derivatives of the prediction, per unit of each column or per second.

        A jump adds its slope only strictly between the two samples beside it. A column that was
        constant in `fit`, or repeated an earlier one, gets zero.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_targets)
            The gradient at each row.
        """

        def gradient(points: Floats) -> Floats:
            slopes = np.zeros((len(points), self.n_features_in_, len(self._model["offsets"])))
            for axis, column in enumerate(np.flatnonzero(self._factors)):
                factor = self._factors[column]
                rates = factor * np.exp(-points[:, [axis]].clip(0) / factor / self._warp)
                slopes[:, column] = rates * sum(self._layer_values(points, axis))
            return slopes

        return self._by_blocks(X, gradient)

    def predict_layers(self, X: ArrayLike) -> Floats:
        """Return the contribution of each layer. The first includes the level of y.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_layers_) or (n_samples, n_layers_, n_targets)
            The layers, from coarse to fine. They sum to `predict`.
        """
        return self._by_blocks(X, lambda points: np.stack(list(self._layer_values(points)), axis=1))

    def staged_predict(self, X: ArrayLike) -> Iterator[Floats]:
        """Predict with the first layer, then the first two, and so on.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Yields
        ------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            The prediction so far. The last one equals `predict`.
        """
        points = read_points(self, X)
        stages = accumulate(self._layer_values(self._in_coarsest_scale(points)))
        return (stage.reshape(len(points), *self._shape) for stage in stages)

    def _curve(self, X: Floats, with_std: bool) -> tuple[Floats, Floats | None]:
        """Return the predictions and their std at encoded rows, with a column for each target."""
        points = self._in_coarsest_scale(X)
        mean = np.sum(list(self._layer_values(points)), axis=0)
        has_std = with_std and "sites" in self._model
        return mean, deviations(self._model, points) if has_std else None

    def _without_spikes(self, rows: Rows, places: Indices) -> tuple[Rows, Floats]:
        """Set `outliers_`. Return the other rows, and weights for X that leave only them."""
        shifted = rows.X - rows.X.min(axis=0)
        stretch = equal_spread(shifted)
        points = (shifted * stretch)[:, stretch > 0] if stretch.any() else shifted[:, :1]
        is_spike = np.isin(np.arange(len(points)), find_spikes(*observe(points, rows)))
        self.outliers_, rows = given_positions(is_spike, places), rows.take(~is_spike)
        return rows, np.bincount(rows.origin, rows.weights, len(places)).astype(float)

    def _choose_layers(self, rows: Rows) -> Plan:
        """Set the layers, and the map from X to multiples of the coarsest scale."""
        origin = rows.X.min(axis=0)
        is_precomputed = isinstance(self.scales, str) and self.scales == "precomputed"
        stretch: Floats = np.ones(len(origin))
        if (selector := self.selector_) is not None:
            scales, origin, stretch = selector.scales_, selector.origin_, selector.stretch_
            is_tone = selector.layer_kinds_ == "tone"
        elif is_precomputed:
            width, scales, is_tone = read_layers(rows)
            origin[:], stretch[width:] = 0, 0
        else:
            scales = check_scales(self.scales, measures_time(self))
            is_tone = np.zeros(len(scales), dtype=bool)
        is_tone = is_tone & (not is_published(self.rule))
        self.scales_, self.layer_kinds_ = scales, np.where(is_tone, "tone", "bumps")
        self._origin, self._warp = origin, np.inf if selector is None else selector.warp_
        self._factors = stretch / scales[0] * (np.ptp(rows.X, axis=0) > 0)
        # Rounded, so that scales read back from a selector's columns give the very same model.
        ratios = np.array([float(f"{ratio:.10e}") for ratio in scales / scales[0]])
        return Plan(ratios, is_tone, is_open=selector is not None or is_precomputed)

    def _describe(self, model: Model, points: Floats) -> None:
        """Set the attributes that tell what the fit found."""
        column = int(np.argmax(self._factors > 0))
        jumps = unwarped(jump_positions(model) / (self._factors[column] or 1.0), self._warp)
        self.jumps_ = decode(jumps + self._origin[column], self._columns[column])
        if len(jumps):
            self.scales_ = np.append(self.scales_, self.scales_[-1] / 2)
            self.layer_kinds_ = np.append(self.layer_kinds_, "jumps")
        self.n_layers_ = len(self.scales_)
        self.tones_ = tones_of(model, self.layer_kinds_ == "tone", points, self.scales_[0])
        self.noise_ = noise_levels(model).reshape(self._shape)[()]
        self.epsilon_ = model["epsilon"].reshape(self._shape)[()]

    def _in_coarsest_scale(self, X: Floats) -> Floats:
        used = np.flatnonzero(self._factors) if self._factors.any() else np.zeros(1, dtype=int)
        return warped(X[:, used] - self._origin[used], self._warp) * self._factors[used]

    def _layer_values(self, points: Floats, axis: int | None = None) -> Iterator[Floats]:
        return layer_values(self._model, self.n_layers_, points, axis)

    def _by_blocks(self, X: ArrayLike, function: Callable[[Floats], Any]) -> Floats:
        """Apply a function of points whose results end in an axis of targets."""
        blocks = [function(self._in_coarsest_scale(rows)) for rows in read_blocks(self, X)]
        values = np.concatenate(blocks)
        return values.reshape(*values.shape[:-1], *self._shape)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state if "robust" in state else migrated(state))
