"""The expansion against the sum of kernels that it stands for."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr._anova import FullKernel, InputTerms, Mixture, Surrogate, compress, variances_of
from sklearn_hdmr._anova._growth import grow_products
from sklearn_hdmr._anova._symmetric import weighted_sum
from sklearn_hdmr._inputs import declared_measure, empirical_measure
from sklearn_hdmr.kernels import Categorical, Exponential, Gaussian, InputKernel, Matern, Missing


def mixed_model(rng, rough):
    """Return a kernel on a normal input, levels, one with gaps in its data, and a skewed one."""
    X = np.c_[rng.normal(size=40), rng.integers(0, 3, 40), rng.random(40), rng.lognormal(size=40)]
    X[:6, 2] = np.nan
    kernels = [
        InputKernel(Gaussian(1.5, weight=0.5), Matern(0.5, weight=0.2)),
        InputKernel(Categorical(weight=0.3)),
        InputKernel(Gaussian(2.0, weight=0.4) + Missing(weight=0.1)),
        InputKernel((Exponential if rough else Gaussian)(1.0, weight=0.3), warp=3.0),
    ]
    measures = [declared_measure(stats.norm(), 256)]
    measures += [empirical_measure(x, np.ones(40)) for x in X.T[1:]]
    kernel = FullKernel(list(map(InputTerms, kernels, measures)), np.array([1, 0.5, 0.3, 0.2]))
    return kernel, X, rng.normal(size=40)


def variances(surrogate):
    mixture = Mixture([surrogate], np.ones((1, 1)), np.zeros(1))
    return variances_of(mixture, mixture.measures, (), np.ones(1))


@given(st.integers(0, 99), st.floats(-7, -2), st.booleans())
def test_all_that_the_model_reports_is_within_the_tolerance(seed, exponent, rough):
    rng, tolerance = np.random.default_rng(seed), 10**exponent
    kernel, X, coef = mixed_model(rng, rough)
    model, Z = compress(kernel, X, coef, tolerance), rng.permuted(X, axis=0)
    subsets = [own for order in range(1, 5) for own in combinations(range(4), order)]
    parts = {own: kernel.matrix(Z, X, own) @ coef for own in subsets}
    errors = [model.predict(Z) - sum(parts.values())]
    errors += [model.component(own).predict(Z) - part for own, part in parts.items()]
    totals = [sum(part for own, part in parts.items() if i in own) for i in range(4)]
    errors += list(model.effects(Z, np.ones(4)).T - totals)
    assert np.sqrt(np.mean(np.square(errors), axis=1)).max() < 3 * tolerance
    exact, found = variances(Surrogate.exact(kernel, X, coef)), variances(model)
    allowed = 2 * 3 * tolerance * exact.total[0] ** 0.5
    for name in ("main", "pairs", "containing", "shapley"):
        assert_allclose(getattr(found, name), getattr(exact, name), atol=allowed)


@given(st.integers(0, 99), st.floats(-3, 0))
def test_growth_finds_what_a_visit_to_every_product_finds(seed, exponent):
    rng, floor, weights = np.random.default_rng(seed), 10**exponent, np.array([1, 0.7, 2])
    loadings = {i: rng.normal(size=(9, 3)) * [1, 0.1, 0.01] for i in (0, 2, 3, 5)}
    coef = rng.normal(size=9)
    everything = {
        (subset, degrees): weights[len(subset) - 1]
        * (coef @ np.prod([loadings[i][:, j] for i, j in zip(subset, degrees, strict=True)], 0))
        for subset in [*combinations(loadings, 2), *combinations(loadings, 3)]
        for degrees in product(range(3), repeat=len(subset))
    }
    grown = grow_products(loadings, weights, coef, floor)
    for inputs, degrees, value in zip(*grown.products, grown.coef, strict=True):
        key = tuple(inputs[inputs >= 0]), tuple(degrees[inputs >= 0])
        assert value == pytest.approx(everything.pop(key))
    # What is left is estimated from a dozen random probes.
    left = np.array(list(everything.values()))
    assert np.abs(left).max(initial=0) < 4 * floor
    assert left @ left / 4 <= grown.lost <= 4 * (left @ left)


@given(st.integers(0, 6), st.lists(st.sampled_from([0.0, 0.5, 2.0]), min_size=1, max_size=5))
def test_horners_scheme_is_the_sum_over_subsets(count, weights):
    factors = np.random.default_rng(0).normal(size=(count, 3))
    expected = sum(
        weight * np.prod(subset, axis=0)
        for order, weight in enumerate(weights[1:], start=2)
        for subset in combinations(factors, order)
    )
    assert_allclose(weighted_sum(factors.copy(), count, np.array(weights)), expected, atol=1e-12)
