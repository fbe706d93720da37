"""The axes on which the layers are even: a logarithmic one, or the true aspect of an oblong map."""

import numpy as np
from scipy import linalg, optimize

from .._arrays import MAX_DECAY, TINY, Floats
from .._inputs import Rows

# The rows on which the factors are learned. Each step costs their cube.
_ROWS = 250
# The prior's standard deviation and the limit, for the logarithm of each factor
_PRIOR_STD, _LIMIT = 0.25, np.log(2) / 2
# An axis is logarithmic if the std of its log spacings exceeds _UNEVEN, and warping the axis
# lowers that std to below _EVENED times as much.
_UNEVEN, _EVENED = 0.7, 0.35
# The spacing is measured over segments of _SEGMENT values, with bounds on the number of segments.
_SEGMENT, _MIN_SEGMENTS, _MAX_SEGMENTS = 4, 5, 12
# A row below _LIGHT × the mean weight is chosen last. Factors are rounded to steps of an octave.
_LIGHT, _STEPS_PER_OCTAVE = 1e-3, 8


def logarithmic_unit(x: Floats) -> float:
    """Return the unit in which `warped` spaces the non-negative x evenly, or infinity for none."""
    x = np.unique(x)
    n_edges = min(len(x), int(np.clip(len(x) // _SEGMENT, _MIN_SEGMENTS, _MAX_SEGMENTS)) + 1)
    edges = x[np.linspace(0, len(x) - 1, n_edges).round().astype(int)]
    if len(edges) < 5:
        return np.inf
    units = np.geomspace(edges[1] / 100, edges[-1], 200)
    unevenness = np.log(np.diff(np.log1p(edges / units[:, None])) + TINY).std(axis=1)
    plain = np.log(np.diff(edges)).std()
    is_logarithmic = plain > _UNEVEN and unevenness.min() < _EVENED * plain
    return float(units[unevenness.argmin()]) if is_logarithmic else np.inf


def warped(x: Floats, unit: float) -> Floats:
    """Return unit × log(1 + x / unit), continued straight below zero."""
    return x if np.isinf(unit) else np.minimum(x, 0) + unit * np.log1p(np.maximum(x, 0) / unit)


def unwarped(u: Floats, unit: float) -> Floats:
    """Undo `warped`, for values that are not negative."""
    return u if np.isinf(unit) else unit * np.expm1(u / unit)


def isotropic_factors(points: Floats, rows: Rows) -> Floats:
    """Return factors of at most 1 for inputs of equal spread, under which y is isotropic.

    They maximise the likelihood of a Matérn 3/2 process, and are rounded to eighths of an octave.
    """
    chosen = np.random.default_rng(0).permutation(len(points))
    is_light = rows.weights[chosen] < _LIGHT * rows.weights.mean()
    chosen = chosen[np.argsort(is_light, kind="stable")[:_ROWS]]
    Y = rows.y.reshape(len(points), -1)
    Y = np.where(np.isnan(Y[chosen]), np.nanmean(Y, axis=0), Y[chosen])
    Y = Y[:, np.ptp(Y, axis=0) > 0]
    if not Y.size:
        return np.ones(points.shape[1])
    Y = (Y - Y.min(axis=0)) / np.ptp(Y, axis=0)
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0) / np.sqrt(Y.shape[1])
    x = (points[chosen] / points.max()).T
    squares = (x[:, None] - x[:, :, None]) ** 2 / x.var(axis=1).sum().clip(TINY)

    def objective(logarithms: Floats) -> tuple[float, Floats]:
        rate, nugget, factors = logarithms[0], np.exp(logarithms[1]), logarithms[2:]
        parts = np.exp(2 * (rate + factors))[:, None, None] * squares
        distances = np.sqrt(parts.sum(axis=0))
        decay = np.exp(-distances.clip(0, MAX_DECAY))
        root = linalg.cho_factor((1 + distances) * decay + nugget * np.eye(len(Y)), lower=True)
        precision = linalg.cho_solve(root, np.eye(len(Y)))
        coef = precision @ Y
        variance = np.vdot(coef, Y) / len(Y)
        slope = (precision - coef @ coef.T / variance) / 2
        by_input = -np.tensordot(parts, slope * decay)
        loss = len(Y) * np.log(variance) / 2 + np.log(root[0].diagonal()).sum()
        gradient = np.r_[by_input.sum(), nugget * slope.trace(), by_input + factors / _PRIOR_STD**2]
        return loss + factors @ factors / _PRIOR_STD**2 / 2, gradient

    start = np.r_[0.5, -4.0, np.zeros(len(x))]
    bounds = [(-3, 6), (-14, 5)] + [(-_LIMIT, _LIMIT)] * len(x)
    options = {"maxfun": 30, "ftol": 1e-4}
    factors = optimize.minimize(objective, start, jac=True, bounds=bounds, options=options).x[2:]
    # The rows left out may hold finer structure, of which the chosen rows say little.
    factors *= min(2 * _ROWS / len(points), 1)
    steps = np.round(_STEPS_PER_OCTAVE * (factors - factors.max()) / np.log(2))
    return 2 ** (steps / _STEPS_PER_OCTAVE)
