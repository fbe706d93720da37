"""The part of HDMRKernelSVR that says how sure it is."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._runtime import blas_threads
from .._solver import equivalent_ridge
from .._table import Column, feature_names
from .._typing import Floats
from ..kernels._basis import Basis
from ._calibration import Calibration, Sample, calibrate
from ._distributions import Input
from ._fitting import Settings
from ._indices import SobolIndices
from ._intervals import index_intervals
from ._posterior import Posterior

_POOR_Q2 = 0.7


class UncertaintyMixin(ABC):
    """Calibrates on first use, so that a plain fit does not pay for it."""

    C_: float
    epsilon_: float
    mean_: float
    dual_coef_: Floats
    _basis: Basis
    _columns: list[Column]
    _declared: list[bool]
    _sample: Sample | None
    _posterior: Posterior | None
    _calibration: Calibration | None

    @abstractmethod
    def _settings(self) -> Settings:
        """Return the checked parameters."""

    def _deviation(self, X: Floats, subset: Sequence[int] | None = None) -> Floats:
        """Return the standard deviation of a new observation, or of the component on `subset`."""
        _, posterior, calibration = self._calibrated()
        noise = posterior.noise if subset is None else 0
        return calibration["scale"] * np.sqrt(posterior.variance(X, subset) + noise)

    def _with_intervals(
        self, indices: SobolIndices, deviation: float, level: float
    ) -> SobolIndices:
        """Add intervals and Q² to the indices of this model, whose standard deviation is given."""
        sample, posterior, calibration = self._calibrated()
        coef, scale = self.dual_coef_[0] / deviation, calibration["scale"] / deviation
        n_rows = len(sample["y"]) / sample["share"]
        with blas_threads(len(sample["y"])):
            first, total = index_intervals(
                indices, self._basis, coef, posterior, scale, n_rows, level
            )
        if (q2 := calibration["q2"]) < _POOR_Q2:
            warnings.warn(
                f"The model predicts little of the variance of y on held-out rows (Q² = {q2:.2f}), "
                "and the indices describe that part alone. Unless the rest is noise, they mean "
                "little: add rows, or look for a missing input.",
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
            ridge = equivalent_ridge(sample["y"] - fitted, self.epsilon_) / self.C_
            with blas_threads(len(X)):
                self._posterior = Posterior(self._basis, X, weights, ridge, share)
        if self._calibration is None:
            inputs = self._inputs(sample)
            self._calibration = calibrate(sample, self._posterior, self._settings(), inputs)
        return sample, self._posterior, self._calibration

    def _inputs(self, sample: Sample) -> list[Input]:
        described = self._columns, sample["X"].T, self._basis.inputs, self._declared
        return [
            Input(name, column["kind"] == "category", len(np.unique(x)) == 1, own.measure, declared)
            for name, column, x, own, declared in zip(feature_names(self), *described, strict=True)
        ]
