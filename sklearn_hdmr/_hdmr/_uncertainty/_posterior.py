"""The posterior of all outputs, on the link's scale, from which every error bar follows.

The modes' errors are taken as independent. They are not quite, so each output that mixes them has
a separate factor, from that output's held-out errors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from ..._arrays import TINY, Floats
from ..._runtime import Progress
from ._calibration import conformal_scale, folds_of, held_out_errors
from ._mode import ModePosterior

# Of Student's t. The process takes its kernel as known, so the size of its error is uncertain.
_DEGREES_OF_FREEDOM = 5
# A floor on the share of the held-out variance that is the model's error and not noise
_MIN_MODEL_SHARE = 0.1
_N_ALTERNATIVES = 400


@dataclass
class Posterior:
    """The targets are approximately `centres` + the modes' targets @ `loadings`."""

    modes: list[ModePosterior]
    loadings: Floats
    centres: Floats
    targets: Floats
    """At the rows of the modes' sample, of shape (n_rows, n_outputs)."""

    def calibrate(self, n_jobs: int | None, *, verbose: bool) -> None:
        """Cross-validate the modes, unless that has been done. All else needs this first."""
        if not (modes := [mode for mode in self.modes if not mode.held_out.size]):
            return
        folds = [folds_of(m.sample, m.process, m.settings, m.inputs) for m in modes]
        with Progress(1, verbose, n_jobs) as progress:
            found = progress.map("folds", [fold for refits in folds for fold in refits])
        for mode, refits in zip(modes, folds, strict=True):
            results, found = found[: len(refits)], found[len(refits) :]
            mode.calibrate(held_out_errors(mode.sample, mode.process, results))

    def deviation(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return the standard deviation of the function, or of its component on `subset`."""
        return self._factors * self._pooled([mode.deviation(X, subset) for mode in self.modes])

    def noise(self, X: Floats) -> Floats:
        """Return the standard deviation of an observation about the function."""
        noise = self._pooled([mode.noise(X) for mode in self.modes])
        return self._factors * np.hypot(noise, self.rest_size)

    def weighted_noise(self, X: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
        """Return the `noise` of rows with these weights, and a factor on all their deviations.

        Without weights a band must hold light and heavy rows alike. The factor undoes that.
        """
        if weights is None:
            return self.noise(X), np.ones(len(self.centres))
        sample, is_stated = self.modes[0].sample, self.modes[0].settings.noise is not None
        # A stated noise is that of the median weight, and a process's is that of the mean.
        typical = (np.median if is_stated else np.mean)(sample["weights"])
        expected = np.maximum(self._factors * self._expected, TINY)
        shares = np.minimum(self.noise(sample["X"]) / expected, 1) ** 2
        scores = self.scores / np.sqrt(1 + shares * (typical / sample["weights"][:, None] - 1))
        new, old = (np.array([*map(conformal_scale, table.T)]) for table in (scores, self.scores))
        factors = np.divide(new, old, out=np.ones_like(old), where=(old > 0) & (not is_stated))
        return self.noise(X) * np.sqrt(typical / weights)[:, None], factors

    def covariance(self, X: Floats) -> Floats:
        """Return the covariance of the function between the rows, with a last axis of outputs."""
        covariance = np.zeros((len(X), len(X), len(self.centres)))
        for mode, loadings in zip(self.modes, self._factors * self.loadings, strict=True):
            of_mode = mode.covariance(X)
            for output in np.flatnonzero(loadings):
                covariance[..., output] += loadings[output] ** 2 * of_mode
        return covariance

    def draws(self, X: Floats, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield for each output `count` draws of the error of its function, as columns."""
        return self._mixed([mode.draws(X, np.ones(count), rng) for mode in self.modes])

    def alternatives(self, X: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield error draws for averages over the inputs, which rare large errors affect too.

        So the draws are scaled to the mean squared error, not to a band, by an uncertain factor.
        """
        levels = (np.arange(_N_ALTERNATIVES) + 0.5) / _N_ALTERNATIVES
        weights = self.modes[0].sample["weights"]
        # The process takes weights for precisions. If they are not, the effective n is smaller.
        unevenness = np.mean((weights / weights.mean()) ** 2)
        draws = []
        for mode in self.modes:
            # Only the part of the error that is not noise has an uncertain size.
            model_share = 1 - mode.process.noise / np.mean(mode.held_out[1])
            freedom = _DEGREES_OF_FREEDOM / max(model_share, _MIN_MODEL_SHARE)
            sizes = np.sqrt(unevenness * freedom / stats.chi2.ppf(levels, freedom))
            draws.append(mode.draws(X, sizes * mode.mean_scale, rng))
        return (np.c_[errors, -errors] for errors in self._mixed(draws))

    @property
    def errors(self) -> Floats:
        """The held-out error in each output at each row of the sample."""
        return self._rest + np.transpose([mode.held_out[0] for mode in self.modes]) @ self.loadings

    @property
    def n_rows(self) -> float:
        """About the number of training rows."""
        return len(self.targets) / self.modes[0].sample["share"]

    @cached_property
    def rest_size(self) -> Floats:
        """The RMS of the part of each output that the modes do not represent."""
        return np.hypot.reduce(self._rest, axis=0, initial=0) / np.sqrt(len(self.targets))

    @cached_property
    def _rest(self) -> Floats:
        modes = np.transpose([mode.sample["y"] for mode in self.modes])
        return self.targets - self.centres - modes @ self.loadings

    @cached_property
    def scores(self) -> Floats:
        """The held-out errors over their calibrated standard deviations."""
        return self.errors / np.maximum(self._factors * self._expected, TINY)

    @cached_property
    def _expected(self) -> Floats:
        return np.hypot(self._pooled([mode.expected for mode in self.modes]), self.rest_size)

    @cached_property
    def _factors(self) -> Floats:
        factors = np.ones(len(self.centres))
        is_mixed = (self.rest_size > 0) | (np.count_nonzero(self.loadings, axis=0) > 1)
        if is_mixed.any():
            scores = self.errors[:, is_mixed] / self._expected[:, is_mixed]
            factors[is_mixed] = list(map(conformal_scale, scores.T))
        return factors

    def _mixed(self, by_mode: list[Floats]) -> Iterator[Floats]:
        for loadings in (self._factors * self.loadings).T:
            yield np.asarray(sum(loadings[k] * by_mode[k] for k in {0, *np.flatnonzero(loadings)}))

    def _pooled(self, deviations: list[Floats]) -> Floats:
        """Add the variances of the modes, in units that keep an extreme y from overflowing."""
        sizes = np.fmax.reduce(deviations, axis=1, keepdims=True, initial=TINY)
        loadings = np.abs(self.loadings) * sizes
        units = loadings.max(axis=0, initial=TINY)
        return units * np.sqrt(np.square(deviations / sizes).T @ np.square(loadings / units))
