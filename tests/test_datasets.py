import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr import datasets

COEFFICIENTS = np.random.default_rng(0).normal(size=(7, 4))


@pytest.mark.parametrize(
    "problem",
    [
        datasets.ishigami(),
        datasets.ishigami(2, 0.3),
        datasets.sobol_g(),
        datasets.friedman(),
        datasets.oakley_ohagan(COEFFICIENTS[:3], COEFFICIENTS[3:]),
    ],
)
def test_analytic_indices_match_quasi_monte_carlo(problem):
    sampled = stats.sobol_indices(
        func=lambda x: problem.function(x.T), n=2**15, dists=problem.distributions, rng=0
    )
    assert_allclose(problem.first_order, sampled.first_order, atol=4e-3)
    assert_allclose(problem.total_order, sampled.total_order, atol=4e-3)
    assert problem.sample(200_000, random_state=0)[1].var() == pytest.approx(problem.variance, 0.02)


@pytest.mark.parametrize(
    ("make", "low", "high"),
    [
        (datasets.borehole, 65, 80),
        (datasets.wing_weight, 260, 275),
        (datasets.piston, 0.44, 0.48),
        (datasets.otl_circuit, 5.2, 5.6),
        (datasets.morris, 25, 45),
    ],
)
def test_means_are_of_the_known_size(make, low, high):
    problem = make()
    X, y = problem.sample(20_000, random_state=0)
    assert X.shape[1] == len(problem.feature_names)
    assert low < y.mean() < high
