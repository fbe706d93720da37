"""The error bars of all outputs, on the link's scale.

The modes' errors are taken as independent. They are not quite, so each output that mixes them has
a factor of its own, from its own errors on unseen rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._floats import TINY
from ..._typing import Floats
from ._calibration import calibrate
from ._mode_errors import ModeErrors


@dataclass
class ErrorBars:
    """The targets are about `centres` plus the modes' targets times the loadings."""

    modes: list[ModeErrors]
    loadings: Floats
    centres: Floats
    targets: Floats
    """At the rows of the modes' sample, of shape (n_rows, n_outputs)."""

    def deviation(self, X: Floats, subset: Sequence[int] = ()) -> Floats:
        """Return the standard deviation of a new observation, or of the component on `subset`."""
        deviations = np.array([mode.deviation(X, subset) for mode in self.modes])
        return self._factors * self._pooled(deviations, has_rest=not subset)

    def noise(self, X: Floats) -> Floats:
        """Return the part of `deviation` that more rows would not remove."""
        own = np.array([mode.scales(X) * mode.posterior.noise**0.5 for mode in self.modes])
        return self._factors * self._pooled(own)

    @property
    def scales(self) -> Floats:
        """The factor from each mode's posterior to each output, for averages over many points."""
        own = [m.calibration.get("index_scale", m.calibration["scale"]) for m in self.modes]
        weights = self.modes[0].sample["weights"]
        # The posterior takes weights for precisions. If they are not, fewer rows count in effect.
        unevenness = np.sqrt(np.mean((weights / weights.mean()) ** 2))
        return unevenness * self._factors * np.abs(self.loadings) * np.array(own)[:, None]

    @property
    def errors(self) -> Floats:
        """The error in each output at each row of the sample, were it unseen, or else NaN."""
        return self._rest + np.transpose([mode.held_out[0] for mode in self.modes]) @ self.loadings

    @cached_property
    def _rest(self) -> Floats:
        """What the modes' targets leave of the outputs."""
        modes = np.transpose([mode.sample["y"] for mode in self.modes])
        return self.targets - self.centres - modes @ self.loadings

    @cached_property
    def _rest_size(self) -> Floats:
        return np.hypot.reduce(self._rest, axis=0, initial=0) / np.sqrt(len(self.targets))

    @cached_property
    def _factors(self) -> Floats:
        factors = np.ones(len(self.centres))
        is_mixed = (self._rest_size > 0) | (np.count_nonzero(self.loadings, axis=0) > 1)
        if is_mixed.any():
            own = np.array([m.scales(m.sample["X"]) * np.sqrt(m.held_out[1]) for m in self.modes])
            scores = self.errors[:, is_mixed] / self._pooled(own)[:, is_mixed]
            factors[is_mixed] = [calibrate(own)["scale"] for own in scores.T]
        return factors

    def _pooled(self, deviations: Floats, *, has_rest: bool = True) -> Floats:
        """Add the variances of the modes, in units that keep an extreme y from overflowing."""
        sizes = np.fmax.reduce(deviations, axis=1, keepdims=True, initial=TINY)
        loadings = np.abs(self.loadings) * sizes
        units = loadings.max(axis=0, initial=TINY)
        pooled = units * np.sqrt(np.square(deviations / sizes).T @ np.square(loadings / units))
        return np.hypot(pooled, self._rest_size) if has_rest and self._rest_size.any() else pooled
