from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.kernels import Gaussian, HDMRKernel

GRID = np.array(list(product([0.0, 1.0, 3.0], repeat=5)))
SUBSETS = [subset for order in range(1, 6) for subset in combinations(range(5), order)]


@pytest.fixture(scope="module")
def model():
    """Fitted on a full grid, on which every integral is a plain mean."""
    a, b, c, d, e = (GRID - 1.2).T
    y = a + b * c + 0.8 * a * c * d + 0.5 * b**2 * e * d + 0.4 * a * b * c * e
    return HDMRKernelSVR(max_order=5).fit(GRID, y)


def conditional_mean(model, known):
    values = model.predict(GRID).reshape([3] * 5)
    means = values.mean(axis=tuple(set(range(5)) - set(known)), keepdims=True)
    return np.broadcast_to(means, values.shape).ravel()


def test_shap_values_match_the_average_over_orderings(model):
    worth = {frozenset(subset): conditional_mean(model, subset) for subset in [(), *SUBSETS]}
    expected = np.zeros(GRID.shape)
    for ordering in permutations(range(5)):
        for k, i in enumerate(ordering):
            gain = worth[frozenset(ordering[: k + 1])] - worth[frozenset(ordering[:k])]
            expected[:, i] += gain / 120
    values = model.shap_values(GRID)
    assert_allclose(values, expected, atol=1e-6)
    assert_allclose(values.sum(axis=1), model.predict(GRID) - model.mean_, atol=1e-6)


def test_shap_values_of_ishigami_are_the_analytic_ones():
    problem = datasets.ishigami()
    X, y = problem.sample(200, random_state=0)
    sine, pair = np.sin(X[:, 0]), np.sin(X[:, 0]) * (X[:, 2] ** 4 - np.pi**4 / 5) / 10
    expected = [sine * (1 + np.pi**4 / 50) + pair / 2, 7 * np.sin(X[:, 1]) ** 2 - 3.5, pair / 2]
    values = HDMRKernelSVR(distributions=problem.distributions).fit(X, y).shap_values(X)
    assert_allclose(values.T, expected, atol=0.01)


def test_group_indices_match_conditional_variances(model):
    groups = {"one": [1], "three": ["x0", 2, 3], "all": range(5)}
    variance, indices = model.predict(GRID).var(), model.group_indices(groups)
    for label, inside in {"one": {1}, "three": {0, 2, 3}, "all": set(range(5))}.items():
        closed = conditional_mean(model, inside).var() / variance
        total = 1 - conditional_mean(model, set(range(5)) - inside).var() / variance
        assert indices[label] == pytest.approx((closed, total), abs=1e-7)


@pytest.mark.parametrize("count", [1, 4, 31])
def test_largest_components_match_a_visit_to_every_subset(model, count):
    variance = model.predict(GRID).var()
    shares = {s: model.predict_component(GRID, s).var() / variance for s in SUBSETS}
    ranked = sorted((s for s in SUBSETS if shares[s] > 1e-6), key=shares.get, reverse=True)
    found = model.largest_components(count)
    assert list(found.values()) == pytest.approx([shares[s] for s in ranked[:count]], abs=1e-7)
    for names, share in found.items():
        assert share == pytest.approx(shares[tuple(int(name[1]) for name in names)], abs=1e-7)


def test_covariance_decomposition_of_correlated_normals(rng):
    covariance, slopes = np.array([[1, 0.7, 0], [0.7, 1, 0], [0, 0, 1]]), np.array([1, -2, 1])
    X = rng.multivariate_normal(np.zeros(3), covariance, 10_000)
    model = HDMRKernelSVR().fit(X[:100], X[:100] @ slopes)
    shares, variance = model.covariance_decomposition(X), slopes @ covariance @ slopes
    for i in range(3):
        structural, total = slopes[i] ** 2, slopes[i] * (covariance @ slopes)[i]
        expected = np.array([structural, total - structural, total]) / variance
        assert_allclose(shares[(f"x{i}",)], expected, atol=0.04)
    # The function is linear, so the pairs and the higher orders have no share.
    rest = [share for names, share in shares.items() if names not in [("x0",), ("x1",), ("x2",)]]
    assert_allclose(rest, 0, atol=1e-3)


def test_covariance_decomposition_on_a_grid_is_the_analysis_of_variance(model):
    def closed(subset):
        return conditional_mean(model, subset).var() / model.predict(GRID).var()

    expected = {(f"x{i}",): closed([i]) for i in range(5)}
    for i, j in combinations(range(5), 2):
        expected[f"x{i}", f"x{j}"] = closed([i, j]) - closed([i]) - closed([j])
    expected["higher orders",] = 1 - sum(expected.values())
    shares = model.covariance_decomposition(GRID)
    assert shares.keys() == expected.keys()
    for names, share in expected.items():
        assert_allclose(shares[names], [share, 0, share], atol=1e-7)


def test_dependent_columns_are_named(rng):
    X = pd.DataFrame(rng.random((80, 3)), columns=["size", "free", "mass"])
    X["mass"] = X["size"] ** 3 + 0.1 * X["mass"]
    X["class"] = np.where(X["size"] > 0.5, "big", "small")
    y = X["size"] + X["free"]
    indices = HDMRKernelSVR().fit(X, y).sobol_indices()
    assert indices.dependent_features == ["size", "mass", "class"]
    assert "size, mass, class.\nFor shares that allow for this, use shapley_effects" in str(indices)
    declared = HDMRKernelSVR(distributions=[(0, 1), (0, 1), (0, 1.1)]).fit(X.iloc[:, :3], y)
    assert declared.sobol_indices().dependent_features == ["size", "mass"]


CUBE = np.array(list(product([0.0, 1.0], repeat=3)))


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        (CUBE, CUBE.sum(axis=1) % 2 - 0.5),
        (np.r_[CUBE, CUBE], np.r_[1 + CUBE @ [1, 2, 4], -1 - CUBE @ [1, 2, 4]]),
    ],
    ids=["parity", "opposite_replicates"],
)
def test_a_model_that_varies_by_round_off_is_constant(X, y, unit):
    model = HDMRKernelSVR(max_order=2).fit(X, unit * y)
    for explain in (
        model.sobol_indices,
        model.largest_components,
        lambda: model.group_indices({"first": [0]}),
        lambda: model.covariance_decomposition(X),
    ):
        with pytest.raises(ValueError, match="The model is constant"):
            explain()


def test_the_error_of_the_solver_is_not_shared_out(rng):
    # Nine rows in ten are zero, so the exact ε-insensitive optimum is a constant.
    X, y = rng.integers(0, 3, (300, 2)), (rng.random(300) < 0.1) * rng.exponential(size=300)
    kernel = HDMRKernel(Gaussian(1.0, weight=1.0), order_weights={2: 1.0})
    with pytest.raises(ValueError, match="The model is constant"):
        HDMRKernelSVR(kernel, C=100, epsilon=0.01).fit(X, y).sobol_indices()


def test_a_faint_effect_on_a_large_offset_is_not_round_off(table):
    X = table[0]
    model = HDMRKernelSVR(distributions=[(0, 1)] * 3).fit(X, 1e9 + X[:, 0] + 2 * X[:, 1])
    assert_allclose(model.sobol_indices().first_order, [0.2, 0.8, 0], atol=1e-4)
