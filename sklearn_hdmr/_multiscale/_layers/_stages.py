"""Fit the layers one at a time, each to what the coarser ones leave, by conjugate gradients.

This gives the joint fit its start. It also serves for the finest layers of a problem that is too
large to fit jointly, as its cost is linear in the rows whatever the number of inputs.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from ..._arrays import Floats
from ..._solver import spline_spectrum
from .._neighbours import Neighbours, Tail
from ._lattices import Part, as_observed, lattice_part, lattice_term
from ._terms import Term, features, spline_order
from ._variances import squared

# The share of the residual's power that a lone layer treats as error. Without it, a layer that can
# pass through every row swings widely between them.
_MISFIT_SHARE = 0.03
# A final fit gets more rounds. Its hats cost less, in place of the support from other layers that
# a joint fit would give them.
_FINAL_ROUNDS, _FINAL_COSTS = 3, 0.4
# In variances of the noise: the squared residual at which a row gets splines of its own
_STANDS_OUT = 12.0
# For conjugate gradients. The tolerance is loose, since later layers take up what is left.
_MAX_STEPS, _TOLERANCE = 500, 1e-2
# The noise's tail is estimated again at scales from _FINE to _COARSE times the rows' spacing.
_FINE, _COARSE = 4, 12


class Stages:
    """The residual so far. Its noise variance is `least` if `is_stated`, and else no less."""

    def __init__(self, data: Neighbours, y: Floats, least: float, is_stated: bool) -> None:
        self.data, self.least, self.is_stated = data, least, is_stated
        self.tail = Tail() if is_stated else data.tail(y)
        self.residual = y

    @property
    def residual(self) -> Floats:
        """Setting it measures `noise` afresh, as what was taken out may have passed for noise."""
        return self._residual

    @residual.setter
    def residual(self, values: Floats) -> None:
        rough = np.zeros(len(values)) if self.is_stated else self.data.noise(values, self.tail)
        self._residual, self.noise = values, np.maximum(rough, self.least)

    def propose(self, layer: int, scale: float) -> Term | None:
        """Return the splines of a layer of bumps."""
        # A slope hides outliers, so the tail is estimated again after the coarse layers.
        if not self.is_stated and _FINE < scale / np.median(self.data.spacing) <= _COARSE:
            self.tail = Tail(*np.maximum(self.tail, self.data.tail(self.residual)))
        limit = (_STANDS_OUT + self.tail.reach**2 / 2) * self.noise / self.data.weights
        return lattice_term(layer, scale, self.data, stands_out=self.residual**2 > limit)

    def fit(self, term: Term, *, final: bool) -> tuple[Part, Floats]:
        """Set the term's weights. Return its gains, and the posterior variances of the weights."""
        matrix = features([term], self.data.X)
        part = lattice_part(term, self.data, matrix, self.tail.reach)
        part.gains.costs *= _FINAL_COSTS if final else 1
        counts = np.abs(self.data.counts @ matrix) + 1e-100
        squares = self.data.counts * self.data.weights * self.residual**2
        noise = self.noise + _MISFIT_SHARE * (matrix @ (squares @ matrix / counts)).clip(0)
        return part, self.solve(part, matrix, noise, _FINAL_ROUNDS if final else 1)

    def solve(self, part: Part, matrix: sparse.csr_array, noise: Floats, n_rounds: int) -> Floats:
        """Learn a part's gains and weights, and subtract it. Return the weights' variances."""
        data, residual = self.data, self.residual
        precision, counts = data.weights / noise, data.counts @ abs(matrix)
        information = diagonal = precision @ squared(matrix)
        spectrum = spline_spectrum(spline_order(data.X.shape[1]), data.X.shape[1])
        prior: Floats = np.zeros(len(counts))
        weights: Floats = np.zeros(len(counts))
        left = residual
        for _ in range(n_rounds):
            scores = (precision * left) @ matrix
            part.gains.update(as_observed(prior, part.overlap, scores, information))
            if not (prior := part.gains.values).any():
                return prior
            weights = _posterior_mean(matrix, prior, diagonal, precision, residual, weights)
            left = residual - matrix @ weights
            # As if the prior and the rows were the same everywhere, up to one freedom for each row.
            information = sum(diagonal / (1 / value + prior * diagonal) for value in spectrum)
            information = np.minimum(information / len(spectrum), 0.9 * counts / (prior + 1e-100))
        part.term["weights"], self.residual = weights, left
        return prior * (1 - prior * information).clip(1e-12)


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
