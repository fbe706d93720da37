"""RMSE on public tables, each a CSV file with its target in the last column.

We and CatBoost read the frame as it is. The Gaussian process gets it one-hot encoded and imputed.
"""

import numpy as np
import pandas as pd
import peers
from common import COVERED, against_best, rms, summary, table, trial, within_band
from kriging import STARTS, GaussianProcess, matern52

from sklearn_hdmr import HDMRKernelSVR

SMALL = "yacht auto_mpg energy cars fish_toxicity concrete airfoil wine_red"
LARGE = "space_ga abalone wine_white kin8nm power_plant naval california_housing protein"
# The test rows that are enough for the error, and for the band, which can cost five more fits
N_TESTED, N_CHECKED = 600, 150


def folds(n_rows, rng):
    """Yield the test rows of five folds as masks, until there have been enough."""
    labels = rng.permutation(n_rows) % 5
    for fold in range(5):
        if np.sum(labels < fold) < N_TESTED:
            yield labels == fold


def measure(frame, with_process, rng):
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(dtype=float)
    model, results, covered = HDMRKernelSVR(), [], []
    for test in folds(len(y), rng):
        rivals = {"CatBoost": peers.catboost(X)}
        if with_process:
            process = GaussianProcess(matern52, starts=STARTS[:1])
            rivals["GP, Matérn"] = peers.Transformed(peers.encoder(), process)
        trials = (trial(each, X[~test], y[~test], X[test]) for each in (model, *rivals.values()))
        results.append([(rms(found - y[test]), seconds) for found, seconds in trials])
        if len(covered) < N_CHECKED:
            covered.extend(within_band(model, X[test], y[test]))
    return against_best(rivals, np.mean(results, axis=0), f"{np.mean(covered):.0%}", f"{len(y):,}")


def compare(run, size, names, with_process):
    scores = {
        name: measure(pd.read_csv(run.data / f"tables/{name}.csv"), with_process, run.rng(name))
        for name in run.some(names.split())
    }
    table(f"{size} table", "RMSE", scores, ["peer", COVERED, "rows"])
    return summary(scores, "tables")


def small(run):
    peer = "The better of CatBoost and a Gaussian process"
    return "8 tables of 300 to 1,600 rows (RMSE)", peer, *compare(run, "Small", SMALL, True)


def large(run):
    suite = "8 tables of 3,000 to 46,000 rows (RMSE)"
    return suite, "CatBoost", *compare(run, "Large", LARGE, False)
