"""The layers of a HierarchicalSVR: what they are made of, and the rules that fit them."""

from ._adaptive import adaptive_fit
from ._effects import first_effects
from ._fit import Plan, SignalFit
from ._gaps import wide_gaps
from ._published import published_terms
from ._terms import Points, Term, arsinh_warp, evaluate, gradient, jump_table, lines, new_term
from ._uncertainty import Sites, curve_roots, curve_variances, noise_variances
