"""The layers of a HierarchicalSVR: what they are made of, and the rules that fit them."""

from ._adaptive import adaptive_fit
from ._fit import Fit, Plan
from ._gaps import wide_gaps
from ._published import published_terms
from ._terms import Term, envelope, evaluate, new_term
from ._uncertainty import Sites, predictive_variances

__all__ = [
    "Fit",
    "Plan",
    "Sites",
    "Term",
    "adaptive_fit",
    "envelope",
    "evaluate",
    "new_term",
    "predictive_variances",
    "published_terms",
    "wide_gaps",
]
