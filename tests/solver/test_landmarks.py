from functools import partial

import numpy as np
import pytest
from scipy import stats

from sklearn_hdmr._anova import InputTerms
from sklearn_hdmr._inputs import declared_measure
from sklearn_hdmr._solver import Loss, _kernel_fit, solve_kernel_svr
from sklearn_hdmr.kernels import Exponential, InputKernel


def exponential_at(centres):
    terms = InputTerms(
        InputKernel(Exponential(1.0, weight=1.0)), declared_measure(stats.uniform(), 256)
    )
    return lambda X: terms.against(centres[:, 0])(X[:, 0])[0]


@pytest.fixture
def solve(monkeypatch):
    monkeypatch.setattr(_kernel_fit, "_CANDIDATES", 400)
    monkeypatch.setattr(_kernel_fit, "_MAX_LANDMARKS", 240)
    return partial(solve_kernel_svr, exponential_at, weights=np.ones(5000), loss=Loss(5, 0.2))


@pytest.mark.parametrize(("frequency", "n_landmarks"), [(1, 30), (60, 240)])
def test_only_the_landmarks_that_the_rows_need_are_used(frequency, n_landmarks, solve, rng):
    X = rng.random((5000, 1))
    y = np.sin(2 * np.pi * frequency * X[:, 0]) + rng.normal(0, 0.3, 5000)
    assert len(solve(X, y).support) == n_landmarks


def test_all_rows_count_in_one_solve_or_in_shares(solve, monkeypatch, rng):
    X = rng.random((5000, 1))
    truth = np.sin(2 * np.pi * X[:, 0])
    y = truth + rng.normal(0, 0.3, 5000)

    def missed():
        support, solution, _ = solve(X, y)
        return np.std(exponential_at(X[support])(X) @ solution.coef - truth)

    # Twice what least squares on the 30 landmarks would miss
    assert (whole := missed()) < 2 * 0.3 * (30 / 5000) ** 0.5
    monkeypatch.setattr(_kernel_fit, "MAX_ENTRIES", 1250 * 30)
    assert missed() < 1.3 * whole
