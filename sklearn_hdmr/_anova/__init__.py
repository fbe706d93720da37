"""The ANOVA model's numerics: each input's basis, the expansion and the kernel sum."""

from ._compression import compress
from ._conditional import Conditional, drawn_nodes
from ._coordinate import CHANCE_WARP, MAX_WARP, Coordinate, natural_warp, quartiles
from ._eigenfunctions import Eigenfunctions, TabulatedKernel, Truncation
from ._feature_map import FeatureMap
from ._full_kernel import FullKernel
from ._sampled_variances import ExponentialVariances, balanced_orders
from ._surrogate import EFFECT_ROWS, Mixture, Surrogate
from ._symmetric import symmetric_sums
from ._terms import ABSENCE, MAIN, SHARED, STANDARD, InputTerms, view_of, views
from ._variances import AnyVariances, variances_of
