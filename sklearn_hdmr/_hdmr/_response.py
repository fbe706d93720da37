"""A fitted model, on encoded rows: y = link⁻¹(mixture of modes), with a last axis of outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._anova import Mixture
from .._inputs import Input
from .._typing import Floats
from ._link import inverse_link, log_smearing
from ._modes import Modes
from ._uncertainty import ErrorBars, ModeErrors, Sample, kept_sample

# Where the optimum is a constant, the solver's answer varies by less than this share of y.
_SOLVER_ERROR = 1e-6
# The round-off in a sum of terms, as a share of that sum.
_ROUND_OFF = 1e-14
# The most variance of log y that is turned into a deviation of y, which would otherwise overflow.
_MAX_LOG_VARIANCE = 100


@dataclass
class Response:
    """What every method of a fitted estimator works from."""

    mixture: Mixture
    link: str
    inputs: list[Input]
    target_names: list[str] | None
    """None for a y of one dimension."""
    known_bars: ErrorBars | None
    """Format 1 has none."""

    @classmethod
    def of(
        cls, fitted: Modes, link: str, inputs: list[Input], target_names: list[str] | None
    ) -> Response:
        """Keep what later questions need of a fit."""
        modes, loadings = fitted.modes, np.array([mode.loadings for mode in fitted.modes])
        intercepts = [mode.fit.svr.solution.intercept for mode in modes]
        offsets = fitted.centres + intercepts @ loadings
        offsets += log_smearing(fitted) if link == "log" else 0
        mixture = Mixture([mode.fit.svr.surrogate for mode in modes], loadings, offsets)
        pairs = zip(inputs, mixture.measures, strict=True)
        inputs = [replace(own, measure=measure, distribution=None) for own, measure in pairs]
        samples, targets = kept_sample(fitted)
        errors = [
            ModeErrors(fit.svr.surrogate, mean, fit.loss, settings, inputs, own, fit.svr.posterior)
            for (fit, settings, *_), mean, own in zip(modes, intercepts, samples, strict=True)
        ]
        bars = ErrorBars(errors, loadings, fitted.centres, targets)
        return cls(mixture, link, inputs, target_names, bars)

    @property
    def names(self) -> list[str]:
        """Those of the inputs."""
        return [own.name for own in self.inputs]

    @property
    def bars(self) -> ErrorBars:
        """The uncertainty."""
        if self.known_bars is None:
            raise ValueError(
                "This model was saved by release 0.1, which did not keep the training rows that "
                "this needs. Fit it again."
            )
        return self.known_bars

    @property
    def sample(self) -> Sample:
        """Some or all of the training rows."""
        return self.bars.modes[0].sample

    def shaped(self, result: Floats) -> Any:
        """Drop the last axis of outputs if y had none."""
        return result if self.target_names else result[..., 0][()]

    def predict(self, X: Floats) -> Floats:
        """Return the mean of y at each row."""
        return inverse_link(self.mixture.predict(X), self.link)

    def with_deviation(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return y, or the component on `subset`, and its standard deviation, on a second axis."""
        values = self.mixture.component(subset).predict(X) if subset else self.predict(X)
        deviation = self.bars.deviation(X, subset)
        if self.link == "log" and not subset:
            deviation = values * np.sqrt(np.expm1(np.minimum(deviation**2, _MAX_LOG_VARIANCE)))
        return np.stack([values, deviation], axis=1)

    def gradient(self, X: Floats) -> Floats:
        """Return the derivative of y in each input at each row."""
        gradient = self.mixture.mixed(lambda mode: mode.gradient(X))
        return gradient * self.predict(X)[:, None] if self.link == "log" else gradient

    def shap_values(self, X: Floats) -> Floats:
        """Return each input's part at each row, with every component split evenly."""
        evenly = 1 / np.arange(1, self.mixture.n_orders + 1)
        return self.mixture.mixed(lambda f: f.effects(X, evenly[: len(f.kernel.order_weights)]))

    def held_out(self) -> tuple[Floats, Floats]:
        """Return y at the rows of the sample, and its prediction without each, or else NaN."""
        bars = self.bars
        means = np.array([mode.mean for mode in bars.modes]) @ bars.loadings
        smearing = self.mixture.offsets - (bars.centres + means)
        predicted = bars.targets - bars.errors + smearing
        return inverse_link(bars.targets, self.link), inverse_link(predicted, self.link)

    def held_out_in_order(self) -> tuple[Floats, Floats]:
        """Return `held_out` at the rows that have a prediction, in the caller's order."""
        y, predicted = self.held_out()
        order = np.argsort(self.sample.get("origin", np.arange(len(y))), kind="stable")
        order = order[~np.isnan(predicted[order, 0])]
        return y[order], predicted[order]

    def q2(self) -> Floats:
        """Return the R² of each output on held-out rows."""
        (y, predicted), weights = self.held_out(), self.sample["weights"]
        units, tried = np.ptp(y, axis=0), ~np.isnan(predicted[:, 0])
        errors = (y - predicted)[tried] / np.where(units, units, 1)
        y = (y - y[0]) / np.where(units, units, 1)
        variance = np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)
        missed = np.average(errors**2, 0, weights[tried])
        return 1 - np.divide(missed, variance, out=np.zeros_like(units), where=units > 0)

    def resolution(self) -> Floats:
        """Return the variation in each output that round-off alone can cause, on its link."""
        offsets = self.mixture.offsets
        targets = self.known_bars.targets if self.known_bars else offsets[None]
        # The median of the distinct values, so that neither ties nor a gross error set the scale.
        distances = [np.median(np.abs(np.unique(own))) for own in (targets - offsets).T]
        return _SOLVER_ERROR * np.array(distances) + _ROUND_OFF * np.abs(offsets)
