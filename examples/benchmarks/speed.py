"""HDMRKernelSVR's time and peak memory against the shape of X, its predictions, and its hot loops.

Each fit runs in a fresh process, for its peak memory.
"""

import timeit
from functools import partial

import numpy as np
import pandas as pd
from common import fresh_processes, geometric_mean, header, peak_gib, row, timed
from simulators import problems
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn_hdmr._hdmr._tuning._gram import Changes, Parts

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr._hdmr._tuning._likelihood import Likelihood
from sklearn_hdmr._solver import Block, DenseSystem, NormalEquations

FRIEDMAN = datasets.friedman()
N_PREDICTED = 50_000


def best_seconds(function, *args, number=1):
    return min(timeit.repeat(lambda: function(*args), number=number, repeat=5)) / number


def rows_case(n):
    X, y = FRIEDMAN.sample(n, noise=1, random_state=0)
    cells = []
    for model in (HDMRKernelSVR(), HistGradientBoostingRegressor()):
        seconds = timed(model.fit, X, y)[1]
        cells += [f"{1 - model.score(*FRIEDMAN.sample(5000, random_state=1)):.1e}", seconds]
        cells += [peak_gib()] if isinstance(model, HDMRKernelSVR) else []
    return f"{n:,}", *cells


def columns_case(n, d):
    X = np.random.default_rng(0).random((n + 2000, d))
    y = 3 * X[:, 5] + np.exp(X[:, 9])
    if n > 100:
        y += FRIEDMAN.function(X[:, :10]) + 3 * X[:, 5] * X[:, 6]
    return shape_cells(f"{n:,} × {d:,}", X, y, n)


def levels_case():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"level": pd.Categorical(np.arange(6200) % 2048), "x": rng.random(6200)})
    y = rng.normal(size=2048)[X["level"]] + np.sin(4 * X["x"].to_numpy())
    return shape_cells("4,200 × 2, with 2,048 levels", X, y, 4200)


def shape_cells(name, X, y, n):
    noisy = y[:n] + np.random.default_rng(1).normal(0, 0.05 * y.std(), n)
    model, seconds = timed(HDMRKernelSVR().fit, X[:n], noisy)
    return name, f"{1 - model.score(X[n:], y[n:]):.1e}", seconds, peak_gib()


def prediction_case(name, folder):
    """Return the terms, µs for a row in a batch and alone, and four ratios of times."""
    problem, n, noise = problems(folder)[name]
    X, y = problem.sample(n, noise=noise, random_state=0)
    kernel = 1.0 * RBF(3 * X.std(axis=0)) + WhiteKernel()
    process = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(X, y)
    model = HDMRKernelSVR(distributions=problem.distributions).fit(X, y)
    many = problem.sample(N_PREDICTED, random_state=1)[0]
    batch, with_std, single = (
        [best_seconds(own.predict, *args, number=number) for own in (model, process)]
        for args, number in [((many,), 1), ((many, True), 1), ((X[:1],), 100)]
    )
    ratios = [ours / theirs for ours, theirs in (batch, with_std, single)]
    shap = best_seconds(model.shap_values, many) / batch[0]
    n_terms = len(model._response.mixture.modes[0].expansion.coef)
    return n_terms, 1e6 * batch[0] / N_PREDICTED, 1e6 * single[0], *ratios, shap


def loops(run):
    """Print the rate of each loop, counting only the operations in its matrix algebra."""
    header("loop", "GFLOP/s", "share of the matrix product's")
    rng, n, d, rank = np.random.default_rng(0), 1500, 10, 12
    square, features = rng.random((3000, 3000)), rng.random((2000, 1024))
    dense = DenseSystem(square @ square.T)
    singles, ones = square.astype(np.float32), np.ones(10 * 1024)
    blocks = [Block(slice(1024), features.astype(np.float32))] * 10
    tables = np.tile(np.eye(rank), (d, 1, 1))
    parts = [Parts(rng.normal(size=(d, n, rank)) / rank, tables, True)]
    changes = [Changes(tables, np.arange(d))]

    def tuning_step():
        Likelihood(parts, np.ones(4), 1e-6, np.ones(n), np.ones(n)).derivatives(
            changes, range(d), d
        )

    doubles = {
        "matrix product, double precision": (lambda: square @ dense.gram, 2 * 3000**3),
        "dense solver step, 3,000 rows": (lambda: dense.factor(np.ones(3000)), 3000**3 / 3),
        "tuning step, 1,500 × 10": (tuning_step, n**3 + 5 * n**2 * d * rank),
    }
    in_single = {
        "matrix product, single precision": (lambda: singles @ singles, 2 * 3000**3),
        "normal equations, 10,240 × 2,000": (
            lambda: NormalEquations(blocks, ones, ones),
            10_240 * 2000**2,
        ),
    }
    for group in (doubles, in_single):
        rates = [flops / best_seconds(loop) / 1e9 for loop, flops in group.values()]
        for name, rate in zip(group, rates, strict=True):
            row(name, rate, rate / rates[0])


def rows(run):
    header("rows", "1 − R²", "fit, s", "GiB", "boosting, 1 − R²", "fit, s")
    with fresh_processes() as pool:
        for cells in pool.map(rows_case, run.some([500, 1600, 1601, 10**4, 10**5, 10**6], 4)):
            row(*cells)


def shapes(run):
    header("rows × columns", "1 − R²", "fit, s", "GiB")
    sizes = (500, 100), (10_000, 200), (60, 2000), (100_000, 2000)
    with fresh_processes() as pool:
        for job in run.some([*(partial(columns_case, *own) for own in sizes), levels_case]):
            row(*pool.submit(job).result())


def prediction(run):
    ratios = "batch / GP", "with std / GP", "one row / GP", "SHAP / predict"
    header("model", "terms", "µs a row", "one row, µs", *ratios)
    results = []
    for name in run.some(problems(run.data)):
        results.append(prediction_case(name, run.data))
        row(name, *results[-1])
    row("geometric mean", *map(geometric_mean, np.transpose(results)))
