"""The HierarchicalSVR estimator."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._arrays import Floats, Indices
from .._inputs import (
    Regressor,
    Rows,
    check_flag,
    check_result_size,
    check_std_or_cov,
    checked_count,
    checked_noise,
    decode,
    given_positions,
    new_weights,
    number_or_auto,
    random_generator,
    to_portable,
)
from .._runtime import Progress, Versioned, blas_threads
from ._axes import unwarped, warped
from ._bands import covariances, curve_errors, deviations, noise_deviations, noise_levels
from ._channels import observe
from ._covariates import choose_covariates, covariate_values, observe_with_effects, signal_alone
from ._dmd_selector import DMDScaleSelector
from ._fft_selector import FFTScaleSelector
from ._layers import Plan, Points, first_effects
from ._model import (
    Model,
    adaptive_model,
    gradients,
    jumps_of,
    layer_values,
    migrated,
    published_model,
    tones_of,
)
from ._outliers import find_spikes, warn_of_spikes
from ._points import (
    check_axes,
    check_periods,
    check_rows,
    check_scales,
    is_published,
    measures_time,
    read_blocks,
    read_points,
    read_training_rows,
)
from ._precomputed import read_layers
from ._selector import ScaleSelector
from ._spectra import SCALES_A_PERIOD, with_periods

_SELECTORS = {"fft": FFTScaleSelector, "dmd": DMDScaleSelector}


def as_selector(scales: object, rule: str) -> ScaleSelector | None:
    """Return a new selector for the `scales` parameter, if that is what it stands for."""
    if isinstance(scales, str) and scales in _SELECTORS:
        return _SELECTORS[scales](rule=rule)
    return clone(scales) if isinstance(scales, ScaleSelector) else None


class HierarchicalSVR(Regressor, Versioned):
    """A sum of SVR layers from coarse to fine, for signals and fields with many scales.

    A layer of bumps has the kernel ``exp(-‖x - z‖² / σ²)``, and is only as strong as the data
    around it demands. A signal also gets a layer for each cycle, and one for its jumps. Time and
    memory are linear in the rows. The model interpolates and fills gaps: it does not forecast.

    By default the loss is quadratic, so the model is the mean of a Gaussian process. The paper's
    exact method is ``HierarchicalSVR(rule="published")``.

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
    periods : float, timedelta, str or sequence of them, default=None
        The periods of cycles that a signal is known to have, even if it repeats them only once or
        twice. They are in the units of X. For times they are timedeltas, or text such as "24h". A
        selector may add others.
    covariates : "auto", None, or sequence of int or str, default="auto"
        The columns that add an effect of their own to a signal or a map: a smooth one, or one for
        each level. They may have missing values. "auto" takes the categorical columns. If just one
        column is like the time of a series, it takes all the others too, unless a field predicts
        held-out rows better.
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
        σ for each layer, from coarse to fine. That of a tone is a sixth of its period. Covariates
        and jumps come last, and their values only keep that order. With "precomputed", they are
        relative to the first layer's.
    layer_kinds_ : ndarray of str of shape (n_layers_,)
        "bumps", "tone", "covariate" or "jumps", for each layer.
    n_layers_ : int
        The number of layers. Under the adaptive rule some may be flat.
    tones_ : structured ndarray of shape (n_tones,)
        The cycles that are not flat, from the strongest to the weakest. The fields are `frequency`,
        `period` and its standard error `period_error`, in the units of `scales_`; `amplitude`, that
        of a sine with the power of all its harmonics; and `damping`, the rate at which that decays.
    jumps_ : ndarray of shape (n_jumps,)
        Where the signal jumps: midway between two samples, or nearer to one that was caught partway
        up. For dates they are dates, in UTC.
    jump_sizes_ : ndarray of shape (n_jumps,) or (n_jumps, n_targets)
        How far y rises at each.
    covariates_ : ndarray of shape (n_covariates,)
        The positions of the covariates, in the order of their layers.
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
        periods: Any = None,
        covariates: Sequence[int | str] | str | None = "auto",
        epsilon: float | str = "auto",
        noise: ArrayLike | str = "auto",
        robust: bool = False,
        verbose: bool = False,
    ) -> None:
        self.scales = scales
        self.rule = rule
        self.periods = periods
        self.covariates = covariates
        self.epsilon = epsilon
        self.noise = noise
        self.robust = robust
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Choose the layers, and fit them.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Numbers or times, in any order and with any spacing, and any covariates. A pandas index
            counts as one column.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The target, in which a cell that is NaN or masked is a gap. Several channels may each
            have their own gaps. With a 2-D y, every result gains a last axis of targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. An integer weight equals repeating the row.

        Returns
        -------
        self : HierarchicalSVR
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, warns=not self.robust)

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any, *, warns: bool) -> Self:
        # So that a fit that fails or is interrupted leaves no mixture of two models.
        self.__dict__.pop("_model", None)
        published = is_published(self.rule)
        epsilon = number_or_auto("epsilon", self.epsilon, 0, closed=True)
        check_flag("robust", self.robust)
        rows, places = read_training_rows(self, X, y, sample_weight)
        noise, self._shape = checked_noise(self.noise, rows.y[0].size), rows.y.shape[1:]
        self._covariates = choose_covariates(self, X, rows)
        check_axes(self, X, rows)
        self.outliers_ = np.empty(0, dtype=np.intp)
        if self.robust:
            rows, sample_weight = self._without_spikes(rows, places)
        self.selector_ = as_selector(self.scales, self.rule)
        if self.selector_ is not None and self._covariates:
            self.selector_.fit(*signal_alone(self._covariates, X, rows))
        elif self.selector_ is not None:
            self.selector_.fit(X, y, sample_weight)
        plan = self._choose_layers(rows)
        points = self._points(rows.X)
        check_rows(*points.axes.shape)
        self._check_signal(points.axes.shape[1])

        threads = blas_threads(len(rows.y) if points.axes.shape[1] > 3 else 0)
        with Progress(rows.y[0].size, self.verbose) as progress, threads:
            if published:
                on_axes = rows._replace(X=points.axes)
                model = published_model(on_axes, plan.scales, epsilon, progress)
            else:
                data, Y = observe(points.axes, rows, points.covariates)
                model = adaptive_model(data, Y, plan, epsilon, noise, progress)
                typical = np.median(rows.weights[data.origin] / data.weights)
                model["sites"]["weight"] = float(typical)
                if warns:
                    warn_of_spikes(data, Y - first_effects(data, Y, plan.n_levels), places)
            progress.finish()
        self._describe(model, points.axes, plan)
        self._model = model
        return self

    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        return_cov: bool = False,
        *,
        sample_weight: ArrayLike | None = None,
    ) -> Any:
        """Predict the target.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.
        return_std : bool, default=False
            Also return the uncertainty, under the adaptive rule. Each call takes about a tenth of
            the time of `fit` or more, so ask for many points at once.
        return_cov : bool, default=False
            Return the covariance instead of the standard deviation.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the new observations, on the scale of those in `fit`. Each divides the
            variance of its noise. None takes that of a typical row.

        Returns
        -------
        y_mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The sum of all layers.
        y_std : ndarray of the same shape
            With `return_std`, the standard deviation of a new observation, noise included.
        y_cov : ndarray of shape (n_samples, n_samples) or (n_samples, n_samples, n_targets)
            With `return_cov`, the covariance of new observations. Its diagonal is ``y_std ** 2``.
        """
        check_std_or_cov(return_std, return_cov)
        mean = self._by_blocks(X, lambda points: sum(self._layer_values(points)))
        if not (return_std or return_cov):
            return mean
        points, weights = self._points(read_points(self, X)), new_weights(sample_weight, len(mean))
        with blas_threads():
            if return_std:
                return mean, self._shaped(deviations(self._model, points, weights))
            check_result_size(len(mean) ** 2, mean[0].size, "covariances", "Pass fewer rows")
            covariance = covariances(self._model, points)
        noise = noise_deviations(self._model, points, weights)
        covariance[np.diag_indices(len(mean))] += noise**2
        return mean, self._shaped(covariance)

    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: Any = None, *, noise: bool = True
    ) -> Floats:
        """Draw values of y that the rows of X may have together, with the covariance of `predict`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_points, n_features)
            The inputs.
        n_samples : int, default=1
            The number of draws.
        random_state : int, Generator, RandomState or None, default=None
            The seed.
        noise : bool, default=True
            Draw new observations. False draws the curve itself, from which follow bands for its
            slope or its integral.

        Returns
        -------
        ndarray of shape (n_points, n_samples) or (n_points, n_targets, n_samples)
            The draws.
        """
        points, count = self._points(read_points(self, X)), checked_count("n_samples", n_samples, 1)
        check_flag("noise", noise)
        mean, rng = sum(self._layer_values(points), np.zeros(1)), random_generator(random_state)
        check_result_size(len(mean) * count, mean.shape[1], "draws", "Lower n_samples")
        with blas_threads():
            draws = curve_errors(self._model, points, count, rng)
        deviation = noise * noise_deviations(self._model, points)
        draws += rng.normal(mean[:, None], deviation[:, None], draws.shape)
        return np.moveaxis(self._shaped(draws), 1, -1)

    @property
    def jump_sizes_(self) -> Floats:
        """How far y rises at each of `jumps_`."""
        check_is_fitted(self)
        return self._shaped(jumps_of(self._model)[1])

    @property
    def covariates_(self) -> Indices:
        """The positions of the covariates."""
        check_is_fitted(self)
        return np.array([covariate["column"] for covariate in self._covariates], dtype=np.intp)

    def predict_gradient(self, X: ArrayLike) -> Floats:
        """Return the derivatives of the prediction, per unit of each column or per second.

        A jump adds its slope only strictly between the two samples beside it. A column that was
        constant in `fit`, or repeated an earlier one, gets zero. So does a covariate that is
        categorical, missing or beyond its range.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_targets)
            The gradient at each row.
        """

        def gradient(rows: Floats) -> Floats:
            slopes = np.zeros((len(rows), self.n_features_in_, len(self._model["offsets"])))
            points = self._points(rows)
            along_axes, along_covariates = gradients(self._model, points)
            for axis, column in enumerate(np.flatnonzero(self._factors)):
                factor = self._factors[column]
                rates = factor * np.exp(-points.axes[:, [axis]].clip(0) / factor / self._warp)
                slopes[:, column] = rates * along_axes[:, axis]
            for k, covariate in enumerate(self._covariates):
                x, width = rows[:, [covariate["column"]]] - covariate["low"], covariate["width"]
                is_free = (x > 0) & (x < width) & (not covariate["n_levels"])
                slopes[:, covariate["column"]] = is_free * along_covariates[:, k] / width
            return slopes

        return self._shaped(np.concatenate(list(map(gradient, read_blocks(self, X)))))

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
        return map(self._shaped, accumulate(self._layer_values(self._points(read_points(self, X)))))

    def _curve(self, X: Floats, with_std: bool) -> tuple[Floats, Floats | None]:
        """Return the predictions and their std at encoded rows, with a column for each target."""
        points = self._points(X)
        mean = np.sum(list(self._layer_values(points)), axis=0)
        has_std = with_std and "sites" in self._model
        return mean, deviations(self._model, points) if has_std else None

    def _check_signal(self, n_axes: int) -> None:
        """Refuse periods and covariates where the layers cannot carry them."""
        is_plain = is_published(self.rule) or self._is_precomputed
        for name, is_given, max_axes in [
            ("periods", self.periods is not None, 1),
            ("covariates", self._covariates, 2),
        ]:
            if is_given and (is_plain or n_axes > max_axes):
                raise ValueError(
                    f'{name} need rule="adaptive", scales that are not "precomputed", and at most '
                    f"{max_axes} other {'column' if max_axes == 1 else 'columns'} of X; there are "
                    f"{n_axes}. List further columns in covariates."
                )

    def _without_spikes(self, rows: Rows, places: Indices) -> tuple[Rows, Floats]:
        """Set `outliers_`. Return the other rows, and weights for X that leave only them."""
        data, Y, effects = observe_with_effects(self._covariates, rows)
        is_spike = np.isin(np.arange(len(rows.y)), find_spikes(data, Y - effects))
        self.outliers_, rows = given_positions(is_spike, places), rows.take(~is_spike)
        return rows, np.bincount(rows.origin, rows.weights, len(places)).astype(float)

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.scales, str) and self.scales == "precomputed"

    def _choose_layers(self, rows: Rows) -> Plan:
        """Set the layers, and the map from X to multiples of the coarsest scale."""
        is_axis = ~np.isin(range(self.n_features_in_), [c["column"] for c in self._covariates])
        X, self._warp = np.where(is_axis, rows.X, 0), np.inf
        origin, stretch = X.min(axis=0), is_axis.astype(float)
        if (selector := self.selector_) is not None:
            origin[is_axis], stretch[is_axis] = selector.origin_, selector.stretch_
            scales, is_tone = selector.scales_, selector.layer_kinds_ == "tone"
            # A cycle needs a straight axis.
            self._warp = selector.warp_ if self.periods is None else np.inf
        elif self._is_precomputed:
            width, scales, is_tone = read_layers(rows)
            origin[:], stretch[width:] = 0, 0
        else:
            scales = check_scales(self.scales, measures_time(self))
            is_tone = np.zeros(len(scales), dtype=bool)
        is_tone, is_stated = is_tone & (not is_published(self.rule)), np.zeros_like(is_tone)
        if self.periods is not None:
            spans = np.ptp(X, axis=0)
            periods = check_periods(self.periods, X[:, spans > 0], is_time=measures_time(self))
            scales, is_tone, is_stated = with_periods(scales, is_tone, periods, spans.max())
        self.scales_, self.layer_kinds_ = scales, np.where(is_tone, "tone", "bumps")
        self._origin, self._factors = origin, stretch / scales[0] * (np.ptp(X, axis=0) > 0)
        # Rounded, so that scales read back from a selector's columns give the very same model.
        ratios = np.array([float(f"{ratio:.10e}") for ratio in scales / scales[0]])
        n_levels = tuple(covariate["n_levels"] for covariate in self._covariates)
        is_open = selector is not None or self._is_precomputed
        return Plan(ratios, is_tone, is_open, is_stated, n_levels)

    def _describe(self, model: Model, axes: Floats, plan: Plan) -> None:
        """Set the attributes that tell what the fit found."""
        column = int(np.argmax(self._factors > 0))
        jumps = unwarped(jumps_of(model)[0] / (self._factors[column] or 1.0), self._warp)
        self.jumps_ = decode(jumps + self._origin[column], self._columns[column])
        further = ["covariate"] * len(self._covariates) + ["jumps"] * bool(len(jumps))
        self.scales_ = np.r_[self.scales_, self.scales_[-1] / 2 ** np.arange(1.0, len(further) + 1)]
        self.layer_kinds_ = np.array([*self.layer_kinds_, *further])
        self.n_layers_ = len(self.scales_)
        tones = np.flatnonzero(plan.is_tone).tolist()
        frequencies = {layer: 1 / (SCALES_A_PERIOD * self.scales_[layer]) for layer in tones}
        self.tones_ = tones_of(model, frequencies, axes, self.scales_[0])
        self.noise_ = noise_levels(model).reshape(self._shape)[()]
        self.epsilon_ = model["epsilon"].reshape(self._shape)[()]

    def _points(self, X: Floats) -> Points:
        """Return encoded rows with their axes in units of the coarsest scale."""
        used = np.flatnonzero(self._factors) if self._factors.any() else np.zeros(1, dtype=int)
        axes = warped(np.nan_to_num(X[:, used]) - self._origin[used], self._warp)
        return Points(axes * self._factors[used], covariate_values(self._covariates, X))

    def _layer_values(self, points: Points) -> Iterator[Floats]:
        return layer_values(self._model, self.n_layers_, points)

    def _by_blocks(self, X: ArrayLike, function: Callable[[Points], Any]) -> Floats:
        """Apply a function of points whose results end in an axis of targets."""
        blocks = [function(self._points(rows)) for rows in read_blocks(self, X)]
        return self._shaped(np.concatenate(blocks))

    def _shaped(self, values: Floats) -> Floats:
        """Drop the last axis of targets if y had none."""
        return values.reshape(*values.shape[:-1], *self._shape)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {name: to_portable(state[name]) for name in ("periods", "scales")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrated(state))
