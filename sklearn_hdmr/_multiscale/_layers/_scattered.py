"""The adaptive rule for rows that are too sparse for a lattice: one strength for each layer.

The strengths vₗ of the kernel Σ vₗ exp(−r²/σₗ²), and the noise, maximise the marginal likelihood
under a prior on which log vₗ bends little from one layer to the next.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

from ..._arrays import MAX_DECAY, Floats
from ..._solver import JITTER, Landmarks, Loss, solve_kernel_svr, warn_if_unconverged
from .._neighbours import Neighbours
from ._fit import Plan, SignalFit, Spread, inflation
from ._terms import gaussian_kernel, new_term

# The most rows for the likelihood and for the posterior, each of which costs their cube.
_TUNING_ROWS, POSTERIOR_ROWS = 1200, 2000
# A layer with fewer degrees of freedom than this is left flat.
_IDLE_FREEDOM = 0.01
# The noise is at least this many times the jitter. Nearer to it, round-off would keep the solver
# from showing that it has converged.
_NOISE_OVER_JITTER = 30
# The prior std of a second difference of log vₗ, and the least distance assumed between two layers
_BEND_STD, _LEAST_OCTAVES = 2.0, 0.1


def scattered_fit(data: Neighbours, plan: Plan) -> SignalFit:
    """Fit standardised y."""
    strengths, noise = _learn(data, plan)
    layers = np.flatnonzero(strengths).tolist()
    kernel_at = partial(_kernel_at, plan.scales[layers], strengths[layers])
    jitter = JITTER * min(len(data.y), _TUNING_ROWS) * float(strengths.sum())
    noise = max(noise, _NOISE_OVER_JITTER * jitter)
    loss = Loss(float(np.ptp(data.y) or 1.0) / noise, plan.epsilon, noise)
    terms, level = [], float(np.average(data.y, weights=data.weights))
    if layers:
        support, solution = solve_kernel_svr(kernel_at, data.X, data.y, data.weights, loss)[:2]
        warn_if_unconverged(solution)
        level = solution.intercept
        for layer in layers if len(support) else []:
            scale, weights = float(plan.scales[layer]), strengths[layer] * solution.coef
            terms.append(new_term(layer, "gaussians", data.X[support] / scale, scale, 0, weights))
    spread = Spread(
        inflation=inflation(float(data.counts.sum()) / 2),
        priors=[],
        row_variances=noise / data.weights,
        posteriors=[],
        powers=[0.0, *(float(strengths[term["layer"]]) for term in terms)],
        noise=np.full(len(data.y), noise),
    )
    return SignalFit(
        terms=[new_term(0, "constant", weights=np.array([level])), *terms], spread=spread
    )


class ScatteredPosterior:
    """The Gaussian process posterior of a scattered fit, given at most 2,000 of the rows X."""

    def __init__(self, fit: SignalFit, X: Floats) -> None:
        rows = np.random.default_rng(0).permutation(len(X))[:POSTERIOR_ROWS]
        self._strengths = np.array(fit["spread"]["powers"])
        scales = np.array([term["scale"] for term in fit["terms"]])
        self._at = partial(_kernel_at, scales, self._strengths)
        self._kernel = self._at(X[rows])
        covariance = 1 + self._kernel(X[rows]) + np.diag(fit["spread"]["row_variances"][rows])
        self._root = linalg.cholesky(covariance, lower=True)

    def variance(self, points: Floats) -> Floats:
        return np.maximum(1 + self._strengths.sum() - (self._whitened(points) ** 2).sum(axis=0), 0)

    def root(self, points: Floats) -> Floats:
        """Return R such that R Rᵀ is the posterior covariance between the points."""
        whitened = self._whitened(points)
        covariance = 1 + self._at(points)(points) - whitened.T @ whitened
        chosen, root = Landmarks.of(covariance.copy())
        return np.asarray(linalg.solve_triangular(root, covariance[chosen], lower=True).T)

    def _whitened(self, points: Floats) -> Floats:
        return linalg.solve_triangular(self._root, 1 + self._kernel(points).T, lower=True)


def _kernel_at(scales: Floats, strengths: Floats, centres: Floats) -> Callable[[Floats], Floats]:
    def kernel(points: Floats) -> Floats:
        total = np.zeros((len(points), len(centres)))
        for scale, strength in zip(scales, strengths, strict=True):
            total += strength * gaussian_kernel(points / scale, centres / scale)
        return total

    return kernel


def _bends(scales: Floats) -> Floats:
    """Return the map from the log strengths to their standardised second differences."""
    octaves = np.maximum(-np.diff(np.log2(scales)), _LEAST_OCTAVES)
    slopes = np.diff(np.eye(len(scales)), axis=0) / octaves[:, None]
    return np.diff(slopes, axis=0) / np.sqrt(octaves[1:, None]) / _BEND_STD


def _learn(data: Neighbours, plan: Plan) -> tuple[Floats, float]:
    """Return the strength of each layer, and the variance of the noise."""
    rows = np.random.default_rng(0).permutation(len(data.y))[:_TUNING_ROWS]
    y, weights = data.y[rows], data.weights[rows]
    squares = cdist(data.X[rows], data.X[rows], "sqeuclidean")
    kernels = np.array(
        [np.exp(-np.minimum(squares / scale**2, MAX_DECAY)) for scale in plan.scales]
    )
    stiffness, freedom = _bends(plan.scales).T @ _bends(plan.scales), np.zeros(len(kernels))

    def objective(logarithms: Floats) -> tuple[float, Floats]:
        plan.on_step()
        strengths, noise = np.exp(logarithms[:-1]), np.exp(logarithms[-1]) / weights
        ridges = noise + JITTER * len(y) * strengths.sum()
        covariance = np.tensordot(strengths, kernels, 1) + 1 + np.diag(ridges)
        root = linalg.cholesky(covariance, lower=True, check_finite=False)
        precision = np.tril(linalg.lapack.dpotri(root, lower=True)[0])
        precision += np.tril(precision, -1).T
        coef = linalg.cho_solve((root, True), y, check_finite=False)
        freedom[:] = strengths * np.tensordot(kernels, precision)
        pull = stiffness @ logarithms[:-1]
        loss = y @ coef + 2 * np.log(root.diagonal()).sum() + logarithms[:-1] @ pull
        gradient = freedom - strengths * (kernels @ coef @ coef) + 2 * pull
        return loss / 2, np.r_[gradient, noise @ (precision.diagonal() - coef**2)] / 2

    least = np.log(max(JITTER * len(y), plan.least))
    limits = least, max(least, 5)
    if plan.noise:
        limits = (max(2 * np.log(plan.noise), np.log(JITTER * len(y))),) * 2
    start = np.r_[2 + 2 * np.log(plan.scales / plan.scales[0]).clip(-12), np.clip(-2, *limits)]
    bounds = [(-40, 12)] * len(kernels) + [limits]
    # Small samples can afford to converge, and then round-off no longer decides where they stop.
    options = {"maxfun": 40 + 20_000 // len(y), "ftol": 1e-5 * min(len(y) / 500, 1) ** 4}
    found = optimize.minimize(objective, start, jac=True, bounds=bounds, options=options).x
    return np.exp(found[:-1]) * (freedom > _IDLE_FREEDOM), float(np.exp(found[-1]))
