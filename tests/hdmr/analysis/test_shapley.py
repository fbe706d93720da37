"""Shares under a Gaussian copula, against the closed forms for linear models."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, datasets

SLOPES = np.array([1, -2, 0.5, 0])
CORRELATION = np.array([[1, 0.6, 0, 0.7], [0.6, 1, -0.3, 0.2], [0, -0.3, 1, 0], [0.7, 0.2, 0, 1]])


def explained(subset):
    own, with_y = list(subset), CORRELATION @ SLOPES
    return (
        with_y[own]
        @ np.linalg.solve(CORRELATION[np.ix_(own, own)], with_y[own])
        / (with_y @ SLOPES)
    )


def true_shapley():
    gains = [
        [explained(own[: own.index(i) + 1]) - explained(own[: own.index(i)]) for i in range(4)]
        for own in permutations(range(4))
    ]
    return np.mean(gains, axis=0)


@pytest.fixture(scope="module")
def model():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 4)), columns=list("abcd"))
    return HDMRKernelSVR(distributions=[stats.norm()] * 4).fit(X, X @ SLOPES)


def test_a_linear_model_has_the_closed_forms_within_the_stated_error(model):
    found = model.shapley_effects(CORRELATION, random_state=0)
    first = [explained([i]) for i in range(4)]
    total = [1 - explained({0, 1, 2, 3} - {i}) for i in range(4)]
    for name, truth in [
        ("shapley", true_shapley()),
        ("first_order", first),
        ("total_order", total),
    ]:
        error = getattr(found, f"{name}_error")
        assert np.all(np.abs(getattr(found, name) - truth) < 4 * error + 1e-4)
        assert error.max() < 2e-3
    assert found.variance == pytest.approx(SLOPES @ CORRELATION @ SLOPES, rel=0.01)
    assert found.to_frame().loc["d", "shapley"] > 0.01
    assert "independent total" in repr(found)

    frame = pd.DataFrame(CORRELATION, list("abcd"), list("abcd")).iloc[::-1, ::-1]
    assert_array_equal(model.shapley_effects(frame, random_state=0).shapley, found.shapley)


def test_the_correlation_comes_from_the_ranks_whatever_the_marginals(rng):
    scores = rng.multivariate_normal(np.zeros(4), CORRELATION, 1700)
    found = HDMRKernelSVR().fit(np.exp(scores), scores @ SLOPES).shapley_effects(random_state=0)
    assert_allclose(found.correlation, CORRELATION, atol=3 / 1600**0.5)
    assert_allclose(found.shapley, true_shapley(), atol=0.03)


def test_independent_inputs_give_the_sobol_indices():
    problem = datasets.ishigami()
    model = HDMRKernelSVR(distributions=problem.distributions).fit(
        *problem.sample(100, random_state=0)
    )
    found, exact = model.shapley_effects(np.eye(3), 0), model.sobol_indices()
    for name in ("first_order", "total_order", "shapley"):
        assert_allclose(getattr(found, name), getattr(exact, name), atol=0.006)


def test_inputs_that_are_one_share_alike(model):
    found = model.shapley_effects(np.ones((4, 4)), np.random.RandomState(0))
    assert_allclose(
        [found.shapley, found.first_order, found.total_order],
        [[0.25] * 4, [1] * 4, [0] * 4],
        atol=0.01,
    )


@pytest.mark.parametrize("method", ["shapley_effects", "propagate"])
@pytest.mark.parametrize(
    ("correlation", "message"),
    [
        (np.eye(3), "a column for each of the 4 inputs"),
        (pd.DataFrame(np.eye(4), columns=list("Dcba")), "Give it the same names"),
        ("spearman", "a matrix of numbers"),
        (2 * np.eye(4), r"ones on its diagonal.*\('a', 'a'\)"),
        (np.tril(CORRELATION), r"not symmetric at \('a', 'b'\)"),
        (3 - 2 * np.eye(4), "between -1 and 1"),
        (1.9 * np.eye(4) - 0.9, "not positive semi-definite"),
        (np.where(CORRELATION == 0, np.nan, CORRELATION), r"NaN or infinity at \('a', 'c'\)"),
    ],
)
def test_what_is_no_correlation_is_refused(model, method, correlation, message):
    with pytest.raises(ValueError, match=message):
        getattr(model, method)(correlation=correlation)
