"""Shares of a fitted model's variance, by the names of its inputs."""

from collections.abc import Mapping

import numpy as np

from ..._anova import Surrogate, Variances
from ..._runtime import blas_threads
from ._indices import GroupIndex, SobolIndices


class Sensitivity:
    """A model whose standard deviation is no more than `resolution` is refused as constant."""

    def __init__(self, surrogate: Surrogate, names: list[str], resolution: float) -> None:
        # In a unit of the size of y, since the square of an extreme y would overflow.
        unit = 1e6 * resolution or 1.0
        with blas_threads():
            self._variances, self._names = Variances(surrogate, unit), names
        self.deviation = unit * self._variances.total**0.5
        if not self.deviation > resolution:
            raise ValueError(
                "The model is constant, so there is no variance to share out. "
                "Check that X varies, that y varies by more than epsilon, and that max_order is "
                "high enough for y."
            )

    def indices(self, dependent: list[int]) -> SobolIndices:
        """Return the indices of single inputs and pairs. `dependent` lists inputs to point out."""
        variances, total = self._variances, self._variances.total
        return SobolIndices(
            first_order=variances.main / total,
            total_order=np.minimum(variances.by_order.sum(axis=0) / total, 1),
            second_order=variances.pairs / total,
            shapley=variances.shapley() / total,
            variance=self.deviation * self.deviation,
            feature_names=self._names,
            dependent_features=[self._names[position] for position in dependent],
        )

    def of_groups(self, groups: Mapping[str, list[int]]) -> dict[str, GroupIndex]:
        """Return the closed and the total index of each group."""
        variances, indices = self._variances, {}
        with blas_threads():
            for label, inside in groups.items():
                outside = [i for i in range(len(self._names)) if i not in inside]
                closed = min(1.0, variances.closed(inside) / variances.total)
                total = 1 - variances.closed(outside) / variances.total
                indices[label] = GroupIndex(closed, max(closed, total))
        return indices

    def largest(self, count: int) -> dict[tuple[str, ...], float]:
        """Return the largest components whose share is above 1e-6."""
        total = self._variances.total
        with blas_threads():
            ranked = self._variances.largest(count, 1e-6 * total)
        return {tuple(self._names[i] for i in own): share / total for own, share in ranked}
