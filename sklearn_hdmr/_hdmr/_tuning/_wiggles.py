"""Find main effects that wiggle, which a search from a smooth start would take for noise."""

import numpy as np
from scipy import linalg

from ..._typing import Floats
from ...kernels import Gaussian
from .._model import KernelModel
from ._gram import thin_root
from ._search import Search
from ._tables import Stack, Term

# Those that are too short for an input's knots are left out.
_LENGTHS = (0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64)
_WEIGHTS = np.logspace(-3, 0, 7)
# In log likelihood: more than noise gains at any length and weight, and enough to mislead a search.
_CLEAR_GAIN, _CLEAR_GAIN_A_ROW = 7.0, 0.03


def find_wiggles(search: Search, plain: KernelModel) -> dict[int, Gaussian]:
    """Return, for the inputs that clearly want one, the short main-effect term to start from."""
    (model, smooth), y = search.untuned(plain, 0.2), search.y[search.rows]
    # The smooth model is untuned, so only the shape of its covariance is trusted.
    residual = smooth.coef / np.sqrt(y @ smooth.coef / len(y))
    found = {}
    for position, own in enumerate(search.knots):
        if own.column.is_category or own.n_distinct < 6:
            continue
        spread = own.interpolation[search.rows].astype(smooth.root.dtype)
        whitened = linalg.solve_triangular(smooth.root, spread, lower=True, check_finite=False)
        overlap, loads = whitened.T @ whitened, residual @ spread
        kernel = model.inputs[position]
        lengths = [n for n in _LENGTHS if n >= own.shortest_length]
        tables = Stack([Term(Gaussian(n, weight=1.0), kernel, own, {}) for n in lengths]).tables()
        gains = np.array(
            [_gains(table, overlap, loads) for table in tables[:, : len(loads), : len(loads)]]
        )
        if gains.max() > max(_CLEAR_GAIN, _CLEAR_GAIN_A_ROW * len(y)):
            i, j = np.unravel_index(gains.argmax(), gains.shape)
            found[position] = Gaussian(lengths[i], weight=float(_WEIGHTS[j]))
    return found


def with_wiggles(search: Search, plain: KernelModel) -> tuple[KernelModel, KernelModel]:
    """Return the template with a main-effect term for each wiggle, and a start that has them."""
    template, start = plain.copy(), plain.copy()
    for position, wiggle in find_wiggles(search, plain).items():
        template.inputs[position].main, start.inputs[position].main = Gaussian(), wiggle
    return template, start


def _gains(table: Floats, overlap: Floats, loads: Floats) -> Floats:
    """Return what adding the table gains in log likelihood, at each weight."""
    root = thin_root(table, 1e-4 * table.max())
    strengths, axes = np.linalg.eigh(root.T @ overlap @ root)
    ratios = _WEIGHTS[:, None] * strengths.clip(0)
    explained = _WEIGHTS[:, None] * (loads @ root @ axes) ** 2 / (1 + ratios)
    return (explained - np.log1p(ratios)).sum(axis=1) / 2
