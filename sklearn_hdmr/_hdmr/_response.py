"""A fitted model, on encoded rows: y = link⁻¹(mixture of modes), with a last axis of outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypedDict

import numpy as np

from .._anova import Mixture
from .._arrays import Floats, Mask
from .._inputs import Input
from .._runtime import warn_caller
from ._link import inverse_link, log_smearing, typical_slopes
from ._modes import Modes
from ._reading import Layout, TrainingData
from ._uncertainty import ModePosterior, Posterior, Sample, kept_sample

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
    layout: Layout
    inputs: list[Input]
    target_names: list[str] | None
    """None for a y of one dimension."""
    known_posterior: Posterior | None
    """None for a model that was saved in format 1."""
    seen: list[Seen]
    crashed: Floats
    """The rows of X whose y was masked."""
    stated_noise: Floats
    """The standard deviation of each output's noise, or NaN where it was learned."""
    on_other_levels: Floats | None = None
    """The rows of X that `under` has left out of the sample."""
    _restricted: dict[tuple[bytes, bool], Response] = field(default_factory=dict, init=False)
    """The results of `under`, by their rows and by whether the posterior was calibrated."""

    @classmethod
    def of(cls, fitted: Modes, link: str, data: TrainingData, dependent: list[int]) -> Response:
        """Keep the parts of a fit that prediction and analysis need."""
        modes, loadings = fitted.modes, np.array([mode.loadings for mode in fitted.modes])
        intercepts = [mode.fit.svr.solution.intercept for mode in modes]
        offsets = fitted.centres + intercepts @ loadings
        offsets += log_smearing(fitted) if link == "log" else 0
        mixture = Mixture([mode.fit.svr.surrogate for mode in modes], loadings, offsets)
        pairs = zip(data.inputs, mixture.measures, strict=True)
        inputs = [replace(column, measure=measure, distribution=None) for column, measure in pairs]
        samples, targets = kept_sample(fitted)
        posteriors = []
        for mode, mean, sample in zip(modes, intercepts, samples, strict=True):
            svr, loss, settings = mode.fit.svr, mode.fit.loss, mode.settings.along(mode.direction)
            posteriors.append(
                ModePosterior(svr.surrogate, mean, loss, settings, inputs, sample, svr.process)
            )
        posterior = Posterior(posteriors, loadings, fitted.centres, targets)
        seen = list(map(partial(seen_values, link=link), fitted.rows.y.T, fitted.errors().T))
        layout, names = data.layout._replace(dependent=dependent), data.target_names
        return cls(mixture, link, layout, inputs, names, posterior, seen, data.crashed, data.noise)

    @property
    def names(self) -> list[str]:
        """The names of the inputs."""
        return self.layout.names

    @property
    def output_names(self) -> list[str]:
        """The names of the targets, also of a single one."""
        return self.target_names or [self.layout.target_name]

    @property
    def posterior(self) -> Posterior:
        """The posterior, from which all uncertainty is computed."""
        if self.known_posterior is None:
            raise ValueError(
                "This model was saved by release 0.1, which did not keep the training rows that "
                "this needs. Fit it again."
            )
        return self.known_posterior

    @property
    def sample(self) -> Sample:
        """Some or all of the training rows."""
        return self.posterior.modes[0].sample

    def under(self, changed: Mapping[int, Input], *, warns: bool) -> Response:
        """Return the model, validated only on the rows that match the inputs that are fixed.

        So once a column of fidelity is fixed, Q² and the error bars are those of its level.
        """
        if not (posterior := self.known_posterior):
            return self
        is_allowed = np.ones(len(posterior.targets), dtype=bool)
        for i, column in changed.items():
            if len(column.measure.nodes) == 1:
                is_allowed &= self.sample["X"][:, i] == column.measure.nodes[0]
        if warns and is_allowed.sum() == 1 and any(c.is_category for c in changed.values()):
            warn_caller(
                "One row alone is on the fixed level, so Q² and the error bars are those of all "
                "levels, and may flatter it. Add runs there."
            )
        if is_allowed.all() or is_allowed.sum() < 2:
            return self
        key = is_allowed.tobytes(), all(mode.held_out.size for mode in posterior.modes)
        if key not in self._restricted:
            self._restricted[key] = self._judged_by(is_allowed)
        return self._restricted[key]

    def _judged_by(self, is_allowed: Mask) -> Response:
        posterior = self.posterior
        modes = [mode.judged_by(is_allowed) for mode in posterior.modes]
        part = replace(posterior, modes=modes, targets=posterior.targets[is_allowed])
        ends = inverse_link(np.quantile(part.targets, [0, 1], axis=0), self.link)
        seen = [summary | {"ends": pair} for summary, pair in zip(self.seen, ends.T, strict=True)]
        others = self.sample["X"][~is_allowed]
        return replace(self, known_posterior=part, seen=seen, on_other_levels=others)

    def shaped(self, result: Floats) -> Any:
        """Drop the last axis of outputs if y had none."""
        return result if self.target_names else result[..., 0][()]

    def predict(self, X: Floats) -> Floats:
        """Return the mean of y at each row."""
        return inverse_link(self.mixture.predict(X), self.link)

    def with_deviation(
        self, X: Floats, subset: Sequence[int] = (), weights: Floats | None = None
    ) -> Floats:
        """Return y, or the component on `subset`, and its standard deviation, on a second axis."""
        values = self.mixture.component(subset).predict(X) if subset else self.predict(X)
        deviation = self.posterior.deviation(X, subset)
        if not subset:
            noise, factors = self.posterior.weighted_noise(X, weights)
            deviation = factors * np.hypot(deviation, noise)
        if self.link == "log" and not subset:
            deviation = values * np.sqrt(np.expm1(np.minimum(deviation**2, _MAX_LOG_VARIANCE)))
        return np.stack([values, deviation], axis=1)

    def covariance(self, X: Floats, weights: Floats | None = None) -> Floats:
        """Return the covariance of new observations at the rows, with a last axis of outputs."""
        covariance = self.posterior.covariance(X)
        noise, factors = self.posterior.weighted_noise(X, weights)
        covariance[np.diag_indices(len(X))] += noise**2
        covariance *= factors**2
        if self.link != "log":
            return covariance
        y = self.predict(X)
        return y * y[:, None] * np.expm1(np.minimum(covariance, _MAX_LOG_VARIANCE))

    def draws(self, X: Floats, count: int, rng: np.random.Generator, *, has_noise: bool) -> Floats:
        """Return values that y may have at the rows, of shape (n_rows, count, n_outputs)."""
        posterior, means = self.posterior, self.mixture.predict(X)
        noise, draws = has_noise * posterior.noise(X), np.empty((means.shape[1], len(X), count))
        if self.link == "log":
            # So that the mean of the draws is the prediction
            means -= np.minimum(posterior.deviation(X) ** 2 + noise**2, _MAX_LOG_VARIANCE) / 2
        for k, errors in enumerate(posterior.draws(X, count, rng)):
            errors += rng.normal(means[:, k, None], noise[:, k, None], errors.shape)
            draws[k] = inverse_link(errors, self.link)
        return np.moveaxis(draws, 0, -1)

    def noise(self) -> Floats:
        """Return the standard deviation of the noise in each output, as stated or as tuned."""
        if not (posterior := self.known_posterior):
            return self.stated_noise
        sizes = [
            mode.loss.expected_error(mode.sample["y"], mode.sample["weights"].mean())
            for mode in posterior.modes
        ]
        tuned = np.hypot.reduce([*(posterior.loadings.T * sizes).T, posterior.rest_size], axis=0)
        tuned *= typical_slopes(posterior.targets, self.link)
        return np.where(np.isnan(self.stated_noise), tuned, self.stated_noise)

    def gradient(self, X: Floats) -> Floats:
        """Return the derivative of y in each input at each row."""
        gradient = self.mixture.mixed(lambda mode: mode.gradient(X))
        return gradient * self.predict(X)[:, None] if self.link == "log" else gradient

    def shap_values(self, X: Floats) -> Floats:
        """Return each input's part at each row, with every component split evenly."""
        evenly = 1 / np.arange(1, self.mixture.n_orders + 1)
        return self.mixture.mixed(lambda f: f.effects(X, evenly[: len(f.kernel.order_weights)]))

    def held_out(self) -> tuple[Floats, Floats]:
        """Return y at the rows of the sample, and its prediction without each."""
        posterior = self.posterior
        means = np.array([mode.mean for mode in posterior.modes]) @ posterior.loadings
        smearing = self.mixture.offsets - (posterior.centres + means)
        predicted = posterior.targets - posterior.errors + smearing
        return inverse_link(posterior.targets, self.link), inverse_link(predicted, self.link)

    def held_out_in_order(self) -> tuple[Floats, Floats]:
        """Return `held_out` in the caller's order."""
        y, predicted = self.held_out()
        order = np.argsort(self.sample.get("origin", np.arange(len(y))), kind="stable")
        return y[order], predicted[order]

    def q2(self) -> Floats:
        """Return the R² of each output on held-out rows."""
        (y, predicted), weights = self.held_out(), self.sample["weights"]
        units = np.ptp(y, axis=0)
        errors = (y - predicted) / np.where(units, units, 1)
        y = (y - y[0]) / np.where(units, units, 1)
        variance = np.average((y - np.average(y, 0, weights)) ** 2, 0, weights)
        squared_error = np.average(errors**2, 0, weights)
        return 1 - np.divide(squared_error, variance, out=np.zeros_like(units), where=units > 0)

    def resolution(self) -> Floats:
        """Return the variation in each output that round-off alone can cause, in link(y)."""
        offsets = self.mixture.offsets
        targets = self.known_posterior.targets if self.known_posterior else offsets[None]
        # The median of the distinct values, so that neither ties nor a gross error set the scale.
        distances = [np.median(np.abs(np.unique(y))) for y in (targets - offsets).T]
        return _SOLVER_ERROR * np.array(distances) + _ROUND_OFF * np.abs(offsets)


