"""Timing and reporting for the benchmarks, which print Markdown."""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

FOLDS = KFold(5, shuffle=True, random_state=0)
MEMORY_CAP = 12 * 2**30


class Run(NamedTuple):
    """What each benchmark is given."""

    data: Path
    quick: bool

    def some(self, cases, count=2):
        """Return the cases, or in a quick run the first few."""
        return list(cases)[: count if self.quick else None]


def restrict():
    """Give every method one thread, and this process a cap on its memory."""
    threadpool_limits(1)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    # The peers warn whenever a length scale reaches its bound.
    warnings.filterwarnings("ignore", module="sklearn\\.|SALib|scipy")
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


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def unexplained(predicted, truth):
    """Return 1 − R², for each column if there are several."""
    return np.mean((predicted - truth) ** 2, axis=0) / truth.var(axis=0)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def row(*cells):
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def summary(ratios, what="ratio"):
    """Print the geometric mean and the worst of some named ratios, and return both as cells."""
    worst = max(ratios, key=ratios.get)
    cells = f"{geometric_mean(list(ratios.values())):.2f}", f"{ratios[worst]:.2f} ({worst})"
    print(f"\nThe {what} is {cells[0]} in the geometric mean, and {cells[1]} at worst.")
    return cells
