"""The errors of one fitted function. They are calibrated on first use, at no cost to `fit`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._anova import Surrogate
from ..._inputs import Input
from ..._runtime import blas_threads
from ..._solver import Loss
from ..._typing import Floats
from .._fitting import Settings
from .._posterior import KernelPosterior, Posterior
from ._calibration import Calibration, Sample, calibrate, held_out_errors


@dataclass
class ModeErrors:
    """What a fit leaves behind for its uncertainty. The last three are found when they are read."""

    surrogate: Surrogate
    mean: float
    loss: Loss
    settings: Settings
    inputs: list[Input]
    sample: Sample
    known_posterior: Posterior | None = None
    known_held_out: Floats | None = None
    known_calibration: Calibration | None = None

    def deviation(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return the standard deviation of a new observation, or of the component on `subset`."""
        sample, posterior = self.sample, self.posterior
        # Even a component that the fit dropped is known no better than a mean of all the rows.
        floor = posterior.noise * (sample["share"] / len(sample["y"]) if subset else 1)
        deviation = self.calibration["scale"] * np.sqrt(posterior.variance(X, subset) + floor)

        # An input that is averaged out leaves all of its effect unknown.
        unknown = np.isnan(X) & [not own.measure.missing for own in self.inputs]
        if not subset and unknown.any():
            sizes = self.surrogate.effect_sizes(sample["X"][:500])
            deviation = np.hypot(deviation, np.hypot.reduce(unknown * sizes, axis=1))
        return deviation

    @property
    def posterior(self) -> Posterior:
        """The Gaussian process that has the fit as its mean."""
        if self.known_posterior is None:
            X, y, weights = self.sample["X"], self.sample["y"], self.sample["weights"]
            if len(y) < 2:
                raise ValueError("Uncertainty needs at least two different rows. Fit on more.")
            ridge = self.loss.ridge(y - self.mean - self.surrogate.predict(X))
            with blas_threads(len(X)):
                own = KernelPosterior(
                    self.surrogate.kernel, X, weights, ridge, self.sample["share"]
                )
                # A model that is evaluated exactly has exact error bars too.
                if any(basis.n_cells for basis in self.surrogate.features.bases.values()):
                    own.tabulate()
            self.known_posterior = own
        return self.known_posterior

    @property
    def held_out(self) -> Floats:
        """The error at each row of the sample, were it unseen, and its expected variance."""
        if self.known_held_out is None:
            found = held_out_errors(self.sample, self.posterior, self.settings, self.inputs)
            self.known_held_out = found
        return self.known_held_out

    @property
    def calibration(self) -> Calibration:
        """The factors from the posterior's standard deviations to the units of the target."""
        if self.known_calibration is None:
            self.known_calibration = calibrate(self.held_out[0] / np.sqrt(self.held_out[1]))
        return self.known_calibration
