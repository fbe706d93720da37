"""HierarchicalSVR's time and peak memory against rows, each fit in a fresh process."""

from functools import partial

import numpy as np
import peers
from common import fresh_processes, header, peak_gib, row, timed

from sklearn_hdmr import FFTScaleSelector, HierarchicalSVR

SIZES = 10**4, 10**5, 10**6
# The rule, the selector and the noise
SIGNAL_CASES = {
    "adaptive-fft": ("adaptive", "fft", 0.1),
    "adaptive-dmd": ("adaptive", "dmd", 0.1),
    "published-fft": ("published", "fft", 0),
    "published-dmd": ("published", "dmd", 0),
}


def chirp(n, noise=0):
    x = np.linspace(0, 2, n)
    return x[:, None], x + np.sin(2 * np.pi * x**4) + np.random.default_rng(0).normal(0, noise, n)


def fit_signal(n, rule, scales, noise):
    HierarchicalSVR(scales, rule=rule).fit(*chirp(n, noise))


def fit_libsvm(n):
    X, y = chirp(n)
    peers.libsvm_layers(X, y, FFTScaleSelector(rule="published").fit(X, y).scales_)


def cost(job):
    return f"{timed(job)[1]:.3g} s, {peak_gib():.2f} GiB"


def chirps(run):
    sizes = run.some(SIZES, 1)
    header("chirp", *(f"{n:,} rows" for n in sizes))
    with fresh_processes() as pool:
        for name, case in SIGNAL_CASES.items():
            row(name, *pool.map(cost, [partial(fit_signal, n, *case) for n in sizes]))
    ours = timed(fit_signal, sizes[0], *SIGNAL_CASES["published-fft"])[1]
    theirs = timed(fit_libsvm, sizes[0])[1]
    header("The published rule, seconds", "ours", "the same layers in libsvm", "libsvm / ours")
    row(f"{sizes[0]:,} rows", ours, theirs, theirs / ours)
