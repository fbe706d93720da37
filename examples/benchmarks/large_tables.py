"""Five-fold RMSE and the CPU time of fit plus predict on large tables, beside CatBoost's defaults.

The folder holds CSV tables, each with its target in the last column.
"""

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from common import FOLDS, geometric_mean, header, rms, row, start, timed

from sklearn_hdmr import HDMRKernelSVR

TABLES = ["abalone", "kin8nm", "power_plant", "california_housing", "protein"]


def measure(frame):
    """Return the mean RMSE and seconds of both methods, and the share within our ±1.96 std."""
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(dtype=float)
    text = list(X.select_dtypes(exclude="number"))
    peer = CatBoostRegressor(
        cat_features=text, thread_count=1, verbose=0, allow_writing_files=False
    )
    ours, results, covered = HDMRKernelSVR(), [], []

    def errors(model, train, test):
        return model.fit(X.iloc[train], y[train]).predict(X.iloc[test]) - y[test]

    for train, test in FOLDS.split(X):
        timings = [timed(errors, model, train, test) for model in (ours, peer)]
        results.append([(rms(missed), seconds) for missed, seconds in timings])
        covered += list(np.abs(timings[0][0]) <= 1.96 * ours.predict(X.iloc[test], True)[1])
    return *np.mean(results, axis=0), np.mean(covered)


def main():
    arguments, ratios = start(__doc__, TABLES), []
    header("RMSE (seconds)", "rows", "ours", "CatBoost", "RMSE ratio", "time ratio", "covered")
    for name in arguments.only or TABLES:
        frame = pd.read_csv(arguments.data / f"{name}.csv")
        ours, peer, covered = measure(frame)
        ratios.append(ours / peer)
        cells = (
            f"{error:.{4 + (error > 1e4)}g} ({seconds:.3g})" for error, seconds in (ours, peer)
        )
        row(name, f"{len(frame):,}", *cells, *ratios[-1], covered)
    error, seconds = map(geometric_mean, np.transpose(ratios))
    print(
        f"\nIn the geometric mean, the RMSE ratio is {error:.3g} and the time ratio {seconds:.3g}."
    )


if __name__ == "__main__":
    main()
