"""Accuracy, index error and CPU time on ten simulator problems, as medians of three samples."""

import json

import numpy as np
import peers
from common import header, row, summary, timed, unexplained
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, datasets

FLOOR = 1e-5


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


def sampled_indices(function, distributions, n):
    def in_batches(columns):
        batches = np.array_split(columns.T, 1 + columns.shape[1] // 4096)
        return np.concatenate([function(batch) for batch in batches])

    result = stats.sobol_indices(func=in_batches, n=n, dists=distributions, rng=0)
    return result.first_order, result.total_order


def true_indices(problem):
    if problem.first_order is None:
        return sampled_indices(problem.function, problem.distributions, 2**20)
    return problem.first_order, problem.total_order


def ours(X, y, distributions):
    model = HDMRKernelSVR(distributions=distributions).fit(X, y)
    indices = model.sobol_indices()
    return model.predict, indices.first_order, indices.total_order


def process(X, y, distributions):
    predict = peers.gaussian_process(X, y)
    return predict, *sampled_indices(predict, distributions, 2**14)


METHODS = {
    "ours": ours,
    "sparse PCE": peers.sparse_chaos,
    "GP": process,
    "RBF SVR": lambda X, y, _: (peers.rbf_svr(X, y), np.nan, np.nan),
    "boosting": lambda X, y, _: (peers.boosting(X, y), np.nan, np.nan),
}


def measure(problem, n_samples, noise):
    """Return 1 − R², the largest index error and the CPU seconds, for each method."""
    X_test, y_test = problem.sample(5000, random_state=12345)
    truth = true_indices(problem)
    results = np.empty((3, len(METHODS), 3))
    for seed, own in enumerate(results):
        X, y = problem.sample(n_samples, noise=noise, random_state=seed)
        for method, figures in zip(METHODS.values(), own, strict=True):
            (predict, first, total), seconds = timed(method, X, y, problem.distributions)
            error = unexplained(predict(X_test), y_test)
            figures[:] = error, np.abs([first - truth[0], total - truth[1]]).max(), seconds
    return np.median(results, axis=0).T


def accuracy(run):
    cases = dict(run.some(problems(run.data).items(), 1))
    results = {name: measure(*case) for name, case in cases.items()}
    # Only the first three methods give indices.
    for k, (title, count, floor) in enumerate(
        [("1 − R²", 5, FLOOR), ("largest index error", 3, 0)]
    ):
        header(title, *list(METHODS)[:count], "ours / best peer")
        ratios = {}
        for name, figures in results.items():
            floored = np.maximum(figures[k, :count], floor)
            ratios[name] = floored[0] / floored[1:].min()
            row(name, *(f"{own:.1e}" for own in figures[k, :count]), ratios[name])
        summary(ratios)
    seconds = sum(figures[2] for figures in results.values())
    header("Fit plus indices", *METHODS, "ours / GP")
    row("CPU seconds in all", *seconds, seconds[0] / seconds[2])

    # SALib's HDMR needs 300 runs.
    header("largest index error, one sample", "ours", "SALib HDMR")
    for name in run.some(["oakley", "morris"], 1):
        problem, n_samples, _ = problems(run.data)[name]
        (X, y), truth = problem.sample(n_samples, random_state=0), true_indices(problem)
        found = ours(X, y, problem.distributions)[1:], peers.salib_hdmr(X, y)
        row(name, *(np.abs(np.subtract(own, truth)).max() for own in found))
