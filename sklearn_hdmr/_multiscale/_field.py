"""The adaptive rule for the fine layers of two or three inputs, on a lattice of splines.

As with one input, trial fits by least squares show where the residual holds more at this scale
than noise would, which sets the gain of the kernel, and how much finer structure is unexplained,
which sets C. Then the SVR is solved once.
"""

import numpy as np

from .._solver import EXTENT, SPLINE_PITCH, SplineLattice, padded, solve_primal
from .._typing import Floats
from ._adaptive import chance_ratio
from ._layers import Layer, constant_layer
from ._neighbours import Neighbours
from ._signal import RESOLUTION
from ._soft_svr import TUBE, solve_soft_primal

MAX_FIELD_INPUTS = 3
# The pilot fit is a fixed low-pass filter. It has this ratio of prior to noise variance, and
# passes this many degrees of freedom of white noise in each cell, along each input.
_PILOT_STRENGTH = 100.0
_PILOT_FREEDOM = 0.9
# The widths, in cells, of the windows that find strong features, faint ones, and local levels.
_NARROW, _WIDE, _LOCAL = 3.0, (12.0, 48.0, np.inf), 1.5
# The share of the residual's power that a layer always treats as error. Without it, a layer that
# can pass through every row swings widely between them.
_DOUBT = 0.1


class Field:
    """Fits layers whose cost is linear in the rows."""

    def __init__(self, X: Floats, weights: Floats, y_range: float, epsilon: float | None) -> None:
        self.X, self.weights, self.y_range, self.epsilon = X, weights, y_range, epsilon
        self.neighbours = Neighbours(X, weights)

    def fit_layer(self, scale: float, residual: Floats) -> tuple[Layer, float]:
        """Return the layer for this residual, and its typical ε."""
        # Measured afresh, because structure that earlier layers took out had passed for noise.
        noise = np.maximum(self.neighbours.noise(residual), RESOLUTION * self.y_range)
        noise /= np.sqrt(self.weights)
        tube = TUBE * noise if self.epsilon is None else np.full(len(noise), self.epsilon)
        layer, points = constant_layer(), self.X / scale / SPLINE_PITCH
        unfinished = (np.abs(residual) > np.maximum(tube, 10 * RESOLUTION * self.y_range)).any()
        if unfinished and np.abs(points).max() < EXTENT:
            tamed = self.neighbours.tame(residual, noise)
            stage = _Stage(points, tamed, noise**2, self.y_range)
            if (power := stage.signal_power()).any():
                prior, variance = stage.calibrate(power)
                weights = solve_soft_primal(stage.lattice.features, prior, residual, variance, tube)
                if (used := weights != 0).any():
                    cells, weights = padded(stage.lattice.cells[used], weights[used])
                    layer = Layer(centres=cells, weights=weights, intercept=0.0)
        return layer, float(np.median(tube))


class _Window:
    """Weighted sums over the rows around each row."""

    def __init__(self, points: Floats, width: float) -> None:
        self.lattice = SplineLattice(points / width, width=2)
        # The weights add up to about this share of the rows that they average over.
        self.share = 0.5 ** points.shape[1]

    def __call__(self, values: Floats) -> Floats:
        return self.lattice.scatter(self.lattice.gather(values))


class _Stage:
    """The residual, seen on the lattice of one scale."""

    def __init__(self, points: Floats, residual: Floats, variance: Floats, y_range: float) -> None:
        self.points, self.residual, self.variance = points, residual, variance
        self.ceiling = (2 * y_range) ** 2
        self.lattice, self.ones = SplineLattice(points), np.ones(len(points))
        self.count = self.lattice.gather(self.ones) + 1e-100

    def signal_power(self) -> Floats:
        """Return the variance of the signal at this scale in each cell: zero if only noise."""
        lattice, precision = self.lattice, 1 / self.variance
        strength = _PILOT_STRENGTH / self._in_cells(lattice.scatter(lattice.gather(precision)), 1)
        pilot = lattice.scatter(self._least_squares(strength, self.variance))
        energy = pilot**2 * precision
        freedom = _PILOT_FREEDOM ** self.points.shape[1] * lattice.scatter(1 / self.count)
        freedom = np.minimum(freedom, 1)
        total = float(freedom.sum())

        # A strong, local feature
        window = _Window(self.points, _NARROW)
        expected = window(freedom)
        ratio = window(energy) / expected
        chance = chance_ratio(np.minimum(expected / window.share, total), total, 3.3)
        power = window(pilot**2) / window(self.ones) * (1 - chance / np.maximum(ratio, chance))

        # A faint, widespread one. Strong features are capped, or they would vouch for their area.
        energy = np.where(ratio > chance, 2 * freedom, energy)
        for width in _WIDE:
            window = _Window(self.points, width)
            expected = window(freedom)
            ratio = window(energy) / expected
            faint = ratio > chance_ratio(np.minimum(expected / window.share, total), total, 2.5)
            power = np.maximum(power, faint * (ratio - 1) * expected / window(precision))
        return self._in_cells(power)

    def calibrate(self, power: Floats) -> tuple[Floats, Floats]:
        """Return the prior variance of each cell's weight, and the error variance of each row."""
        window = _Window(self.points, _LOCAL)
        # Overlapping splines average their weights, which halves the variance along each input.
        strength = np.minimum(4 * 2 ** self.points.shape[1] * power, self.ceiling)
        variance = self._unexplained(self._least_squares(strength, self.variance), window)
        weights = self._least_squares(strength, variance)
        # A signal near the layer's limit needs weights much larger than itself.
        needed = 3 * self._in_cells(window(self.lattice.scatter(weights**2)) / window(self.ones))
        strength = np.clip(needed * (power > 0), strength, self.ceiling)
        return strength, self._unexplained(weights, window)

    def _unexplained(self, weights: Floats, window: _Window) -> Floats:
        """Return each row's noise variance, plus that of any finer structure around it."""
        count = window(self.ones)
        misfit = window((self.residual - self.lattice.scatter(weights)) ** 2 / self.variance)
        allowed = count * (1 + 3 / np.sqrt(1 + count / window.share / 2))
        excess = np.maximum(misfit - allowed, 0) / window(1 / self.variance)
        return self.variance + excess + _DOUBT * window(self.residual**2) / count

    def _in_cells(self, values: Floats, default: float = 0.0) -> Floats:
        """Average values of the rows in each cell. A cell that they barely touch gets `default`."""
        return (self.lattice.gather(values) + 1e-100 * default) / self.count

    def _least_squares(self, strength: Floats, variance: Floats) -> Floats:
        """Return the posterior mean of the weights, for these prior variances."""
        return solve_primal(self.lattice.features, strength, self.residual, variance, tol=1e-2)
