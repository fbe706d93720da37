"""What surrounds a fit: the progress bar, warnings, BLAS threads, and the saved format."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from inspect import currentframe
from itertools import takewhile
from threading import RLock
from traceback import walk_stack
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

FORMAT_VERSION = 4
_PACKAGE = os.path.dirname(__file__) + os.sep
# One lock per process id: a forked child would inherit a lock that none of its threads can release.
_BLAS_LOCKS: dict[int, Any] = {}
# Cached: finding the thread pools takes milliseconds, and NumPy's and SciPy's load before any fit.
_thread_pools = cache(ThreadpoolController)


class Progress(tqdm):
    """A progress bar that advances by stages, and refreshes at the steps within a stage.

    It also runs parallel jobs, so that it can count them. A copy in another process is silent.
    """

    monitor_interval = 0

    def __init__(self, n_stages: int, verbose: bool, n_jobs: int | None = None) -> None:
        layout = "{desc:<20}{bar}| {n_fmt}/{total_fmt} [{elapsed}]"
        super().__init__(total=n_stages, disable=not verbose, bar_format=layout, miniters=0)
        self.started, self.n_jobs = 0, n_jobs

    def __reduce__(self) -> tuple[Any, ...]:
        return Progress, (0, False)

    def map[T](self, name: str, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Return the results of the jobs, which a second bar counts as they start."""
        is_single = len(jobs) < 2
        counted = tqdm(jobs, name, disable=self.disable or is_single)
        return list(Parallel(1 if is_single else self.n_jobs)(delayed(job)() for job in counted))

    def stage(self, name: str) -> None:
        self.set_description_str(name, refresh=False)
        self.update(self.started - self.n)
        self.started += 1

    def restart(self) -> None:
        self.started = 0
        self.reset()

    def step(self) -> None:
        self.update(0)

    def finish(self) -> None:
        self.started = self.total
        self.stage("done")


def warn_caller(message: str) -> None:
    """Issue a UserWarning that points to the first line outside this package."""
    files = (frame.f_code.co_filename for frame, _ in walk_stack(currentframe()))
    n_inside = len(list(takewhile(lambda file: file.startswith(_PACKAGE), files)))
    warnings.warn(message, UserWarning, stacklevel=n_inside + 1)


@contextmanager
def blas_threads(size: int = 0, *, wait: bool = False) -> Iterator[None]:
    """Use one BLAS thread unless the matrices are large.

    NumPy and SciPy each bring a thread pool. On small matrices the two wait on each other, and
    one thread is several times faster.

    The limit belongs to the process, so one Python thread at a time sets and restores it. A second
    thread would mistake the first's limit for the caller's setting, and restore the wrong value. So
    it leaves the limit alone, or with `wait` blocks until the first is done. Code that sets thread
    limits itself needs `wait`.
    """
    lock = _BLAS_LOCKS.setdefault(os.getpid(), RLock())
    if size > 2000 or not lock.acquire(blocking=wait):
        yield
        return
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        lock.release()


class Versioned(BaseEstimator):
    """An estimator whose saved state carries a format version, for later releases to migrate."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (version := state.pop("_format_version")) > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {version}, and this release of sklearn-hdmr "
                f"reads formats up to {FORMAT_VERSION}. Upgrade sklearn-hdmr."
            )
        super().__setstate__(state)
