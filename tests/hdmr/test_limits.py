import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.kernels import Gaussian


def test_a_few_inputs_are_found_among_many(rng):
    X = rng.random((700, 70))
    # One effect has no trend, and two inputs act only together.
    y = np.cos(4 * np.pi * X[:, 60]) + 8 * (X[:, 5] - 0.5) * (X[:, 33] - 0.5) + X[:, 20]
    model = HDMRKernelSVR().fit(X[:250], y[:250])
    assert model.score(X[250:], y[250:]) > 0.999
    assert np.delete(model.sobol_indices().total_order, [5, 20, 33, 60]).sum() < 1e-3


def test_many_faint_inputs_are_kept_together(rng):
    X = rng.normal(size=(1200, 40))
    y = X @ rng.choice([-1, 1], 40)
    model = HDMRKernelSVR().fit(X[:200], y[:200] + rng.normal(0, y.std(), 200))
    assert model.score(X[200:], y[200:]) > 0.65


def test_prediction_honours_working_memory(table, rng):
    model = HDMRKernelSVR(Gaussian()).fit(*table)
    X = rng.random((100_000, 3))
    with config_context(working_memory=1):
        tracemalloc.start()
        values = model.predict(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 2**20 + 2 * values.nbytes
    assert_allclose(values[-100:], model.predict(X[-100:]), rtol=1e-13)


REFUSALS = """
import resource
import numpy as np
from sklearn_hdmr import HDMRKernelSVR

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27,) * 2)
for shape in [(5_000_001, 10), (100_000, 2001), (4_000_000, 100)]:
    try:
        HDMRKernelSVR().fit(np.broadcast_to(1.0, shape), np.broadcast_to(1.0, shape[0]))
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_large_tables_are_refused_under_a_memory_cap():
    run = subprocess.run([sys.executable, "-c", REFUSALS], capture_output=True, text=True)
    assert run.stdout.count("Subsample the rows, or select columns first") == 3, run.stderr


def test_too_many_levels_or_orders_are_refused():
    X = pd.DataFrame({"code": pd.Categorical(np.arange(40_000) % 2049)})
    with pytest.raises(ValueError, match=r"'code' has more than 2,048 levels.*Group"):
        HDMRKernelSVR().fit(X, np.arange(40_000))
    with pytest.raises(ValueError, match="max_order is 31, and the limit is 30"):
        HDMRKernelSVR(max_order=31).fit(np.eye(40), np.arange(40))
