"""The interior-point loop for the SVR dual, its linear systems, and sparse lattices."""

from ._frontal import SparseDesign, SparsePosterior, dissection_order, halves
from ._interior_point import Solution, solve_svr, warn_if_unconverged
from ._kernel_fit import MAX_DENSE_ROWS, landmark_candidates, solve_kernel_svr
from ._lattice import BandedSystem, Lattice, bump_taps
from ._loss import Loss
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
