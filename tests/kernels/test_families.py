from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.gaussian_process import kernels

from sklearn_hdmr.kernels import Exponential, Fourier, Gaussian, Matern, Polynomial, Profile

GRID = np.linspace(-3, 3, 12)
CLOSED_FORMS = [
    Gaussian(0.3),
    Gaussian(4.0),
    Exponential(0.02),
    Exponential(1.5),
    Polynomial(2),
    Polynomial(3),
    Polynomial(4),
    Fourier(0.5, 2 * np.pi),
    Fourier(0.3, 1.7),
]
BY_QUADRATURE = [Matern(0.5), Profile.through(GRID, np.sin(GRID))]
UNIFORM_AND_NORMAL = [
    stats.uniform(-1, 2),
    stats.uniform(0, 1),
    stats.uniform(-np.pi, 2 * np.pi),
    stats.uniform(0.5, 2.2),
    stats.norm(),
    stats.norm(1, 0.4),
]


def integral(function, distribution, kink=None):
    edges = sorted([*distribution.ppf([1e-14, 0.5, 1 - 1e-14]), *([] if kink is None else [kink])])
    density = distribution.pdf
    pieces = (
        integrate.tanhsinh(lambda t: function(t) * density(t), a, b, minlevel=5).integral
        for a, b in pairwise(edges)
    )
    return sum(pieces)


def measure_of(distribution):
    """Return what a user's family is given in `mean`."""
    given = []

    class Listener(Gaussian):
        def mean(self, x, measure):
            given.append(measure)
            return np.ones(len(x))

    Listener(1.0).zero_mean([0], [0], distribution)
    return given[0]


def inside(distribution, x):
    return np.clip(x, *distribution.support())


@pytest.mark.parametrize("family", CLOSED_FORMS, ids=repr)
@pytest.mark.parametrize("distribution", UNIFORM_AND_NORMAL)
def test_closed_forms_match_quadrature(family, distribution):
    measure = measure_of(distribution)
    # A one-point rule, so that only a closed form can pass. Fourier's covers uniform inputs.
    if not isinstance(family, Fourier):
        measure = replace(measure, nodes=measure.nodes[:1], weights=np.ones(1))
    points = np.array([-1.2, 0.1, 0.9, 3.5])
    expected = [
        integral(lambda t, x=x: family.evaluate(x, t), distribution, inside(distribution, x))
        for x in points
    ]
    assert_allclose(family.mean(points, measure), expected, rtol=1e-7, atol=1e-10)
    total = integral(lambda t: family.mean(t.ravel(), measure).reshape(t.shape), distribution)
    assert family.grand_mean(measure) == pytest.approx(total, rel=1e-7)


def test_fourier_on_a_whole_period_is_the_papers_formula():
    x, q = np.linspace(-3, 3, 7), 0.4
    cosine = np.cos(x[:, None] - x)
    expected = (q * cosine - q**2) / (1 - 2 * q * cosine + q**2)
    assert_allclose(Fourier(q, 2 * np.pi).zero_mean(x, x, (-np.pi, np.pi)), expected, atol=1e-9)


@pytest.mark.parametrize(
    "kernel", [*BY_QUADRATURE, Gaussian(0.3), Exponential(1.0), Gaussian(2.0) + 0.5 * Polynomial(2)]
)
@pytest.mark.parametrize(
    "distribution",
    [stats.lognorm(0.5), stats.beta(0.8, 3), stats.triang(0.5, -1, 3), stats.gamma(3), stats.t(30)],
)
def test_quadrature_gives_zero_mean_under_other_distributions(kernel, distribution):
    x = distribution.ppf(0.3)

    def row(t):
        return kernel.zero_mean([x], t.ravel(), distribution).reshape(t.shape)

    assert abs(integral(row, distribution, x)) < 5e-6


@pytest.mark.parametrize(
    ("distribution", "atoms"),
    [
        (stats.poisson(3), np.arange(40)),
        (stats.randint(-2, 30), np.arange(-2, 30)),
        (stats.rv_discrete(values=([0.5, 1.25, 4], [0.2, 0.5, 0.3])), np.array([0.5, 1.25, 4])),
    ],
)
def test_zero_mean_under_discrete_distributions(distribution, atoms):
    matrix = Gaussian(1.0).zero_mean([0.3, 2], atoms, distribution)
    assert_allclose(matrix @ distribution.pmf(atoms), 0, atol=1e-9)


@given(
    st.sampled_from(CLOSED_FORMS + BY_QUADRATURE),
    st.sampled_from(UNIFORM_AND_NORMAL[:4]),
    st.integers(0, 99),
)
def test_matrices_are_symmetric_and_positive(family, distribution, seed):
    x = distribution.rvs(12, random_state=seed)
    matrix = family.zero_mean(x, x, distribution)
    assert_allclose(matrix, matrix.T, atol=1e-12 * np.abs(matrix).max())
    assert np.linalg.eigvalsh(matrix).min() > -1e-9 * np.abs(matrix).max()


def test_short_exponential_on_a_normal_does_not_overflow():
    matrix = Exponential(1e-4).zero_mean([-40, 0, 40], [0], stats.norm())
    assert_allclose(matrix.ravel(), [0, 1, 0], atol=1e-3)


def test_hybrids_are_weighted_sums_of_zero_mean_kernels():
    x, first, second = np.linspace(0, 1, 5), Gaussian(0.5), Exponential(2.0)
    expected = 6 * first.zero_mean(x, x, (0, 1)) + 2 * second.zero_mean(x, x, (0, 1))
    assert_allclose(((3 * first + second) * 2).zero_mean(x, x, (0, 1)), expected)
    assert first.weight is None


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (Gaussian(), "a value for length_scale"),
        (Gaussian(-1.0), "length_scale of Gaussian must be a positive"),
        (Matern(1.0, nu=2), "0.5, 1.5 or 2.5"),
        (Fourier(1.5), "between 0 and 1"),
        (Polynomial(2.5), "integer from 1 to 20"),
    ],
)
def test_bad_parameters_are_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel.zero_mean([0], [0], (0, 1))


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
def test_matern_is_scikit_learns(nu):
    expected = kernels.Matern(0.7, nu=nu)(GRID[:, None])
    assert_allclose(Matern(0.7, nu).evaluate(GRID[:, None], GRID), expected)
