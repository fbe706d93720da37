"""HierarchicalSVR beside splines, a Gaussian process and SVR, on synthetic and real signals.

The data folder holds CSV files whose last column is the signal and whose others are its inputs.
"""

from functools import partial

import numpy as np
import pandas as pd
import peers
from common import FOLDS, geometric_mean, header, rms, row, start
from scipy.integrate import solve_ivp
from sklearn.datasets import load_diabetes

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR


def synthetic_signals():
    def lorenz(_, u):
        return 10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]

    t = np.linspace(0, 1, 2001)
    path = solve_ivp(lorenz, (0, 10), [1, 1, 1], "DOP853", 10 * t, rtol=1e-11, atol=1e-11).y
    peaks = np.exp(-(((t[:, None] - [0.15, 0.4, 0.45, 0.8]) / [0.004, 0.03, 0.006, 0.01]) ** 2))
    return t[:, None], {
        "tone": np.sin(40 * np.pi * t),
        "three tones": np.sin(2 * np.pi * t[:, None] * [2, 14, 50]) @ [1, 0.5, 0.25],
        "chirp": 2 * t + np.sin(32 * np.pi * t**4),
        "Doppler": np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05)),
        "bumps": peaks @ [4, 2, 3, 5],
        "steps": (t[:, None] > [0.2, 0.45, 0.7]) @ [1, -1.6, 0.8],
        "Lorenz x": path[0],
        "Lorenz z": path[2],
        "exp": np.exp(2 * t),
    }


def ours(X, y):
    return HierarchicalSVR().fit(X, y).predict


def process(X, y):
    return peers.gaussian_process(X, y, False, [(20 / len(y), 0.05)])


def grid_svr(X, y):
    gammas = np.geomspace(1, (len(y) / 8) ** 2, 7)
    return peers.rbf_svr(X, y, gammas, penalties=(1, 10), tubes=(0.1,))


def libsvm(X, y):
    return peers.libsvm_layers(X, y, FFTScaleSelector(rule="published").fit(X, y).scales_)


KERNEL_PEERS = {"GP, Matérn": process, "grid SVR": grid_svr, "libsvm layers": libsvm}
SPLINES = {
    "GCV spline": peers.smoothing_spline,
    "cubic": peers.cubic_interpolation,
    "linear": peers.linear_interpolation,
}


def compare_synthetic():
    X, signals = synthetic_signals()
    methods = {"ours": ours, **KERNEL_PEERS}
    header("RMSE / GCV spline's", *methods, "ours, no noise: RMSE / range")
    ratios = []
    for seed, (name, truth) in enumerate(signals.items()):
        y = truth + np.random.default_rng(seed).normal(0, 0.05 * np.ptp(truth), len(truth))
        spline = rms(peers.smoothing_spline(X, y)(X) - truth)
        ratios.append([rms(method(X, y)(X) - truth) / spline for method in methods.values()])
        clean = rms(ours(X[::2], truth[::2])(X[1::2]) - truth[1::2]) / np.ptp(truth)
        row(name, *ratios[-1], f"{clean:.0e}")
    row("geometric mean", *map(geometric_mean, np.transpose(ratios)), "")


def cross_validated(method, X, y):
    errors = [rms(method(X[fit], y[fit])(X[test]) - y[test]) for fit, test in FOLDS.split(X)]
    return float(np.mean(errors))


def read(path):
    frame = pd.read_csv(path).dropna()
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = (pd.to_datetime(frame[name]) - pd.Timestamp(0)).dt.total_seconds()
    values = frame.to_numpy(dtype=float)
    return values[:, :-1], values[:, -1]


def compare_real(cases, slow_peer_rows):
    header("five-fold RMSE", "ours", *SPLINES, *KERNEL_PEERS, "ours / best spline")
    ratios = []
    for name, (X, y) in cases.items():
        error, *splines = (cross_validated(method, X, y) for method in (ours, *SPLINES.values()))
        affordable = len(y) <= slow_peer_rows
        others = [cross_validated(m, X, y) if affordable else "" for m in KERNEL_PEERS.values()]
        ratios.append(error / min(splines))
        row(name, error, *splines, *others, ratios[-1])
    row("geometric mean", *[""] * 7, geometric_mean(ratios))


def compare_several_inputs(cases):
    header("five-fold RMSE", "ours", "grid SVR", "ours / grid SVR")
    for name, (X, y) in cases.items():
        # A smooth field wants short kernels and a thin tube; a noisy table, the opposite.
        if X.shape[1] == 2:
            tuned = partial(peers.rbf_svr, gammas=(10, 30, 100), penalties=(1, 10), tubes=(0.01,))
        else:
            tuned = partial(peers.rbf_svr, gammas=np.geomspace(1e-3, 0.3, 6), tubes=(0.1, 0.3))
        error, peer = cross_validated(ours, X, y), cross_validated(tuned, X, y)
        row(name, error, peer, error / peer)


def main():
    arguments = start(__doc__)
    cases = {"diabetes": load_diabetes(return_X_y=True)}
    if arguments.data:
        cases |= {path.stem: read(path) for path in sorted(arguments.data.glob("*.csv"))}
    chosen = arguments.only or ["synthetic", *cases]
    if "synthetic" in chosen:
        compare_synthetic()
    cases = {name: cases[name] for name in chosen if name != "synthetic"}
    if signals := {name: case for name, case in cases.items() if case[0].shape[1] == 1}:
        compare_real(signals, arguments.slow_peer_rows)
    if fields := {name: case for name, case in cases.items() if name not in signals}:
        compare_several_inputs(fields)


if __name__ == "__main__":
    main()