class Seen(TypedDict):
    """What an output's training values say about a threshold. A plain dict, as it is saved."""

    ends: Floats
    """The least and the greatest value."""
    ties: Floats
    """The values that several rows share, such as a floor or a count, in ascending order."""
    cuts: Floats
    """For each tie, the highest prediction that still counts as that value."""


def seen_values(y: Floats, errors: Floats, link: str) -> Seen:
    """Summarise y, given with its held-out errors on the link's scale."""
    values, numbers, counts = np.unique(y, return_inverse=True, return_counts=True)
    unit = np.ptp(y) or 1.0
    sizes = unit * np.sqrt(np.bincount(numbers, (errors / unit) ** 2) / counts)
    ties = values[counts > 1]
    cuts = ties + np.minimum(3 * sizes[counts > 1], np.diff(ties, append=np.inf) / 2)
    ends, ties, cuts = (inverse_link(part, link) for part in (values[[0, -1]], ties, cuts))
    return Seen(ends=ends, ties=ties, cuts=cuts)


def is_beyond(seen: Seen, values: Floats) -> Mask:
    """Tell which values lie outside those that were seen, by more than round-off."""
    low, high = seen["ends"] + 1e-9 * np.abs(seen["ends"]) * [-1, 1]
    return np.asarray((values < low) | (values > high))


def past_ties(seen: Seen, thresholds: Floats) -> Floats:
    """Return the thresholds, with each that lies on a tie moved to its cut."""
    ties, cuts = np.r_[seen["ties"], np.inf], np.r_[seen["cuts"], np.inf]
    places = ties.searchsorted(thresholds * (1 - 1e-12 * np.sign(thresholds)))
    return np.where(np.isclose(ties[places], thresholds, 1e-12, 0), cuts[places], thresholds)
