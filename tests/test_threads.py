import os
import subprocess
import sys

import pytest

# The second fit starts while the first holds BLAS at one thread, and ends after it.
OVERLAP = """
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event, current_thread

import numpy as np
from threadpoolctl import threadpool_info
from tqdm import tqdm

import sklearn_hdmr

first_inside, second_inside, first_done = Event(), Event(), Event()


def announce(bar, name, refresh=True):
    if current_thread().name.startswith("first"):
        first_inside.set()
        second_inside.wait(1)
    else:
        second_inside.set()
        first_done.wait(60)


def fit():
    X = np.random.default_rng(0).random((60, int(sys.argv[2])))
    model = getattr(sklearn_hdmr, sys.argv[1])()
    if X.shape[1] > 2:
        # All columns are then axes, too many for a tree, and scikit-learn sets a limit as well.
        model.set_params(covariates=None)
    model.fit(X, np.sin(5 * X[:, 0]))


def limits():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


before = sorted(limits())
tqdm.set_description_str = announce
with ThreadPoolExecutor(1, "first") as one, ThreadPoolExecutor(1, "second") as other:
    first = one.submit(fit)
    assert first_inside.wait(60)
    second = other.submit(fit)
    first.result()
    first_done.set()
    second.result()
print(max(before, default=1) > 1, sorted(limits()) == before)
"""


@pytest.mark.parametrize(
    ("name", "n_inputs"), [("HDMRKernelSVR", 2), ("HierarchicalSVR", 1), ("HierarchicalSVR", 16)]
)
def test_the_blas_setting_survives_overlapping_fits(name, n_inputs):
    # In a new process, because this one holds a limit of its own for the whole session.
    command = [sys.executable, "-c", OVERLAP, name, str(n_inputs)]
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    threaded, restored = subprocess.check_output(command, env=environment, timeout=120).split()
    if threaded == b"False":
        pytest.skip("needs a BLAS with two threads")
    assert restored == b"True"
