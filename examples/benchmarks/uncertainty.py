"""Coverage, width and cost of the 95% intervals on the ten simulator problems, over six samples.

Index intervals are scored on the first-order and total indices whose true value exceeds 0.01.
"""

import numpy as np
from common import header, rms, row, start, timed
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


def main():
    arguments = start(__doc__)
    cases = problems(arguments.data)
    header("problem", "indices covered", "width / RMS error", "new points covered", "cost / fit")
    results = []
    for name in arguments.only or cases:
        results.append(measure(*cases[name]))
        row(name, *results[-1])
    indices, widths, points, costs = np.transpose(results)
    row("mean", indices.mean(), widths.mean(), points.mean(), costs.mean())


if __name__ == "__main__":
    main()
