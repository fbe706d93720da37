"""Accuracy, index error and CPU time on ten simulator problems, as medians of three samples.

The Oakley problem needs oakley_ohagan_coefficients.json, with keys "A" and "M", in the data folder.
"""

import json

import numpy as np
import peers
from common import geometric_mean, header, row, start, timed
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, datasets

FLOOR = 1e-5


def problems(folder):
    """Return each problem with its number of runs and its noise."""
    cases = {
        "ishigami": (datasets.ishigami(), 100, 0),
        "sobol_g": (datasets.sobol_g(), 200, 0),
        "friedman": (datasets.friedman(), 100, 0),
        "friedman_noisy": (datasets.friedman(), 200, 1),
        "borehole": (datasets.borehole(), 80, 0),
        "wing": (datasets.wing_weight(), 100, 0),
        "piston": (datasets.piston(), 100, 0),
        "otl": (datasets.otl_circuit(), 60, 0),
        "morris": (datasets.morris(), 400, 0),
    }
    if folder:
        table = json.loads((folder / "oakley_ohagan_coefficients.json").read_text())
        cases["oakley"] = datasets.oakley_ohagan(table["A"], table["M"]), 300, 0
    return cases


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
    "SALib HDMR": lambda X, y, _: (
        peers.salib_hdmr(X, y) if len(y) >= 300 else (None, np.nan, np.nan)
    ),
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
            error = np.mean((predict(X_test) - y_test) ** 2) / y_test.var() if predict else np.nan
            figures[:] = error, np.abs([first - truth[0], total - truth[1]]).max(), seconds
    return np.median(results, axis=0).T


def main():
    arguments = start(__doc__)
    cases = problems(arguments.data)
    results = {name: measure(*cases[name]) for name in arguments.only or cases}
    for k, title in enumerate(["1 − R²", "largest index error"]):
        header(title, *METHODS, "ours / best peer")
        ratios = []
        for name, figures in results.items():
            floored = np.maximum(figures[k], FLOOR if k == 0 else 0)
            ratios.append(floored[0] / np.nanmin(floored[1:]))
            row(name, *("" if np.isnan(v) else f"{v:.1e}" for v in figures[k]), ratios[-1])
        row("geometric mean", *[""] * len(METHODS), geometric_mean(ratios))
    header("", *METHODS)
    row("CPU seconds in all", *sum(figures[2] for figures in results.values()))


if __name__ == "__main__":
    main()
