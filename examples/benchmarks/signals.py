"""HierarchicalSVR beside the specialist for each kind of signal, and beside boosting on fields.

A job takes a generator, and returns samples X and y, points Z, and the truth at Z.
"""

from functools import partial

import numpy as np
import pandas as pd
import pywt
import specialists
from common import Score, fresh_processes, peak_gib, rms, summary, table, timed, trial, worst_first
from scipy.signal import resample_poly

from sklearn_hdmr import HierarchicalSVR


def read(folder, name):
    """Return the inputs and the signal, which is the file's last column."""
    frame = pd.read_csv(folder / f"signals/{name}.csv").dropna()
    for column in frame.select_dtypes(exclude="number"):
        frame[column] = (pd.to_datetime(frame[column]) - pd.Timestamp(0)).dt.total_seconds()
    values = frame.to_numpy(dtype=float)
    return values[:, :-1], values[:, -1]


def chirp(t):
    return 2 * t + np.sin(32 * np.pi * t**4)


def peaks(t):
    centres, widths = [0.15, 0.4, 0.45, 0.8], [0.004, 0.03, 0.006, 0.01]
    return np.exp(-(((t[:, None] - centres) / widths) ** 2)) @ [4, 2, 3, 5]


def noisy(truth, share, rng):
    """Add white noise, as a share of the signal's standard deviation."""
    X = np.linspace(0, 1, len(truth))[:, None]
    return X, rng.normal(truth, share * truth.std()), X, truth


def counted(rates, rng):
    X = np.linspace(0, 1, len(rates))[:, None]
    return X, rng.poisson(rates).astype(float), X, rates


def hiding(X, y, hidden):
    return X[~hidden], y[~hidden], X[hidden], y[hidden]


def with_gaps(X, y, length, count, rng):
    """Cut the record, but for its ends, into `count` parts, and hide a run of samples in each."""
    part = (len(y) - 2 * length) // count
    starts = length + part * np.arange(count) + rng.integers(part - length, size=count)
    return hiding(X, y, np.isin(np.arange(len(y)), starts[:, None] + np.arange(length)))


def surveyed(X, y, share, rng):
    """Keep a share of the samples, at random."""
    return hiding(X, y, rng.permutation(len(y)) >= round(share * len(y)))


def all_jobs(folder):
    """Yield the name, the specialist and the job."""
    t, steps = np.linspace(0, 1, 2048), np.arange(2048)
    for name in ("Blocks", "Bumps", "HeaviSine", "Doppler"):
        yield name, specialists.wavelets, partial(noisy, pywt.data.demo_signal(name, 2048), 1 / 7)
    yield "chirp", specialists.wavelets, partial(noisy, chirp(t), 0.3)
    tones = np.sin(2 * np.pi * steps[:, None] / [171, 23.7, 9.3] + [0, 1, 2]) @ [1, 0.5, 0.25]
    yield "three tones", specialists.sinusoids, partial(noisy, tones, 0.3)
    fast = np.sin(2 * np.pi * steps / 2.5)
    yield "tone, 2.5 samples a cycle", specialists.sinusoids, partial(noisy, fast, 0.3)
    yield "sparse counts", specialists.poisson_wavelets, partial(counted, 0.2 + peaks(t))
    ecg = resample_poly(read(folder, "ecg")[1], 5, 18, padtype="line")
    yield "ECG at 100 Hz", specialists.wavelets, partial(noisy, ecg, 0.2)
    for name, length in [("tide_hourly", 48), ("co2_weekly", 26)]:
        job = partial(with_gaps, *read(folder, name), length, 10)
        yield f"{name}, gaps of {length}", specialists.autoregression, job
    for name in ("sunspots_monthly", "mcycle"):
        yield name, specialists.smoothing_spline, partial(surveyed, *read(folder, name), 0.8)
    X, y = read(folder, "volcano")
    for n in (100, 400):
        yield f"volcano, {n} points", specialists.kriging, partial(surveyed, X, y, n / len(y))


def contest(model, specialist, X, y, Z, truth):
    """Return our RMSE and seconds, and the specialist's."""
    ours, seconds = trial(model, X, y, Z)
    theirs, peer_seconds = timed(lambda: specialist(X, y)(Z))
    return rms(ours - truth), seconds, rms(theirs - truth), peer_seconds


def jobs(run):
    scores = {}
    for name, specialist, job in run.some(all_jobs(run.data)):
        results = [
            contest(HierarchicalSVR(), specialist, *job(rng)) for rng in run.repeats(2, name)
        ]
        scores[name] = Score(*np.mean(results, axis=0), (specialist.__name__.replace("_", " "),))
    table("Our three worst", "RMSE", scores, ["peer"], worst_first(scores, 3))
    summary(scores, "signals")


def vortex(x, y):
    turn = 7 * np.exp(-((np.hypot(x - 0.5, y - 0.5) / 0.25) ** 2))
    return np.tanh(60 * ((y - 0.5) * np.cos(turn) - (x - 0.5) * np.sin(turn)))


FIELDS = {
    "a curved fault": lambda x, y: np.sin(4 * x + y) + (y > 0.2 + 0.7 * x**2),
    "a vortex": vortex,
    # A tree can represent this one exactly.
    "blocks along the axes": lambda x, y: 1.0 * (x > 0.37) + (x < 0.71) * (y > 0.58),
}


def field(name, n_rows, rng):
    X, Z = rng.random((n_rows, 2)), rng.random((20_000, 2))
    clean, truth = FIELDS[name](*X.T), FIELDS[name](*Z.T)
    y = rng.normal(clean, 0.05 * np.ptp(clean))
    return Score(*contest(HierarchicalSVR(), specialists.boosting, X, y, Z, truth), (peak_gib(),))


def fields(run):
    n_rows = 5000 if run.quick else 90_000
    with fresh_processes() as pool:
        scores = {
            name: pool.submit(field, name, n_rows, run.rng(name)).result()
            for name in run.some(FIELDS)
        }
    table(f"Field of {n_rows:,} points", "RMSE", scores, ["peak GiB"])
