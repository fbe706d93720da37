"""Terms of splines, and the hat functions from which their local gains are built."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._arrays import TINY, Floats, Mask
from ..._solver import coordinates, padded, spline_spectrum, touched_cells
from .._neighbours import Neighbours
from ._terms import Term, new_term, spline_order, spline_pitch
from ._variances import LOCAL_COST, LocalVariances, Observed, hat_functions, squared

# Pitches, in units of the rows' spacing. Below _FINEST a layer has no cells. Below _RESOLVED it
# looks so much like noise that it may use only its narrowest hats.
_FINEST, _RESOLVED = 0.24, 0.7
# A hat's cost grows by this times the log of the number of places where it could be.
_COST_OF_PLACE = 0.6
# With this few rows local hats cost double, as they would leave too little to fix the flat ones.
_FEW_ROWS = 400
# Below _FINE_ROWS rows a cell, a heavy tail adds up to _FINE_COST to the cost of the flat hat.
_FINE_ROWS, _FINE_COST = 8, 30


class Part(NamedTuple):
    """A term whose weights are to be found, and their prior variances."""

    term: Term
    gains: LocalVariances
    overlap: Floats
    """For each feature, how many like it make one degree of freedom while they are faint."""
    n_cells: int
    """The number of features that meet any row."""

    @classmethod
    def uniform(cls, term: Term, variance: float, cost: float = 0.0) -> Part:
        """Return a term whose features are distinct, and share one variance."""
        size = len(term["weights"])
        return cls(term, LocalVariances.uniform(size, variance, cost), np.ones(size), size)


def as_observed(prior: Floats, overlap: Floats, scores: Floats, information: Floats) -> Observed:
    """Return what y says of the prior variances, from q = ΦᵀC⁻¹y and s = diag(ΦᵀC⁻¹Φ).

    C is the covariance of y. The log likelihood has the derivative (q² − s)/2 in a variance. Each
    weight becomes one observation with that derivative, which counts for less as far as its
    neighbours would explain the same.
    """
    information = np.maximum(information, 1e-60)
    determined = np.minimum(prior * information, 1 - 1e-9)
    freedom = (1 + (overlap - 1) * determined) / overlap
    rest = (1 - determined) / (overlap * information)
    return Observed(freedom * (scores / information) ** 2, rest, freedom)


def lattice_term(
    layer: int,
    scale: float,
    data: Neighbours,
    frequency: float = 0.0,
    stands_out: Mask | bool = False,
) -> Term | None:
    """Return splines wherever the rows resolve this scale, if they do anywhere.

    Around a row that `stands_out`, they go on to the scale at which one spline holds one row.
    """
    n_inputs = data.X.shape[1]
    order, pitch = spline_order(n_inputs), spline_pitch(scale, n_inputs)
    is_wanted = pitch >= data.spacing * np.where(stands_out, _FINEST, _RESOLVED)
    if not len(points := data.X[is_wanted] / pitch):
        return None
    return new_term(layer, "splines", padded(touched_cells(points, order), order), scale, frequency)


def lattice_part(term: Term, data: Neighbours, matrix: sparse.csr_array, reach: float) -> Part:
    """Build the hats of a spline term, given its features and the reach of the noise's tail."""
    n_inputs, keys, squares = data.X.shape[1], term["centres"], squared(matrix)
    order, n_copies = spline_order(n_inputs), 2 if term["frequency"] else 1
    # A spline is close to a normal density of variance order / 12, whose squared peak this is.
    # In these units, a row at the middle of a spline counts as one.
    peak = (6 / np.pi / order) ** n_inputs
    n_rows, n_counted, spacings = (
        (values @ squares).reshape(n_copies, -1).sum(axis=0) / peak
        for values in (np.ones(len(data.y)), data.counts, data.spacing)
    )
    # The keys that pad a run of cells are the first `order` of it.
    cells = order + np.flatnonzero((keys[order:] - order == keys[:-order]) & (n_rows[order:] > 0))
    hats, n_narrow = hat_functions(coordinates(keys[cells], n_inputs))
    is_resolved = (spline_pitch(term["scale"], n_inputs) * n_rows >= _RESOLVED * spacings)[cells]
    wide = slice(hats.indptr[n_narrow], None)
    hats.data[wide] *= is_resolved[hats.indices[wide]]

    # A hat over few rows is one of many places at which chance could have struck, and one row in
    # the tail of the noise can bring it much energy.
    n_places = len(data.y) / (n_counted[cells] @ hats + 1)
    costs = LOCAL_COST * (1 + _FEW_ROWS / len(data.y)) + _COST_OF_PLACE * np.log1p(n_places)
    tails = (reach**2 / np.maximum(n_counted[cells], 1)) @ hats / (hats.sum(axis=0) + TINY)
    costs += tails
    # A flat hat costs next to nothing, unless it would bring very many weights into use.
    # Where each spline covers few rows, it could also pass for the tail of the noise.
    is_fine = len(data.y) < _FINE_ROWS * len(cells)
    # For the cost of a place, every 200 cells count as one.
    costs[-1] = _COST_OF_PLACE * np.log1p(len(cells) / 200) + is_fine * min(tails[-1], _FINE_COST)
    rows = cells.astype(np.int32)[hats.indices]
    hats = sparse.csc_array((hats.data, rows, hats.indptr), (len(keys), len(costs)))
    hats = sparse.vstack([hats] * n_copies, format="csc") if n_copies > 1 else hats
    # Cells that share one row have no more freedom than that row.
    overlap = np.mean(spline_spectrum(order, n_inputs) ** 2) / (0.8 * n_rows / peak).clip(1e-6, 1)
    return Part(
        term, LocalVariances(hats, costs), np.tile(overlap, n_copies), n_copies * len(cells)
    )


def cell_centres(term: Term, n_inputs: int) -> Floats:
    """Return the middle of each spline."""
    whole = coordinates(term["centres"].clip(0), n_inputs)
    return (whole + 1 - spline_order(n_inputs) / 2) * spline_pitch(term["scale"], n_inputs)


def mean_power(part: Part, prior: Floats, n_inputs: int) -> float:
    """Return the prior variance of a term of splines, averaged over its cells. Others have none."""
    if part.term["kind"] != "splines" or "column" in part.term:
        return 0.0
    # The integral of the square of a normal density of variance order / 12 along each input
    sum_of_squares = (3 / np.pi / spline_order(n_inputs)) ** (n_inputs / 2)
    return float(prior.sum() / part.n_cells * sum_of_squares)
