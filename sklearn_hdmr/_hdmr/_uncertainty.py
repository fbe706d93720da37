"""The part of HDMRKernelSVR that says how sure it is."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime import blas_threads
from .._solver import Loss
from .._table import Column, feature_names
from .._typing import Floats
from ..kernels import HDMRKernel
from ..kernels._basis import Basis
from ._calibration import Calibration, Sample, calibrate
from ._distributions import Input
from ._fitting import Settings
from ._indices import SobolIndices
from ._intervals import index_intervals
from ._posterior import Posterior

_POOR_Q2 = 0.7


class UncertaintyMixin:
    """Calibrates on first use, so that a plain fit does not pay for it."""

    _kernel: HDMRKernel
    C_: float
    epsilon_: float
    mean_: float
    dual_coef_: Floats
    _basis: Basis
    _columns: list[Column]
    _declared: list[bool]
    _settings: dict[str, Any]
    _sample: Sample | None
    _posterior: Posterior | None
    _calibration: Calibration | None

    def _deviation(self, X: Floats, subset: Sequence[int] | None = None) -> Floats:
        """Return the standard deviation of a new observation, or of the component on `subset`."""
        sample, posterior, calibration = self._calibrated()
        # Even a component that the fit dropped is known no better than a mean of all the rows.
        floor = posterior.noise * (1 if subset is None else sample["share"] / len(sample["y"]))
        deviation = calibration["scale"] * np.sqrt(posterior.variance(X, subset) + floor)

        # An input that is averaged out leaves all of its effect unknown.
        unknown = np.isnan(X) & [not own.measure.missing for own in self._basis.inputs]
        if subset is None and unknown.any():
            sizes = self._basis.effect_sizes(sample["X"][:500], self.dual_coef_[0])
            deviation = np.hypot(deviation, np.hypot.reduce(unknown * sizes, axis=1))
        return deviation

    def _with_intervals(
        self, indices: SobolIndices, deviation: float, level: float
    ) -> SobolIndices:
        """Add intervals and Q² to the indices of this model, whose standard deviation is given."""
        sample, posterior, calibration = self._calibrated()
        coef = self.dual_coef_[0] / deviation
        scale = calibration.get("index_scale", calibration["scale"]) / deviation
        n_rows, weights = len(sample["y"]) / sample["share"], sample["weights"]
        # The posterior takes weights for precisions. If they are not, fewer rows count in effect.
        scale *= float(np.sqrt(np.mean((weights / weights.mean()) ** 2)))
        with blas_threads(len(sample["y"])):
            first, total = index_intervals(
                indices, self._basis, coef, posterior, scale, n_rows, level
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
        if (sample := self._sample) is None:
            raise ValueError(
                "This model was saved by release 0.1, which did not keep the rows that "
                "uncertainty needs. Fit it again."
            )
        if len(sample["y"]) < 2:
            raise ValueError("Uncertainty needs at least two different rows. Fit on more.")
        if self._posterior is None:
            X, weights, share = sample["X"], sample["weights"], sample["share"]
            fitted = self.mean_ + self._basis.predict(X, self.dual_coef_[0])
            loss = Loss(self.C_, self.epsilon_, self._kernel.noise or 0.0)
            ridge = loss.ridge(sample["y"] - fitted)
            with blas_threads(len(X)):
                self._posterior = Posterior(self._basis, X, weights, ridge, share)
        if self._calibration is None:
            settings, inputs = Settings(**self._settings), self._inputs(sample)
            self._calibration = calibrate(sample, self._posterior, settings, inputs)
        return sample, self._posterior, self._calibration

    def _inputs(self, sample: Sample) -> list[Input]:
        described = self._columns, sample["X"].T, self._basis.inputs, self._declared
        inputs = []
        for name, column, x, own, declared in zip(feature_names(self), *described, strict=True):
            is_category, is_constant = column["kind"] == "category", len(np.unique(x)) == 1
            whole = Input(name, is_category, is_constant, own.measure, declared)
            inputs.append(whole.with_observations(x, sample["weights"]))
        return inputs
