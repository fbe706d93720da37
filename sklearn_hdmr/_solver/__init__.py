"""The interior-point loop for the SVR dual, its linear systems, and sparse lattices."""

from ._frontal import SparseDesign, SparsePosterior, dissection_order, halves
from ._interior_point import Solution, solve_svr, warn_if_unconverged
from ._kernel_fit import MAX_DENSE_ROWS, solve_kernel_svr
from ._landmarks import landmark_candidates
from ._lattice import BandedSystem, Lattice, bump_taps
from ._loss import Loss, standardisation
from ._primal import Block, NormalEquations, RidgeFit, fitted_values, solve_feature_svr
from ._splines import (
    coordinates,
    extent,
    padded,
    spline_spectrum,
    spline_taps,
    tap_matrix,
    touched_cells,
)
from ._systems import JITTER, DenseSystem, Landmarks, LowRankSystem

__all__ = [
    "JITTER",
    "MAX_DENSE_ROWS",
    "BandedSystem",
    "Block",
    "DenseSystem",
    "Landmarks",
    "Lattice",
    "Loss",
    "LowRankSystem",
    "NormalEquations",
    "RidgeFit",
    "Solution",
    "SparseDesign",
    "SparsePosterior",
    "bump_taps",
    "coordinates",
    "dissection_order",
    "extent",
    "fitted_values",
    "halves",
    "landmark_candidates",
    "padded",
    "solve_feature_svr",
    "solve_kernel_svr",
    "solve_svr",
    "spline_spectrum",
    "spline_taps",
    "standardisation",
    "tap_matrix",
    "touched_cells",
    "warn_if_unconverged",
]
