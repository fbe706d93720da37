"""Timing and reporting for the benchmarks."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

FOLDS = KFold(5, shuffle=True, random_state=0)


def start(description, names=None):
    """Parse the command line, and give every method one thread."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, nargs="?", help="the data folder")
    parser.add_argument("--only", nargs="+", choices=names, help="run only these cases")
    parser.add_argument(
        "--slow-peer-rows", type=int, default=2300, help="skip kernel peers beyond this many rows"
    )
    threadpool_limits(1)
    # The peers warn whenever a length scale reaches its bound.
    warnings.filterwarnings("ignore", module="sklearn\\.|SALib|scipy")
    warnings.filterwarnings("ignore", "y is far from")
    return parser.parse_args()


def timed(function, *args):
    """Return the result, and the CPU seconds that it took."""
    began = time.process_time()
    return function(*args), time.process_time() - began


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|")


def row(*cells):
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
