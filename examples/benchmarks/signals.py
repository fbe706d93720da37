"""HierarchicalSVR beside the specialist for each kind of signal, and beside splines on real ones.

The data are CSV files whose last column is the signal and whose others are its inputs.
"""

from functools import partial

import numpy as np
import pandas as pd
import peers
import pywt
import specialists
from common import FOLDS, header, rms, row, summary, timed
from scipy.integrate import solve_ivp
from scipy.signal import resample_poly
from sklearn.datasets import load_diabetes

from sklearn_hdmr import HierarchicalSVR

SPECIALISTS = {
    "wavelets": specialists.wavelets,
    "Poisson wavelets": specialists.poisson_wavelets,
    "cosine Wiener": specialists.cosine_wiener,
    "sinusoids": specialists.sinusoids,
    "autoregression": specialists.autoregression,
    "kriging": specialists.kriging,
    "low rank": specialists.low_rank,
    "GCV spline": peers.smoothing_spline,
}
SPLINES = {
    "GCV spline": peers.smoothing_spline,
    "cubic": peers.cubic_interpolation,
    "linear": peers.linear_interpolation,
}
REAL = "co2_weekly", "sunspots_monthly", "tide_hourly", "ecg", "mcycle"


def read(folder, name):
    frame = pd.read_csv(folder / f"signals/{name}.csv").dropna()
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = (pd.to_datetime(frame[column]) - pd.Timestamp(0)).dt.total_seconds()
    values = frame.to_numpy(dtype=float)
    return values[:, :-1], values[:, -1]


def chirp(t):
    return 2 * t + np.sin(32 * np.pi * t**4)


def doppler(t):
    return np.sqrt(t * (1 - t)) * np.sin(2.1 * np.pi / (t + 0.05))


def steps(t):
    return (t[:, None] > [0.2, 0.45, 0.7]) @ [1, -1.6, 0.8]


def lines(t):
    centres, widths = [0.15, 0.4, 0.45, 0.8], [0.004, 0.03, 0.006, 0.01]
    return np.exp(-(((t[:, None] - centres) / widths) ** 2)) @ [4, 2, 3, 5]


def lorenz(t):
    def rates(_, u):
        return 10 * (u[1] - u[0]), u[0] * (28 - u[2]) - u[1], u[0] * u[1] - 8 / 3 * u[2]

    return solve_ivp(rates, (0, 10), [1, 1, 1], "DOP853", 10 * t, rtol=1e-11, atol=1e-11).y


# A job draws the samples X and y, the points Z at which it is scored, and the truth there.


def noisy(truth, share, rng):
    """Add white noise, as a share of the signal's standard deviation."""
    X = np.linspace(0, 1, len(truth))[:, None]
    return X, rng.normal(truth, share * rms(truth - truth.mean(axis=0))), X, truth


def counted(rates, rng):
    X = np.linspace(0, 1, len(rates))[:, None]
    return X, rng.poisson(rates).astype(float), X, rates


def with_gaps(X, y, length, rng):
    """Hide a run of samples in each tenth of the record."""
    tenth = len(y) // 10
    starts = tenth * np.arange(10) + rng.integers(length, tenth - 2 * length, 10)
    hidden = np.isin(np.arange(len(y)), starts[:, None] + np.arange(length))
    return X[~hidden], y[~hidden], X[hidden], y[hidden]


def surveyed(X, y, n, rng):
    seen, hidden = np.split(rng.permutation(len(y)), [n])
    return X[seen], y[seen], X[hidden], y[hidden]


def synthetic_jobs():
    """Yield the name, the specialist, the job and the number of seeds."""
    t, samples = np.linspace(0, 1, 2048), np.arange(2048)
    for name in ("Blocks", "Bumps", "HeaviSine", "Doppler"):
        yield name, "wavelets", partial(noisy, pywt.data.demo_signal(name, len(t)), 1 / 7), 3
    yield "chirp", "wavelets", partial(noisy, chirp(t), 0.3), 3
    yield "spectral lines", "cosine Wiener", partial(noisy, lines(t), 0.3), 3
    yield "Lorenz x", "wavelets", partial(noisy, lorenz(t)[0], 0.3), 3
    yield "smooth trend", "GCV spline", partial(noisy, t + 1 / (1 + (6 * t - 2) ** 2), 0.3), 3
    tones = np.sin(2 * np.pi * samples[:, None] / [171, 23.7, 9.3] + [0, 1, 2]) @ [1, 0.5, 0.25]
    yield "three tones", "sinusoids", partial(noisy, tones, 0.3), 3
    fast = np.sin(2 * np.pi * samples / 2.5)
    yield "tone, 2.5 samples a cycle", "sinusoids", partial(noisy, fast, 0.3), 3
    yield "sparse counts", "Poisson wavelets", partial(counted, 0.2 + lines(t)), 3


