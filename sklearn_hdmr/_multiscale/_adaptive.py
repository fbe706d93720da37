"""The adaptive rule for one input: each layer's kernel is only as strong as the local evidence.

The least-squares counterpart of a layer costs one banded solve. It shows where the residual holds
more at this scale than noise would, which sets the gain of the kernel along x, and how much finer
structure is still unexplained, which sets C. Then the SVR is solved once.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from .._solver import JITTER, PITCH, BandedSystem, Lattice, Solution
from .._typing import Floats
from .._validation import Rows
from ._layers import Fitted, constant_layer, lattice_layer
from ._signal import RESOLUTION, Signal, denoised_view
from ._soft_svr import TUBE, solve_soft_svr

# The pilot fit is a fixed low-pass filter. It has this ratio of prior to noise variance, and
# passes this many degrees of freedom of white noise in each cell.
_PILOT_STRENGTH = 50.0
_PILOT_FREEDOM = 1.22 * PITCH
# The width, in cells, of the narrowest window in which evidence is gathered, and what it covers.
_WINDOW = 4.0
_WINDOW_CELLS = 2 * np.sqrt(np.pi) * _WINDOW


def adaptive_layers(rows: Rows, scales: Floats, epsilon: float | None) -> Iterator[Fitted]:
    """Fit a layer at each scale to what the coarser ones leave."""
    signal, noise = denoised_view(rows.X[:, 0], rows.y, rows.weights / rows.weights.mean())
    y_range = float(np.ptp(signal.y))
    x, residual, variance = _bridge_gaps(signal, noise**2 / signal.weights)
    tube = TUBE * np.sqrt(variance) if epsilon is None else np.full(len(x), epsilon)
    typical_tube = float(np.median(tube))

    offset = float(np.average(signal.y, weights=signal.weights))
    residual = residual - offset
    for scale in scales:
        layer, solution = constant_layer(), None
        if (np.abs(residual) > np.maximum(tube, 10 * RESOLUTION * y_range)).any():
            stage = _Stage(Lattice(x / scale), residual, variance, y_range)
            if (power := stage.signal_power()).any():
                system, solution = stage.solve(power, tube)
                layer, fitted = lattice_layer(system, solution)
                residual = residual - fitted
                del system
            del stage  # Two lattices at once would double the peak memory.
        layer["intercept"] += offset
        offset = 0.0
        yield Fitted(layer, typical_tube, solution)


def _bridge_gaps(signal: Signal, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Add loose points on a straight line across each wide gap, to keep the fit from swinging."""
    x, y, _ = signal
    steps = np.diff(x)
    if not len(steps):
        return x, y, variance
    gaps = np.flatnonzero((steps > 0.02 * np.ptp(x)) & (steps > 20 * np.median(steps)))
    bridge = (x[gaps, None] + steps[gaps, None] * np.linspace(0, 1, 34)[1:-1]).ravel()
    places = np.searchsorted(x, bridge)
    return (
        np.insert(x, places, bridge),
        np.insert(y, places, np.interp(bridge, x, y)),
        np.insert(variance, places, (np.ptp(y) / 8) ** 2),
    )


def _smooth(values: Floats, width: float = _WINDOW) -> Floats:
    return ndimage.gaussian_filter1d(values, width, mode="constant")


def chance_ratio(freedom: Floats, total_freedom: float, score: float) -> Floats:
    """Return the mean energy that noise rarely reaches in any window, over its usual energy.

    This is Wilson and Hilferty's χ² quantile, at a normal score that grows with the windows.
    """
    freedom = np.maximum(freedom, 0.5)
    return (1 + (score + 0.15 * np.log1p(total_freedom / freedom)) * np.sqrt(2 / 9 / freedom)) ** 3


class _Stage:
    """The residual, seen on the lattice of one scale."""

    def __init__(self, lattice: Lattice, residual: Floats, variance: Floats, y_range: float):
        self.lattice, self.residual, self.variance = lattice, residual, variance
        self.ceiling = (y_range / 2) ** 2
        self.count = lattice.gather(np.ones(len(residual))) + 1e-12
        self.precision = lattice.gather(1 / variance) + 1e-12 / variance.max()

    def signal_power(self) -> Floats:
        """Return the variance of the signal at this scale in each cell: zero if only noise."""
        density = ndimage.maximum_filter1d(_smooth(self.precision, 2.5), 11)
        strength = _PILOT_STRENGTH * PITCH / np.maximum(self.precision, density)
        pilot = self._least_squares(strength, self.variance)[0]
        energy = self.lattice.gather(pilot**2 / self.variance)
        freedom = np.minimum(_PILOT_FREEDOM, self.count)
        total, nearby = float(freedom.sum()), _smooth(freedom)

        # A strong, local feature
        ratio = _smooth(energy) / nearby
        chance = chance_ratio(nearby * _WINDOW_CELLS, total, 3.3)
        strong = ratio > chance
        level = _smooth(self.lattice.gather(pilot**2)) / _smooth(self.count)
        power = level * (1 - chance / np.maximum(ratio, chance))

        # A faint, widespread one. Strong features are capped, or they would vouch for their area.
        energy = np.where(strong, 2 * freedom, energy)
        noise_level = nearby / _smooth(self.precision)
        for size in np.minimum([8 * _WINDOW_CELLS, 64 * _WINDOW_CELLS, np.inf], 2 * len(power)):
            found, expected = (
                size * ndimage.uniform_filter1d(values, int(size), mode="constant")
                for values in (energy, freedom)
            )
            ratio = found / np.maximum(expected, 1e-9)
            faint = ratio > chance_ratio(expected, total, 2.5)
            power = np.maximum(power, faint * (ratio - 1) * noise_level)
        return power

    def solve(self, power: Floats, tube: Floats) -> tuple[BandedSystem, Solution]:
        """Solve the SVR, with its gains and C taken from trial fits by least squares."""
        strength = np.minimum(4 * power, self.ceiling)
        variance = self._unexplained(self._least_squares(strength, self.variance)[0])
        fit, weights = self._least_squares(strength, variance)
        # A signal near the layer's limit needs weights much larger than itself.
        strength = np.clip(6 * _smooth(weights**2, 5) * (power > 0), strength, self.ceiling)
        variance = self._unexplained(fit)
        system = BandedSystem(self.lattice, np.sqrt(strength))
        return system, solve_soft_svr(system, self.residual, variance, np.sqrt(variance), tube)

    def _unexplained(self, fit: Floats) -> Floats:
        """Return each row's noise variance, plus that of any finer structure around it."""
        count = _smooth(self.count, 3)
        misfit = _smooth(self.lattice.gather((self.residual - fit) ** 2 / self.variance), 3)
        allowed = count * (1 + 3 / np.sqrt(1 + 10 * count))
        excess = np.maximum(misfit - allowed, 0) / _smooth(self.precision, 3)
        return self.variance + self.lattice.scatter(excess)

    def _least_squares(self, strength: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the posterior mean at the rows, and its weights, for these prior variances."""
        system = BandedSystem(self.lattice, np.sqrt(strength))
        precision = 1 / (variance + JITTER * system.norm)
        weights = system.factor_features(precision)(system.project(precision * self.residual))
        return system.expand(weights), weights * system.gains
