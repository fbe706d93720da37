from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.kernels import Exponential, Gaussian, HDMRKernel


def subsets(n):
    return [subset for order in range(1, n + 1) for subset in combinations(range(n), order)]


def brute_force(values, weights):
    """Return the mean and each subset's variance, from a function's values on a tensor grid."""

    def average(array, axes):
        for axis in axes:
            array = np.average(array, axis=axis, weights=weights[axis], keepdims=True)
        return array

    axes, variances = range(values.ndim), {}
    for subset in subsets(values.ndim):
        component = average(values, set(axes) - set(subset))
        for axis in subset:
            component = component - average(component, [axis])
        variances[subset] = average(component**2, subset).item()
    return average(values, axes).item(), variances


def assert_matches_brute_force(model, nodes, weights, tolerance, frame=np.array):
    values = model.predict(frame(list(product(*nodes)))).reshape([len(n) for n in nodes])
    mean, variances = brute_force(values, weights)
    total, indices = sum(variances.values()), model.sobol_indices()
    assert model.mean_ == pytest.approx(mean, abs=tolerance * np.sqrt(total))
    assert indices.variance == pytest.approx(total, rel=tolerance)
    for i in range(len(nodes)):
        shares = {subset: v / total for subset, v in variances.items() if i in subset}
        shapley = sum(share / len(subset) for subset, share in shares.items())
        assert indices.first_order[i] == pytest.approx(shares[(i,)], abs=tolerance)
        assert indices.total_order[i] == pytest.approx(sum(shares.values()), abs=tolerance)
        assert indices.shapley[i] == pytest.approx(shapley, abs=tolerance)
    for i, j in combinations(range(len(nodes)), 2):
        assert indices.second_order[j, i] == pytest.approx(variances[i, j] / total, abs=tolerance)


@pytest.fixture(scope="module")
def ishigami_model():
    problem = datasets.ishigami()
    X, y = problem.sample(200, random_state=1)
    return HDMRKernelSVR(distributions=problem.distributions).fit(X, y)


def test_a_near_exact_fit_matches_brute_force(ishigami_model):
    nodes, weights = np.polynomial.legendre.leggauss(28)
    assert_matches_brute_force(ishigami_model, [np.pi * nodes] * 3, [weights] * 3, 1e-6)


def test_an_input_in_clusters_matches_brute_force(rng):
    times = rng.random(30) + np.repeat([0, 40, 1000], 10)
    X = np.column_stack([np.tile(times, 4), rng.random(120)])
    y = np.sin(4 * (X[:, 0] % 10)) * (1 + X[:, 1]) + (X[:, 0] > 500)
    model = HDMRKernelSVR(distributions={1: (0, 1)}).fit(X, y)
    assert len(model.kernel_.inputs["x0"].gaps) == 2
    nodes, weights = np.polynomial.legendre.leggauss(28)
    assert_matches_brute_force(model, [times, (nodes + 1) / 2], [np.ones(30), weights], 1e-6)


def test_mixed_distributions_match_brute_force(rng):
    distributions = [stats.norm(5, 2), stats.lognorm(0.4), stats.binom(3, 0.3), None]
    X = np.column_stack([*(d.rvs(120, rng) for d in distributions[:3]), rng.integers(3, size=120)])
    y = np.sin(X[:, 0] / 3) * X[:, 1] * (1 + X[:, 2]) * (X[:, 3] - 0.5) + X[:, 1]
    model = HDMRKernelSVR(Gaussian(), distributions=distributions).fit(X, y)
    scores, mass = np.polynomial.hermite_e.hermegauss(40)
    nodes = [5 + 2 * scores, np.exp(0.4 * scores), np.arange(4), np.arange(3)]
    weights = [mass, mass, distributions[2].pmf(np.arange(4)), np.bincount(X[:, 3].astype(int))]
    assert_matches_brute_force(model, nodes, weights, 1e-4)


