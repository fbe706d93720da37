import os

# Before SciPy is imported; without it, check_estimator skips a check.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "Agg"
# Idle threads of the processes that tests start would otherwise spin, and slow the other workers.
os.environ["OMP_WAIT_POLICY"] = "passive"
os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"
# Workers keep the memory that they free, since mapping it again takes a tenth of their time.
os.environ["MALLOC_TOP_PAD_"] = str(2**27)

from itertools import combinations
from math import prod

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits
from tqdm import tqdm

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


@pytest.fixture
def stages(monkeypatch):
    """The stages that fits announce to their progress bars, shown or not. Tuning has "columns"."""
    names = []
    monkeypatch.setattr(tqdm, "set_description_str", lambda bar, name, **_: names.append(name))
    return names


@pytest.fixture(scope="session")
def gram():
    """The matrix of a model's `kernel_`, by the formula in the docstring of `HDMRKernel`.

    The inputs are uniform on (0, 1) if the model declares them, and otherwise distributed as the
    weighted rows of Z. A warp needs declared inputs. Saturation, gaps and levels are left out.
    """
    from scipy import special

    def unit_term(family, x, z, nodes, mass):
        def mean(values):
            blocks = np.array_split(values, 1 + len(values) // 32)
            return np.concatenate([family.evaluate(b[:, None], nodes) @ mass for b in blocks])

        at_nodes = mean(nodes)
        at_x, at_z = (at_nodes if np.array_equal(v, nodes) else mean(v) for v in (x, z))
        total = at_nodes @ mass
        variance = (family.evaluate(nodes, nodes) - at_nodes**2 / total) @ mass
        centred = family.evaluate(x[:, None], z) - np.outer(at_x, at_z / total)
        return family.weight / variance * centred

    def matrix(model, X, Z, weights=None):
        kernel, sample, mass = model.kernel_, Z, np.ones(len(Z)) if weights is None else weights
        if model.distributions:
            nodes, mass = special.roots_sh_legendre(400)
            sample = np.repeat(nodes[:, None], Z.shape[1], axis=1)
        mass, total, shared = mass / mass.sum(), 0, []
        for part, *columns in zip(kernel.inputs.values(), X.T, Z.T, sample.T, strict=True):
            assert not any([part.saturation, len(part.gaps), len(part.levels)])
            if part.warp:
                columns = [np.log1p(np.expm1(part.warp) * x) / part.warp for x in columns]
            centre = columns[2] @ mass
            columns = [(x - centre) / ((columns[2] - centre) ** 2 @ mass) ** 0.5 for x in columns]
            terms = [(f, is_shared) for f, is_shared in part.terms() if f.weight]
            total += sum(unit_term(f, *columns, mass) for f, is_shared in terms if not is_shared)
            shared.append(sum(unit_term(f, *columns, mass) for f, is_shared in terms if is_shared))
        for order, weight in ({1: 1} | kernel.order_weights).items():
            total += weight * sum(map(prod, combinations(shared, order)))
        return total

    return matrix
