"""The methods that explain a fitted HDMRKernelSVR."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._runtime import blas_threads
from .._table import feature_names
from .._typing import Floats
from .._validation import check_number, column_position
from ._dependence import CovarianceShare, covariance_shares
from ._indices import GroupIndex, SobolIndices
from ._uncertainty import UncertaintyMixin
from ._variance import Variances

# Where the optimum is a constant, the solver's answer varies by less than this share of y.
_SOLVER_ERROR = 1e-6


class ExplanationsMixin(UncertaintyMixin, ABC):
    """Components, indices and attributions, all exact for the fitted model."""

    _dependent: list[int]

    @abstractmethod
    def _by_blocks(self, X: ArrayLike, function: Callable[[Floats], Floats]) -> Floats:
        """Check that the model is fitted, and apply the function to X as floats."""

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
        subset, coef = self._positions(features), self.dual_coef_[0]
        values = self._by_blocks(X, lambda rows: self._basis.predict(rows, coef, subset))
        if return_std:
            return values, self._by_blocks(X, lambda rows: self._deviation(rows, subset))
        return values

    def shap_values(self, X: ArrayLike) -> Floats:
        """Return exact Shapley values, under the model's independent input distributions.

        The cost is a few times that of `predict`, whatever the number of inputs.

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
        evenly = 1 / np.arange(1, len(self._basis.order_weights) + 1)
        return self._by_blocks(
            X, lambda rows: self._basis.effects(rows, self.dual_coef_[0], evenly)
        )

    def sobol_indices(self, confidence_level: float | None = None) -> SobolIndices:
        """Share out the model's variance among its inputs, by integration.

        The inputs are taken as independent, each with its declared or empirical distribution.
        Noise in y is not part of the variance.

        Parameters
        ----------
        confidence_level : float, default=None
            Add intervals at this level, such as 0.95, and the out-of-sample Q². The first such
            call cross-validates the whole fit, which takes about five times as long as `fit`.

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
        with blas_threads():
            variances = self._variances()
        total, names = variances.total, feature_names(self)
        indices = SobolIndices(
            first_order=variances.main / total,
            total_order=np.minimum(variances.by_order.sum(axis=0) / total, 1),
            second_order=variances.pairs / total,
            shapley=variances.shapley() / total,
            variance=total * variances.unit * variances.unit,
            feature_names=names,
            dependent_features=[names[position] for position in self._dependent],
        )
        if confidence_level is None:
            return indices
        return self._with_intervals(indices, total**0.5 * variances.unit, confidence_level)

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
        with blas_threads():
            variances, indices = self._variances(), {}
            for label, features in groups.items():
                inside = self._positions(features)
                outside = [i for i in range(len(variances.main)) if i not in inside]
                closed = min(1.0, variances.closed(inside) / variances.total)
                total = 1 - variances.closed(outside) / variances.total
                indices[label] = GroupIndex(closed, max(closed, total))
        return indices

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
        with blas_threads():
            variances = self._variances()
            ranked = variances.largest(n_components, 1e-6 * variances.total)
        names = feature_names(self)
        return {tuple(names[i] for i in own): share / variances.total for own, share in ranked}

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
        encoded, names = self._encode(X), feature_names(self)
        basis, coef = self._basis, self.dual_coef_[0]
        subsets = [*combinations(range(len(names)), 1), *combinations(basis.working, 2)]
        components = (
            (tuple(names[i] for i in s), basis.predict(encoded, coef, s)) for s in subsets
        )
        return covariance_shares(components, basis.predict(encoded, coef), self._resolution())

    def _encode(self, X: ArrayLike) -> Floats:
        return self._by_blocks(X, lambda rows: rows)

    def _variances(self) -> Variances:
        check_is_fitted(self)
        return Variances(self._basis, self.dual_coef_[0], self._resolution())

    def _resolution(self) -> float:
        """Return the variation in the model that round-off alone can cause, in the units of y."""
        # The median of the distinct values, so that neither ties nor a gross error set the scale.
        values = np.unique(self._sample["y"]) if self._sample else np.array([self.mean_])
        return _SOLVER_ERROR * float(np.median(np.abs(values - self.mean_))) + 1e-14 * abs(
            self.mean_
        )

    def _positions(self, features: int | str | Sequence[int | str]) -> list[int]:
        keys = [features] if isinstance(features, str | int | np.integer) else list(features)
        positions = sorted({column_position(key, feature_names(self), "features") for key in keys})
        if not positions or len(positions) < len(keys):
            raise ValueError(
                f"features must list one or more different columns; got {features!r}. "
                "The constant component is mean_."
            )
        return positions
