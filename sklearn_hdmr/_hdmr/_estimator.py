"""The HDMRKernelSVR estimator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._runtime import Progress, Versioned
from .._solver import warn_if_unconverged
from .._table import (
    encode,
    encode_in_blocks,
    feature_names,
    fit_columns,
    marked_columns,
    read_columns,
)
from .._typing import Floats, Indices
from .._validation import (
    Regressor,
    Rows,
    check_flag,
    flatten_round_off,
    given_positions,
    merged_rows,
    number_or_auto,
)
from ..kernels import HDMRKernel, InputKernel, Kernel
from ..kernels._basis import Basis
from ..kernels._measure import Measure
from ..kernels._terms import InputTerms
from ._calibration import kept_sample
from ._dependence import dependent_inputs
from ._distributions import Design, Input, declared_by_position, describe_input
from ._explanations import ExplanationsMixin
from ._fitting import Settings, fit_rows
from ._model import resolve_kernel
from ._outliers import fit_without_outliers, warn_of_outliers
from ._portable import from_portable, to_portable
from ._replicates import observations
from ._tuning import N_STAGES


class HDMRKernelSVR(ExplanationsMixin, Regressor, Versioned):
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
        thin to shift the mean.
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
        The positions of the support vectors in the training data. Equal rows count once. Beyond
        4,000 rows, these are the landmarks on which the solution is expanded.
    dual_coef_ : ndarray of shape (1, n_support)
        The coefficients of the support vectors.
    intercept_ : ndarray of shape (1,)
        The constant term, which equals `mean_`.
    n_iter_ : int
        The number of interior-point steps.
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
        self.__dict__.pop("_basis", None)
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
                fit = fit_rows(settings, inputs, rows, progress, observed, leave_one_out=True)
                kept = np.ones(len(rows.y), dtype=bool)
            progress.finish()
        self.outliers_, rows = given_positions(~kept, places), rows.take(kept)
        # The ε-insensitive loss bounds the influence of a row by itself.
        if fit.loss.noise and not self.robust:
            warn_of_outliers(fit, rows, places)
        support, solution = fit.svr[:2]
        warn_if_unconverged(solution)

        # The caller may edit kernel_, so the model is rebuilt from a kernel of its own.
        self._kernel = fit.model.to_kernel(feature_names(self))
        self.kernel_ = clone(self._kernel)
        self.C_, self.epsilon_, self.n_iter_ = fit.loss.C, fit.loss.epsilon, solution.n_iter
        order = np.argsort(rows.origin[support])
        self.support_ = rows.origin[support[order]]
        self.dual_coef_ = solution.coef[None, order]
        self.intercept_, self.mean_ = np.array([solution.intercept]), solution.intercept
        self._measures = [vars(own.measure) for own in fit.basis.inputs]
        self._settings = settings._asdict()
        self._declared = [column.is_declared for column in inputs]
        self._dependent = dependent_inputs(design, inputs)
        self._sample, self._posterior, self._calibration = kept_sample(rows, fit), None, None
        self._centres = rows.X[support[order]]
        self._basis = fit.basis.at(self._centres)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Predict the target.

        An unseen level, or a missing value where training had none, averages that input out.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.
        return_std : bool, default=False
            Also return the uncertainty. The first such call cross-validates the whole fit, which
            takes about five times as long as `fit`; the model remembers the result.

        Returns
        -------
        y_mean : ndarray of shape (n_samples,)
            The predictions.
        y_std : ndarray of shape (n_samples,)
            With `return_std`, the standard deviation of a new observation, noise included. It is
            set so that ±1.96 of it covers 95% of held-out rows.
        """
        values = self._by_blocks(X, lambda rows: self._basis.predict(rows, self.dual_coef_[0]))
        values += self.mean_
        return (values, self._by_blocks(X, self._deviation)) if return_std else values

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
        check_is_fitted(self)
        blocks = encode_in_blocks(read_columns(self, X, reset=False), self._columns)
        return np.concatenate([function(rows) for rows in blocks])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_basis")

    def __getstate__(self) -> dict[str, Any]:
        # These are derived, so a saved model holds only plain data and public kernels.
        state = super().__getstate__()
        state["distributions"] = to_portable(self.distributions)
        state.pop("_posterior", None)
        if state.pop("_basis", None) is None:
            state.pop("_centres", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.distributions = from_portable(self.distributions)
        self.robust = state.get("robust", False)  # Formats 1 and 2 lack it, and outliers_.
        if "_centres" in state:
            self.outliers_ = state.get("outliers_", np.empty(0, dtype=np.intp))
            # Format 1 has neither of these.
            self._sample, self._calibration = state.get("_sample"), state.get("_calibration")
            self._posterior = None
            measures = [Measure(**fields) for fields in self._measures]
            kernel = state.get("_kernel") or clone(self.kernel_)
            self._kernel, weights = kernel, kernel.order_weights
            inputs = list(map(InputTerms, kernel.inputs.values(), measures))
            self._basis = Basis(inputs, list(weights.values()), self._centres)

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
