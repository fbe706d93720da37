"""Large tables are fitted on explicit features, at a cost linear in the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from .._anova import FeatureMap, FullKernel, Truncation
from .._arrays import Floats, standardisation
from .._inputs import Input, Measure, Rows, empirical_measure
from .._solver import landmark_candidates

# Up to this many rows, the kernel matrix is tuned and solved exactly, in O(n³) time.
MAX_KERNEL_ROWS = 1600
# A table of n rows gets 1,600 + n / 20 landmarks, or else 1.5 times as many products of
# eigenfunctions, which are cheaper.
_ROWS_PER_LANDMARK, _PRODUCTS_PER_LANDMARK = 20, 1.5
_MAX_LANDMARKS, _MAX_PRODUCTS = 3000, 4500
# The rows that are searched for ends and rare values, for each candidate landmark.
_ROWS_PER_CANDIDATE = 20
# The most features that are added for levels, and for the linear effects of a wide table.
_MAX_EXTRA_FEATURES = 2048
# A feature is left out if its prior variance is below this share of noise / n.
_FAINT = 0.02
# The number of products that are compared with landmarks, and the rows at which they are.
_TRIAL_SIZE, _TRIAL_ROWS = 700, 300


@dataclass
class LargeTable:
    """Rows with y standardised and weights of mean 1. Each `noise` is a variance on that scale."""

    X: Floats
    y: Floats
    weights: Floats
    measures: Sequence[Measure]
    """The distribution of the rows in each input, whatever was declared."""

    @classmethod
    def of(cls, rows: Rows, inputs: Sequence[Input]) -> LargeTable:
        centre, scale = standardisation(rows.y)
        pairs = zip(inputs, rows.X.T, strict=True)
        measures = [column.observed or empirical_measure(x, rows.weights) for column, x in pairs]
        return cls(rows.X, (rows.y - centre) / scale, rows.weights / rows.weights.mean(), measures)

    def precision(self, noise: float) -> DTypeLike:
        """Return single precision if its round-off is far below the error of the fit."""
        is_coarse = noise * min(self._n_landmarks / len(self.y), 0.01) > 1e-5
        return np.float32 if is_coarse else np.float64

    def truncation(self, kernel: FullKernel, noise: float, size: int) -> Truncation:
        """Return the strongest products: `size`, and one for each input and for each level."""
        n_levels = [
            len(self.measures[i].nodes) * kernel.inputs[i].has_levels for i in kernel.working
        ]
        extra = min(sum(n_levels) + len(kernel.working), _MAX_EXTRA_FEATURES)
        return Truncation(kernel, self.measures, size + extra, _FAINT * noise / len(self.y))

    def feature_map(self, kernel: FullKernel, noise: float) -> FeatureMap:
        """Return the features on which to solve: the strongest products, or landmarks."""
        truncation = self.truncation(kernel, noise, self.n_products)
        if not self.suits_landmarks(truncation, noise):
            return FeatureMap.of(truncation)
        return self.landmarks(truncation, noise, self._n_landmarks / self.n_products)

    def landmarks(self, truncation: Truncation, noise: float, share: float) -> FeatureMap:
        """Return the features in which `share` landmarks replace each product of an interaction."""
        count = int(share * np.sum(truncation.products.orders > 1)) + 1
        shuffled = np.random.default_rng(0).permutation(len(self.y))[: _ROWS_PER_CANDIDATE * count]
        candidates = self.X[landmark_candidates(self.X, shuffled, count)]
        return FeatureMap.of(truncation).with_landmarks(candidates, self.precision(noise))

    def suits_landmarks(self, truncation: Truncation, noise: float, odds: float = 1.0) -> bool:
        """Tell whether a few landmarks hold more of the kernel than `odds` times as many products.

        Products are best for independent inputs. With correlated ones, most lie off the data.
        """
        variances, is_main = truncation.variances, truncation.products.orders == 1
        if truncation.is_complete or is_main.all():
            return False
        strongest = np.flatnonzero(~is_main)[np.argsort(-variances[~is_main])[:_TRIAL_SIZE]]
        chosen = truncation.products.take(np.r_[np.flatnonzero(is_main), strongest])
        products = replace(FeatureMap.of(truncation), products=chosen)
        trials = (
            products,
            self.landmarks(truncation, noise, len(strongest) / odds / np.sum(~is_main)),
        )
        X = self.X[np.random.default_rng(1).permutation(len(self.y))[:_TRIAL_ROWS]]
        kept = [np.square(next(trial.blocks(X, float)).features).sum() for trial in trials]
        by_products, by_landmarks = truncation.kernel.diagonal(X).sum() + len(X) - np.array(kept)
        # Landmarks miss nothing at their own rows.
        return bool(by_landmarks * max(1 - self._n_landmarks / odds / len(self.y), 0) < by_products)

    @property
    def n_products(self) -> int:
        """The most products on which the table is solved."""
        return min(int(_PRODUCTS_PER_LANDMARK * self._n_landmarks), _MAX_PRODUCTS)

    @property
    def _n_landmarks(self) -> int:
        return min(MAX_KERNEL_ROWS + len(self.y) // _ROWS_PER_LANDMARK, _MAX_LANDMARKS)
