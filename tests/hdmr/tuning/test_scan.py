"""The scan of the residuals, on effects whose cosines are known."""

import numpy as np
import pytest

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr._hdmr._tuning import _search
from sklearn_hdmr._hdmr._tuning._scan import Ranks, scan

pytestmark = pytest.mark.filterwarnings("ignore:y is far from")


@pytest.mark.parametrize("cosines", [{2: 40}, {0: 3, 3: 20}, {0: 2, 1: 4, 4: 3}])
def test_an_effect_comes_with_its_inputs_and_its_share(cosines, rng):
    X = rng.random((4000, 5))
    ranks = (X.argsort(axis=0).argsort(axis=0) + 0.5) / len(X)
    effect = np.prod([2**0.5 * np.cos(np.pi * k * ranks[:, i]) for i, k in cosines.items()], axis=0)
    # A skewed scale changes no rank.
    found = scan(list(map(Ranks, np.exp(5 * X.T))), effect + rng.normal(size=len(X)))[0]
    assert set(found.n_cosines) == set(cosines)
    assert all(k <= found.n_cosines[i] <= 2 * k for i, k in cosines.items())
    assert found.share == pytest.approx(0.5, abs=0.1)


def test_noise_seldom_has_an_effect(rng):
    ranks = list(map(Ranks, rng.random((6, 300))))
    assert np.mean([bool(scan(ranks, rng.normal(size=300))) for _ in range(200)]) < 0.1


def test_noise_on_sorted_rows_with_ties_has_no_waves(rng, monkeypatch):
    found, scan = [], _search.scan
    monkeypatch.setattr(_search, "scan", lambda *args: found.append(scan(*args)) or [])
    for _ in range(10):
        X = np.c_[rng.random((200, 3)), rng.poisson(0.5, (200, 2))]
        y = X[:, 0] + rng.standard_t(4, 200)
        HDMRKernelSVR().fit(X[y.argsort()], np.sort(y))
    assert found == [[]] * 10
