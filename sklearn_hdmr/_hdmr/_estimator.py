"""The HDMRKernelSVR estimator."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._inputs import (
    Design,
    Input,
    Regressor,
    Rows,
    check_flag,
    check_number,
    column_position,
    declared_by_position,
    describe_input,
    encode,
    encode_in_blocks,
    feature_names,
    fit_columns,
    flatten_round_off,
    given_positions,
    marked_columns,
    merged_rows,
    number_or_auto,
    observations,
    read_columns,
)
from .._runtime import Progress, Versioned
from .._solver import warn_if_unconverged
from .._typing import Floats, Indices
from ..kernels import HDMRKernel, InputKernel, Kernel
from ._analysis import (
    CovarianceShare,
    GroupIndex,
    Sensitivity,
    SobolIndices,
    covariance_shares,
    dependent_inputs,
)
from ._fitting import Settings, fit_rows
from ._model import resolve_kernel
from ._outliers import fit_without_outliers, warn_of_outliers
from ._saving import from_saved, to_saved
from ._tuning import N_STAGES
from ._uncertainty import ErrorBars, kept_sample

# Where the optimum is a constant, the solver's answer varies by less than this share of y.
_SOLVER_ERROR = 1e-6


class HDMRKernelSVR(Regressor, Versioned):
    """Support vector regression with a zero-mean ANOVA kernel.

    The fitted model is ``f₀ + Σ fᵢ(xᵢ) + Σ fᵢⱼ(xᵢ, xⱼ) + …``, where every component has zero
    mean in each of its inputs. Its components and Sobol indices follow without sampling.
    Whatever is not given is learned, and neither X nor y needs scaling.

    Parameters
    ----------
    kernel : "auto", Kernel, InputKernel or HDMRKernel, default="auto"
        "auto" chooses the form of the kernel from the data. A one-input kernel applies to every
        numeric input. Parameters left as None are learned.
    distributions : list or dict, default=None
        The distribution of each input, in a list, or in a dict by column name or position. An
        entry is a frozen ``scipy.stats`` distribution, a ``(low, high)`` pair for a uniform one,
        or a dict of level probabilities. An input without one uses its empirical distribution.
    max_order : int, default=None
        The most inputs in one component. None takes the kernel's, which is 4 by default.
    C : float or "auto", default="auto"
        The penalty on errors beyond `epsilon`, in the units of y, which bounds the influence of a
        row. "auto" is so large that the fit estimates the mean of y. Given both C and `epsilon`,
        and a kernel without `noise`, the model is the exact ε-insensitive SVR.
    epsilon : float or "auto", default="auto"
        The half-width of the tube in which errors cost nothing, in the units of y. "auto" is too
        thin to shift the mean, and zero beyond 1,600 rows.
    robust : bool, default=False
        Leave out gross errors in y: rows that are far from what the others predict, and unlike
        their neighbours. By default every row is trusted, since it may be a rare event, and `fit`
        warns of such rows.
    categorical_features : "from_dtype", None or array-like, default="from_dtype"
        Further columns to treat as categorical: names, positions or a boolean mask. Columns of
        text or of a categorical dtype always are.
    verbose : bool, default=False
        Show a progress bar during `fit`.

    Attributes
    ----------
    kernel_ : HDMRKernel
        The kernel with every value filled in. Passing back `kernel_`, `C_` and `epsilon_`
        reproduces the predictions with no tuning. The uncertainty then leaves the tuning out, and
        is too small.
    C_ : float
        The penalty that was used.
    epsilon_ : float
        The tube half-width that was used.
    mean_ : float
        f₀, the mean of the model under the input distributions.
    outliers_ : ndarray of shape (n_outliers,)
        The positions of the rows that were left out. It is empty unless `robust` is set.
    support_ : ndarray of shape (n_support,)
        The positions of the support vectors in the training data. Equal rows count once.
    dual_coef_ : ndarray of shape (1, n_support)
        The coefficients of the support vectors. Beyond 1,600 rows, they are those for the part of
        the kernel that the model's features hold.
    intercept_ : ndarray of shape (1,)
        The constant term, which equals `mean_`.
    n_iter_ : int
        The number of interior-point steps, or 1 if a large table needed a single solve.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns, if they were all strings.

    References
    ----------
    Li, Xing, Welsh and Rabitz, "High dimensional model representation constructed by support
    vector regression. I. Independent variables with known probability distributions",
    Journal of Mathematical Chemistry, 2017.

    Examples
    --------
    >>> from sklearn_hdmr import HDMRKernelSVR
    >>> from sklearn_hdmr.datasets import ishigami
    >>> problem = ishigami()
    >>> X, y = problem.sample(150, random_state=0)
    >>> model = HDMRKernelSVR(distributions=problem.distributions).fit(X, y)
    >>> model.sobol_indices().total_order.round(2)
    array([0.56, 0.44, 0.24])
    """

    def __init__(
        self,
        kernel: str | Kernel | InputKernel | HDMRKernel = "auto",
        *,
        distributions: Sequence[Any] | Mapping[Any, Any] | None = None,
        max_order: int | None = None,
        C: float | str = "auto",
        epsilon: float | str = "auto",
        robust: bool = False,
        categorical_features: ArrayLike | str | None = "from_dtype",
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.distributions = distributions
        self.max_order = max_order
        self.C = C
        self.epsilon = epsilon
        self.robust = robust
        self.categorical_features = categorical_features
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn whatever was not given, and solve the SVR.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs: numbers, booleans, times or categories, with or without missing values.
        y : array-like of shape (n_samples,)
            The target. A masked row has a weight of zero, at which y may be NaN.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's loss. An integer weight equals repeating the row.

        Returns
        -------
        self : HDMRKernelSVR
            The fitted estimator.
        """
        # So that a fit that fails or is interrupted leaves no mixture of two models.
        self.__dict__.pop("_surrogate", None)
        C = number_or_auto("C", self.C, 0)
        epsilon = number_or_auto("epsilon", self.epsilon, 0, closed=True)
        settings = Settings(clone(self.kernel, safe=False), self.max_order, C, epsilon)
        check_flag("robust", self.robust)
        rows, places, design, inputs = self._read_training_data(X, y, sample_weight)
        observed = observations(rows)
        pairs = zip(inputs, observed.X.T, strict=True)
        inputs = [column.with_observations(x, observed.weights) for column, x in pairs]
        with Progress(N_STAGES + 1, self.verbose) as progress:
            if self.robust:
                fit, kept = fit_without_outliers(settings, inputs, rows, progress)
            else:
                fit = fit_rows(settings, inputs, rows, progress, observed)
                kept = np.ones(len(rows.y), dtype=bool)
            progress.finish()
        self.outliers_, rows = given_positions(~kept, places), rows.take(kept)
        # The ε-insensitive loss bounds the influence of a row by itself.
        if fit.loss.noise and not self.robust:
            warn_of_outliers(fit, rows, places)
        surrogate, support, solution = fit.svr[:3]
        warn_if_unconverged(solution)

        # The caller may edit kernel_, so the model is rebuilt from a kernel of its own.
        self._kernel = fit.model.to_kernel(feature_names(self))
        self.kernel_ = clone(self._kernel)
        self.C_, self.epsilon_, self.n_iter_ = fit.loss.C, fit.loss.epsilon, solution.n_iter
        order = np.argsort(rows.origin[support])
        self.support_ = rows.origin[support[order]]
        self.dual_coef_ = solution.coef[None, order]
        self.intercept_, self.mean_ = np.array([solution.intercept]), solution.intercept
        self._dependent = dependent_inputs(design, inputs)
        resolved = zip(inputs, surrogate.kernel.inputs, strict=True)
        inputs = [replace(own, measure=terms.measure, distribution=None) for own, terms in resolved]
        sample = kept_sample(rows, fit)
        self._error_bars = ErrorBars(
            surrogate, self.mean_, fit.loss, settings, inputs, sample, fit.svr.posterior
        )
        self._surrogate = surrogate
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict the target.

        An unseen level, or a missing value where training had none, averages that input out.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.
        return_std : bool, default=False
            Also return the uncertainty. Up to 1,600 rows, the first such call cross-validates the
            whole fit, which takes about five times as long as `fit`; the result is kept.

        Returns
        -------
        y_mean : ndarray of shape (n_samples,)
            The predictions.
        y_std : ndarray of shape (n_samples,)
            With `return_std`, the standard deviation of a new observation, noise included. It is
            set so that ±1.96 of it covers 95% of held-out rows.
        """
        check_is_fitted(self)
        return self._with_std(
            X, lambda rows: self.mean_ + self._surrogate.predict(rows), return_std
        )

    def predict_component(
        self, X: ArrayLike, features: int | str | Sequence[int | str], return_std: bool = False
    ) -> Any:
        """Evaluate one component. `mean_` plus all components equals `predict`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs. Only the columns in `features` affect the result.
        features : int, str or sequence of them
            The inputs of the component, by position or name: one for a main effect, two for a
            pairwise interaction, and so on.
        return_std : bool, default=False
            Also return the uncertainty, at the cost that `predict` describes.

        Returns
        -------
        values : ndarray of shape (n_samples,)
            The component, in the units of y. It is zero beyond `max_order`.
        std : ndarray of shape (n_samples,)
            With `return_std`, the standard deviation of the component. It holds no noise.
        """
        check_is_fitted(self)
        subset = self._positions(features)
        return self._with_std(X, self._surrogate.component(subset).predict, return_std, subset)

    def shap_values(self, X: ArrayLike) -> Floats:
        """Return exact Shapley values, under the model's independent input distributions.

        The cost is about twice that of `predict`, whatever the number of inputs.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Each input's part of each prediction. A row sums to ``predict(X) - mean_``.
        """
        check_is_fitted(self)
        evenly = 1 / np.arange(1, len(self._surrogate.kernel.order_weights) + 1)
        return self._by_blocks(X, lambda rows: self._surrogate.effects(rows, evenly))

    def sobol_indices(self, confidence_level: float | None = None) -> SobolIndices:
        """Share out the model's variance among its inputs, by integration.

        The inputs are taken as independent, each with its declared or empirical distribution.
        Noise in y is not part of the variance.

        Parameters
        ----------
        confidence_level : float, default=None
            Add intervals at this level, such as 0.95, and the out-of-sample Q². The first such
            call has the cost that `predict` describes.

        Returns
        -------
        SobolIndices
            First-order, total, second-order and Shapley indices.

        Raises
        ------
        ValueError
            If the model is constant, up to round-off.

        Warns
        -----
        UserWarning
            If Q² is below 0.7.
        """
        if confidence_level is not None:
            check_number("confidence_level", confidence_level, 0, 1)
        sensitivity = self._sensitivity()
        indices = sensitivity.indices(self._dependent)
        if confidence_level is None:
            return indices
        return self._error_bars.with_intervals(indices, sensitivity.deviation, confidence_level)

    def group_indices(self, groups: Mapping[str, Sequence[int | str]]) -> dict[str, GroupIndex]:
        """Return the closed and total Sobol indices of groups of inputs.

        Parameters
        ----------
        groups : dict of str to sequence of int or str
            The inputs of each group, by position or name. Groups may overlap.

        Returns
        -------
        dict of str to (closed, total)
            For each group, the share of the variance in the components that lie within it, and
            in those that contain any of its inputs.
        """
        if not isinstance(groups, Mapping):
            raise ValueError(f'groups must be a dict, such as {{"size": [0, 1]}}; got {groups!r}.')
        sensitivity = self._sensitivity()
        return sensitivity.of_groups({label: self._positions(own) for label, own in groups.items()})

    def largest_components(self, n_components: int = 10) -> dict[tuple[str, ...], float]:
        """Rank the components of all orders by their share of the variance.

        Parameters
        ----------
        n_components : int, default=10
            The most to return. Shares below 1e-6 are left out.

        Returns
        -------
        dict of tuple of str to float
            The names of each component's inputs and its Sobol index, largest first.
        """
        check_number("n_components", n_components, 1, closed=True, kind=Integral)
        return self._sensitivity().largest(n_components)

    def covariance_decomposition(self, X: ArrayLike) -> dict[tuple[str, ...], CovarianceShare]:
        """Share out the variance of the predictions over given rows, whose inputs may be dependent.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Rows from the population of interest.

        Returns
        -------
        dict of tuple of str to (structural, correlative, total)
            The shares of each main effect and pair, by the names of its inputs. The key
            ``("higher orders",)`` holds all the rest. The totals sum to 1.
        """
        encoded, names, surrogate = self._encode(X), feature_names(self), self._surrogate
        subsets = [*combinations(range(len(names)), 1), *combinations(surrogate.kernel.working, 2)]
        components = (
            (tuple(names[i] for i in own), surrogate.component(own).predict(encoded))
            for own in subsets
        )
        return covariance_shares(components, surrogate.predict(encoded), self._resolution())

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Nested ones go to a copy of the kernel, which may be another model's.

        Parameters
        ----------
        **params : dict
            The values by name, such as ``C`` or ``kernel__x0__length_scale``.

        Returns
        -------
        self : HDMRKernelSVR
            The estimator.
        """
        if any(name.startswith("kernel__") for name in params):
            params["kernel"] = clone(params.get("kernel", self.kernel), safe=False)
        return super().set_params(**params)

    def _read_training_data(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Rows, Indices, Design, list[Input]]:
        raw, names = read_columns(self, X, reset=True), feature_names(self)
        declared = declared_by_position(self.distributions, names)
        with_levels = {i for i, entry in enumerate(declared) if isinstance(entry, Mapping)}
        marked = marked_columns(self.categorical_features, names)
        self._columns = fit_columns(raw, marked | with_levels)
        encoded = encode(raw, self._columns)
        for x in encoded.T:
            x[:] = flatten_round_off(x)
        rows, places = merged_rows(encoded, y, sample_weight)
        parts = zip(names, self._columns, declared, rows.X.T, strict=True)
        design = Design.of(rows.X)
        inputs = [describe_input(*part, rows.weights, design) for part in parts]
        return rows, places, design, inputs

    def _by_blocks(self, X: ArrayLike, function: Callable[[Floats], Floats]) -> Floats:
        blocks = encode_in_blocks(read_columns(self, X, reset=False), self._columns)
        return np.concatenate([function(rows) for rows in blocks])

    def _encode(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self._by_blocks(X, lambda rows: rows)

    def _with_std(
        self,
        X: ArrayLike,
        function: Callable[[Floats], Floats],
        return_std: bool,
        subset: Sequence[int] = (),
    ) -> Any:
        if not return_std:
            return self._by_blocks(X, function)
        deviation = self._error_bars.deviation
        both = self._by_blocks(X, lambda rows: np.c_[function(rows), deviation(rows, subset)])
        return tuple(both.T.copy())

    def _sensitivity(self) -> Sensitivity:
        check_is_fitted(self)
        return Sensitivity(self._surrogate, feature_names(self), self._resolution())

    def _resolution(self) -> float:
        """Return the variation in the model that round-off alone can cause, in the units of y."""
        # The median of the distinct values, so that neither ties nor a gross error set the scale.
        sample = self._error_bars.sample
        distances = np.abs(np.unique(sample["y"]) - self.mean_) if sample else np.zeros(1)
        return _SOLVER_ERROR * float(np.median(distances)) + 1e-14 * abs(self.mean_)

    def _positions(self, features: int | str | Sequence[int | str]) -> list[int]:
        keys = [features] if isinstance(features, str | int | np.integer) else list(features)
        positions = sorted({column_position(key, feature_names(self), "features") for key in keys})
        if not positions or len(positions) < len(keys):
            raise ValueError(
                f"features must list one or more different columns; got {features!r}. "
                "The constant component is mean_."
            )
        return positions

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_surrogate")

    def __getstate__(self) -> dict[str, Any]:
        return to_saved(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.__dict__ = from_saved(self.__dict__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def unlearned_kernel(estimator: HDMRKernelSVR, X: ArrayLike, y: ArrayLike) -> HDMRKernel:
    """Return the estimator's kernel with every column listed. "auto" becomes a plain Gaussian."""
    estimator = clone(estimator)
    inputs = estimator._read_training_data(X, y, None)[-1]
    kernel = HDMRKernel() if isinstance(estimator.kernel, str) else estimator.kernel
    return resolve_kernel(kernel, estimator.max_order, inputs).to_kernel(feature_names(estimator))
