"""The variances of mixtures, under any distributions and either link, against a full grid."""

from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_hdmr._anova import (
    ExponentialVariances,
    FullKernel,
    InputTerms,
    Mixture,
    Surrogate,
    compress,
    variances_of,
)
from sklearn_hdmr._inputs import empirical_measure
from sklearn_hdmr.kernels import Gaussian, InputKernel


def random_measures(rng):
    return [empirical_measure(rng.random(6), rng.uniform(0.5, 2, 6)) for _ in range(4)]


def random_mixture(rng, is_expanded, size):
    measures, modes = random_measures(rng), []
    for length in (1.5, 3.0):
        terms = [InputTerms(InputKernel(Gaussian(length, weight=0.5)), own) for own in measures]
        own = FullKernel(terms, 0.3 ** np.arange(3)), rng.random((40, 4)), rng.normal(size=40) / 9
        modes.append(compress(*own, 1e-3) if is_expanded else Surrogate.exact(*own))
    return Mixture(modes, size * rng.uniform(-1, 1, (2, 3)), np.zeros(3))


def check(found, function, measures, tolerance):
    """Compare with the sums over the grid of all nodes. Return the mean."""
    grid = np.stack(np.meshgrid(*(own.nodes for own in measures), indexing="ij"), axis=-1)
    values = function(grid.reshape(-1, 4)).reshape(6, 6, 6, 6, -1)

    def mean(values, axes):
        for axis in sorted(axes, reverse=True):
            values = np.expand_dims(np.tensordot(measures[axis].weights, values, (0, axis)), axis)
            values = values.repeat(6, axis)
        return values

    centre, inputs = mean(values, range(4))[0, 0, 0, 0], {0, 1, 2, 3}
    closed = {
        frozenset(own): mean(mean(values - centre, inputs - set(own)) ** 2, inputs)[0, 0, 0, 0]
        for size in range(5)
        for own in combinations(inputs, size)
    }

    def share(subset):
        return closed[frozenset(subset)] / closed[frozenset(inputs)]

    gains = [
        [share(own[: own.index(i) + 1]) - share(own[: own.index(i)]) for i in range(4)]
        for own in permutations(range(4))
    ]
    for value, truth in [
        (found.main, [share([i]) for i in range(4)]),
        (found.containing, [1 - share(inputs - {i}) for i in range(4)]),
        (found.pairs[1, 3], share([1, 3]) - share([1]) - share([3])),
        (found.closed([0, 2, 3]), share([0, 2, 3])),
        (found.shapley, np.mean(gains, axis=0)),
        (found.largest(1, 1 / found.total)[0][1], share(found.largest(1, 1 / found.total)[0][0])),
    ]:
        assert_allclose(value / found.total, truth, atol=tolerance)
    return centre, closed[frozenset(inputs)]


@settings(max_examples=8)
@given(st.integers(0, 99), st.booleans(), st.booleans())
def test_mixed_modes_under_any_distributions(seed, is_expanded, is_changed):
    rng = np.random.default_rng(seed)
    mixture = random_mixture(rng, is_expanded, 1.0)
    assert all(mode.kernel_sum is None for mode in mixture.modes) == is_expanded
    measures, changed = list(mixture.measures), [0, 1, 3] * is_changed
    for i in changed:
        measures[i] = random_measures(rng)[0]
    found = variances_of(mixture, measures, changed, np.ones(3))
    tolerance = 1e-8 if is_expanded else 2e-3
    assert_allclose(found.total, check(found, mixture.predict, measures, tolerance)[1], tolerance)


@pytest.mark.parametrize("size", [1e-4, 0.3, 1.5])
@pytest.mark.parametrize("seed", range(2))
def test_the_exponential_of_a_mixture(size, seed):
    mixture = random_mixture(np.random.default_rng(seed), True, size)
    found = ExponentialVariances(mixture, mixture.measures)
    mean, variance = check(found, lambda X: np.exp(mixture.predict(X)), mixture.measures, 5e-3)
    assert_allclose(np.exp(found.log_mean), mean, rtol=2e-3)
    assert_allclose(found.total * mean**2, variance, rtol=0.01)
