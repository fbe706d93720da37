"""One input's kernels, interpolated between the levels of a design.

With the operators of `kernels._levels`, each kernel k becomes T k Tᵀ. The remainders U k Uᵀ of both
join the main effect's kernel, centred like any other. No row on a level informs them, so they leave
the prediction alone, and give the error bars their width between the levels.
"""

from collections.abc import Callable

import numpy as np

from .._inputs import Measure
from .._typing import Floats
from ..kernels._levels import Interpolation

Kernels = Callable[[Floats], Floats]
# A remainder is already centred if its mean has less variance than this, in variances of y.
_ROUND_OFF = 1e-14


class Between:
    """Wraps an input's `against` and `diagonal`, whose first axis is (shared, main effect)."""

    def __init__(
        self,
        interpolation: Interpolation,
        measure: Measure,
        against: Callable[[Floats], Kernels],
        diagonal: Kernels,
    ) -> None:
        self._interpolation, self._against, self._diagonal = interpolation, against, diagonal
        is_between = interpolation(measure.nodes)[0] > 0
        self._nodes, self._mass = measure.nodes[is_between], measure.weights[is_between]
        self._total = max(float(self._mass @ self._means(self._nodes)), _ROUND_OFF)

    def against(self, centres: Floats) -> Kernels:
        """Return the function from x to both kernels, of shape (2, n_values, n_centres)."""
        parts, shares = self._parts(centres), self._means(centres) / self._total

        def kernels(x: Floats) -> Floats:
            values, remainder = parts(x)
            values[-1] += remainder
            if shares.any():
                values[-1] -= np.outer(self._means(x), shares)
            return values

        return kernels

    def diagonal(self, x: Floats) -> Floats:
        """Return both kernels between each value and itself, of shape (2, n_values)."""
        if self._interpolation.holds(x):
            return self._diagonal(x)
        (fade, loads), levels = self._interpolation(x), self._interpolation.levels
        plain, at_levels = self._diagonal(x), self._against(levels)
        cross = np.sum(at_levels(x) * loads, axis=-1)
        polynomial = np.sum(loads @ at_levels(levels) * loads, axis=-1)
        values = (1 - fade) ** 2 * plain + 2 * (1 - fade) * cross + polynomial
        values[-1] += np.sum(fade**2 * plain - 2 * fade * cross + polynomial, axis=0)
        values[-1] -= self._means(x) ** 2 / self._total
        return values

    def _parts(self, centres: Floats) -> Callable[[Floats], tuple[Floats, Floats | float]]:
        """Return the function from x to T k Tᵀ for each role, and to U k Uᵀ summed over both."""
        levels, n_centres = self._interpolation.levels, len(centres)
        plain = self._against(np.r_[centres, levels])
        centre_fade, centre_loads = self._interpolation(centres)
        at_levels = plain(levels)

        def on_centres(values: Floats) -> Floats:
            return values[..., :n_centres] * centre_fade - values[..., n_centres:] @ centre_loads.T

        def parts(x: Floats) -> tuple[Floats, Floats | float]:
            values, (fade, loads) = plain(x), self._interpolation(x)
            if not (fade.any() or centre_fade.any()):
                return values[..., :n_centres], 0.0
            removed = fade[:, None] * values - loads @ at_levels
            values -= removed
            return values[..., :n_centres] - on_centres(values), on_centres(removed.sum(axis=0))

        return parts

    def _means(self, x: Floats) -> Floats:
        """Return the mean of the remainder's kernel at each x."""
        means, is_between = np.zeros(len(x)), self._interpolation(x)[0] > 0
        if len(self._nodes) and is_between.any():
            means[is_between] = self._parts(self._nodes)(x[is_between])[1] @ self._mass
        return means
