import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr._solver import _kernel_fit, _landmarks
from sklearn_hdmr.kernels import Exponential, Gaussian


def test_all_rows_count_in_one_solve_or_in_shares(monkeypatch):
    monkeypatch.setattr(_landmarks, "_CANDIDATES", 1000)
    problem = datasets.friedman()
    train, test = (
        problem.sample(20_000, noise=1, random_state=0),
        problem.sample(2000, random_state=1),
    )
    model = HDMRKernelSVR(distributions=problem.distributions).fit(*train)
    missed = 1 - model.score(*test)
    assert missed < 1e-3  # The 300 rows of the tuning alone leave five times as much.
    assert_allclose(model.sobol_indices().total_order, problem.total_order, atol=5e-3)
    assert_allclose(model.shap_values(test[0]).sum(axis=1), model.predict(test[0]) - model.mean_)

    monkeypatch.setattr(_kernel_fit, "MAX_ENTRIES", 5000 * len(model.support_))
    model.set_params(kernel=model.kernel_, C=model.C_, epsilon=model.epsilon_).fit(*train)
    assert 1 - model.score(*test) < 1.3 * missed


def test_an_effect_too_faint_for_the_tuning_is_still_fitted(rng):
    X = rng.uniform(-1, 1, (30_000, 4))
    model = HDMRKernelSVR().fit(X, 3 * X[:, 0] + 0.06 * X[:, 1:].sum(1) + rng.normal(size=30_000))
    slopes = model.predict(np.eye(4) / 2) - model.predict(-np.eye(4) / 2)
    assert_allclose(slopes[1:], 0.06, atol=0.04)


def test_a_rare_level_gets_a_landmark(monkeypatch, rng):
    monkeypatch.setattr(_landmarks, "_CANDIDATES", 100)
    X = pd.DataFrame({"x": rng.random(6000), "kind": rng.choice(list("abc"), 6000)})
    X.loc[:11, "kind"] = "rare"
    truth = X["x"] + X["kind"].map({"a": 0, "b": 1, "c": -1, "rare": 1.5})
    model = HDMRKernelSVR().fit(X, truth + rng.normal(0, 0.05, 6000))
    assert_allclose(model.predict(X), truth, atol=0.1)


@pytest.mark.parametrize(("frequency", "n_landmarks"), [(1, 30), (60, 240)])
def test_only_the_landmarks_that_the_rows_need_are_used(frequency, n_landmarks, monkeypatch, rng):
    monkeypatch.setattr(_landmarks, "_CANDIDATES", 400)
    monkeypatch.setattr(_landmarks, "_MAX_LANDMARKS", 240)
    X = rng.random((5000, 1))
    y = np.sin(2 * np.pi * frequency * X[:, 0]) + rng.normal(0, 0.3, 5000)
    model = HDMRKernelSVR(Exponential(1.0, weight=1.0), C=5, epsilon=0.2).fit(X, y)
    assert len(model.support_) == n_landmarks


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
    assert_array_equal(values[-100:], model.predict(X[-100:]))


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
