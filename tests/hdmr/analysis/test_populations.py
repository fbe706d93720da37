"""Undeclared inputs depend on each other as the rows do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, sample_inputs


def ring(rng, n):
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(angle), np.sin(angle), rng.random(n)]


CONSTRAINED = {
    "shares": (lambda rng, n: rng.dirichlet([3, 1, 2], n), lambda X: abs(X.sum(axis=1) - 1) < 1e-9),
    "ordered": (lambda rng, n: np.sort(rng.random((n, 3))), lambda X: np.diff(X).min(axis=1) >= 0),
    "ring": (ring, lambda X: abs(np.hypot(X[:, 0], X[:, 1]) - 1) < 0.05),
}


@pytest.mark.parametrize("name", CONSTRAINED)
def test_constraints_hold_in_propagation_and_in_suggested_runs(name, rng):
    def function(X):
        return 2 * X[:, 0] ** 2 + 3 * X[:, 1] ** 2 - X[:, 2]

    draw, holds = CONSTRAINED[name]
    X, population = draw(rng, 300), function(draw(rng, 100_000))
    model = HDMRKernelSVR().fit(X, function(X))
    found = model.propagate(2**14, confidence_level=0.999, random_state=0)
    assert found.std_interval[0] < population.std() < found.std_interval[1] < 1.5 * population.std()
    runs = model.suggest(20, random_state=0)
    assert holds(runs).all()
    assert len(np.unique(np.r_[X, runs], axis=0)) == 320


def test_dependence_can_lie_in_the_weights_alone():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = HDMRKernelSVR(noise=0).fit(X, X.sum(axis=1), sample_weight=[90, 10, 10, 90])
    assert model.propagate(2**12, random_state=0).exceedance(1.5) == pytest.approx(0.45, abs=1e-3)


def test_independent_inputs_are_combined_beyond_the_rows():
    X = sample_inputs([(0, 1)] * 3, 40, random_state=0)
    samples = HDMRKernelSVR().fit(X, X.sum(axis=1)).propagate(2**14, random_state=0).samples
    assert samples.max() > 2.8 > X.sum(axis=1).max()


def test_a_category_shares_its_effect_with_the_number_that_it_sets(rng):
    level = rng.integers(0, 4, 800)
    centres = np.array([0, 3, 1, 2])[level]
    X = pd.DataFrame({"g": np.array(list("abcd"))[level], "x": rng.normal(centres, 0.5)})
    found = HDMRKernelSVR().fit(X[:400], X["x"][:400]).shapley_effects(random_state=0)
    told = 1.25 / 1.5
    assert_allclose(found.first_order, [told, 1], atol=0.04)
    assert_allclose(found.total_order, [0, 1 - told], atol=0.04)
    assert_allclose(found.shapley, [told / 2, 1 - told / 2], atol=0.04)


def test_shares_that_sum_to_one_leave_each_other_nothing(rng):
    X = rng.dirichlet([2, 2, 2], 300)
    found = HDMRKernelSVR().fit(X, X @ [1, 0, 0]).shapley_effects(random_state=0)
    assert_allclose(found.total_order, 0, atol=0.02)
    assert_allclose(found.first_order, [1, 0.25, 0.25], atol=0.08)


@pytest.mark.parametrize("method", ["propagate", "shapley_effects"])
def test_declared_inputs_are_independent_and_the_result_says_so(method, rng):
    X = rng.multivariate_normal([0, 0], correlation := [[1, 0.8], [0.8, 1]], 100)
    call = getattr(HDMRKernelSVR(distributions=[stats.norm()] * 2).fit(X, X.sum(axis=1)), method)
    for given, variance in [(None, 2), (correlation, 3.6)]:
        found = call(correlation=given, random_state=0)
        size = found.std**2 if method == "propagate" else found.variance
        assert size == pytest.approx(variance, rel=0.02)
        assert ("not so in the training data: x0, x1" in repr(found)) == (given is None)


@pytest.mark.parametrize("link", ["identity", "log"])
def test_groups_and_shapley_effects_have_intervals_under_other_distributions(link):
    # With x0 on (1, 3), the variances of x0 × x1 + x2 are these.
    first, second, pair, third = 1.5**2 / 3, 2**2 / 12, 1 / 36, 1 / 12
    whole, changed, hits = first + second + pair + third, {0: (1, 3)}, []
    shapley = np.array([first + pair / 2, second + pair / 2, third]) / whole
    truth = np.r_[(first + third) / whole, 1 - second / whole, shapley]
    for seed in range(5):
        X = sample_inputs(box := [(1, 4), (1, 2), (1, 2)], 60, seed)
        y = np.random.default_rng(seed).normal(X[:, 0] * X[:, 1] + X[:, 2], 0.15)
        model = HDMRKernelSVR(distributions=box, link=link).fit(X, y)
        group = model.group_indices({"ends": [0, 2]}, 0.99, distributions=changed)["ends"]
        effects = model.shapley_effects(None, 0, confidence_level=0.99, distributions=changed)
        low, high = np.r_[[group.closed_interval, group.total_interval], effects.shapley_interval].T
        hits.append((low <= truth) & (truth <= high))
        assert np.all(high - low < 0.3)
    assert np.mean(hits) > 0.9
    assert "99% interval" in repr(effects)
    assert effects.to_frame()["shapley_high"].tolist() == high[2:].tolist()
