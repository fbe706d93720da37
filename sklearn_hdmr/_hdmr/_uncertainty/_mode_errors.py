"""The errors of one fitted function. They are calibrated on first use, at no cost to `fit`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..._anova import EFFECT_ROWS, Surrogate
from ..._inputs import Input
from ..._runtime import blas_threads
from ..._solver import Loss
from ..._typing import Floats
from .._fitting import Settings
from .._noise import PREDICTION, Line, noise_factors
from .._posterior import KernelPosterior, Posterior
from ._calibration import (
    Calibration,
    Sample,
    calibrate,
    fit_weights,
    held_out_errors,
    with_noise_shape,
)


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
        scale = self.calibration["scale"] if subset else self.scales(X)
        deviation = scale * np.sqrt(posterior.variance(X, subset) + floor)

        # An input that is averaged out leaves all of its effect unknown.
        unknown = np.isnan(X) & [not own.measure.missing for own in self.inputs]
        if not subset and unknown.any():
            sizes = self.surrogate.effect_sizes(sample["X"][:EFFECT_ROWS])
            deviation = np.hypot(deviation, np.hypot.reduce(unknown * sizes, axis=1))
        return deviation

    def scales(self, X: Floats) -> Floats:
        """Return the factor from the posterior to a new observation, at each row."""
        shape = [Line(*line) for line in self.calibration.get("shape", ())]
        has_level = any(line.column == PREDICTION for line in shape)
        predicted = self.mean + self.surrogate.predict(X) if has_level else np.empty(0)
        return self.calibration["scale"] * noise_factors(shape, X, predicted)

    @property
    def posterior(self) -> Posterior:
        """The Gaussian process that has the fit as its mean."""
        if self.known_posterior is None:
            X, y, weights = self.sample["X"], self.sample["y"], fit_weights(self.sample)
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
            (errors, variances), X = self.held_out, self.sample["X"]
            # The variances hold a typical noise. The posterior is judged with each row's own.
            noise, precisions = self.posterior.noise, self.sample.get("precisions", np.ones(1))
            ratios = 1 + np.minimum(noise / variances, 1) * (precisions.mean() / precisions - 1)
            found = calibrate((scores := errors / np.sqrt(variances)) / np.sqrt(ratios))
            # Where most of the error is not noise, the posterior already says where it is large.
            if "precisions" in self.sample or 2 * noise > np.nanmedian(variances):
                predicted = self.mean + self.surrogate.predict(X)
                found = with_noise_shape(found, self.inputs, X, predicted, scores)
            self.known_calibration = found
        return self.known_calibration
