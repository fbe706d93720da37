"""Five-fold RMSE on public tables, each a CSV file with its target in the last column.

We and CatBoost read the frame as it is. The Gaussian process gets it one-hot encoded and imputed.
"""

import numpy as np
import pandas as pd
import peers
from common import FOLDS, header, rms, row, summary, timed

from sklearn_hdmr import HDMRKernelSVR

SMALL = "yacht", "auto_mpg", "energy", "concrete", "airfoil", "wine_red"
LARGE = "abalone", "kin8nm", "power_plant", "california_housing", "protein"
# The test rows that are enough to check the band, which on a small table costs five more fits.
N_CHECKED = 200


def encoded_process(X, y):
    encoder = peers.encoder().fit(X)
    predict = peers.gaussian_process(encoder.transform(X), y, False, [(3.0, 0.05)])
    return lambda Z: predict(encoder.transform(Z))


def measure(frame, methods, n_checked):
    """Return the RMSE and seconds of us and of each method, and the share within our ±1.96 std."""
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(dtype=float)
    model, results, covered = HDMRKernelSVR(), [], []

    def errors(method, train, test):
        return method(X.iloc[train], y[train])(X.iloc[test]) - y[test]

    for train, test in FOLDS.split(X):
        everyone = lambda X, y: model.fit(X, y).predict, *methods
        timings = [timed(errors, method, train, test) for method in everyone]
        results.append([(rms(missed), seconds) for missed, seconds in timings])
        if len(covered) < n_checked:
            covered += list(np.abs(timings[0][0]) <= 1.96 * model.predict(X.iloc[test], True)[1])
    return np.mean(results, axis=0), np.mean(covered)


def compare(run, names, methods, n_checked):
    header("RMSE (seconds)", "rows", "ours", *methods, "ours / best peer", "within ±1.96 std")
    ratios, times = {}, {}
    for name in run.some(names, 1):
        frame = pd.read_csv(run.data / f"tables/{name}.csv")
        figures, covered = measure(frame, methods.values(), n_checked)
        ratios[name], times[name] = figures[0] / min(figures[1:], key=lambda own: own[0])
        cells = (f"{error:.{4 + (error > 1e4)}g} ({seconds:.2g})" for error, seconds in figures)
        row(name, f"{len(frame):,}", *cells, ratios[name], f"{covered:.0%}")
    cells = summary(ratios, "ratio of errors")
    summary(times, "ratio of times")
    return cells


def small(run):
    methods = {"GP, Matérn": encoded_process, "CatBoost": peers.catboost}
    cells = compare(run, SMALL, methods, N_CHECKED)
    return [
        (
            "Six tables of 300 to 1,600 rows (RMSE)",
            "The better of CatBoost and a Gaussian process",
            *cells,
        )
    ]


def large(run):
    cells = compare(run, LARGE, {"CatBoost": peers.catboost}, np.inf)
    return [("Five tables of 4,000 to 46,000 rows (RMSE)", "CatBoost", *cells)]
