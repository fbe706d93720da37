"""The error bars of a fitted model. They are calibrated on first use, at no cost to `fit`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._anova import Surrogate
from ..._inputs import Input
from ..._runtime import blas_threads
from ..._solver import Loss
from ..._typing import Floats
from .._analysis import SobolIndices
from .._fitting import Settings
from .._posterior import KernelPosterior, Posterior
from ._calibration import Calibration, Sample, calibrate
from ._intervals import index_intervals

_POOR_Q2 = 0.7


@dataclass
class ErrorBars:
    """What a fit leaves behind for its uncertainty."""

    surrogate: Surrogate
    mean: float
    loss: Loss
    settings: Settings
    inputs: list[Input]
    sample: Sample | None
    """Format 1 has none."""
    posterior: Posterior | None = None
    calibration: Calibration | None = None

    def deviation(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return the standard deviation of a new observation, or of the component on `subset`."""
        sample, posterior, calibration = self._calibrated()
        # Even a component that the fit dropped is known no better than a mean of all the rows.
        floor = posterior.noise * (sample["share"] / len(sample["y"]) if subset else 1)
        deviation = calibration["scale"] * np.sqrt(posterior.variance(X, subset) + floor)

        # An input that is averaged out leaves all of its effect unknown.
        unknown = np.isnan(X) & [not own.measure.missing for own in self.inputs]
        if not subset and unknown.any():
            sizes = self.surrogate.effect_sizes(sample["X"][:500])
            deviation = np.hypot(deviation, np.hypot.reduce(unknown * sizes, axis=1))
        return deviation

    def with_intervals(self, indices: SobolIndices, deviation: float, level: float) -> SobolIndices:
        """Add intervals and Q² to the indices of the model, whose standard deviation is given."""
        sample, posterior, calibration = self._calibrated()
        scale = calibration.get("index_scale", calibration["scale"]) / deviation
        n_rows, weights = len(sample["y"]) / sample["share"], sample["weights"]
        # The posterior takes weights for precisions. If they are not, fewer rows count in effect.
        scale *= float(np.sqrt(np.mean((weights / weights.mean()) ** 2)))
        with blas_threads(len(sample["y"])):
            first, total = index_intervals(
                indices, self.surrogate, deviation, posterior, scale, n_rows, level
            )
        if (q2 := calibration["q2"]) < _POOR_Q2:
            warnings.warn(
                f"The model predicts little of the variance of y on held-out rows (Q² = {q2:.2f}), "
                "and the indices describe that part alone. Unless the rest is noise, they mean "
                "little: add rows, or look for a missing input or gross outliers in y.",
                UserWarning,
                stacklevel=3,
            )
        return replace(
            indices,
            confidence_level=level,
            first_order_interval=first,
            total_order_interval=total,
            q2=q2,
        )

    def _calibrated(self) -> tuple[Sample, Posterior, Calibration]:
        if (sample := self.sample) is None:
            raise ValueError(
                "This model was saved by release 0.1, which did not keep the rows that "
                "uncertainty needs. Fit it again."
            )
        if len(sample["y"]) < 2:
            raise ValueError("Uncertainty needs at least two different rows. Fit on more.")
        if self.posterior is None:
            self.posterior = self._kernel_posterior(sample)
        if self.calibration is None:
            self.calibration = calibrate(sample, self.posterior, self.settings, self.inputs)
        return sample, self.posterior, self.calibration

    def _kernel_posterior(self, sample: Sample) -> KernelPosterior:
        X, weights, share = sample["X"], sample["weights"], sample["share"]
        ridge = self.loss.ridge(sample["y"] - self.mean - self.surrogate.predict(X))
        with blas_threads(len(X)):
            posterior = KernelPosterior(self.surrogate.kernel, X, weights, ridge, share)
            # A model that is evaluated exactly has exact error bars too.
            if any(basis.n_cells for basis in self.surrogate.features.bases.values()):
                posterior.tabulate()
        return posterior
