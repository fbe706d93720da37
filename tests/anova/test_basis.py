"""One input's kernels and their bases, against closed forms and quadrature."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from sklearn_hdmr._anova import Eigenfunctions, FullKernel, InputTerms, Truncation
from sklearn_hdmr._anova._basis import Basis, Features
from sklearn_hdmr._inputs import declared_measure, empirical_measure
from sklearn_hdmr.kernels import Exponential, Fourier, Gaussian, InputKernel, Polynomial

ROOT_3 = 3**0.5


def gaussian_on_an_interval(x, z, length=0.8):
    def mean(t):
        ends = special.erf((ROOT_3 + np.array([t, -t])) / (length * 2**0.5)).sum(axis=0)
        return ends * length * (np.pi / 2) ** 0.5 / (2 * ROOT_3)

    nodes, weights = np.polynomial.legendre.leggauss(60)
    total = weights @ mean(ROOT_3 * nodes) / 2
    return np.exp(-((x - z) ** 2) / (2 * length**2)) - mean(x) * mean(z) / total


def gaussian_on_a_normal(x, z, length=0.8):
    factor = length * (length**2 + 2) ** 0.5 / (length**2 + 1)
    bell = np.exp(-(x**2 + z**2) / (2 * (length**2 + 1)))
    return np.exp(-((x - z) ** 2) / (2 * length**2)) - factor * bell


def fourier_on_a_period(x, z, q=0.3):
    cosine = np.cos(np.pi * (x - z) / ROOT_3)
    return (q * cosine - q**2) / (1 - 2 * q * cosine + q**2)


def square_on_a_normal(x, z):
    return (x * z + 1) ** 2 - (x**2 + 1) * (z**2 + 1) / 2


@pytest.mark.parametrize(
    ("family", "distribution", "closed_form"),
    [
        (Gaussian(0.8), stats.uniform(-ROOT_3, 2 * ROOT_3), gaussian_on_an_interval),
        (Gaussian(0.8), stats.norm(), gaussian_on_a_normal),
        (Fourier(0.3), stats.uniform(-ROOT_3, 2 * ROOT_3), fourier_on_a_period),
        (Polynomial(2), stats.norm(), square_on_a_normal),
    ],
)
def test_the_basis_is_orthogonal_and_sums_to_the_papers_kernel(family, distribution, closed_form):
    measure = declared_measure(distribution, 256)
    terms = InputTerms(InputKernel(1.0 * family), measure)
    spectrum = Eigenfunctions.of(terms, np.array([1, 0]), measure.nodes, measure.weights)
    basis = Basis(terms, measure.nodes, np.array([spectrum.loads, 0 * spectrum.loads]), 1024)
    root = basis(measure.nodes).T * np.sqrt(measure.weights)
    assert_allclose(root @ root.T, np.diag(spectrum.variances), atol=1e-8)
    assert_allclose(root @ np.sqrt(measure.weights), 0, atol=1e-12)
    # Both far beyond the table and within it
    x, z = np.linspace(-9, 9, 37), np.linspace(-1.6, 1.6, 9)
    variance = measure.weights @ closed_form(measure.nodes, measure.nodes)
    assert_allclose(basis(x) @ basis(z).T, closed_form(x[:, None], z) / variance, 1e-6, 1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"warp": 6.0}, {"warp": -2.0, "saturation": 0.8}, {"gaps": [(0.4, 0.6)]}]
)
def test_a_table_continues_into_the_sums_and_features_read_it_alike(options, rng):
    centres = rng.random(30)
    kernel = InputKernel(Gaussian(1.0, weight=1.0), **options)
    terms = InputTerms(kernel, empirical_measure(centres, np.ones(30)))
    basis = Basis(terms, centres, rng.normal(size=(2, 30, 3)), 1024)
    x = np.r_[np.linspace(-3, 4, 2001), np.nan, 1e300]
    assert_allclose(basis(x), basis.sums(x), atol=1e-7)
    assert_allclose(Features({1: basis})(np.c_[0 * x, x])[:-1].T, basis(x), atol=1e-13)


@pytest.mark.parametrize("size", [5, 40, 200])
def test_a_truncation_keeps_the_strongest_of_all_products(size, rng):
    measures = [empirical_measure(rng.random(6), np.ones(6)) for _ in range(4)]
    kernels = [InputKernel(Gaussian(length, weight=0.5)) for length in (0.5, 1.0, 1.5, 2.0)]
    weights = np.array([1, 0.5, 3.0])
    kernel = FullKernel(list(map(InputTerms, kernels, measures)), weights)
    variances, orders = np.ones(1), np.zeros(1, dtype=int)
    for terms, own in zip(kernel.inputs, measures, strict=True):
        spectrum = np.linalg.eigvalsh(terms.against(own.nodes)(own.nodes)[0] / 6)
        variances = np.outer(variances, np.r_[1, spectrum]).ravel()
        orders = np.add.outer(orders, [0, *[1] * 6]).ravel()
    expected = np.sort(variances * np.r_[0, weights, 0][orders])[-size:]
    assert_allclose(np.sort(Truncation(kernel, measures, size, 0.0).variances), expected, 1e-6)


@given(st.integers(2, 7), st.floats(0.2, 5), st.floats(0, 0.2))
def test_interpolated_kernels_are_positive_and_have_zero_mean(n_levels, length, margin):
    measure = declared_measure(stats.uniform(-margin, 1 + 2 * margin), 200)
    levels = np.linspace(0, 1, n_levels)
    kernel = InputKernel(Gaussian(length, weight=1.0), Exponential(1.0, weight=0.5), levels=levels)
    terms, x = InputTerms(kernel, measure), np.r_[levels, np.linspace(-1.5, 2.5, 40), np.nan]
    kernels = terms.against(x)
    assert_allclose(measure.weights @ kernels(measure.nodes), 0, atol=1e-9)
    assert_allclose(kernels(x).diagonal(axis1=1, axis2=2), terms.diagonal(x), atol=1e-9)
    assert_allclose(kernels(x), kernels(x).swapaxes(1, 2), atol=1e-9)
    assert np.linalg.eigvalsh(kernels(x)).min() > -1e-8
