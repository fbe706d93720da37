"""The one-input Gaussian kernel as sparse features on a lattice, which makes its system banded.

exp(−(x − z)²) = Σ φ_c(x) φ_c(z) to 4e-7, where φ_c(x) ∝ exp(−2(x − c)²) and the centres c are 0.4
apart. Here x is in units of the scale σ.
"""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from .._arrays import Floats, Indices
from ._systems import FeatureSystem, Solve

_PITCH = 0.4
# In cells. Further out, a feature is below 1e-15.
_REACH = 10
_HEIGHT = 2 * _PITCH / np.sqrt(np.pi)
# In cells: positions are clipped to this, which a 64-bit integer holds.
_FARTHEST = 1e18


class Lattice:
    """The cells within reach of some points. An empty stretch of x costs nothing."""

    def __init__(self, x: Floats) -> None:
        position = (x / _PITCH).clip(-_FARTHEST, _FARTHEST)
        nearest = np.rint(position)
        occupied, index = np.unique(nearest.astype(np.int64), return_inverse=True)
        # Each occupied cell brings the new cells up to its own reach.
        counts = np.minimum(np.diff(occupied, prepend=occupied[0] - 3 * _REACH), 2 * _REACH + 1)
        places = np.cumsum(counts) - 1 - _REACH
        self.cells = np.repeat(occupied - places, counts) + np.arange(counts.sum())
        self.place, self.offset = places[index], position - nearest

    @cached_property
    def features(self) -> sparse.csr_array:
        """φ_c at each point, of shape (n_points, n_cells)."""
        return self._bumps(1, _REACH, 2.0, np.sqrt(_HEIGHT))

    @cached_property
    def squares(self) -> sparse.csr_array:
        """φ² at each point, for centres on the cells and midway between them."""
        return self._bumps(2, 3 * _REACH // 2 + 1, 4.0, _HEIGHT)

    def _bumps(self, density: int, reach: int, rate: float, height: float) -> sparse.csr_array:
        steps = np.arange(-reach, reach + 1, dtype=np.int32)
        values = self.offset[:, None] - steps / density
        np.square(values, out=values)
        values *= -rate * _PITCH**2
        np.exp(values, out=values)
        values *= height
        columns = (density * self.place).astype(np.int32)[:, None] + steps
        starts = np.arange(0, values.size + 1, len(steps), dtype=np.int32)
        shape = len(values), density * len(self.cells)
        return sparse.csr_array((values.ravel(), columns.ravel(), starts), shape=shape)


def bump_taps(cells: np.ndarray, x: Floats, differentiate: bool) -> tuple[Indices, Floats]:
    """Return the places of the ascending cells near each x, and φ_c or its derivative there."""
    position = np.minimum(np.maximum(x / _PITCH, -_FARTHEST), _FARTHEST)
    first = np.searchsorted(cells, (position - _REACH).astype(np.int64))
    count = min(2 * _REACH + 1, len(cells))
    places = np.minimum(first, len(cells) - count) + np.arange(count)[:, None]
    offsets = _PITCH * (position - cells[places])
    # Beyond this, the values would be subnormal, and arithmetic on those is very slow.
    values = np.sqrt(_HEIGHT) * np.exp(-2 * np.minimum(offsets**2, 96))
    return places, -4 * offsets * values if differentiate else values


class BandedSystem(FeatureSystem):
    """The Gaussian kernel on the points of a lattice."""

    def __init__(self, lattice: Lattice) -> None:
        self.lattice, self.transposed = lattice, lattice.features.T
        self.norm = float(self.multiply(np.ones(len(lattice.place))).max())

    def project(self, coef: Floats) -> Floats:
        return self.transposed @ coef

    def expand(self, weights: Floats) -> Floats:
        return self.lattice.features @ weights

    def factor_features(self, precision: Floats) -> Solve:
        # The product of two features is a squared feature at their midpoint, times a constant.
        sums, size = precision @ self.lattice.squares, len(self.lattice.cells)
        band = np.zeros((3 * _REACH // 2 + 1, size), order="F")
        for k, diagonal in enumerate(band):
            diagonal[: size - k] = np.exp(-((k * _PITCH) ** 2)) * sums[k::2][: size - k]
        band[0] += 1
        # LAPACK directly, since on a coarse lattice SciPy's checks cost more than the solve.
        root, failure = linalg.lapack.dpbtrf(band, lower=True, overwrite_ab=True)
        if failure:
            raise np.linalg.LinAlgError("The banded system is not positive definite.")
        return lambda rhs: linalg.lapack.dpbtrs(root, rhs, lower=True)[0]
