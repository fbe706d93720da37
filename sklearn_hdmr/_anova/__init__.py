"""The ANOVA model's numerics: each input's basis, the expansion and the kernel sum."""

from ._compression import compress
from ._conditional import Conditional, drawn_nodes
from ._coordinate import CHANCE_WARP, MAX_WARP, Coordinate, natural_warp, quartiles
from ._feature_map import FeatureMap
from ._full_kernel import FullKernel
from ._mixture import Mixture
from ._orders import balanced_orders
from ._sampled_variances import ExponentialVariances
from ._surrogate import EFFECT_ROWS, Surrogate
from ._symmetric import symmetric_sums
from ._tabulated_kernel import TabulatedKernel
from ._terms import ABSENCE, MAIN, SHARED, STANDARD, InputTerms, view_of, views
from ._truncation import Eigenfunctions, Truncation
from ._variances import AnyVariances, variances_of

__all__ = [
    "ABSENCE",
    "CHANCE_WARP",
    "EFFECT_ROWS",
    "MAIN",
    "MAX_WARP",
    "SHARED",
    "STANDARD",
    "AnyVariances",
    "Conditional",
    "Coordinate",
    "Eigenfunctions",
    "ExponentialVariances",
    "FeatureMap",
    "FullKernel",
    "InputTerms",
    "Mixture",
    "Surrogate",
    "TabulatedKernel",
    "Truncation",
    "balanced_orders",
    "compress",
    "drawn_nodes",
    "natural_warp",
    "quartiles",
    "symmetric_sums",
    "variances_of",
    "view_of",
    "views",
]
