"""Accuracy, Sobol indices and the coverage of intervals, on ten simulators."""

import json

import numpy as np
import peers
from common import header, rms, row, timed, unexplained
from kriging import GaussianProcess, matern52, squared_exponential
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, datasets


def problems(folder):
    """Return each problem with its number of runs and its noise."""
    table = json.loads((folder / "oakley_ohagan_coefficients.json").read_text())
    return {
        "ishigami": (datasets.ishigami(), 100, 0),
        "sobol_g": (datasets.sobol_g(), 200, 0),
        "friedman": (datasets.friedman(), 100, 0),
        "friedman_noisy": (datasets.friedman(), 200, 1),
        "borehole": (datasets.borehole(), 80, 0),
        "wing": (datasets.wing_weight(), 100, 0),
        "piston": (datasets.piston(), 100, 0),
        "otl": (datasets.otl_circuit(), 60, 0),
        "morris": (datasets.morris(), 400, 0),
        "oakley": (datasets.oakley_ohagan(table["A"], table["M"]), 300, 0),
    }


def sampled_indices(function, distributions, n, rng):
    def in_batches(columns):
        batches = np.array_split(columns.T, 1 + columns.shape[1] // 4096)
        return np.concatenate([function(batch) for batch in batches])

    result = stats.sobol_indices(func=in_batches, n=n, dists=distributions, rng=rng)
    return result.first_order, result.total_order


def true_indices(problem, rng):
    """Return the first-order indices and then the total ones, in one array."""
    if problem.first_order is None:
        return np.concatenate(sampled_indices(problem.function, problem.distributions, 2**20, rng))
    return np.r_[problem.first_order, problem.total_order]


def ours(X, y, distributions):
    model = HDMRKernelSVR(distributions=distributions).fit(X, y)
    indices = model.sobol_indices()
    return model.predict, indices.first_order, indices.total_order


def measure(problem, n_runs, noise, truth, rng):
    """Return 1 − R², the largest index error and the CPU seconds, for each method."""

    def process(X, y, distributions):
        predict = GaussianProcess(squared_exponential, matern52).fit(X, y).predict
        return predict, *sampled_indices(predict, distributions, 2**14, rng)

    X, y = problem.sample(n_runs, noise=noise, random_state=rng)
    (Z, clean), results = problem.sample(5000, random_state=rng), []
    for method in (ours, peers.sparse_chaos, process):
        (predict, *indices), seconds = timed(method, X, y, problem.distributions)
        missed = np.abs(np.concatenate(indices) - truth).max()
        results.append((unexplained(predict(Z), clean), missed, seconds))
    return results


def least_in_bold(errors):
    return [f"**{error:.1e}**" if error == min(errors) else f"{error:.1e}" for error in errors]


def accuracy(run):
    methods, seconds = ("ours", "sparse PCE", "GP"), np.zeros(3)
    titles = (f"{what}, {name}" for what in ("1 − R²", "largest index error") for name in methods)
    header("Simulator (runs)", *titles)
    for name, (problem, n_runs, noise) in run.some(problems(run.data).items()):
        truth = true_indices(problem, run.rng(name))
        results = [measure(problem, n_runs, noise, truth, rng) for rng in run.repeats(2, name)]
        errors, missed, spent = stats.gmean(results).T
        row(f"{name} ({n_runs})", *least_in_bold(errors), *least_in_bold(missed))
        seconds += spent
    times = "{:.1f} seconds for us, {:.1f} for sparse PCE and {:.1f} for the GP".format(*seconds)
    print(f"\nOne fit of each simulator, with its indices, takes in all {times}.")


def intervals(problem, n_runs, noise, indices, rng):
    """Return rows of (low, high, estimate, truth), for the indices over 0.01 and for new runs."""
    X, y = problem.sample(n_runs, noise=noise, random_state=rng)
    Z, observed = problem.sample(2000, noise=noise, random_state=rng)
    model = HDMRKernelSVR(distributions=problem.distributions).fit(X, y)
    found, (mean, std) = model.sobol_indices(0.95), model.predict(Z, return_std=True)
    bounds = np.r_[found.first_order_interval, found.total_order_interval]
    of_indices = np.c_[bounds, np.r_[found.first_order, found.total_order], indices]
    return of_indices[indices > 0.01], np.c_[mean - 1.96 * std, mean + 1.96 * std, mean, observed]


def coverage(run):
    results = {"Sobol indices over 0.01": {}, "New runs": {}}
    for name, case in run.some(problems(run.data).items()):
        indices = true_indices(case[0], run.rng(name))
        samples = [intervals(*case, indices, rng) for rng in run.repeats(4, name)]
        for by_name, rows in zip(results.values(), zip(*samples, strict=True), strict=True):
            low, high, estimate, truth = np.concatenate(rows).T
            inside = (low <= truth) & (truth <= high)
            by_name[name] = inside.mean(), np.mean(high - low) / rms(estimate - truth)
    header("95% intervals for", "mean coverage", "lowest coverage", "median width / RMS error")
    for kind, by_name in results.items():
        (shares, widths), worst = (
            np.transpose(list(by_name.values())),
            min(by_name, key=by_name.get),
        )
        row(kind, f"{shares.mean():.0%}", f"{shares.min():.0%} ({worst})", np.median(widths))
