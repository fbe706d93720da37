import os

# Before SciPy is imported; without it, check_estimator skips a check.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "Agg"
# Idle threads of the processes that tests start would otherwise spin, and slow the other workers.
os.environ["OMP_WAIT_POLICY"] = "passive"
os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"
# Workers keep the memory that they free, since mapping it again takes a tenth of their time.
os.environ["MALLOC_TOP_PAD_"] = str(2**27)

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def _one_thread_for_each_worker():
    import scipy.linalg  # noqa: F401 (loads the second BLAS)

    with threadpool_limits(1):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    """Sixty runs of a smooth function of three inputs on the unit cube."""
    X = rng.random((60, 3))
    return X, np.sin(3 * X[:, 0]) + 2 * X[:, 0] * X[:, 1] + 0.3 * X[:, 2]


@pytest.fixture
def wave(rng):
    """A noisy signal with two tones."""
    x = np.linspace(0, 2, 300)
    return x[:, None], np.sin(2 * np.pi * x) + 0.4 * np.sin(18 * x) + rng.normal(0, 0.05, 300)
