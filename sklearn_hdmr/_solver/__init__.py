"""The interior-point loop for the SVR dual, its linear systems, and a primal solver for fields."""

from ._interior_point import Solution, solve_svr, warn_if_unconverged
from ._kernel_fit import MAX_DENSE_ROWS, KernelFit, solve_kernel_svr
from ._lattice import PITCH, BandedSystem, Lattice, sum_bumps
from ._loss import Loss, standardisation
from ._primal import solve_primal
from ._splines import EXTENT, SPLINE_PITCH, SplineLattice, padded, sum_splines
from ._systems import JITTER, DenseSystem, FeatureSystem, Landmarks, LowRankSystem, Solve

__all__ = [
    "EXTENT",
    "JITTER",
    "MAX_DENSE_ROWS",
    "PITCH",
    "SPLINE_PITCH",
    "BandedSystem",
    "DenseSystem",
    "FeatureSystem",
    "KernelFit",
    "Landmarks",
    "Lattice",
    "Loss",
    "LowRankSystem",
    "Solution",
    "Solve",
    "SplineLattice",
    "padded",
    "solve_kernel_svr",
    "solve_primal",
    "solve_svr",
    "standardisation",
    "sum_bumps",
    "sum_splines",
    "warn_if_unconverged",
]
