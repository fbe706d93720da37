"""Coverage, width and cost of the 95% intervals on the ten simulator problems, over six samples.

Index intervals are scored on the first-order and total indices whose true value exceeds 0.01.
"""

import numpy as np
from common import header, rms, row, timed
from simulators import problems, true_indices

from sklearn_hdmr import HDMRKernelSVR

N_SEEDS = 6


def measure(problem, n_samples, noise):
    """Return the index coverage, width over RMS error, prediction coverage and cost over a fit."""
    X_test, y_test = problem.sample(2000, noise=noise, random_state=12345)
    truth = np.concatenate(true_indices(problem))
    large = truth > 0.01
    intervals, errors, covered, costs = [], [], [], []
    for seed in range(N_SEEDS):
        X, y = problem.sample(n_samples, noise=noise, random_state=seed)
        model, fitting = timed(HDMRKernelSVR(distributions=problem.distributions).fit, X, y)
        found, seconds = timed(model.sobol_indices, 0.95)
        intervals.append(np.r_[found.first_order_interval, found.total_order_interval][large])
        errors.append((np.r_[found.first_order, found.total_order] - truth)[large])
        mean, std = model.predict(X_test, return_std=True)
        covered.append(np.abs(y_test - mean) <= 1.96 * std)
        costs.append(seconds / fitting)
    low, high = np.moveaxis(intervals, -1, 0)
    inside = (low <= truth[large]) & (truth[large] <= high)
    return inside.mean(), np.mean(high - low) / rms(errors), np.mean(covered), np.mean(costs)


def coverage(run):
    header("problem", "indices covered", "width / RMS error", "new points covered", "cost / fit")
    results = []
    for name, case in run.some(problems(run.data).items(), 1):
        results.append(measure(*case))
        row(name, *results[-1])
    indices, widths, points, costs = np.transpose(results)
    row("mean", indices.mean(), widths.mean(), points.mean(), costs.mean())


def varying_noise(run):
    """The noise varies tenfold. The best weights are the inverses of its true variances."""

    def mean(X):
        return np.exp(X[:, 0]) * (1.5 + np.sin(4 * X[:, 1])) + X[:, 2]

    noises = {
        "rises with an input": lambda X: 0.04 * 10 ** X[:, 2],
        "follows y": lambda X: 0.02 * mean(X) ** 1.2,
        "steps with an idle input": lambda X: np.where(X[:, 3] > 0.5, 0.4, 0.04),
    }
    titles = (
        "quietest third covered",
        "noisiest third covered",
        "error / that with the best weights",
    )
    header("The noise, five samples", "rows", *titles)
    Z = np.random.default_rng(99).random((6000, 4))
    for name, noise in run.some(noises.items(), 1):
        thirds = np.array_split(np.argsort(noise(Z)), 3)[::2]
        for n_rows in run.some([300, 3000], 1):
            figures = []
            for rng in map(np.random.default_rng, range(5)):
                y = rng.normal(mean(X := rng.random((n_rows, 4))), noise(X))
                predicted, std = HDMRKernelSVR().fit(X, y).predict(Z, return_std=True)
                best = HDMRKernelSVR().fit(X, y, sample_weight=noise(X) ** -2).predict(Z)
                inside = np.abs(rng.normal(mean(Z), noise(Z)) - predicted) < 1.96 * std
                errors = (rms(own - mean(Z)) ** 2 for own in (predicted, best))
                figures.append([*(inside[third].mean() for third in thirds), *errors])
            quiet, noisy, own, least = np.mean(figures, axis=0)
            row(name, f"{n_rows:,}", quiet, noisy, own / least)
