"""Five-fold RMSE on a folder of CSV tables, each with its target in the last column.

A first column named "fold" gives the folds instead. We read the frame as it is; the peers get it
one-hot encoded and imputed.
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


def measure(frame, slow_peer_rows):
    """Return our mean RMSE and CPU seconds for a fit, then each peer's mean RMSE."""
    folds = PredefinedSplit(frame.pop("fold")) if frame.columns[0] == "fold" else FOLDS
    X, y = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(dtype=float)
    results = []
    for train, test in folds.split(X):
        model, seconds = timed(HDMRKernelSVR().fit, X.iloc[train], y[train])
        figures = [rms(model.predict(X.iloc[test]) - y[test]), seconds]
        encoded = peers.encoder().fit(X.iloc[train]).transform(X)
        for peer in PEERS.values():
            affordable = peer is peers.boosting or len(y) <= slow_peer_rows
            predict = peer(encoded[train], y[train]) if affordable else None
            figures.append(rms(predict(encoded[test]) - y[test]) if predict else np.nan)
        results.append(figures)
    return np.mean(results, axis=0)


def main():
    arguments = start(__doc__)
    paths = {path.stem: path for path in sorted(arguments.data.glob("*.csv"))}
    header("table", "rows", "ours", "seconds a fit", *PEERS, "ours / best peer")
    for name in arguments.only or paths:
        frame = pd.read_csv(paths[name])
        error, seconds, *others = measure(frame, arguments.slow_peer_rows)
        cells = ("" if np.isnan(other) else f"{other:.4g}" for other in others)
        row(name, len(frame), f"{error:.4g}", seconds, *cells, error / np.nanmin(others))


if __name__ == "__main__":
    main()
