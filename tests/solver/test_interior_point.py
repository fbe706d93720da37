import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from sklearn_hdmr import HierarchicalSVR
from sklearn_hdmr._solver import (
    BandedSystem,
    DenseSystem,
    Landmarks,
    Lattice,
    LowRankSystem,
    _interior_point,
    solve_svr,
)


def noisy_curve(seed, n=80):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 8, (n, 1))
    return x, np.sin(x[:, 0]) + rng.normal(0, 0.2, n), rng.uniform(0.2, 3, n)


@pytest.mark.parametrize("kind", ["dense", "low_rank", "banded"])
@pytest.mark.parametrize(("C", "epsilon"), [(0.1, 0.1), (5, 0.2), (20, 0.0)])
def test_agrees_with_libsvm(kind, C, epsilon):
    x, y, weights = noisy_curve(0)
    gram = rbf_kernel(x, gamma=1)
    landmarks = Landmarks.of(gram.copy())
    system = {
        "dense": DenseSystem(gram),
        "low_rank": LowRankSystem(landmarks, gram[:, landmarks.chosen]),
        "banded": BandedSystem(Lattice(x[:, 0])),
    }[kind]
    ours = solve_svr(system, y, C * weights, epsilon)
    theirs = SVR(gamma=1, C=C, epsilon=epsilon, tol=1e-9).fit(x, y, weights)
    assert ours.converged
    assert_allclose(gram @ ours.coef + ours.intercept, theirs.predict(x), atol=2e-4)


def test_leave_one_out_errors_match_refitting():
    x, y, ridges = noisy_curve(2, 20)
    gram, expected = rbf_kernel(x, gamma=1), []
    for row, others in enumerate(~np.eye(20, dtype=bool)):
        bordered = np.pad(
            (gram + np.diag(ridges))[np.ix_(others, others)], (0, 1), constant_values=1
        )
        bordered[-1, -1] = 0
        coef = np.linalg.solve(bordered, np.r_[y[others], 0])
        expected.append(y[row] - np.r_[gram[row, others], 1] @ coef)
    assert_allclose(DenseSystem(gram).leave_one_out_errors(y, ridges), expected)


def test_finds_the_support_vectors_of_libsvm():
    x, y, weights = noisy_curve(1)
    ours = solve_svr(DenseSystem(rbf_kernel(x, gamma=1)), y, weights, 0.2, sparse=True)
    theirs = SVR(gamma=1, epsilon=0.2, tol=1e-9).fit(x, y, weights)
    assert_array_equal(np.flatnonzero(ours.coef), theirs.support_)
    assert_allclose(ours.coef[theirs.support_], theirs.dual_coef_[0], atol=1e-3)


@given(st.integers(0, 1000), st.floats(-2, 4), st.floats(0, 0.5), st.sampled_from([0, 0.05]))
def test_optimality_conditions(seed, log_C, epsilon, softness):
    x, y, weights = noisy_curve(seed, 40)
    gram, bound = rbf_kernel(x, gamma=1), 10**log_C * weights
    solution = solve_svr(DenseSystem(gram), y, bound, epsilon, softness=softness, sparse=True)
    coef = solution.coef
    residual = y - gram @ coef - softness * coef - solution.intercept
    assert abs(coef.sum()) < 1e-6 * bound.max()
    assert np.all(np.abs(coef) <= bound * (1 + 1e-9))
    inside, outside = np.abs(residual) < epsilon - 1e-3, np.abs(residual) > epsilon + 1e-3
    assert_allclose(coef[inside] / bound[inside], 0, atol=1e-4)
    assert_allclose(coef[outside], np.sign(residual[outside]) * bound[outside], rtol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_narrow_tube_is_solved_exactly_in_a_few_steps(seed):
    x, y, weights = noisy_curve(seed)
    gram, softness = rbf_kernel(x, gamma=1), 0.04 / weights
    ours = solve_svr(DenseSystem(gram), y, 100 * weights, 0.01, softness=softness, sparse=True)
    # Without a bound, the rounded loss is the plain one on a kernel with a ridge.
    theirs = SVR(kernel="precomputed", C=1e6, epsilon=0.01, tol=1e-10)
    theirs.fit(gram + np.diag(softness), y)
    assert_array_equal(np.flatnonzero(ours.coef), theirs.support_)
    assert_allclose(ours.coef[theirs.support_], theirs.dual_coef_[0], atol=1e-3)
    assert ours.n_iter <= 5


def test_a_target_inside_the_tube_gives_a_constant():
    solution = solve_svr(DenseSystem(np.eye(3)), np.array([1, 1.1, 1.4]), np.ones(3), 0.5)
    assert not solution.coef.any()
    assert solution.intercept == pytest.approx(1.2)


def test_running_out_of_steps_warns_and_keeps_a_model(monkeypatch, wave):
    monkeypatch.setattr(_interior_point, "MAX_ITER", 2)
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        model = HierarchicalSVR([0.1], rule="published").fit(*wave)
    assert np.isfinite(model.predict(wave[0])).all()


@given(st.integers(0, 1000), st.floats(0, 12))
def test_lattice_reproduces_the_gaussian_kernel_across_any_gap(seed, log_gap):
    rng = np.random.default_rng(seed)
    x = np.r_[rng.uniform(0, 6, 15), 10**log_gap + rng.uniform(0, 6, 15)]
    system = BandedSystem(Lattice(x))
    gram = np.column_stack([system.multiply(column) for column in np.eye(30)])
    assert_allclose(gram, np.exp(-((x[:, None] - x) ** 2)), atol=1e-6 + 1e-15 * 10**log_gap)
    assert len(system.lattice.cells) < 80

    diagonal, rhs = rng.uniform(1e-3, 1, 30), rng.normal(size=30)
    expected = np.linalg.solve(gram + np.diag(diagonal), rhs)
    assert_allclose(system.factor(diagonal)(rhs), expected, rtol=1e-6, atol=1e-8)
