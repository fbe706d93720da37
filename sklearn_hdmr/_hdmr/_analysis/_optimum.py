"""The next runs toward an optimum: a greedy batch, by expected improvement.

The model extrapolates well along additive structure, but blurs a narrow well. A plain Matérn
process does the opposite. So each chooses a part of the batch, by how well it predicts the better
runs. After each choice, both variances shrink as that run would shrink the plain process's.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, optimize, spatial, special, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from ..._arrays import HUGE, TINY, Floats, standardisation
from ..._inputs import Input, level_rows
from .._response import Response
from ._interpolant import MAX_RUNS, Interpolant
from ._pool import Offer, chance_of_success, nearby, pool
from ._population import Population

# The size of the global pool, the rounds of local search about the best point, and a round's size
_N_POINTS, _N_ROUNDS, _N_NEARBY = 1024, 8, 256
# The prior variance of each log length scale of the plain process
_LENGTH_VARIANCE = 3.0
# In standard deviations: a point this near to a run in every input would only repeat it.
_APART = 4e-3


def _goal_sign(goal: Any, response: Response) -> int:
    """Return the factor that makes y something to minimise."""
    if not (isinstance(goal, str) and goal in ("min", "max")):
        raise ValueError(f'goal must be "min", "max" or None; got {goal!r}.')
    if (n_targets := len(response.mixture.offsets)) > 1:
        raise ValueError(
            f"goal needs one target, but y has {n_targets}. Fit the one quantity to optimise."
        )
    return 1 if goal == "min" else -1


def runs_for_optimum(
    response: Response,
    population: Population,
    goal: str,
    candidates: Floats | None,
    n_runs: int,
    rng: np.random.Generator,
) -> Offer:
    """Return the rows on offer, with those taken that should come nearest to the goal."""
    sign = _goal_sign(goal, response)
    mode, y = response.posterior.modes[0], sign * response.posterior.targets[:, 0]
    order = np.argsort(y)[:MAX_RUNS]
    X, model = mode.sample["X"][order], Interpolant(response, order)
    centre, unit = standardisation(y)

    def predict(X: Floats) -> Floats:
        return np.asarray((sign * model.predict(X)[0][:, 0] - centre) / unit)

    rows = X if candidates is not None else _promising(response, population, predict, X[0], rng)
    offer = Offer(response, rows, 0, candidates, n_runs, rng)
    new, good, bad = map(partial(_places, population.inputs), (offer.rows, X, response.crashed))
    plain = _PlainProcess(good, (y[order] - centre) / unit, new)
    success = chance_of_success(new, good, bad)

    errors = np.abs([mode.leave_one_out_errors()[order] / unit, plain.errors])
    misses = np.median(errors[:, : len(order) // 2 + 1], axis=1) ** 2 + TINY
    n_plain = round(n_runs * misses[0] / misses.sum())
    n_plain = np.clip(n_plain, 1, n_runs - 1) if n_runs > 1 else n_plain
    # The model (0) and the plain process (1) take turns evenly, so any start of the batch has both.
    turns = np.diff(np.arange(n_runs + 1) * n_plain // n_runs)
    means, least = [predict(offer.rows), plain.means], [predict(X).min(), plain.least]
    ratios = mode.tuned_deviation(offer.rows) / unit / np.sqrt(plain.variances.clip(plain.usual))
    distances = spatial.KDTree(good).query(new, p=np.inf)[0]
    for turn in turns:
        deviations = np.sqrt(plain.variances) * (1 if turn else ratios)
        gains = _log_improvement(least[turn] - means[turn], deviations + 1e-12)
        best = offer.take(gains + 2 * np.log(success + TINY) - HUGE * (distances < _APART))
        distances = np.minimum(distances, np.abs(new - new[best]).max(axis=1))
        least[turn] = min(least[turn], means[turn][best])
        plain.observe(best)
    return offer


def _promising(
    response: Response,
    population: Population,
    predict: Callable[[Floats], Floats],
    best_run: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Return rows from everywhere, from around the best run, and from a search for the minimum."""
    rows = pool(response, population, _N_POINTS, rng)
    rows = np.r_[rows, nearby(population, best_run, rows, _N_ROUNDS * _N_NEARBY, rng)]
    values = predict(rows)
    for _ in range(_N_ROUNDS):
        further = nearby(population, rows[values.argmin()], rows[:_N_POINTS], _N_NEARBY, rng)
        rows, values = np.r_[rows, further], np.r_[values, predict(further)]
    return rows


class _PlainProcess:
    """A Matérn process with a length for each input, and its posterior at the `new` points."""

    def __init__(self, runs: Floats, y: Floats, new: Floats) -> None:
        lengths = np.full(runs.shape[1], 2 * np.sqrt(runs.shape[1]))
        # scikit-learn warns of a parameter near its bounds, so the optimiser has its own limits.
        wide = 1e-20, 1e20
        kernel = ConstantKernel(1, wide) * Matern(lengths, wide, nu=2.5) + WhiteKernel(0.02, wide)
        fit = GaussianProcessRegressor(kernel, optimizer=_maximise_posterior).fit(runs, y)
        self._kernel, self._noise, self._new = fit.kernel_.k1, fit.kernel_.k2.noise_level, new
        precisions = np.square(linalg.inv(fit.L_)).sum(axis=0)
        self.errors, self.usual = fit.alpha_ / precisions, np.median(1 / precisions)
        """The leave-one-out errors at the runs, and the median leave-one-out variance."""
        self.means, self.least = fit.predict(new), fit.predict(runs).min()
        self._loads = linalg.solve_triangular(fit.L_, self._kernel(runs, new), lower=True)
        self.variances = (self._kernel.diag(new) - np.square(self._loads).sum(axis=0)).clip(0)

    def observe(self, position: int) -> None:
        """Lower the variances as a run at one of the new points would."""
        row = self._kernel(self._new[[position]], self._new)[0]
        row -= self._loads[:, position] @ self._loads
        row /= np.sqrt(self.variances[position] + self._noise)
        self._loads = np.vstack([self._loads, row])
        self.variances = (self.variances - row**2).clip(0)


def _maximise_posterior(
    objective: Callable[[Floats], tuple[float, Floats]], start: Floats, bounds: Floats
) -> tuple[Floats, float]:
    """Maximise the posterior of the logs of the variance, the lengths and the noise."""
    precisions = np.r_[0, np.full(len(start) - 2, 1 / _LENGTH_VARIANCE), 0]

    def loss(values: Floats) -> tuple[float, Floats]:
        (value, gradient), prior_gradient = objective(values), precisions * (values - start)
        return value + prior_gradient @ (values - start) / 2, gradient + prior_gradient

    limits = [(-5, 10), *[(-4, 9)] * (len(start) - 2), (-20, 1)]
    starts = start, start - 1.5 * (precisions > 0)
    found = [optimize.minimize(loss, x0, jac=True, bounds=limits) for x0 in starts]
    return min(((result.x, result.fun) for result in found), key=lambda pair: pair[1])


def _places(inputs: Sequence[Input], X: Floats) -> Floats:
    """Return the probability below each value, scaled to a variance of one."""
    return np.sqrt(12) * level_rows(inputs, X)


def _log_improvement(gaps: Floats, deviations: Floats) -> Floats:
    """Return log E max(gap + error, 0), which still ranks points whose chances underflow."""
    z = np.maximum(gaps / deviations, -1e4)
    mills = np.exp(stats.norm.logpdf(z) - special.log_ndtr(z))
    return np.asarray(np.log(deviations * (z + mills).clip(TINY)) + special.log_ndtr(z))
