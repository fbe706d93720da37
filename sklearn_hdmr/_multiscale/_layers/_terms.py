"""The terms that layers are made of, and their values. They are plain dicts, as they are saved."""

from typing import Literal, NamedTuple, NotRequired, TypedDict

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from ..._arrays import HUGE, MAX_DECAY, Floats, Indices, Mask, cache_blocks
from ..._solver import bump_taps, padded, spline_taps, tap_matrix

Kind = Literal["constant", "harmonics", "splines", "steps", "gaussians", "bumps"]


class Term(TypedDict):
    """A weighted sum of features of one kind.

    | Kind | Features | Centres |
    |---|---|---|
    | constant | 1 | |
    | harmonics | Waves at these multiples of the frequency | The multiples |
    | splines | B-splines, whose kernel is close to exp(−r²/scale²) | Padded cells |
    | steps | 1 between two jumps, and 0 elsewhere | The samples on both sides of each jump |
    | gaussians | exp(−‖x/scale − z‖²) | Points z |
    | bumps | Gaussians on a lattice, whose kernel is exp(−r²/scale²) | Cells |
    """

    layer: int
    kind: Kind
    scale: float
    centres: np.ndarray
    frequency: float
    """If positive, each feature is there twice: times the cosine, then times the sine."""
    weights: Floats
    column: NotRequired[int]
    """The covariate that the term is a function of, in place of the axes."""
    warp: NotRequired[tuple[float, float]]
    """The centre and the width of the `arsinh_warp` that the covariate goes through first."""


class Points(NamedTuple):
    """The times or places of some rows, and their covariates."""

    axes: Floats
    covariates: Floats

    def take(self, rows: slice | Indices) -> Points:
        return Points(self.axes[rows], self.covariates[rows])

    def of(self, term: Term) -> Floats:
        """Return the term's input: its covariate if it has one, and else the axes."""
        x = self.covariates[:, [term["column"]]] if "column" in term else self.axes
        return arsinh_warp(x, *term["warp"])[0] if "warp" in term else x


def arsinh_warp(x: Floats, centre: float, width: float) -> tuple[Floats, Floats]:
    """Return arsinh((x − centre) / width), scaled to map [0, 1] onto itself, and its slope."""
    low, high = np.arcsinh((np.array([0, 1]) - centre) / width)
    values = (np.arcsinh((x - centre) / width) - low) / (high - low)
    return values, 1 / np.hypot(x - centre, width) / (high - low)


def new_term(
    layer: int,
    kind: Kind,
    centres: np.ndarray | None = None,
    scale: float = 1.0,
    frequency: float = 0.0,
    weights: Floats | None = None,
) -> Term:
    """Return a term. Its weights are zero unless they are given."""
    centres = np.zeros(1) if centres is None else centres
    if weights is None:
        size = len(centres) // 2 + 1 if kind == "steps" else len(centres)
        weights = np.zeros(size * (2 if frequency else 1))
    return Term(
        layer=layer, kind=kind, scale=scale, centres=centres, frequency=frequency, weights=weights
    )


def spline_order(n_inputs: int) -> int:
    """Return the order of a layer's splines. A point meets order ** n_inputs of them."""
    return 6 if n_inputs == 1 else 4


def spline_pitch(scale: float, n_inputs: int) -> float:
    """Return the pitch at which the splines' kernel has the second moment of exp(−r²/scale²)."""
    return scale * (3 / spline_order(n_inputs)) ** 0.5


def gaussian_kernel(points: Floats, centres: Floats) -> Floats:
    """Return exp(−‖x − z‖²) for every point and centre."""
    matrix = cdist(points, centres, "sqeuclidean")
    np.minimum(matrix, MAX_DECAY, out=matrix)
    return np.exp(np.negative(matrix, out=matrix), out=matrix)


def features(terms: list[Term], points: Points | Floats) -> sparse.csr_array:
    """Return the features of all the terms, side by side."""
    places, values, start = [], [], 0
    for term in terms:
        taps = _taps(term, points.of(term) if isinstance(points, Points) else points, None)
        places.append((taps[0] + start).astype(np.int32))
        values.append(taps[1])
        start += len(term["weights"])
    return tap_matrix(np.vstack(places), np.vstack(values), start)


def evaluate(term: Term, points: Floats) -> Floats:
    """Return the term at points of shape (n, n_inputs)."""
    if term["kind"] == "gaussians":
        return _gaussian_sums(term, points, term["weights"][None])[:, 0]
    return _tap_sums(term, points, None)


def gradient(term: Term, points: Floats) -> Floats:
    """Return the term's derivatives at the points, with a column for each input."""
    if term["kind"] != "gaussians":
        return np.column_stack([_tap_sums(term, points, axis) for axis in range(points.shape[1])])
    weights, scale = term["weights"], term["scale"]
    sums = _gaussian_sums(term, points, np.vstack([weights, weights * term["centres"].T]))
    return 2 * (sums[:, 1:] - sums[:, :1] * points / scale) / scale


