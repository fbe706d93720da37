"""Time and peak memory against size, the speed of predictions, and the cost of a genetic search."""

import time
import timeit
from functools import partial

import numpy as np
import pandas as pd
import specialists
from common import fresh_processes, header, peak_gib, row, timed
from kriging import GaussianProcess, squared_exponential
from signals import chirp
from simulators import problems
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_hdmr import HDMRKernelSVR, HierarchicalSVR, datasets
from sklearn_hdmr.tuning import genetic_search

N_TESTED = 2000
SHAPES = (500, 10), (1600, 10), (10**4, 10), (10**6, 10), (60, 2000), (10**4, 200), (10**5, 2000)


def fit_table(model, X, y, rng):
    """Return 1 − R² on the last rows, and the seconds to fit the others with noise."""
    noisy = rng.normal(y[:-N_TESTED], 0.05 * y.std())
    seconds = timed(model.fit, X[:-N_TESTED], noisy)[1]
    return f"{1 - model.score(X[-N_TESTED:], y[-N_TESTED:]):.1e}", seconds


def numbers(n_rows, n_columns, rng):
    X = rng.random((n_rows + N_TESTED, n_columns))
    y = 3 * X[:, 5] + np.exp(X[:, 9])
    if n_rows > 100:
        y += datasets.friedman().function(X[:, :10])
    ours = *fit_table(HDMRKernelSVR(), X, y, rng), peak_gib()
    boosting = HistGradientBoostingRegressor(random_state=0)
    theirs = fit_table(boosting, X, y, rng) if X.size < 10**8 else ["not run"] * 2
    return f"{n_rows:,} × {n_columns:,}", *ours, *theirs


def levels(rng):
    codes, x = np.arange(4200 + N_TESTED) % 2048, rng.random(4200 + N_TESTED)
    X = pd.DataFrame({"level": pd.Categorical(codes), "x": x})
    cells = fit_table(HDMRKernelSVR(), X, rng.normal(size=2048)[codes] + np.sin(4 * x), rng)
    return "4,200 × 2, with 2,048 levels", *cells, peak_gib(), "not run", "not run"


def sizes(run):
    ours = "our 1 − R²", "our seconds", "our peak GiB"
    header("Rows × columns", *ours, "boosting's 1 − R²", "boosting's seconds")
    jobs = [partial(numbers, *shape, run.rng(shape)) for shape in SHAPES]
    with fresh_processes() as pool:
        for job in run.some([*jobs, partial(levels, run.rng("levels"))]):
            row(*pool.submit(job).result())


def fit_signal(kind, n_rows, rng):
    t = np.linspace(0, 1, n_rows)
    clean = chirp(t) if kind == "chirp" else (t[:, None] > [0.2, 0.45, 0.7]) @ [1, -1.6, 0.8]
    samples = t[:, None], rng.normal(clean, 0.05 * np.ptp(clean))
    ours = timed(HierarchicalSVR().fit, *samples)[1], peak_gib()
    return f"{kind}, {n_rows:,}", *ours, timed(specialists.wavelets, *samples)[1]


def signals(run):
    header("Noisy signal, rows", "our seconds", "our peak GiB", "wavelet shrinkage's seconds")
    cases = ("chirp", 10**4), ("chirp", 10**5), ("steps", 10**5), ("chirp", 10**6)
    with fresh_processes() as pool:
        for case in run.some(cases):
            row(*pool.submit(fit_signal, *case, run.rng(case)).result())


def microseconds(model, Z, return_std, number):
    """Return the least time of `predict`, for each row."""
    timer = timeit.Timer(lambda: model.predict(Z, return_std=return_std), timer=time.process_time)
    return 1e6 * min(timer.repeat(3, number)) / number / len(Z)


def prediction(run):
    kinds = "in a batch", "in a batch with std", "alone"
    header("µs a row", *(f"{kind}, {name}" for kind in kinds for name in ("ours", "GP")))
    for name in run.some(["ishigami", "morris"]):
        (problem, n_runs, _), rng = problems(run.data)[name], run.rng(name)
        (X, y), (Z, _) = (problem.sample(n, random_state=rng) for n in (n_runs, 50_000))
        ours = HDMRKernelSVR(distributions=problem.distributions).fit(X, y)
        models = ours, GaussianProcess(squared_exponential).fit(X, y)
        calls = (Z, False, 1), (Z, True, 1), (Z[:1], False, 100)
        times = (microseconds(model, *call) for call in calls for model in models)
        row(f"{name}, {n_runs} runs", *times)


def search(run):
    methods = "default fit", "warm search"
    header("Simulator", *(f"{what}, {name}" for what in ("1 − R²", "seconds") for name in methods))
    options = {"population_size": 8, "generations": 1 if run.quick else 4, "cv": 3}
    for name in run.some(["ishigami", "friedman_noisy"]):
        (problem, n_runs, noise), rng = problems(run.data)[name], run.rng(name)
        train = problem.sample(n_runs, noise=noise, random_state=rng)
        test = problem.sample(5000, random_state=rng)
        model = HDMRKernelSVR(distributions=problem.distributions)
        warm = partial(genetic_search, model, random_state=int(rng.integers(2**31)), **options)
        fits, seconds = zip(timed(model.fit, *train), timed(warm, *train), strict=True)
        row(name, *(1 - fit.score(*test) for fit in fits), *seconds)
