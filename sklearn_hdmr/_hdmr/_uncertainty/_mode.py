"""The posterior of one fitted function: its Gaussian process, scaled to its held-out errors."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from ..._anova import EFFECT_ROWS, Surrogate
from ..._arrays import TINY, Floats, Mask, memory_blocks, standardisation
from ..._inputs import Input
from ..._runtime import blas_threads
from ..._solver import Landmarks, Loss
from .._fitting import Settings
from .._noise import PREDICTION, Line, noise_factors
from .._processes import FeatureProcess, KernelProcess, Process
from .._stencil import Stencil
from ._aliases import Aliases, find_aliases
from ._calibration import Calibration, Sample, calibrated, part_of, solved_rows

# Draws are exact at up to this many points. Further points are independent given those.
_MAX_JOINT = 2048


@dataclass
class ModePosterior:
    """The error of `mean + surrogate`. The calibration is found on first use, and saved."""

    surrogate: Surrogate
    mean: float
    loss: Loss
    settings: Settings
    inputs: list[Input]
    sample: Sample
    features: FeatureProcess | None
    held_out: Floats = field(default_factory=lambda: np.empty(0))
    """The held-out error at each row of the sample, and its variance in the process."""
    calibration: Calibration = field(default_factory=Calibration)
    _chosen: Mask | slice = slice(None)
    """The rows of the process that are in the sample."""

    def calibrate(self, held_out: Floats) -> None:
        """Take the held-out errors, and keep any calibration that an earlier format has saved."""
        if not self.calibration:
            with blas_threads(len(self.sample["y"])):
                aliases = find_aliases(self._dense, self.inputs, self._stencil.y)
            self.calibration = self._scaled_to(held_out) | {"aliases": list(aliases)}
        self.held_out = held_out

    def judged_by(self, chosen: Mask) -> ModePosterior:
        """Return the same process, with only these rows as its sample and its calibration."""
        part = replace(self, sample=part_of(self.sample, chosen))
        part._dense, part._stencil, part._chosen = self._dense, self._stencil, chosen
        if self.held_out.size:
            part.held_out = self.held_out[:, chosen]
            part.calibration = self.calibration | {"shape": []} | part._scaled_to(part.held_out)
        return part

    def _scaled_to(self, held_out: Floats) -> Calibration:
        X, noise = self.sample["X"], self.process.noise
        lacking, predicted = self._missing_effects(X, 1.0), self._predicted(X)
        return calibrated(held_out, lacking, self.sample, self.inputs, predicted, noise)

    def deviation(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return the standard deviation of the function, or of its component on `subset`."""
        variance, sample = self.process.variance(X, subset), self.sample
        if subset:
            # Even a component that the fit dropped is known no better than a mean of all the rows.
            variance += self.process.noise * sample["share"] / len(sample["y"])
        deviation = (self.calibration["scale"] if subset else self.scales(X)) * np.sqrt(variance)
        for rows in self._alias_blocks(X):
            aliased = np.hypot.reduce(self._aliased(X[rows], subset), axis=1)
            deviation[rows] = np.hypot(deviation[rows], aliased)
        return deviation

    def tuned_deviation(self, X: Floats) -> Floats:
        """Return the error that the tuning expects, noise included. This needs no calibration."""
        return self.unit * np.sqrt(self.process.variance(X) + self.process.noise)

    def leave_one_out_errors(self) -> Floats:
        """Return the error at each row of the sample with the kernel held fixed."""
        stencil = self._stencil
        return self._dense.solve(stencil.y - self.mean, stencil.runs)[1][self._chosen]

    def noise(self, X: Floats) -> Floats:
        """Return the standard deviation of an observation about the function."""
        noise = self.scales(X) * self.process.noise**0.5
        if self.settings.noise is not None:
            noise[:] = self.settings.noise[0]
        return np.hypot(noise, self._missing_effects(X, self.calibration.get("lacking", 0.0)))

    def covariance(self, X: Floats) -> Floats:
        """Return the covariance of the function between the rows."""
        covariance, scales = self.process.covariance(X), self.scales(X)
        covariance *= scales * scales[:, None]
        if self._alias_blocks(X):
            covariance += (aliased := self._aliased(X)) @ aliased.T
        return covariance

    def draws(self, X: Floats, sizes: Floats, rng: np.random.Generator) -> Floats:
        """Draw errors of the function at the rows: a column for each factor in `sizes`."""
        first, rest = np.split(rng.permutation(len(X)), [_MAX_JOINT])
        covariance = self.process.covariance(X[first])
        chosen, root = Landmarks.of(covariance.copy())
        normals = rng.standard_normal((len(root), len(sizes)))
        draws = np.empty((len(X), len(sizes)))
        draws[first] = linalg.solve_triangular(root, covariance[chosen], lower=True).T @ normals
        for rows in (rest[block] for block in memory_blocks(len(rest), len(root), 2**22)):
            cross = self.process.covariance(X[first[chosen]], X[rows])
            loads = linalg.solve_triangular(root, cross, lower=True).T
            left = (self.process.variance(X[rows]) - np.square(loads).sum(axis=1)).clip(0)
            draws[rows] = loads @ normals + rng.normal(0, np.sqrt(left)[:, None], draws[rows].shape)
        draws *= self.scales(X)[:, None] * sizes
        if blocks := self._alias_blocks(X):
            # At most one alias is present in a draw. The last chance is that of none.
            chances = self.calibration["aliases"][1]
            present = rng.multinomial(1, np.r_[chances * (1 - 1e-12), 0], len(sizes))[:, :-1]
            coef = present / np.sqrt(chances) * rng.standard_normal((len(sizes), 1))
            for block in blocks:
                draws[block] += self._aliased(X[block]) @ coef.T
        return draws

    def scales(self, X: Floats) -> Floats:
        """Return the factor from the process to the target, at each row."""
        shape = [Line(*line) for line in self.calibration.get("shape", ())]
        has_level = any(line.column == PREDICTION for line in shape)
        predicted = self._predicted(X) if has_level else np.empty(0)
        return self.calibration["scale"] * noise_factors(shape, X, predicted)

    @cached_property
    def expected(self) -> Floats:
        """The standard deviation that each held-out error should have."""
        X, share = self.sample["X"], self.calibration.get("lacking", 0.0)
        return np.hypot(self.scales(X) * np.sqrt(self.held_out[1]), self._missing_effects(X, share))

    @property
    def unit(self) -> float:
        """The unit of the kernel: the standard deviation of the target."""
        return standardisation(self.sample["y"])[1]

    @property
    def mean_scale(self) -> float:
        """The RMS held-out error over the RMS of `expected`."""
        found, expected = np.hypot.reduce([self.held_out[0], self.expected], axis=1)
        return float(found / (expected + TINY))

    @property
    def process(self) -> Process:
        """The Gaussian process that has the fit as its mean."""
        return self.features or self._dense

    @cached_property
    def _dense(self) -> KernelProcess:
        """The process on the rows of the sample."""
        X, y, stencil = self.sample["X"], self.sample["y"], self._stencil
        if len(y) < 2:
            raise ValueError("Uncertainty needs at least two different rows. Fit on more.")
        ridge = self.loss.ridge(y - self._predicted(X))
        share = 1.0 if self.features else self.sample["share"]
        with blas_threads(len(X)):
            process = KernelProcess(
                self.surrogate.kernel, stencil.X, stencil.weights, ridge, stencil.operator, share
            )
        # A model that is evaluated exactly has exact error bars too.
        has_tables = any(basis.n_cells for basis in self.surrogate.features.bases.values())
        process.may_tabulate = has_tables and not self.features
        return process

    @cached_property
    def _stencil(self) -> Stencil:
        return Stencil.of(solved_rows(self.sample), self.inputs)

    @cached_property
    def _aliases(self) -> Aliases:
        return Aliases(self._dense, self.inputs, self.calibration["aliases"][0])

    def _alias_blocks(self, X: Floats) -> list[slice]:
        """Split the rows for the work on the aliases. Most models have none."""
        n_terms = len(self.calibration.get("aliases", [[]])[-1])
        return memory_blocks(len(X), n_terms + len(self.sample["y"]), 2**20) if n_terms else []

    def _aliased(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        _, chances, sizes = self.calibration["aliases"]
        return self._aliases.missed(X, subset) * np.sqrt(chances) * sizes

    def _missing_effects(self, X: Floats, share: float) -> Floats:
        """Return the size of the effects that missing inputs leave unknown.

        An input that was missing in training too counts by `share`, as its absence is informative.
        """
        if not (is_missing := np.isnan(X)).any():
            return np.zeros(len(X))
        sizes = self.surrogate.effect_sizes(self.sample["X"][:EFFECT_ROWS])
        sizes *= [share if column.measure.missing else 1 for column in self.inputs]
        return np.asarray(np.hypot.reduce(is_missing * sizes, axis=1))

    def _predicted(self, X: Floats) -> Floats:
        return self.mean + self.surrogate.predict(X)