def test_short_and_rough_kernels_are_resolved(rng):
    X = rng.random((150, 2))
    y = np.sin(40 * X[:, 0]) + np.abs(X[:, 1] - 0.4) * X[:, 0]
    kernel = HDMRKernel(inputs=[Gaussian(0.04), Exponential(0.5)])
    model = HDMRKernelSVR(kernel, distributions=[stats.beta(2, 2), (0, 1)]).fit(X, y)
    grid = (np.arange(250) + 0.5) / 250
    assert_matches_brute_force(model, [grid] * 2, [grid * (1 - grid), np.ones(250)], 5e-4)


def test_levels_and_missing_values_match_brute_force(rng):
    nodes = [["a", "b", "c"], [0.0, 1.0, 2.5, np.nan], [1.0, 2.0, 4.0]]

    def frame(rows):
        return pd.DataFrame(rows, columns=["level", "gappy", "size"])

    X = frame([[own[rng.integers(len(own))] for own in nodes] for _ in range(150)])
    y = X["gappy"].fillna(5) * (1 + (X["level"] == "b")) * X["size"] + rng.normal(0, 0.1, 150)
    odds = {"a": 0.5, "b": 0.2, "c": 0.3}
    model = HDMRKernelSVR(distributions={"level": odds}).fit(X, y)
    counts = [X[name].value_counts(dropna=False).sort_index().to_numpy() for name in X][1:]
    assert_matches_brute_force(model, nodes, [list(odds.values()), *counts], 1e-7, frame)


@pytest.mark.parametrize(
    ("make", "n_samples", "tolerance"),
    [(datasets.ishigami, 300, 1e-4), (datasets.friedman, 150, 1e-4), (datasets.sobol_g, 200, 0.01)],
)
def test_indices_match_the_analytic_ones(make, n_samples, tolerance):
    problem = make()
    model = HDMRKernelSVR(distributions=problem.distributions)
    indices = model.fit(*problem.sample(n_samples, random_state=0)).sobol_indices()
    assert_allclose(indices.first_order, problem.first_order, atol=tolerance)
    assert_allclose(indices.total_order, problem.total_order, atol=tolerance)
    assert min(indices.first_order.min(), indices.second_order.min()) >= 0
    assert np.all(indices.first_order <= indices.shapley + 1e-12)
    assert np.all(indices.shapley <= indices.total_order + 1e-12)


def test_components_are_the_true_ones_and_sum_to_the_prediction(ishigami_model):
    X = datasets.ishigami().sample(40, random_state=2)[0]
    parts = {subset: ishigami_model.predict_component(X, subset) for subset in subsets(3)}
    total = ishigami_model.mean_ + sum(parts.values())
    assert_allclose(total, ishigami_model.predict(X), atol=1e-7)
    assert_allclose(parts[(1,)], 7 * np.sin(X[:, 1]) ** 2 - 3.5, atol=0.01)
    assert_allclose(parts[0, 2], np.sin(X[:, 0]) * (X[:, 2] ** 4 - np.pi**4 / 5) / 10, atol=0.02)
    assert_allclose(ishigami_model.predict_component(X, ["x2", 0]), parts[0, 2])


@pytest.mark.parametrize("features", [[], [0, "x0"], 3, "speed"])
def test_bad_components_are_refused(ishigami_model, features):
    with pytest.raises(ValueError, match="features"):
        ishigami_model.predict_component(np.zeros((1, 3)), features)


def test_max_order_removes_higher_components(table):
    model = HDMRKernelSVR(max_order=1).fit(*table)
    assert not model.predict_component(table[0], [0, 1]).any()
    assert model.sobol_indices().first_order.sum() == pytest.approx(1)


def test_the_result_prints_and_converts(ishigami_model):
    indices = ishigami_model.sobol_indices()
    lines = str(indices).splitlines()
    assert lines[3].split() == ["x1", *[f"{indices.first_order[1]:.4f}"] * 3]
    assert lines[-1].split() == ["x0", "×", "x2", f"{indices.second_order[0, 2]:.4f}"]
    assert indices.to_frame().loc["x2", "total_order"] == indices.total_order[2]
    assert indices.to_frame("polars")["feature"].to_list() == ["x0", "x1", "x2"]
