"""How far the model's own error can move its tails, and shares of its variance.

A share is S = c / V, where c is a quadratic form in the function f, such as Var E[f | xᵢ], with
the derivative 2 × `part`. An error e turns it into

    (c + 2 ⟨part, e⟩ + c(e)) / (V + 2 ⟨f, e⟩ + Var e).

That is evaluated on draws of e at some points. The draws do not tell how much of Var e lies in
c(e), so that fraction is drawn too.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage, stats

from ..._arrays import TINY, Floats
from ..._inputs import two_sided_score
from ._posterior import Posterior

_MIN_POINTS, _MAX_POINTS = 512, 2048
# A tail allows for the worst held-out error among this many runs with the nearest values of y.
_N_NEIGHBOURS = 9


def n_points(posterior: Posterior) -> int:
    """Return a power of two that is enough to resolve the gaps between the rows."""
    most = _MAX_POINTS if len(posterior.modes) == 1 else _MAX_POINTS // 2
    return 1 << (int(np.clip(2 * posterior.n_rows, _MIN_POINTS, most)) - 1).bit_length()


def closed_fraction(size: float) -> float:
    """Return the expected share of an error's variance within a fraction `size` of the inputs.

    Half of an error is taken to be in main effects, and half in components of four inputs.
    """
    return (size + size**4) / 2


def errors_in_y(
    posterior: Posterior, link: str, X: Floats, y: Floats, units: Floats, rng: np.random.Generator
) -> Iterator[tuple[Floats, float]]:
    """Yield for each output draws of the error in its predictions y, and the variance of its noise.

    The predictions and the results are in multiples of `units`.
    """
    slopes = y if link == "log" else 1 / units[None]
    noises = np.mean((slopes * posterior.noise(X)) ** 2, axis=0)
    # Far out, the posterior variance is unbounded. So errors are clipped to the range of y: that of
    # the rows, or the 1st to 99th percentile of the predictions if that is wider.
    on_link = np.log(y + TINY) if link == "log" else y / np.maximum(slopes, TINY)
    spans = stats.iqr(on_link, axis=0, rng=(1, 99))
    ranges = np.maximum(np.ptp(posterior.targets, axis=0), spans)
    parts = posterior.alternatives(X, rng), slopes.T, noises, ranges
    for draws, slope, noise, most in zip(*parts, strict=True):
        errors = draws.clip(-most, most)
        if link == "log":
            # A prediction is a mean already, so the lognormal factor is scaled to a mean of 1.
            errors = np.expm1(errors - errors.var(axis=1, keepdims=True) / 2)
        yield slope[:, None] * errors, float(noise)


def share_bounds(
    shares: Floats,
    parts: Floats,
    fractions: Floats,
    y: Floats,
    errors: Iterator[tuple[Floats, float]],
    n_rows: float,
    level: float,
    sampling_errors: Floats,
) -> Floats:
    """Return bounds, along a new last axis, on `shares` of shape (n_shares, n_outputs).

    `parts` has the shape (n_shares, n_points, n_outputs). y holds the predictions at those points,
    in units of their standard deviation. `fractions` are the expected values of c(e) / Var e.
    """
    bounds, rng = np.empty((*shares.shape, 2)), np.random.default_rng(0)
    odds = fractions / np.maximum(1 - fractions, 1e-9)
    for k, (drawn, noise) in enumerate(errors):
        centred = drawn - drawn.mean(axis=0)
        error_variance = np.mean(centred**2, axis=0)
        # Beta variables with a first parameter of 1
        uniform = rng.random((len(shares), len(error_variance)))
        within = error_variance * (1 - uniform ** odds[:, None])
        # An effect that was dropped for lack of evidence can be as large as chance would make one.
        dropped = (error_variance + noise) / n_rows * rng.chisquare(2, uniform.shape)
        chance = sampling_errors[:, k, None] * rng.standard_normal(uniform.shape)
        linear = shares[:, k, None] + 2 * parts[..., k] @ centred / len(centred) + chance
        total = np.maximum(1 + 2 * y[:, k] @ centred / len(centred) + error_variance, 1e-9)
        # The lower bound counts no gain, since a share may well be exactly zero.
        least, most = linear / total, (linear + within + dropped) / (total + dropped)
        for end, found in enumerate([least, most]):
            bounds[:, k, end] = two_sided(found, shares[:, k], level)[:, end]
    return bounds.clip(0, 1)


def band_edges(
    posterior: Posterior,
    X: Floats,
    values: Floats,
    level: float,
    rng: np.random.Generator,
    *,
    has_noise: bool,
) -> Floats:
    """Return bounds on the true values, of shape (2 edges, 2 scatters, outputs, rows).

    A tail hangs on a small region, where errors may well share their sign, so the whole function
    moves. What the fit took for noise may be detail, so the held-out scores add a scatter.
    """
    score, scores, noise = two_sided_score(level), posterior.scores, posterior.noise(X).T
    parts = values, posterior.deviation(X), posterior.targets, posterior.errors, scores
    band = score * np.array(list(map(_local_deviation, *(part.T for part in parts))))
    relative_error = score / np.sqrt(len(scores))
    scatter = [
        has_noise * max(1 - relative_error, 0) * rng.normal(0, noise),
        (1 + relative_error) * noise * scores[rng.integers(len(scores), size=len(X))].T,
    ]
    return np.array([-band, band])[:, None] + (values.T + scatter)


def _local_deviation(
    values: Floats, deviations: Floats, y: Floats, errors: Floats, scores: Floats
) -> Floats:
    """Return deviations whose 95% band holds the worst held-out error of runs with a similar y.

    Beyond the observed range, y may level off or soar. So the band grows with the distance, by the
    outermost runs' worst error over their spread in y, up to a slope of 1.
    """
    order, z95 = np.argsort(y), two_sided_score(0.95)
    worst = ndimage.maximum_filter1d(np.abs([scores[order], errors[order]]), _N_NEIGHBOURS)
    score, error = (np.interp(values, y[order], sizes) for sizes in worst)
    band = np.maximum(z95 * deviations, np.minimum(score * deviations, error))
    lowest, highest = order[:_N_NEIGHBOURS], order[-_N_NEIGHBOURS:]
    for last, beyond in (lowest, y.min() - values), (highest, values - y.max()):
        missed = np.abs(errors[last]).max()
        band += beyond.clip(0) * (missed / max(np.ptp(y[last]), missed, TINY))
    return band / z95


def two_sided(draws: Floats, estimates: Floats | float, level: float) -> Floats:
    """Return the central interval along the last axis of draws, stretched to the estimates."""
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=-1)
    return np.stack([np.minimum(low, estimates), np.maximum(high, estimates)], axis=-1)
