"""The second of the two ways to compute: with explicit features, at a cost linear in the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from .._anova import FeatureMap, FullKernel, Truncation
from .._inputs import Input, Measure, Rows, empirical_measure
from .._solver import standardisation
from .._typing import Floats

# Up to this many rows, the kernel matrix is tuned and solved as it is. That costs their cube.
MAX_KERNEL_ROWS = 1600
# The most landmarks: one more for so many rows, up to a limit. Each costs about 1.4 products.
_ROWS_A_LANDMARK, _MAX_LANDMARKS, _PRODUCTS_A_LANDMARK = 20, 3000, 1.4
# The most features that are added for levels, and for the lines of a wide table.
_MAX_EXTRA = 2048
# A feature is left out if all the rows would fix its weight by less than this share.
_FAINT = 0.02
# The share of the landmarks on which they are compared with products, and the rows that it takes.
TRIAL_SHARE, _TRIAL_ROWS = 1 / 3, 300


@dataclass
class LargeTable:
    """Rows with y standardised and weights of mean 1. A `noise` is that of such a row."""

    X: Floats
    y: Floats
    weights: Floats
    measures: Sequence[Measure]
    """The distribution of the rows in each input, whatever was declared."""

    @classmethod
    def of(cls, rows: Rows, inputs: Sequence[Input]) -> "LargeTable":
        centre, scale = standardisation(rows.y)
        pairs = zip(inputs, rows.X.T, strict=True)
        measures = [own.observed or empirical_measure(x, rows.weights) for own, x in pairs]
        return cls(rows.X, (rows.y - centre) / scale, rows.weights / rows.weights.mean(), measures)

    def sample(self, n_rows: int) -> "LargeTable":
        """Return this many of the rows. A larger sample holds a smaller one."""
        if n_rows >= len(self.y):
            return self
        rows = np.random.default_rng(0).permutation(len(self.y))[:n_rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def precision(self, noise: float) -> DTypeLike:
        """Return single precision if its round-off is far below the error of the fit."""
        is_coarse = noise * min(self._n_landmarks / len(self.y), 0.01) > 1e-5
        return np.float32 if is_coarse else np.float64

    def truncation(self, kernel: FullKernel, noise: float, size: int) -> Truncation:
        """Return the strongest products: `size`, and one for each input and for each level."""
        n_levels = [
            len(self.measures[i].nodes) * kernel.inputs[i].has_levels for i in kernel.working
        ]
        extra = min(sum(n_levels) + len(kernel.working), _MAX_EXTRA)
        return Truncation(kernel, self.measures, size + extra, _FAINT * noise / len(self.y))

    def feature_map(self, kernel: FullKernel, noise: float, share: float = 1.0) -> FeatureMap:
        """Return all the products that the rows can show, or if those are too many, some features.

        These are landmarks if, at like cost, they miss under twice as much of the kernel as the
        strongest products do. Products get no such credit, as what they miss lies mostly off the rows.
        """
        truncation = self.truncation(kernel, noise, int(_PRODUCTS_A_LANDMARK * self._n_landmarks))
        products = FeatureMap.of(truncation)
        interactions = np.flatnonzero(products.products.orders > 1)
        if truncation.is_complete or not len(interactions):
            return products

        def with_landmarks(part: float) -> FeatureMap:
            count = int(part * len(interactions) / _PRODUCTS_A_LANDMARK) + 1
            return products.with_landmarks(self.sample(count).X, self.precision(noise))

        is_kept = products.products.orders == 1
        strongest = interactions[np.argsort(-truncation.variances[interactions])]
        is_kept[strongest[: int(TRIAL_SHARE * len(interactions))]] = True
        trials = (
            with_landmarks(TRIAL_SHARE),
            replace(products, products=products.products.take(is_kept)),
        )
        X = self.X[np.random.default_rng(1).permutation(len(self.y))[:_TRIAL_ROWS]]
        missed = [
            kernel.diagonal(X).sum() - np.square(next(trial.blocks(X, float)).features[:-1]).sum()
            for trial in trials
        ]
        if missed[0] >= 2 * missed[1]:
            return products
        return trials[0] if share == TRIAL_SHARE else with_landmarks(share)

    @property
    def _n_landmarks(self) -> int:
        return min(MAX_KERNEL_ROWS + len(self.y) // _ROWS_A_LANDMARK, _MAX_LANDMARKS)
