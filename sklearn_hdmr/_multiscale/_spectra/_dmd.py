"""Hankel dynamic mode decomposition with refined Rayleigh–Ritz vectors (DMD_RRR).

The method is that of Drmač, Mezić and Mohr (2018).
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from ..._arrays import Floats

# The most columns of the Hankel matrix. A longer signal is sampled evenly.
_MAX_SNAPSHOTS = 4000
# A singular value below this share of the largest is round-off.
_RANK_TOLERANCE = 1e-10
# The largest singular value of an m × n matrix of unit noise is about √m + √n. A direction is kept
# if it exceeds that by this factor.
_NOISE_EDGE = 1.1


class DynamicModes(NamedTuple):
    """The modes of a signal, one of each conjugate pair."""

    eigenvalues: np.ndarray
    residuals: Floats
    """‖Av − λv‖ for each unit mode v."""
    first_energy: Floats
    """The projection of the first snapshot on each mode, over the norm of them all."""
    mean_energy: Floats
    """The same, as a root mean square over all snapshots."""
    noise_energy: float = 0.0
    """What the noise alone would give as a `mean_energy`."""


def hankel_modes(values: Floats, n_delays: int, noise: float = 0.0) -> DynamicModes:
    """Decompose an evenly sampled signal, leaving out directions that `noise` alone explains.

    Windows that meet a gap, which holds NaN, are left out too.
    """
    none = DynamicModes(np.empty(0, complex), *np.empty((3, 0)))
    if not n_delays:
        return none
    windows = sliding_window_view(values, n_delays + 1)
    holes = np.r_[0, np.cumsum(np.isnan(values))]
    whole = np.flatnonzero(holes[n_delays + 1 :] == holes[: len(windows)])
    hankel = windows[whole[:: 1 + len(whole) // _MAX_SNAPSHOTS]].T
    before, after = hankel[:-1], hankel[1:]
    rank = int(np.sum(linalg.svdvals(before) > _NOISE_EDGE * noise * np.sqrt(before.shape).sum()))

    norms = np.linalg.norm(before, axis=0)
    norms = np.maximum(norms, 1e-8 * norms.max() or 1.0)
    basis, sizes, right = linalg.svd(before / norms, full_matrices=False)
    rank = min(rank, int(np.sum(sizes > _RANK_TOLERANCE * sizes[0])))
    if not rank:
        return none
    basis = basis[:, :rank]
    image = (after / norms) @ right[:rank].T / sizes[:rank]
    eigenvalues = linalg.eigvals(basis.T @ image)
    eigenvalues = eigenvalues[eigenvalues.imag >= 0]

    # The unit vector w that minimises ‖(image − λ basis) w‖, through the QR factors of both.
    triangle = linalg.qr(np.hstack([basis, image]), mode="economic")[1]
    residuals, vectors = [], []
    for eigenvalue in eigenvalues:
        shifted = triangle[:, rank:] - eigenvalue * triangle[:, :rank]
        _, singular_values, directions = linalg.svd(shifted, full_matrices=False)
        residuals.append(singular_values[-1])
        vectors.append(directions[-1])
    projections = np.abs(np.array(vectors) @ (basis.T @ after))

    def norm(energy: Floats) -> float:
        return float(np.sqrt(np.where(eigenvalues.imag > 0, 2, 1) @ energy**2)) or 1.0

    first, mean = projections[:, 0], np.linalg.norm(projections, axis=1)
    floor = noise * after.shape[1] ** 0.5 / norm(mean)
    return DynamicModes(
        eigenvalues, np.array(residuals), first / norm(first), mean / norm(mean), floor
    )
