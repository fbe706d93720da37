"""Fit one layer to what the coarser ones leave, by conjugate gradients.

This gives the joint fit its start. It also serves for the finest layers of a problem that is too
large to fit jointly, as its cost is linear in the rows whatever the number of inputs.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from ..._solver import spline_spectrum
from ..._typing import Floats
from .._neighbours import Neighbours
from ._lattices import Part, as_observed, lattice_part
from ._terms import Term, features, spline_order
from ._variances import squared

# The share of the residual's power that a lone layer treats as error. Without it, a layer that can
# pass through every row swings widely between them.
_DOUBT = 0.03
# A final fit gets more rounds. Its hats cost less, in place of the support from other layers that
# a joint fit would give them.
_FINAL_ROUNDS, _FINAL_COSTS = 3, 0.4
_MAX_STEPS, _TOLERANCE = 500, 1e-2


def fit_alone(
    term: Term, data: Neighbours, residual: Floats, noise: Floats, reach: float, *, final: bool
) -> tuple[Part, Floats, Floats]:
    """Set the term's weights. Return its gains, its values and the weights' posterior variances."""
    matrix = features([term], data.X)
    part = lattice_part(term, data, matrix, reach)
    part.gains.costs *= _FINAL_COSTS if final else 1
    counts = np.abs(data.counts @ matrix) + 1e-100
    nearby = matrix @ ((data.counts * data.weights * residual**2) @ matrix / counts)
    precision = data.weights / (noise + _DOUBT * nearby.clip(0))
    information = diagonal = precision @ squared(matrix)
    spectrum = spline_spectrum(spline_order(data.X.shape[1]), data.X.shape[1])

    prior, weights = np.zeros((2, len(counts)))
    fitted = np.zeros(len(residual))
    for _ in range(_FINAL_ROUNDS if final else 1):
        scores = (precision * (residual - fitted)) @ matrix
        part.gains.update(as_observed(prior, part.overlap, scores, information))
        if not (prior := part.gains.values).any():
            return part, np.zeros(len(residual)), prior
        weights = _posterior_mean(matrix, prior, diagonal, precision, residual, weights)
        fitted = matrix @ weights
        # As if the prior and the rows were the same everywhere, up to one freedom for each row.
        information = sum(diagonal / (1 / value + prior * diagonal) for value in spectrum)
        information = np.minimum(information / len(spectrum), 0.9 * counts / (prior + 1e-100))
    term["weights"] = weights
    return part, fitted, prior * (1 - prior * information).clip(1e-12)


def _posterior_mean(
    matrix: sparse.csr_array,
    prior: Floats,
    diagonal: Floats,
    precision: Floats,
    y: Floats,
    start: Floats,
) -> Floats:
    """Solve the normal equations, scaled to a unit diagonal."""
    ridge, transposed = 1 / (1 + prior * diagonal), matrix.T
    scale = np.sqrt(prior * ridge)

    def product(z: Floats) -> Floats:
        return ridge * z + scale * (transposed @ (precision * (matrix @ (scale * z))))

    operator = LinearOperator((len(prior),) * 2, product, dtype=float)
    first = np.divide(start, scale, out=np.zeros_like(start), where=scale > 0)
    load = scale * (transposed @ (precision * y))
    found, failure = cg(operator, load, first, rtol=_TOLERANCE, maxiter=_MAX_STEPS)
    if failure:
        warnings.warn(
            f"The solver of a layer stopped short of the optimum after {_MAX_STEPS} steps. If the "
            "sample weights span many orders of magnitude, drop the lightest rows.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return scale * found