def measured_jobs(folder):
    ecg = resample_poly(read(folder, "ecg")[1], 5, 18, padtype="line")
    yield "ECG at 100 Hz", "wavelets", partial(noisy, ecg, 0.2), 3
    tide, co2 = read(folder, "tide_hourly"), read(folder, "co2_weekly")
    yield "tide, gaps of 48 hours", "autoregression", partial(with_gaps, *tide, 48), 1
    yield "CO₂, gaps of 26 weeks", "autoregression", partial(with_gaps, *co2, 26), 3
    for n in (100, 400):
        yield f"volcano, {n} points", "kriging", partial(surveyed, *read(folder, "volcano"), n), 3
    vorticity = read(folder, "cylinder_vorticity")[1].reshape(247, -1).T
    yield "cylinder, 247 channels", "low rank", partial(noisy, vorticity, 0.1), 3


def scored(X, y, Z, truth):
    """Return our RMSE at Z, and the share of the truth within 1.96 standard deviations."""
    mean, std = HierarchicalSVR().fit(X, y).predict(Z, return_std=True)
    return rms(mean - truth), np.mean(np.abs(mean - truth) <= 1.96 * std)


def jobs(run):
    header("RMSE", "specialist", "ours", "theirs", "ours / theirs", "within ±1.96 std")
    ratios = {}
    for name, peer, job, seeds in run.some([*synthetic_jobs(), *measured_jobs(run.data)]):
        results = []
        for seed in range(seeds):
            X, y, Z, truth = job(np.random.default_rng(seed))
            results.append((*scored(X, y, Z, truth), rms(SPECIALISTS[peer](X, y)(Z) - truth)))
        own, coverage, theirs = np.mean(results, axis=0)
        ratios[name] = own / theirs
        # The band is for a new observation, so only hidden samples can test it.
        row(name, peer, own, theirs, ratios[name], "none hidden" if Z is X else f"{coverage:.0%}")
    summary(ratios)


def clean(run):
    t = np.linspace(0, 1, 2001)
    path = lorenz(t)
    signals = {
        "tone": np.sin(40 * np.pi * t),
        "three tones": np.sin(2 * np.pi * t[:, None] * [2, 14, 50]) @ [1, 0.5, 0.25],
        "chirp": chirp(t),
        "Doppler": doppler(t),
        "spectral lines": lines(t),
        "Lorenz x": path[0],
        "Lorenz z": path[2],
        "exp": np.exp(2 * t),
    }
    header("no noise", "held-out RMSE / range")
    for name, y in run.some(signals.items()):
        predicted = HierarchicalSVR().fit(t[::2, None], y[::2]).predict(t[1::2, None])
        row(name, f"{rms(predicted - y[1::2]) / np.ptp(y):.0e}")


def cross_validated(X, y, methods):
    """Return our RMSE, our coverage and each method's RMSE, as means over the folds."""
    results = []
    for fit, test in FOLDS.split(X):
        errors = (rms(method(X[fit], y[fit])(X[test]) - y[test]) for method in methods)
        results.append((*scored(X[fit], y[fit], X[test], y[test]), *errors))
    return np.mean(results, axis=0)


def real(run):
    header("five-fold RMSE", "ours", *SPLINES, "ours / best spline", "within ±1.96 std")
    ratios = {}
    for name in run.some(REAL, 1):
        own, coverage, *splines = cross_validated(*read(run.data, name), SPLINES.values())
        ratios[name] = own / min(splines)
        row(name, own, *splines, ratios[name], f"{coverage:.0%}")
    cells = summary(ratios)

    header("five-fold RMSE", "ours", "grid SVR", "ours / grid SVR", "within ±1.96 std")
    tuned = partial(peers.rbf_svr, gammas=np.geomspace(1e-3, 0.3, 6), tubes=(0.1, 0.3))
    own, coverage, theirs = cross_validated(*load_diabetes(return_X_y=True), [tuned])
    row("diabetes", own, theirs, own / theirs, f"{coverage:.0%}")
    return [("Five real signals, by `HierarchicalSVR` (RMSE)", "The best of three splines", *cells)]


def speed(run):
    header("fit, CPU seconds", "rows", "ours", "wavelets", "ours / wavelets")
    ratios = {}
    for n in run.some([10_000, 100_000], 1):
        t = np.linspace(0, 1, n)
        signals = {
            "chirp": chirp(t),
            "Doppler": doppler(t),
            "steps": steps(t),
            "fast tone": np.sin(9 * t) + np.sin(0.3 * n * t),
            "random walk": np.cumsum(np.random.default_rng(1).normal(size=n)),
        }
        for name, truth in signals.items():
            y = np.random.default_rng(0).normal(truth, 0.05 * np.ptp(truth))
            fits = HierarchicalSVR().fit, specialists.wavelets
            own, theirs = (timed(fit, t[:, None], y)[1] for fit in fits)
            ratios[f"{name}, {n:,}"] = own / theirs
            row(name, f"{n:,}", own, theirs, own / theirs)
    summary(ratios)
