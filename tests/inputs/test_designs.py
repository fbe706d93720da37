"""What a fit says about its rows of X: dependence, and distributions that miss the data."""

import warnings
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.kernels import Categorical, Gaussian, HDMRKernel


def fitted(X, rng, distributions=None, kernel=None):
    """Return a model with nothing to tune, since what it says about X does not depend on that."""
    kernel = kernel or Gaussian(2.0, weight=1.0)
    model = HDMRKernelSVR(kernel, distributions=distributions, max_order=1, C=1, epsilon=0.1)
    return model.fit(X, rng.normal(size=len(X)))


def dependent(X, rng, distributions=None):
    names = fitted(X, rng, distributions).sobol_indices().dependent_features
    return [int(name[1:]) for name in names]


@pytest.mark.parametrize("replicates", [1, 4])
def test_correlated_rows_are_noticed_under_declared_distributions(rng, replicates):
    X = rng.multivariate_normal(np.zeros(3), [[1, 0, 0.8], [0, 1, 0], [0.8, 0, 1]], 60)
    assert dependent(np.repeat(X, replicates, axis=0), rng, [stats.norm()] * 3) == [0, 2]


@pytest.mark.parametrize(("n_rows", "n_parts"), [(30, 3), (60, 6), (150, 30), (50, 80)])
def test_shares_that_sum_to_one_are_noticed(rng, n_rows, n_parts):
    X = rng.dirichlet(np.ones(n_parts), n_rows).round(4)
    assert dependent(X, rng) == list(range(n_parts))


@pytest.mark.parametrize("one_hot", [False, True])
def test_a_mixture_is_told_from_the_free_inputs_beside_it(rng, one_hot):
    shares = np.eye(12)[np.arange(300) % 12] if one_hot else rng.dirichlet(np.ones(12), 300)
    X = np.c_[shares * rng.uniform(1, 100, 12), rng.normal(300, 50, (300, 3))]
    assert dependent(X, rng) == list(range(12))


def test_dependence_between_ratings_is_noticed(rng):
    X = rng.multivariate_normal(np.zeros(2), [[1, 0.8], [0.8, 1]], 300).round().clip(-1, 1)
    assert dependent(X, rng) == [0, 1]


def saltelli(rng):
    first, second = rng.random((2, 16, 12))
    return np.vstack([first, second, *(np.where(own, second, first) for own in np.eye(12))])


UNIFORM_DESIGNS = {
    "small": lambda rng: rng.random((12, 5)),
    "nearly_square": lambda rng: rng.random((44, 40)),
    "wide": lambda rng: rng.random((30, 100)),
    "latin": lambda rng: qmc.LatinHypercube(8, seed=rng).random(40),
    "factorial": lambda rng: np.array(list(product([0, 0.5, 1], repeat=4)) * 2),
    "replicated": lambda rng: np.repeat(rng.random((25, 4)), 8, axis=0),
    "few_points": lambda rng: np.repeat(rng.random((8, 4)), 25, axis=0),
    "one_input": lambda rng: np.repeat(rng.random((10, 1)), 20, axis=0),
    "crossed": lambda rng: np.c_[np.repeat(rng.random((25, 3)), 8, axis=0), rng.random(200)],
    "saltelli": saltelli,
}


@pytest.mark.parametrize("design", UNIFORM_DESIGNS)
def test_an_honest_design_draws_no_notice_or_warning(rng, design):
    for _ in range(8):
        X = UNIFORM_DESIGNS[design](rng)
        with warnings.catch_warnings(action="error", category=UserWarning):
            assert dependent(X, rng, [(0, 1)] * X.shape[1]) == []


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.lognormal(0, 8, (100, 20)),
        lambda rng: rng.standard_cauchy((100, 20)),
        lambda rng: 1.0 * (rng.random((120, 60)) < 0.02),
        lambda rng: np.where(rng.random((100, 1)) < 0.4, np.nan, rng.random((100, 6))),
    ],
    ids=["skewed", "heavy_tailed", "sparse", "missing_together"],
)
def test_independent_columns_of_any_shape_draw_no_notice(rng, draw):
    for _ in range(5):
        assert dependent(draw(rng), rng) == []


def test_a_wrong_distribution_still_warns_with_replicates(rng):
    X = np.repeat(2 + rng.random((25, 2)), 8, axis=0)
    with pytest.warns(UserWarning, match="'x0' has 6.% of its mass where there is no data"):
        fitted(X, rng, {0: stats.uniform(2, 3)})


def test_an_absent_level_warns_unless_the_points_are_few(rng):
    X = np.c_[np.arange(200) % 2, rng.random(200)]
    odds = {0: {0: 0.45, 1: 0.4, 2: 0.15}}
    kernel = HDMRKernel(Gaussian(2.0, weight=1.0), inputs=[Categorical(weight=1.0)])
    with pytest.warns(UserWarning, match="15% of its mass where there is no data"):
        fitted(X, rng, odds, kernel)
    with warnings.catch_warnings(action="error", category=UserWarning):
        fitted(np.repeat(X[:10], 20, axis=0), rng, odds, kernel)
