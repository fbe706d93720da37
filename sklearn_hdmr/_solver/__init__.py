"""One interior-point loop for the SVR dual, and the linear systems that it runs on."""

from ._interior_point import Solution, solve_svr, warn_if_unconverged
from ._kernel_fit import (
    MAX_DENSE_ROWS,
    MAX_ROWS,
    KernelFit,
    equivalent_ridge,
    landmark_system,
    solve_kernel_svr,
)
from ._lattice import PITCH, BandedSystem, Lattice
from ._systems import JITTER, DenseSystem, FeatureSystem, Landmarks, LowRankSystem, Solve

__all__ = [
    "JITTER",
    "MAX_DENSE_ROWS",
    "MAX_ROWS",
    "PITCH",
    "BandedSystem",
    "DenseSystem",
    "FeatureSystem",
    "KernelFit",
    "Landmarks",
    "Lattice",
    "LowRankSystem",
    "Solution",
    "Solve",
    "equivalent_ridge",
    "landmark_system",
    "solve_kernel_svr",
    "solve_svr",
    "warn_if_unconverged",
]
