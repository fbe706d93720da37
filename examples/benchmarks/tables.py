"""Five-fold RMSE on a folder of CSV tables, each with its target in the last column.

A first column named "fold" gives the folds instead. We read the frame as it is; the peers get it
one-hot encoded and imputed. The coverage of our intervals is on the first 200 test rows or more.
"""

import numpy as np
import pandas as pd
import peers
from common import FOLDS, header, rms, row, start, timed
from sklearn.model_selection import PredefinedSplit

from sklearn_hdmr import HDMRKernelSVR

PEERS = {
    "GP, Matérn": lambda X, y: peers.gaussian_process(X, y, False, [(3.0, 0.05)]),
    "RBF SVR": peers.rbf_svr,
    "boosting": peers.boosting,
}


def measure(frame, row_limits):
    """Return the mean RMSE and CPU seconds of each method, and the share within our ±1.96 std."""
    folds = PredefinedSplit(frame.pop("fold")) if frame.columns[0] == "fold" else FOLDS
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(dtype=float)
    results, covered = [], []
    for train, test in folds.split(X):
        model, seconds = timed(HDMRKernelSVR().fit, X.iloc[train], y[train])
        errors = model.predict(X.iloc[test]) - y[test]
        if len(covered) < 200:
            covered += list(np.abs(errors) <= 1.96 * model.predict(X.iloc[test], True)[1])
        figures = [(rms(errors), seconds)]
        encoded = peers.encoder().fit(X.iloc[train]).transform(X)
        for peer, limit in zip(PEERS.values(), row_limits, strict=True):
            figures.append((np.nan, np.nan))
            if len(y) <= limit:
                predict, seconds = timed(peer, encoded[train], y[train])
                figures[-1] = rms(predict(encoded[test]) - y[test]), seconds
        results.append(figures)
    return np.mean(results, axis=0), np.mean(covered)


def main():
    arguments = start(__doc__)
    paths = {path.stem: path for path in sorted(arguments.data.glob("*.csv"))}
    # The SVR's grid has 120 fits, the slowest at its largest C.
    limits = arguments.slow_peer_rows, arguments.slow_peer_rows / 4, np.inf
    header("RMSE (seconds a fit)", "rows", "ours", *PEERS, "ours / best peer", "covered")
    for name in arguments.only or paths:
        frame = pd.read_csv(paths[name])
        figures, covered = measure(frame, limits)
        cells = (
            "" if np.isnan(e) else f"{e:.{4 + (e > 1e4)}g} ({seconds:.3g})"
            for e, seconds in figures
        )
        row(name, len(frame), *cells, figures[0, 0] / np.nanmin(figures[1:, 0]), covered)


if __name__ == "__main__":
    main()
