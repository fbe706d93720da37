"""HierarchicalSVR at size: noisy fields beside boosting.

Each fit of a field runs in a fresh process, for its peak memory.
"""

import numpy as np
from common import fresh_processes, header, peak_gib, rms, row, timed
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_hdmr import HierarchicalSVR

SIDE = 300


def franke(x, y):
    x, y = 9 * x, 9 * y
    return (
        0.75 * np.exp(-((x - 2) ** 2 + (y - 2) ** 2) / 4)
        + 0.75 * np.exp(-((x + 1) ** 2) / 49 - (y + 1) / 10)
        + 0.5 * np.exp(-((x - 7) ** 2 + (y - 3) ** 2) / 4)
        - 0.2 * np.exp(-((x - 4) ** 2) - (y - 7) ** 2)
    )


def ripples(x, y):
    radius = np.hypot(x - 0.7, y - 0.3)
    return x * y + np.exp(-((radius / 0.12) ** 2)) * np.cos(200 * radius)


def vortex(x, y):
    radius = np.hypot(x - 0.5, y - 0.5)
    turn = 7 * np.exp(-((radius / 0.25) ** 2))
    return np.tanh(60 * ((y - 0.5) * np.cos(turn) - (x - 0.5) * np.sin(turn)))


def terrain(x, y):
    rng = np.random.default_rng(0)
    waves = zip(np.geomspace(3, 400, 200), *rng.uniform(0, 2 * np.pi, (2, 200)), strict=True)
    return sum(np.cos(k * (x * np.cos(a) + y * np.sin(a)) + phase) / k for k, a, phase in waves)


FIELDS = {
    "Franke": franke,
    "ripples": ripples,
    "vortex": vortex,
    "terrain": terrain,
    "fault": lambda x, y: np.sin(4 * x + y) + (y > 0.2 + 0.7 * x**2),
    # A tree can represent this one exactly.
    "blocks": lambda x, y: 1.0 * (x > 0.37) + (x < 0.71) * (y > 0.58),
}


def ours(X, y):
    return HierarchicalSVR().fit(X, y).predict


def boosting(X, y):
    """Boosting with early stopping, and the tree size that does best on its held-out rows."""
    options = {"max_iter": 3000, "early_stopping": True, "n_iter_no_change": 30, "random_state": 0}
    fits = [
        HistGradientBoostingRegressor(max_leaf_nodes=leaves, **options).fit(X, y)
        for leaves in (8, 31, 127)
    ]
    return max(fits, key=lambda fit: fit.validation_score_[-1]).predict


def fit_field(method, name, layout):
    """Return the error at new points as a share of the range, the seconds and the peak GiB."""
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, SIDE)
    X, Z = rng.random((SIDE**2, 2)), rng.random((20_000, 2))
    if layout == "grid":
        X = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    truth = FIELDS[name](*X.T)
    predict, seconds = timed(method, X, rng.normal(truth, 0.05 * np.ptp(truth)))
    error = rms(predict(Z) - FIELDS[name](*Z.T)) / np.ptp(truth)
    return error, seconds, peak_gib()


def noisy(run):
    header("RMSE / range", "ours", "seconds", "GiB", "boosting", "seconds", "GiB", "ratio")
    with fresh_processes() as pool:
        for layout in run.some(["grid", "scattered"], 1):
            for name in run.some(FIELDS, 1):
                own, peer = pool.map(fit_field, (ours, boosting), [name] * 2, [layout] * 2)
                row(f"{name}, {layout}", *own, *peer, own[0] / peer[0])
