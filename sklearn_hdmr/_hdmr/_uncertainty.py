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
from ._calibration import Sample, held_out_errors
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

    @abstractmethod
    def _settings(self) -> Settings:
        """Return the checked parameters."""

    def _deviation(self, X: Floats, subset: Sequence[int] | None = None) -> Floats:
        """Return the standard deviation of a new observation, or of the component on `subset`."""
        posterior = self._calibrated()[1]
        noise = posterior.noise if subset is None else 0
        return posterior.scale * np.sqrt(posterior.variance(X, subset) + noise)

    def _with_intervals(
        self, indices: SobolIndices, deviation: float, level: float
    ) -> SobolIndices:
        """Add intervals and Q² to the indices of this model, whose standard deviation is given."""
        sample, posterior = self._calibrated()
        coef, scale = self.dual_coef_[0] / deviation, posterior.scale / deviation
        n_rows = len(sample["y"]) / sample["share"]
        with blas_threads(len(sample["y"])):
            first, total = index_intervals(
                indices, self._basis, coef, posterior, scale, n_rows, level
            )
        if (q2 := _q2(sample)) < _POOR_Q2:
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

    def _calibrated(self) -> tuple[Sample, Posterior]:
        if (sample := self._sample) is None:
            raise ValueError(
                "This model was saved by release 0.1, which did not keep the rows that "
                "uncertainty needs. Fit it again."
            )
        if len(sample["y"]) < 2:
            raise ValueError("Uncertainty needs at least two different rows. Fit on more.")
        if sample["errors"] is None:
            sample["errors"] = held_out_errors(self._settings(), self._inputs(sample), sample)
        if self._posterior is None:
            fitted = self.mean_ + self._basis.predict(sample["X"], self.dual_coef_[0])
            ridge = equivalent_ridge(sample["y"] - fitted, self.epsilon_) / self.C_
            with blas_threads(len(fitted)):
                self._posterior = Posterior(self._basis, sample, ridge)
        return sample, self._posterior

    def _inputs(self, sample: Sample) -> list[Input]:
        described = self._columns, sample["X"].T, self._basis.inputs, self._declared
        return [
            Input(name, column["kind"] == "category", len(np.unique(x)) == 1, own.measure, declared)
            for name, column, x, own, declared in zip(feature_names(self), *described, strict=True)
        ]


def _q2(sample: Sample) -> float:
    """Return the R² of the held-out predictions."""
    assert sample["errors"] is not None
    tried = ~np.isnan(sample["errors"])
    y, weights, unit = sample["y"], sample["weights"], np.ptp(sample["y"]) or 1.0
    spread = np.average(((y - np.average(y, weights=weights)) / unit) ** 2, weights=weights)
    missed = np.average((sample["errors"][tried] / unit) ** 2, weights=weights[tried])
    return float(1 - missed / spread) if spread else 0.0
