"""HierarchicalSVR's time and peak memory against rows, each fit in a fresh process. Linux only."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import peers
from common import header, row, start, timed
from threadpoolctl import threadpool_limits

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
    threadpool_limits(1)
    seconds = timed(job)[1]
    return f"{seconds:.3g} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GiB"


def main():
    cases = [*SIGNAL_CASES, "libsvm"]
    chosen = start(__doc__, cases).only or cases
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        header("chirp", *(f"{n:,} rows" for n in SIZES))
        for name in (name for name in chosen if name in SIGNAL_CASES):
            jobs = [partial(fit_signal, n, *SIGNAL_CASES[name]) for n in SIZES]
            row(name, *pool.map(cost, jobs))
        if "libsvm" in chosen:
            row("libsvm layers", *pool.map(cost, [partial(fit_libsvm, SIZES[0])]), "", "")


if __name__ == "__main__":
    main()
