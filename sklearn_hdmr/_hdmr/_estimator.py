"""The HDMRKernelSVR estimator."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._arrays import Floats
from .._inputs import (
    Input,
    Regressor,
    check_confidence_level,
    check_flag,
    check_result_size,
    check_std_or_cov,
    checked_count,
    encode,
    encode_in_blocks,
    given_positions,
    input_subset,
    new_weights,
    number_or_auto,
    random_generator,
    read_columns,
    take_rows,
)
from .._runtime import Progress, Versioned, blas_threads
from .._solver import warn_if_unconverged
from ..kernels import HDMRKernel, InputKernel, Kernel
from ._analysis import (
    MAX_SUGGESTIONS,
    FailureProbability,
    InferredInputs,
    LimitState,
    Measurements,
    OutputDistribution,
    Population,
    Sensitivity,
    ShapleyEffects,
    ShareTable,
    SobolIndices,
    Thresholds,
    changed_inputs,
    covariance_shares,
    dependent_inputs,
    failure_probability,
    infer_inputs,
    model_mean,
    propagate,
    runs_for_optimum,
    runs_for_variance,
    shapley_effects,
)
from ._fitting import Settings
from ._kernel_model import resolve_kernel
from ._link import check_link, fit_with_link
from ._modes import Modes
from ._outliers import warn_of_contradiction, warn_of_outliers
from ._reading import read_training_data
from ._response import Response
from ._saving import from_saved, to_saved
from ._tuning import N_STAGES

Distributions = Sequence[Any] | Mapping[Any, Any] | None
Limits = ArrayLike | Mapping[str, float] | None


class HDMRKernelSVR(Regressor, Versioned):
    """Support vector regression with a zero-mean ANOVA kernel.

    The fitted model is ``f₀ + Σ fᵢ(xᵢ) + Σ fᵢⱼ(xᵢ, xⱼ) + …``, where every component has zero
    mean in each of its inputs. Its components and Sobol indices follow without sampling.
    Whatever is not given is learned, and neither X nor y needs scaling.

    By default the loss is quadratic, so the model is the mean of a Gaussian process. The paper's
    ε-insensitive SVR is ``HDMRKernelSVR(Gaussian(), C=100, epsilon=0.01)``.

    A table of over 1,600 rows counts as large, and is solved on explicit features. With a 2-D y,
    predictions have a last axis of targets, and indices a leading one.

    Parameters
    ----------
    kernel : "auto", Kernel, InputKernel or HDMRKernel, default="auto"
        "auto" chooses the form of the kernel from the data. A one-input kernel applies to every
        numeric input. Parameters left as None are learned.
    distributions : list or dict, default=None
        The distribution of each input, in a list, or in a dict by column name or position. An
        entry is a frozen ``scipy.stats`` distribution, a ``(low, high)`` pair for a uniform one,
        or a dict of level probabilities. An input without one uses its empirical distribution.
        A dict of one level fixes the input there, and Q² and the error bars then describe that
        level. A SALib problem and OpenTURNS distributions are read too.
    link : {"identity", "log", "auto"}, default="identity"
        With "log", the components sum to the logarithm of the prediction, which suits products and
        a positive y that spans decades. Predictions, `mean_` and indices are still those of y.
        "auto" fits both if y is positive, and keeps the one that predicts held-out rows better.
    max_order : int, default=None
        The most inputs in one component. None takes the kernel's, which is 4 by default. With
        ``kernel="auto"``, None takes as many as predict best.
    C : float or "auto", default="auto"
        The penalty on errors beyond `epsilon`, in the units of y, which bounds the influence of a
        row. "auto" is so large that the fit estimates the mean of y. Given both C and `epsilon`,
        and a kernel without `noise`, the model is the exact ε-insensitive SVR. Either one is in the
        units of log y under the log link, and makes "auto" keep the identity link.
    epsilon : float or "auto", default="auto"
        The half-width of the tube in which errors cost nothing, in the units of y. "auto" is too
        thin to shift the mean, and zero for a large table.
    noise : float, array-like of shape (n_targets,) or "auto", default="auto"
        The standard deviation of the noise in a row of typical weight, in the units of y. 0
        declares a deterministic simulator, whose runs the model passes through in a small table.
    robust : bool, default=False
        Leave out gross errors in y: rows that are far from what the others predict, and unlike
        their neighbours. By default every row is trusted, since it may be a rare event, and `fit`
        warns of such rows.
    categorical_features : "from_dtype", None or array-like, default="from_dtype"
        Further columns to treat as categorical: names, positions or a boolean mask. Columns of
        words or of a categorical dtype always are. Text of numbers or ISO dates is read as those.
    n_jobs : int, default=None
        The number of joblib's workers, for the outputs that are fitted alone and for the folds
        behind the error bars. None is 1, and -1 is all processors. The results are the same.
    verbose : bool, default=False
        Show progress bars during `fit`, and during the folds.

    Attributes
    ----------
    link_ : {"identity", "log"}
        The link that was used.
    kernel_ : HDMRKernel
        The kernel with every value filled in. Passing back `link_`, `kernel_`, `C_` and `epsilon_`
        reproduces the predictions with no tuning. The uncertainty then leaves the tuning out, and
        is too small. For a 2-D y, `kernel_`, `C_` and `epsilon_` have an entry for each mode, and
        cannot be passed back.
    C_ : float
        The penalty that was used.
    epsilon_ : float
        The tube half-width that was used.
    noise_ : float or ndarray of shape (n_targets,)
        The standard deviation of the noise, as given or as tuned. For a deterministic simulator,
        that is the detail which the runs do not resolve.
    loadings_ : ndarray of shape (n_modes, n_targets)
        How much of each mode, which is one SVR, goes into each target. Many targets that are alike
        share their principal components as modes. Any other is a mode of its own.
    mean_ : float or ndarray of shape (n_targets,)
        The mean of the prediction under the input distributions.
    outliers_ : ndarray of shape (n_outliers,)
        The positions of the rows that were left out. It is empty unless `robust` is set.
    support_ : ndarray of shape (n_support,)
        The positions of the support vectors in the training data. Equal rows count once.
    dual_coef_ : ndarray of shape (n_modes, n_support)
        The coefficients of the support vectors. For a large table, they are those for the part of
        the kernel that the model's features hold.
    intercept_ : ndarray of shape (n_targets,)
        f₀, the constant term on the link's scale. Under the identity link it equals `mean_`,
        unless a level is fixed.
    n_iter_ : int
        The number of the solver's steps, or 1 if a large table needed a single solve.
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
        distributions: Distributions = None,
        link: str = "identity",
        max_order: int | None = None,
        C: float | str = "auto",
        epsilon: float | str = "auto",
        noise: ArrayLike | str = "auto",
        robust: bool = False,
        categorical_features: ArrayLike | str | None = "from_dtype",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.distributions = distributions
        self.link = link
        self.max_order = max_order
        self.C = C
        self.epsilon = epsilon
        self.noise = noise
        self.robust = robust
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        gradients: ArrayLike | None = None,
    ) -> Self:
        """Learn whatever was not given, and solve the SVR.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs: numbers, booleans, times or categories, with or without missing values.
        y : array-like or data frame of shape (n_samples,) or (n_samples, n_targets)
            The target: a number, a few quantities in any units, a curve or a field. A masked row
            has a weight of zero, at which y may be NaN, and `suggest` takes it for a crash.
        sample_weight : array-like of shape (n_samples,), default=None
            Multiplies each row's loss. An integer weight equals repeating the row.
        gradients : array-like or data frame, default=None
            The derivatives of y, in the shape and units of `predict_gradient`. NaN marks one that
            is not known. The loss is then quadratic, and a run is held out with its derivatives.

        Returns
        -------
        self : HDMRKernelSVR
            The fitted estimator.
        """
        # So that a fit that fails or is interrupted leaves no mixture of two models.
        self.__dict__.pop("_response", None)
        C = number_or_auto("C", self.C, 0)
        epsilon = number_or_auto("epsilon", self.epsilon, 0, closed=True)
        check_flag("robust", self.robust)
        check_link(self.link)

        data = read_training_data(self, X, y, sample_weight, gradients)
        noise = None if isinstance(self.noise, str) else tuple(data.noise)
        settings = Settings(clone(self.kernel, safe=False), self.max_order, C, epsilon, noise=noise)

        with Progress(N_STAGES + 1, self.verbose, self.n_jobs) as progress:
            fitted, self.link_ = fit_with_link(
                self.link, settings, data, progress, robust=self.robust
            )
            progress.finish()

        is_left_out = ~np.isin(data.rows.origin, fitted.rows.origin)
        self.outliers_ = given_positions(is_left_out, data.places)
        if not self.robust:
            warn_of_outliers(fitted, data.places)
        warn_of_contradiction(fitted, data.inputs)
        response = Response.of(fitted, self.link_, data, dependent_inputs(data.design, data.inputs))
        self._describe(fitted, response)
        self._response = response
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

        An unseen level, or a missing value where training had none, averages that input out.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.
        return_std : bool, default=False
            Also return the uncertainty. On a small table, the first such call cross-validates the
            whole fit, which takes about four times as long as `fit`; the result is kept.
        return_cov : bool, default=False
            Return the covariance instead of the standard deviation, at the same first cost.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the new observations, on the scale of those in `fit`. Each divides the
            variance of its noise. None gives a band for rows like those in `fit`.

        Returns
        -------
        y_mean : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The predicted mean of y.
        y_std : ndarray of the same shape
            With `return_std`, the standard deviation of a new observation, noise included. It is
            set so that ±1.96 of it covers 95% of held-out rows.
        y_cov : ndarray of shape (n_samples, n_samples) or (n_samples, n_samples, n_targets)
            With `return_cov`, the covariance of new observations. Its diagonal is ``y_std ** 2``.
        """
        check_is_fitted(self)
        check_std_or_cov(return_std, return_cov)
        if return_cov:
            encoded = self._encode(X)
            self._check_size(len(encoded) ** 2, "covariances", "Pass fewer rows, or use sample_y")
            weights = new_weights(sample_weight, len(encoded))
            covariance = self._calibrated().covariance(encoded, weights)
            return self.predict(X), self._response.shaped(covariance)
        if return_std:
            return self._with_std(X, sample_weight=sample_weight)
        return self._by_blocks(X, self._response.predict)

    def sample_y(
        self, X: ArrayLike, n_samples: int = 1, random_state: Any = None, *, noise: bool = True
    ) -> Floats:
        """Draw values of y that the rows of X may have together, with the covariance of `predict`.

        The first call has the cost that `predict` describes.

        Parameters
        ----------
        X : array-like or data frame of shape (n_points, n_features)
            The inputs.
        n_samples : int, default=1
            The number of draws.
        random_state : int, Generator, RandomState or None, default=None
            The seed.
        noise : bool, default=True
            Draw new observations. False draws the underlying function.

        Returns
        -------
        ndarray of shape (n_points, n_samples) or (n_points, n_targets, n_samples)
            The draws.
        """
        encoded, n_samples = self._encode(X), checked_count("n_samples", n_samples, 1)
        check_flag("noise", noise)
        self._check_size(len(encoded) * n_samples, "draws", "Lower n_samples, or pass fewer rows")
        response, rng = self._calibrated(), random_generator(random_state)
        with blas_threads(len(encoded)):
            draws = response.draws(encoded, n_samples, rng, has_noise=noise)
        return np.moveaxis(self._response.shaped(draws), 1, -1)

    def predict_gradient(self, X: ArrayLike) -> Floats:
        """Return the derivatives of the prediction, per unit of each column or per second.

        A categorical input and a missing value get zero.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_targets)
            The gradient at each row.
        """
        check_is_fitted(self)
        return self._by_blocks(X, self._response.gradient)

    def predict_component(
        self, X: ArrayLike, features: int | str | Sequence[int | str], return_std: bool = False
    ) -> Any:
        """Evaluate one component. `intercept_` plus all components is `predict`, or its logarithm.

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
        values : ndarray of shape (n_samples,) or (n_samples, n_targets)
            The component, in the units of y, or of log y under the log link. It is zero beyond
            `max_order`.
        std : ndarray of the same shape
            With `return_std`, the standard deviation of the component. It holds no noise.
        """
        check_is_fitted(self)
        subset = input_subset(features, self._response.names)
        if return_std:
            return self._with_std(X, subset)
        return self._by_blocks(X, self._response.mixture.component(subset).predict)

    def shap_values(self, X: ArrayLike) -> Floats:
        """Return exact Shapley values, under the model's independent input distributions.

        The cost is under twice that of `predict`, whatever the number of inputs.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_targets)
            Each input's part of each prediction. A row sums to ``predict(X) - intercept_``, or
            under the log link to ``log(predict(X)) - intercept_``.
        """
        check_is_fitted(self)
        return self._by_blocks(X, self._response.shap_values)

    def held_out_predictions(self) -> tuple[Floats, Floats]:
        """Return the training targets, and what the model predicts for each without its row.

        These are the predictions behind Q², with the cost that `predict` describes. Draw them with
        ``PredictionErrorDisplay.from_predictions(*model.held_out_predictions())``.

        Returns
        -------
        y_true, y_pred : ndarray of shape (n_rows,) or (n_rows, n_targets)
            In the order of the training rows. Equal rows count once, those without weight and
            outliers are left out, and a large table has a sample.
        """
        check_is_fitted(self)
        y_true, y_pred = self._calibrated().held_out_in_order()
        return self._response.shaped(y_true), self._response.shaped(y_pred)

    def sobol_indices(
        self, confidence_level: float | None = None, *, distributions: Distributions = None
    ) -> SobolIndices:
        """Share out the model's variance among its inputs, by integration.

        The inputs are taken as independent, each with its declared or empirical distribution.
        Noise in y is not part of the variance.

        Parameters
        ----------
        confidence_level : float, default=None
            Add intervals at this level, such as 0.95, and the out-of-sample Q². The first such
            call has the cost that `predict` describes.
        distributions : list or dict, default=None
            Other distributions for some or all of the inputs, written as for the constructor. The
            model is not fitted again.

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
            If Q² is below 0.7, or if `distributions` leave the training data.
        """
        check_is_fitted(self)
        sensitivity = self._sensitivity(confidence_level, distributions)
        return sensitivity.indices(
            confidence_level, may_suggest_log=self.link == self.link_ == "identity"
        )

    def group_indices(
        self,
        groups: Mapping[str, Sequence[int | str]] | None = None,
        confidence_level: float | None = None,
        *,
        distributions: Distributions = None,
    ) -> ShareTable:
        """Return the closed and total Sobol indices of groups of inputs.

        Parameters
        ----------
        groups : dict of str to sequence of int or str, default=None
            The inputs of each group, by position or name. Groups may overlap. None takes the
            groups of the SALib problem that `fit` had.
        confidence_level : float, default=None
            Add intervals at this level, as in `sobol_indices`.
        distributions : list or dict, default=None
            Other distributions for some or all of the inputs, as in `sobol_indices`.

        Returns
        -------
        ShareTable
            A `GroupIndex` for each group: the share of the variance in the components that lie
            within it, and in those that contain any of its inputs.
        """
        check_is_fitted(self)
        names, stated = self._response.names, self._response.layout.groups
        groups = stated if groups is None and stated else groups
        if not isinstance(groups, Mapping):
            raise ValueError(f'groups must be a dict, such as {{"size": [0, 1]}}; got {groups!r}.')
        positions = {label: input_subset(group, names) for label, group in groups.items()}
        sensitivity = self._sensitivity(confidence_level, distributions)
        return sensitivity.of_groups(positions, confidence_level)

    def largest_components(self, n_components: int = 10) -> ShareTable:
        """Rank the components of all orders by their share of the variance.

        Parameters
        ----------
        n_components : int, default=10
            The most to return. Shares below 1e-6 are left out.

        Returns
        -------
        ShareTable
            Each component's Sobol index, by the names of its inputs, largest first. For a 2-D y
            that is an array over the targets, ranked by its mean weighted by variance.
        """
        n_components = checked_count("n_components", n_components, 1)
        check_is_fitted(self)
        return self._sensitivity(None, None).largest(n_components)

    def shapley_effects(
        self,
        correlation: ArrayLike | None = None,
        random_state: Any = None,
        *,
        confidence_level: float | None = None,
        distributions: Distributions = None,
    ) -> ShapleyEffects:
        """Share out the model's variance among dependent inputs, by sampling.

        Inputs with no declared distribution depend on each other as they do in the training rows.
        Declared ones are independent, unless a correlation is given.

        Parameters
        ----------
        correlation : array-like or data frame of shape (n_features, n_features), default=None
            The correlation of the inputs' normal scores, for a Gaussian copula on all inputs.
        random_state : int, Generator, RandomState or None, default=None
            The seed.
        confidence_level : float, default=None
            Add intervals at this level, as in `sobol_indices`.
        distributions : list or dict, default=None
            Other distributions for some or all of the inputs, as in `sobol_indices`.

        Returns
        -------
        ShapleyEffects
            Shapley effects, full first-order and independent total indices, and their errors.
        """
        population = self._population(distributions, correlation)
        rng = random_generator(random_state)
        response = self._response_under(population.changed, confidence_level)
        return shapley_effects(response, population, confidence_level, rng)

    def covariance_decomposition(self, X: ArrayLike) -> ShareTable:
        """Share out the variance of the predictions over given rows, whose inputs may be dependent.

        Under the log link, it is the variance of their logarithm.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Rows from the population of interest.

        Returns
        -------
        ShareTable
            A `CovarianceShare` for each main effect and pair, by the names of its inputs. The key
            ``("higher orders",)`` holds all the rest. The totals sum to 1.
        """
        encoded = self._encode(X)
        return covariance_shares(self._response, encoded)

    def propagate(
        self,
        n_samples: int = 100_000,
        *,
        distributions: Distributions = None,
        correlation: ArrayLike | None = None,
        confidence_level: float | None = None,
        noise: bool = False,
        random_state: Any = None,
    ) -> OutputDistribution:
        """Find the distribution of the prediction under uncertain inputs, by quasi-Monte Carlo.

        The inputs depend on each other as in `shapley_effects`.

        Parameters
        ----------
        n_samples : int, default=100_000
            The number of points. A probability p needs about 100 / p of them.
        distributions : list or dict, default=None
            Other distributions for some or all of the inputs, as in `sobol_indices`.
        correlation : array-like or data frame of shape (n_features, n_features), default=None
            The correlation of a Gaussian copula, as in `shapley_effects`.
        confidence_level : float, default=None
            Add intervals at this level, which count the model's own error. The first such call has
            the cost that `predict` describes.
        noise : bool, default=False
            Add Gaussian noise of the size that `predict` finds, as for a stochastic simulator.
        random_state : int, Generator, RandomState or None, default=None
            The seed.

        Returns
        -------
        OutputDistribution
            The samples, with their mean, standard deviation, quantiles and exceedances.

        Warns
        -----
        UserWarning
            If `distributions` leave the training data.
        """
        check_is_fitted(self)
        n_samples = checked_count("n_samples", n_samples, 2)
        check_flag("noise", noise)
        self._check_size(n_samples, "samples", "Lower n_samples")
        population = self._population(distributions, correlation)
        rng = random_generator(random_state)
        response = self._response_under(population.changed, confidence_level, needs_errors=noise)
        return propagate(response, population, n_samples, confidence_level, rng, has_noise=noise)

    def failure_probability(
        self,
        *,
        above: Limits = None,
        below: Limits = None,
        distributions: Distributions = None,
        correlation: ArrayLike | None = None,
        confidence_level: float | None = None,
        random_state: Any = None,
    ) -> FailureProbability:
        """Find the probability that y passes a threshold, down to 1e-9.

        This is importance sampling on the model, aimed by subset simulation. The inputs depend on
        each other as in `shapley_effects`. Noise in y does not count.

        Parameters
        ----------
        above, below : float, array-like of shape (n_targets,) or dict, default=None
            Give one of them: the value beyond which y fails. For a 2-D y, a failure of any target
            counts. A target has no limit if its value is infinite, or if a dict lacks its name.
        distributions : list or dict, default=None
            Other distributions for some or all of the inputs, as in `sobol_indices`.
        correlation : array-like or data frame of shape (n_features, n_features), default=None
            The correlation of a Gaussian copula, as in `shapley_effects`.
        confidence_level : float, default=None
            Add an interval at this level, which counts the model's own error. The first such call
            has the cost that `predict` describes.
        random_state : int, Generator, RandomState or None, default=None
            The seed.

        Returns
        -------
        FailureProbability
            The probability, the most likely failure, and each input's importance for it.

        Warns
        -----
        UserWarning
            If no run has failed, or if the failure is rarer than the training rows can show of an
            input that has no declared distribution.
        """
        population = self._population(distributions, correlation)
        thresholds = Thresholds.of(self._response, above, below)
        state = LimitState(self._response_under(population.changed, confidence_level), thresholds)
        with blas_threads():
            return failure_probability(
                state, population, confidence_level, random_generator(random_state)
            )

    def suggest(
        self,
        n_samples: int,
        random_state: Any = None,
        *,
        above: Limits = None,
        below: Limits = None,
        goal: str | None = None,
        candidates: ArrayLike | None = None,
    ) -> Any:
        """Choose the next batch of runs: those that should lower the model's error the most.

        The error is averaged over the inputs, which depend on each other as in `shapley_effects`,
        and over the targets, each as a share of its variance. With a threshold, it is the error of
        `failure_probability`. The runs keep away from rows whose y was masked. They repeat no
        earlier run, unless y is known to be noisy or no other is left.

        Parameters
        ----------
        n_samples : int
            The number of runs, up to 1,000.
        random_state : int, Generator, RandomState or None, default=None
            The seed.
        above, below : float, array-like of shape (n_targets,) or dict, default=None
            At most one of them, as in `failure_probability`. The runs then lie where failure is
            likely and in doubt, and where one could hide that no run has found.
        goal : {"min", "max"} or None, default=None
            In place of a threshold, seek the optimum of a single target, by expected improvement.
        candidates : array-like or data frame of shape (n_candidates, n_features), default=None
            The rows to choose from. Of more than 2,048, that many are compared, at random.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            The runs, the most useful first: rows of `candidates`, or new ones in the form of X.
        """
        population, rng = self._population(), random_generator(random_state)
        n_samples = checked_count("n_samples", n_samples, 1, MAX_SUGGESTIONS)
        offered = None if candidates is None else self._encode(candidates)
        response, state = self._response_under(population.changed, None), None
        if above is not None or below is not None:
            if goal is not None:
                raise ValueError("Give a threshold or a goal, not both: a batch serves only one.")
            state = LimitState(response, Thresholds.of(response, above, below))
        with blas_threads():
            if goal is None:
                offer = runs_for_variance(response, population, state, offered, n_samples, rng)
            else:
                offer = runs_for_optimum(response, population, goal, offered, n_samples, rng)
        rows, positions = offer.taken()
        return (
            response.layout.in_form(rows) if offered is None else take_rows(candidates, positions)
        )

    def infer_inputs(
        self,
        observed: ArrayLike | Mapping[str, ArrayLike],
        noise: ArrayLike | Mapping[str, ArrayLike],
        *,
        known: Any = None,
        n_samples: int = 4000,
        random_state: Any = None,
    ) -> InferredInputs:
        """Find the posterior of the inputs, given measurements of the outputs.

        The input distributions are the prior. The model's own error counts beside the noise, so the
        first call has the cost that `predict` describes.

        Parameters
        ----------
        observed : array-like, data frame or dict
            The measured outputs, in the form of y: one row, or one for each of several experiments
            that share the unknown inputs. NaN marks an output that was not measured.
        noise : float, array-like or dict
            The standard deviation of the measurements' independent Gaussian errors: one for all,
            one for each target, or in the form of `observed`.
        known : data frame or dict, default=None
            The inputs that were set, by column name or position, with a value for each experiment
            or one for all.
        n_samples : int, default=4000
            The number of draws from the posterior.
        random_state : int, Generator, RandomState or None, default=None
            The seed.

        Returns
        -------
        InferredInputs
            The draws, and whether they explain the measurements.

        Warns
        -----
        UserWarning
            If no likely inputs explain the measurements.
        """
        population, rng = self._population(), random_generator(random_state)
        n_samples = checked_count("n_samples", n_samples, 2)
        measured = Measurements.of(self._response, observed, noise, known)
        response = self._calibrated()
        with blas_threads():
            return infer_inputs(response, population, measured, n_samples, rng)

    @property
    def noise_(self) -> Any:
        """The standard deviation of the noise, in the units of y."""
        check_is_fitted(self)
        return self._response.shaped(self._response.noise())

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

    def _describe(self, fitted: Modes, response: Response) -> None:
        """Set the public attributes."""
        fits = [mode.fit for mode in fitted.modes]
        # The caller may edit kernel_, so the model is rebuilt from a private copy.
        self._kernels = [fit.model.to_kernel(response.names) for fit in fits]
        self.kernel_: Any = clone(self._kernels if response.target_names else self._kernels[0])
        self.C_, self.epsilon_ = map(response.shaped, np.transpose([f.loss[:2] for f in fits]))
        self.n_iter_ = max(fit.svr.solution.n_iter for fit in fits)
        self.support_, self.dual_coef_ = fitted.dual_solution()
        for fit in fits:
            warn_if_unconverged(fit.svr.solution)
        self.loadings_ = response.mixture.loadings.copy()
        self.intercept_ = response.mixture.offsets.copy()
        self.mean_ = response.shaped(model_mean(response))

    def _by_blocks(self, X: ArrayLike, function: Callable[[Floats], Floats]) -> Any:
        blocks = encode_in_blocks(read_columns(self, X, reset=False), self._response.layout.columns)
        return self._response.shaped(np.concatenate([function(rows) for rows in blocks]))

    def _encode(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return encode(read_columns(self, X, reset=False), self._response.layout.columns)

    def _check_size(self, count: int, noun: str, remedy: str) -> None:
        check_result_size(count, len(self.intercept_), noun, remedy)

    def _with_std(
        self, X: ArrayLike, subset: Sequence[int] = (), sample_weight: ArrayLike | None = None
    ) -> tuple[Floats, ...]:
        response = self._calibrated()
        columns = read_columns(self, X, reset=False)
        weights, start, parts = new_weights(sample_weight, len(columns[0].cells)), 0, []
        for rows in encode_in_blocks(columns, response.layout.columns):
            block = slice(start, start := start + len(rows))
            block_weights = None if weights is None else weights[block]
            parts.append(response.with_deviation(rows, subset, block_weights))
        return tuple(response.shaped(np.concatenate(parts)).swapaxes(0, 1).copy())

    def _calibrated(self) -> Response:
        return self._response_under(changed_inputs(self._response), None, needs_errors=True)

    def _response_under(
        self, changed: dict[int, Input], level: float | None, *, needs_errors: bool = False
    ) -> Response:
        """Check the level, and calibrate the posterior if the question needs it."""
        check_confidence_level(level)
        if needs_errors := needs_errors or level is not None:
            self._response.posterior.calibrate(self.n_jobs, verbose=self.verbose)
        return self._response.under(changed, warns=needs_errors)

    def _sensitivity(self, level: float | None, distributions: Distributions) -> Sensitivity:
        changed = changed_inputs(self._response, distributions)
        return Sensitivity(self._response_under(changed, level), changed)

    def _population(
        self, distributions: Distributions = None, correlation: Any = None
    ) -> Population:
        check_is_fitted(self)
        return Population.of(self._response, distributions, correlation)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_response")

    def __getstate__(self) -> dict[str, Any]:
        return to_saved(super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.__dict__ = from_saved(self.__dict__)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags


def unlearned_kernel(estimator: HDMRKernelSVR, X: ArrayLike, y: ArrayLike) -> HDMRKernel:
    """Return the estimator's kernel with every column listed. "auto" becomes a plain Gaussian."""
    data = read_training_data(clone(estimator), X, y, None)
    kernel = HDMRKernel() if isinstance(estimator.kernel, str) else estimator.kernel
    return resolve_kernel(kernel, estimator.max_order, data.inputs).to_kernel(data.layout.names)
