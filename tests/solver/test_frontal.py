import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.interpolate import BSpline

from sklearn_hdmr._multiscale._layers._joint import design_of, weights_with_tube
from sklearn_hdmr._multiscale._layers._terms import Points, evaluate, features, new_term, pruned
from sklearn_hdmr._solver import (
    DenseSystem,
    SparsePosterior,
    _frontal,
    dissection_order,
    padded,
    solve_svr,
    spline_taps,
    tap_matrix,
    touched_cells,
)


def layers(X, scales):
    order = 6 if X.shape[1] == 1 else 4
    keys = [padded(touched_cells(X / scale / (3 / order) ** 0.5, order), order) for scale in scales]
    return [new_term(0, "splines", *pair) for pair in zip(keys, scales, strict=True)]


@pytest.mark.parametrize(("n_inputs", "finest"), [(1, 0.004), (2, 0.08), (3, 0.3)])
@pytest.mark.parametrize("block_rows", [50, 10_000])
def test_the_posterior_is_that_of_the_dense_gaussian_process(
    rng, monkeypatch, n_inputs, finest, block_rows
):
    monkeypatch.setattr(_frontal, "_BLOCK_ROWS", block_rows)
    monkeypatch.setattr(_frontal, "_KEPT_ENTRIES", 5000)
    X = rng.random((300, n_inputs))
    X = X[dissection_order(X)]
    terms = [new_term(0, "constant"), *layers(X, finest * np.array([9, 3, 1]))]
    dense = features(terms, X).toarray()
    prior = rng.uniform(-1, 3, dense.shape[1]).clip(0)
    precision, y = rng.uniform(-10, 100, 300).clip(0), rng.normal(size=300)
    found = SparsePosterior(design_of(terms, Points(X, X[:, :0])), prior, precision, y)

    seen, kernel = precision > 0, dense * prior @ dense.T
    covariance = kernel[np.ix_(seen, seen)] + np.diag(1 / precision[seen])
    cross = prior[:, None] * dense[seen].T
    gain = cross @ np.linalg.inv(covariance)
    assert_allclose(found.mean, gain @ y[seen], atol=1e-9)
    assert_allclose(found.variance, prior - (gain * cross).sum(axis=1), atol=1e-9)
    between = np.zeros_like(kernel)
    for rows, root in found.roots():
        between[np.ix_(rows, rows)] += root @ root.T
    unseen = np.ix_(~seen, ~seen)
    assert_allclose(between[unseen], (kernel - dense @ gain @ kernel[seen])[unseen], atol=1e-9)
    expected = np.linalg.slogdet(covariance)[1] + np.log(precision[seen]).sum()
    assert found.log_determinant == pytest.approx(expected)

    whole = SparsePosterior(found.design, prior, precision + 1, y)
    law = stats.multivariate_normal(cov=kernel + np.diag(1 / (precision + 1)))
    loss = whole.negative_log_evidence(y - dense @ whole.mean)
    assert loss + 150 * np.log(2 * np.pi) == pytest.approx(-law.logpdf(y))


def test_a_tube_gives_the_solution_of_the_dual(rng):
    X = np.sort(rng.random((150, 1)), axis=0)
    terms, y = layers(X, [0.3, 0.05]), np.sin(9 * X[:, 0]) + rng.normal(0, 0.2, 150)
    dense = features(terms, X).toarray()
    prior = rng.uniform(0, 2, dense.shape[1])
    dual = solve_svr(DenseSystem(dense * prior @ dense.T), y, np.full(150, 1e3), 0.2, softness=0.04)
    posterior = SparsePosterior(
        design_of(terms, Points(X, X[:, :0])), prior, np.full(150, 25.0), y - dual.intercept
    )
    assert_allclose(weights_with_tube(posterior, 0.2), prior * (dual.coef @ dense), atol=1e-4)


@given(st.integers(1, 3), st.integers(1, 200), st.integers(0, 99))
def test_the_dissection_puts_each_half_on_one_side(n_inputs, n_rows, seed):
    X = np.random.default_rng(seed).integers(0, 9, (n_rows + 8, n_inputs)).astype(float)
    order = dissection_order(X)
    assert_array_equal(np.sort(order), np.arange(len(X)))
    first, second = np.split(X[order], [len(X) // 2])
    assert (first.max(axis=0) <= second.min(axis=0)).any()


@pytest.mark.parametrize(("n_inputs", "order"), [(1, 6), (2, 4), (3, 4), (2, 2)])
def test_splines_are_those_of_scipy(rng, n_inputs, order):
    points = rng.uniform(-4, 4, (60, n_inputs))
    keys = padded(touched_cells(points, order), order)
    matrix = tap_matrix(*spline_taps(keys, points, order), len(keys)).toarray()
    spline = BSpline.basis_element(np.arange(order + 1), extrapolate=False)
    along = np.nan_to_num(spline(points.T[..., None] - np.arange(-12, 8)))
    assert_allclose(matrix @ matrix.T, np.prod(along @ along.swapaxes(1, 2), axis=0), atol=1e-12)


@pytest.mark.parametrize("n_inputs", [1, 2, 3])
def test_a_layer_is_nearly_gaussian_and_any_few_of_its_cells_sum_rightly(rng, n_inputs):
    X = rng.uniform(-4, 4, (100, n_inputs))
    [term] = layers(X, [1.0])
    matrix = features([term], X).toarray()
    gram = matrix @ matrix.T
    gaussian = np.exp(-((X[:, None] - X) ** 2).sum(axis=2))
    assert_allclose(gram / np.sqrt(np.outer(*[gram.diagonal()] * 2)), gaussian, atol=0.1)

    is_used = matrix.any(axis=0) & (rng.random(matrix.shape[1]) < 0.2)
    term["weights"] = is_used * rng.normal(size=len(is_used))
    found = evaluate(pruned(term, is_used, n_inputs)[0], X)
    assert_allclose(found, matrix @ term["weights"], atol=1e-12)
