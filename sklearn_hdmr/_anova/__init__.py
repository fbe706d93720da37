"""The ANOVA model's numerics: each input's basis, the expansion and the kernel sum."""

from ._compression import compress
from ._coordinate import Coordinate, quartiles
from ._feature_map import FeatureMap
from ._full_kernel import FullKernel
from ._surrogate import Surrogate
from ._symmetric import symmetric_sums
from ._tabulated_kernel import TabulatedKernel
from ._terms import ABSENCE, MAIN, SHARED, STANDARD, InputTerms, view_measures, view_of, views
from ._truncation import Spectrum, Truncation
from ._variances import Variances

__all__ = [
    "ABSENCE",
    "MAIN",
    "SHARED",
    "STANDARD",
    "Coordinate",
    "FeatureMap",
    "FullKernel",
    "InputTerms",
    "Spectrum",
    "Surrogate",
    "TabulatedKernel",
    "Truncation",
    "Variances",
    "compress",
    "quartiles",
    "symmetric_sums",
    "view_measures",
    "view_of",
    "views",
]