def _gaussian_sums(term: Term, points: Floats, weights: Floats) -> Floats:
    """Return a column for each row of weights on the term's Gaussians."""
    sums = np.empty((len(points), len(weights)))
    for rows in cache_blocks(len(points), weights.shape[1]):
        kernel = gaussian_kernel(points[rows] / term["scale"], term["centres"])
        # Row by row, so that a point's value does not depend on the other points
        sums[rows] = np.vecdot(kernel[:, None], weights)
    return sums


def _tap_sums(term: Term, points: Floats, axis: int | None) -> Floats:
    """Return the term at the points, or its derivative along an axis."""
    total, weights = np.empty(len(points)), term["weights"]
    n_taps = len(weights) if term["kind"] == "harmonics" else 4 ** max(points.shape[1], 2)
    for rows in cache_blocks(len(points), n_taps):
        places, values = _taps(term, points[rows], axis)
        # Along contiguous rows, so that a point's value does not depend on the other points
        total[rows] = np.multiply(values.T, weights[places.T], order="C").sum(axis=1)
    return total


def jump_table(terms: list[Term]) -> Floats:
    """Return a row for each jump of a signal: the samples on both sides, and its size."""
    steps = (term for term in terms if term["kind"] == "steps" and "column" not in term)
    tables = (np.c_[term["centres"].reshape(-1, 2), np.diff(term["weights"])] for term in steps)
    return np.vstack([np.empty((0, 3)), *tables])


def lines(term: Term, points: Floats) -> dict[float, np.ndarray]:
    """Return the complex amplitude at the points of each frequency in an oscillating term."""
    cosine, sine = np.split(term["weights"], 2)
    if term["kind"] == "harmonics":
        return dict(zip(term["frequency"] * term["centres"], cosine - 1j * sine, strict=True))
    cosine, sine = (
        evaluate(term | {"frequency": 0.0, "weights": weights}, points)
        for weights in (cosine, sine)
    )
    return {term["frequency"]: cosine - 1j * sine}


def pruned(term: Term, is_used: Mask, n_inputs: int) -> tuple[Term, Indices]:
    """Return the term without its unused splines, and the old place of each weight that is left.

    The place of a weight that only pads the others is −1.
    """
    if term["kind"] != "splines" or "column" in term:
        return term, np.arange(len(is_used))
    n_copies = 2 if term["frequency"] else 1
    old = np.arange(len(is_used)).reshape(n_copies, -1)
    kept = np.flatnonzero(is_used[old].any(axis=0))
    keys = padded(term["centres"][kept], spline_order(n_inputs))
    places = np.full((n_copies, len(keys)), -1)
    places[:, keys.searchsorted(term["centres"][kept])] = old[:, kept]
    weights = np.append(term["weights"], 0)[places.ravel()]
    return term | {"centres": keys, "weights": weights}, places.ravel()


def _taps(term: Term, points: Floats, axis: int | None) -> tuple[Indices, Floats]:
    """Return the features that each point meets, and their values: (n_taps, n_points) each."""
    if term["kind"] == "harmonics":
        rates = 2j * np.pi * term["frequency"] * term["centres"][:, None]
        waves = np.exp(rates * points[:, 0].clip(-HUGE, HUGE)) * (1 if axis is None else rates)
        places = np.broadcast_to(np.arange(2 * len(rates))[:, None], (2 * len(rates), len(points)))
        return places, np.vstack([waves.real, waves.imag])
    places, values = _envelope_taps(term, points, axis)
    if not term["frequency"]:
        return places, values
    rate = 2j * np.pi * term["frequency"]
    if axis is not None:
        values = values + rate * _envelope_taps(term, points, None)[1]
    waves = values * np.exp(rate * points[:, 0].clip(-HUGE, HUGE))
    return np.vstack([places, places + len(term["centres"])]), np.vstack([waves.real, waves.imag])


def _envelope_taps(term: Term, points: Floats, axis: int | None) -> tuple[Indices, Floats]:
    (n_points, n_inputs), centres, unit = points.shape, term["centres"], term["scale"]
    match term["kind"]:
        case "constant":
            places = np.zeros((1, n_points), dtype=np.intp)
            values = np.full((1, n_points), float(axis is None))
        case "splines":
            unit = spline_pitch(unit, n_inputs)
            places, values = spline_taps(centres, points / unit, spline_order(n_inputs), axis)
        case "steps":
            places, values = _step_taps(centres, points[:, 0], axis is not None)
        case "bumps":
            places, values = bump_taps(centres, points[:, 0] / unit, axis is not None)
    return places, values if axis is None else values / unit


def _step_taps(edges: Floats, x: Floats, differentiate: bool) -> tuple[Indices, Floats]:
    # A jump is equally likely anywhere between its two samples, so its mean is a ramp there.
    before, after = edges.reshape(-1, 2).T
    jump = np.minimum(after.searchsorted(x), len(after) - 1)
    width = (after - before)[jump]
    share = (x - before[jump]).clip(0, width) / width
    if differentiate:
        slope = ((share > 0) & (share < 1)) / width
        return np.array([jump, jump + 1]), np.array([-slope, slope])
    return np.array([jump, jump + 1]), np.array([1 - share, share])
