from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from sklearn_hdmr._hdmr._likelihood import Likelihood, Sample

WEIGHTS, NOISE = np.array([0.8, 0.5, 0.3]), 0.2


@pytest.fixture
def case(rng):
    """Four inputs, and enough rows for several tiles."""
    interpolation = [rng.normal(size=(150, 3)) / 2 for _ in range(4)]
    roots = rng.normal(size=(4, 2, 3, 3)) / 2
    sample = Sample(interpolation, rng.normal(size=150), rng.uniform(0.5, 2, 150))
    return sample, roots @ roots.swapaxes(-1, -2)


def test_the_loss_is_the_gaussian_density(case):
    sample, tables = case
    shared, main = np.array([q @ t @ q.T for q, t in zip(sample[0], tables, strict=True)]).swapaxes(
        0, 1
    )
    covariance = 1 + main.sum(axis=0) + np.diag(NOISE / sample.weights)
    for order, weight in enumerate(WEIGHTS, start=1):
        covariance += weight * sum(np.prod(s, axis=0) for s in combinations(shared, order))
    expected = -stats.multivariate_normal(cov=covariance).logpdf(sample.y) - 75 * np.log(2 * np.pi)
    assert Likelihood(sample, tables, WEIGHTS, NOISE).loss == pytest.approx(expected)


def test_the_gradient_matches_finite_differences(case):
    sample, tables = case
    changes = tables[::-1]

    def loss(shift):
        moved = tables + shift[:4, None, None, None] * changes
        weights = WEIGHTS * np.exp(np.r_[0, shift[4:6]])
        return Likelihood(sample, moved, weights, NOISE * np.exp(shift[6])).loss

    expected = [(loss(shift) - loss(-shift)) / 2e-6 for shift in 1e-6 * np.eye(7)]
    slopes = Likelihood(sample, tables, WEIGHTS, NOISE).slopes([[change] for change in changes])
    assert slopes.gradient == pytest.approx(expected, rel=1e-4)
