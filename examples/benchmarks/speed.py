"""HDMRKernelSVR's time and peak memory against rows and columns, its latency, and its hot loops.

Each case runs in a fresh process. Linux only.
"""

import resource
import timeit
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from common import header, row, start, timed
from sklearn import config_context
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr._hdmr._tuning._gram import Part
from sklearn_hdmr._hdmr._tuning._likelihood import Likelihood
from sklearn_hdmr._solver import DenseSystem, Landmarks, LowRankSystem

FRIEDMAN = datasets.friedman()


def peak_gib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def best_seconds(function, number=1):
    return min(timeit.repeat(function, number=number, repeat=7)) / number


def rows_case(n, peer=False):
    X, y = FRIEDMAN.sample(n, noise=1, random_state=0)
    model = make_pipeline(StandardScaler(), SVR(cache_size=2000)) if peer else HDMRKernelSVR()
    seconds = timed(model.fit, X, y)[1]
    missed = 1 - model.score(*FRIEDMAN.sample(5000, random_state=1))
    intervals = "" if peer or n < 5000 else timed(model.sobol_indices, 0.95)[1]
    return f"{n:,}" + ", sklearn SVR" * peer, f"{missed:.1e}", seconds, intervals, peak_gib()


def solvers_case():
    """Return 1 − R² on each side of the change of solver, for one kernel and one sample."""
    X, y = FRIEDMAN.sample(4001, noise=1, random_state=0)
    tuned = HDMRKernelSVR().fit(X, y)
    dense = HDMRKernelSVR(tuned.kernel_, C=tuned.C_, epsilon=tuned.epsilon_).fit(X[1:], y[1:])
    return [f"{1 - m.score(*FRIEDMAN.sample(5000, random_state=1)):.2e}" for m in (dense, tuned)]


def columns_case(d):
    X = np.random.default_rng(0).random((2500, d))
    y = FRIEDMAN.function(X[:, :10]) + 3 * np.exp(X[:, 5]) * X[:, 6] + 2 * np.cos(3 * X[:, 7])
    model, seconds = timed(HDMRKernelSVR().fit, X[:500], y[:500])
    missed, inert = 1 - model.score(X[500:], y[500:]), model.sobol_indices().total_order[8:].sum()
    return f"{d:,}", f"{missed:.1e}", inert, seconds, peak_gib()


def prediction_case(name, n, n_rows):
    problem = getattr(datasets, name)()
    X, y = problem.sample(n, random_state=0)
    kernel = 1.0 * RBF(X.std(axis=0)) + WhiteKernel()
    process = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(X, y)
    model = HDMRKernelSVR(distributions=problem.distributions).fit(X, y)
    ours, peer = (1e6 * best_seconds(lambda m=m: m.predict(X[:1]), 200) for m in (model, process))
    many = problem.sample(n_rows, random_state=1)[0]
    with config_context(working_memory=64):
        tracemalloc.start()
        seconds = timed(model.predict, many)[1]
    extra = tracemalloc.get_traced_memory()[1] / 2**20
    return f"{name}, {n} runs", round(ours), round(peer), ours / peer, f"{n_rows:,}", seconds, extra


def hot_loops():
    """Return the rate of each loop, counting only the operations in its matrix algebra."""
    rng, n, d, rank = np.random.default_rng(0), 1500, 10, 12
    square, tall = rng.random((3000, 3000)), rng.random((10_000, 2000))
    dense = DenseSystem(square @ square.T)
    low_rank = LowRankSystem(Landmarks.of(np.eye(2000)), tall)
    parts = [Part(rng.normal(size=(n, rank)) / rank, np.eye(rank), True) for _ in range(d)]
    changes = [{i: np.eye(rank)} for i in range(d)]

    def tuning_step():
        Likelihood(parts, np.ones(4), 1e-6, np.ones(n), np.ones(n)).derivatives(changes, d)

    loops = {
        "matrix product, 3,000 square": (lambda: square @ dense.gram, 2 * 3000**3),
        "dense solver step, 3,000 rows": (lambda: dense.factor(np.ones(3000)), 3000**3 / 3),
        "landmark solver step, 10,000 × 2,000": (
            lambda: low_rank.factor(np.ones(10_000)),
            10_000 * 2000**2 + 2000**3 / 3,
        ),
        "tuning step, 1,500 × 10": (tuning_step, n**3 + 5 * n**2 * d * rank),
    }
    rates = {name: flops / best_seconds(loop) / 1e9 for name, (loop, flops) in loops.items()}
    return [(name, rate, rate / max(rates.values())) for name, rate in rates.items()]


def main():
    cases = ["rows", "svr", "solvers", "columns", "prediction", "loops"]
    chosen = start(__doc__, cases).only or cases
    with ProcessPoolExecutor(1, None, one_thread, max_tasks_per_child=1) as pool:
        if "rows" in chosen or "svr" in chosen:
            header("rows", "1 − R²", "fit, s", "indices with intervals, s", "GiB")
        for n in (500, 1500, 4000, 4001, 10**4, 10**5, 10**6) if "rows" in chosen else ():
            row(*pool.submit(rows_case, n).result())
        if "svr" in chosen:
            row(*pool.submit(rows_case, 10**5, peer=True).result())
        if "solvers" in chosen:
            header("1 − R²", "dense, 4,000 rows", "landmarks, 4,001 rows")
            row("the same kernel", *pool.submit(solvers_case).result())
        if "columns" in chosen:
            header("columns", "1 − R²", "inert inputs' total", "fit, s", "GiB")
            for cells in pool.map(columns_case, [10, 100, 1000]):
                row(*cells)
        if "prediction" in chosen:
            header("model", "one row, µs", "GP, µs", "ratio", "rows", "seconds", "extra MiB")
            for cells in pool.map(
                prediction_case, ["borehole", "morris"], [80, 400], [10**6, 10**4]
            ):
                row(*cells)
        if "loops" in chosen:
            header("loop", "GFLOP/s", "share of the best")
            for cells in pool.submit(hot_loops).result():
                row(*cells)


def one_thread():
    threadpool_limits(1)


if __name__ == "__main__":
    main()
