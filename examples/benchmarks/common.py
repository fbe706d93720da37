"""Seeds, timing and reporting for the benchmarks, which print Markdown."""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

# Every sample, split and fold derives from this. Develop with `--quick`, which has another seed.
SEED = 20270109
QUICK_SEED = 1
MEMORY_CAP = 12 * 2**30
COVERED = "our 95% band covers"


class Run(NamedTuple):
    """What each benchmark is given."""

    data: Path
    quick: bool

    def some(self, cases):
        """Return the cases, or in a quick run the first."""
        return list(cases)[: 1 if self.quick else None]

    def rng(self, *labels):
        """Return a generator that depends only on the seed and the labels."""
        seed = QUICK_SEED if self.quick else SEED
        return np.random.default_rng([seed, crc32(repr(labels).encode())])

    def repeats(self, count, name):
        """Return a generator for each repeat of a case."""
        return [self.rng(name, k) for k in range(1 if self.quick else count)]


class Score(NamedTuple):
    """Our error and CPU seconds on one case, the peer's, and any further cells of its row."""

    error: float
    seconds: float
    peer_error: float
    peer_seconds: float
    notes: tuple = ()

    @property
    def ratio(self):
        return self.error / self.peer_error


def against_best(names, figures, *notes):
    """Score the first (error, seconds) against the best of the others, whose names are given."""
    best = np.argmin([error for error, _ in figures[1:]])
    return Score(*figures[0], *figures[1 + best], (list(names)[best], *notes))


def restrict():
    """Give every method one thread, and this process a cap on its memory."""
    threadpool_limits(1)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    warnings.filterwarnings("ignore", module="sklearn\\.|scipy")
    warnings.filterwarnings("ignore", "y is far from|The model predicts little")


def fresh_processes(count=1):
    """Return a pool that runs each job in a new process, for a peak memory of its own."""
    return ProcessPoolExecutor(count, initializer=restrict, max_tasks_per_child=1)


def peak_gib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def timed(function, *args):
    """Return the result, and the CPU seconds that it took."""
    began = time.process_time()
    return function(*args), time.process_time() - began


def trial(model, X, y, Z):
    """Return the predictions at Z, and the CPU seconds of fit plus predict."""
    return timed(lambda: model.fit(X, y).predict(Z))


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def unexplained(predicted, truth):
    """Return 1 − R², with the squared errors of several outputs pooled."""
    return float(np.mean((predicted - truth) ** 2) / np.mean(truth.var(axis=0)))


def within_band(model, Z, observed):
    mean, std = model.predict(Z, return_std=True)
    return np.abs(mean - observed) <= 1.96 * std


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def formatted(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 999.5 else f"{cell:.3g}"


def row(*cells):
    print("| " + " | ".join(map(formatted, cells)) + " |", flush=True)


def worst_first(scores, count=None):
    return sorted(scores, key=lambda name: -scores[name].ratio)[:count]


def table(title, metric, scores, notes=(), shown=None):
    """Print the scores that are named in `shown`, or all of them with our worst first."""
    errors = f"our {metric}", f"peer's {metric}", "ours / peer's"
    header(title, *errors, "our seconds", "peer's seconds", *notes)
    for name in shown or worst_first(scores):
        score = scores[name]
        seconds = (float(f"{spent:.2g}") for spent in (score.seconds, score.peer_seconds))
        row(name, score.error, score.peer_error, f"{score.ratio:#.3g}", *seconds, *score.notes)


def summary(scores, cases="cases"):
    """Print the median, geometric mean and worst ratio of errors, and the ratio of total times.

    Returns these four as cells.
    """
    ratios, worst = [score.ratio for score in scores.values()], worst_first(scores)[0]
    seconds = np.sum([(score.seconds, score.peer_seconds) for score in scores.values()], axis=0)
    figures = np.median(ratios), gmean(ratios), max(ratios), seconds[0] / seconds[1]
    median, mean, highest, slower = (f"{figure:.2f}" for figure in figures)
    print(
        f"\nOn all {len(scores)} {cases}, our error over the peer's has a median of {median} and a "
        f"geometric mean of {mean}. We take {slower} times the peer's time.",
        end=" ",
    )
    return median, mean, f"{highest} ({worst})", slower


def coverage_summary(shares):
    worst = min(shares, key=shares.get)
    mean, least = np.mean(list(shares.values())), shares[worst]
    print(f"Our 95% band covers {mean:.0%} on average, and {least:.0%} at the least ({worst}).")
