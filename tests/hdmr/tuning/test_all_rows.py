"""What tuning on all the rows must find. Errors are against the truth, in units of the noise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_hdmr import HDMRKernelSVR, datasets

pytestmark = pytest.mark.filterwarnings("ignore:y is far from")


def freedom_spent(draw, function, n_rows, noise, rng):
    """Return the degrees of freedom at which least squares would have the model's test error."""
    X, Z = draw(n_rows), draw(2000)
    model = HDMRKernelSVR().fit(X, function(X) + rng.normal(0, noise, n_rows))
    return n_rows * np.mean((model.predict(Z) - function(Z)) ** 2) / noise**2


def test_faint_effects_and_a_faint_interaction_are_found(rng):
    X = rng.uniform(-1, 1, (30_000, 6))
    y = 3 * X[:, 0] + 0.06 * X[:, 1:4].sum(1) + 0.15 * X[:, 4] * X[:, 5] + rng.normal(size=30_000)
    model = HDMRKernelSVR().fit(X, y)
    slopes = model.predict(np.eye(6) / 2) - model.predict(-np.eye(6) / 2)
    assert_allclose(slopes[1:4], 0.06, atol=0.04)
    assert model.predict_component(np.ones((1, 6)), [4, 5]) == pytest.approx(0.15, abs=0.06)


@pytest.mark.parametrize(
    ("n_columns", "function", "n_terms"),
    [
        (15, lambda X: 32 * np.prod(X[:, [3, 8, 12]] - 0.5, axis=1), 1),
        (4, lambda X: np.sin(150 * X[:, 0]) + X[:, 1], 150),
        (80, lambda X: 8 * (X[:, 50] - 0.5) * (X[:, 7] - 0.5) + 0.3 * np.cos(12 * X[:, 77]), 10),
        (30, lambda X: X[:, 0] + 2 * np.cos(2 * np.pi * X[:, [11, 22]]).prod(axis=1), 50),
        (200, lambda X: X[:, 0] + 32 * np.prod(X[:, [3, 88, 190]] - 0.5, axis=1), 2),
    ],
    ids=[
        "a product of three",
        "a fast wiggle",
        "a pair and a wiggle among many",
        "an even pair among many",
        "a product of three among many",
    ],
)
def test_effects_without_a_trend_are_found(n_columns, function, n_terms, rng):
    spent = freedom_spent(lambda n: rng.random((n, n_columns)), function, 3000, 0.4, rng)
    assert spent < 2 * n_terms + 50


@pytest.mark.parametrize(
    ("n_inputs", "function", "noise"),
    [
        (5, lambda X: 5 * np.prod(2 * X - 1, axis=1) + X[:, 4], 0.0),
        (3, lambda X: np.cos(220 * X[:, 2]) * X[:, 0] + X[:, 1], 0.05),
    ],
    ids=["a product of five", "a modulated wave"],
)
def test_a_table_too_large_for_the_matrix_has_the_same_forms(n_inputs, function, noise, rng):
    X, Z = rng.random((2, 1601, n_inputs))
    model = HDMRKernelSVR().fit(X, rng.normal(function(X), noise))
    assert np.mean((model.predict(Z) - function(Z)) ** 2) < 1e-4 + noise**2


def test_an_interaction_of_high_degree_is_found(rng):
    def function(X):
        return 1.0 * (X[:, 2] == X[:, 3]) + X[:, 4]

    assert freedom_spent(lambda n: rng.integers(0, 4, (n, 7)), function, 4000, 0.5, rng) < 70


def test_many_faint_columns_are_kept_together(rng):
    slopes = rng.choice([-0.04, 0.04], 150)
    spent = freedom_spent(lambda n: rng.normal(size=(n, 150)), lambda X: X @ slopes, 2000, 1, rng)
    assert spent < 1.3 * 150


def test_many_strong_lines_are_fitted_down_to_the_noise(rng):
    slopes = rng.normal(size=100)
    spent = freedom_spent(
        lambda n: rng.normal(size=(n, 100)), lambda X: X @ slopes, 2000, 0.01, rng
    )
    assert spent < 2 * 100


def test_a_line_goes_on_beyond_the_rows(rng):
    X = rng.normal(size=(2000, 4))
    assert_allclose(HDMRKernelSVR().fit(X, 3 * X[:, 2]).predict([[0, 0, 6, 0]]), 18, rtol=1e-3)


def test_a_line_in_a_skewed_input_stays_straight(rng):
    X = rng.lognormal(0, 1.2, (3000, 3))
    model = HDMRKernelSVR().fit(X, X @ [1, 2, -1] + rng.normal(size=3000))
    assert_allclose(model.predict(X), X @ [1, 2, -1], atol=2)


def test_nearly_collinear_columns_and_extreme_rows_do_not_swing_the_fit(rng):
    def draw(n):
        sizes = rng.lognormal(0, 0.5, (n, 1)) ** np.array([1, 1, 2, 3, 3])
        return np.c_[sizes * rng.lognormal(0, 0.02, (n, 5)), rng.standard_cauchy(n)]

    def function(X):
        return np.log(X[:, 4]) + 8 * np.log(X[:, 0] / X[:, 1]) + np.tanh(X[:, 5])

    assert freedom_spent(draw, function, 3000, 0.3, rng) < 150


def test_each_of_many_levels_gets_its_effect(rng):
    effects = rng.normal(size=300)

    def draw(n):
        return pd.DataFrame({"shop": pd.Categorical(rng.integers(0, 300, n)), "x": rng.random(n)})

    def function(X):
        return effects[X["shop"].to_numpy(int)] + np.sin(4 * X["x"])

    assert freedom_spent(draw, function, 6000, 0.5, rng) < 1.3 * 300


def test_clusters_far_apart_are_resolved(rng):
    def draw(n):
        return rng.random((n, 2)) + np.outer(rng.integers(0, 3, n), [1000, 0])

    def function(X):
        return np.sin(7 * (X[:, 0] % 1000)) * (1 + X[:, 1])

    assert freedom_spent(draw, function, 2000, 0.3, rng) < 150


def test_inert_columns_get_no_index():
    X, y = datasets.friedman().sample(5000, noise=1, random_state=0)
    assert HDMRKernelSVR().fit(X, y).sobol_indices().total_order[5:].sum() < 5e-4


def test_more_runs_of_a_simulator_are_no_worse_than_a_few_hundred():
    problem = datasets.sobol_g()
    test = problem.sample(2000, random_state=1)
    few, many = (
        1 - HDMRKernelSVR().fit(*problem.sample(n, random_state=0)).score(*test)
        for n in (400, 1700)
    )
    assert many < few / 2
