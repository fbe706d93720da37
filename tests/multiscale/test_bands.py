import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_hdmr import HDMRKernelSVR, HierarchicalSVR

T = np.arange(600.0)
X = T[:, None]


@pytest.mark.parametrize("n_inputs", [1, 2, 4])
def test_std_cov_and_draws_agree(rng, n_inputs):
    points = rng.random((300, n_inputs))
    points = points[np.abs(points[:, 0] - 0.5) > 0.1]
    Y = rng.normal(np.sin(np.outer(points.sum(axis=1), [5, 9])), 0.1)
    Y[points[:, 0] > 0.8, 1] = np.nan
    model, new = HierarchicalSVR().fit(points, Y), rng.random((12, n_inputs))
    mean, std = model.predict(new, return_std=True)
    covariance, draws = model.predict(new, return_cov=True)[1], model.sample_y(new, 20_000, 0)
    assert_allclose(covariance.diagonal().T, std**2, rtol=1e-6)
    assert_allclose((draws.mean(axis=2) - mean) / std, 0, atol=0.04)
    scaled = (np.cov(draws[:, 1]) - covariance[..., 1]) / np.outer(std[:, 1], std[:, 1])
    assert_allclose(scaled, 0, atol=0.05)


def test_draws_of_the_curve_give_the_error_of_its_mean(rng):
    model = HierarchicalSVR().fit(X, rng.normal(np.sin(T / 70), 0.3))
    means = model.sample_y(X, 2000, 0, noise=False).mean(axis=0)
    assert means.std() == pytest.approx(0.3 / np.sqrt(len(T)), rel=0.15)


@pytest.mark.parametrize("make", [HierarchicalSVR, HDMRKernelSVR])
def test_stated_errors_give_each_row_its_own_band(rng, make):
    x, errors = rng.random((4400, 1)), 10 ** rng.uniform(-1.5, -0.3, 4400)
    y = rng.normal(np.sin(7 * x[:, 0]), errors)
    model = make().fit(x[:400], y[:400], errors[:400] ** -2)
    mean, std = model.predict(x, return_std=True, sample_weight=errors**-2)
    is_covered = np.abs(mean - y) < 1.96 * std
    assert is_covered[errors < 0.06].mean() == pytest.approx(0.95, abs=0.04)
    assert is_covered[errors > 0.3].mean() == pytest.approx(0.95, abs=0.04)
    covariance = model.predict(x[:5], return_cov=True, sample_weight=errors[:5] ** -2)[1]
    assert_allclose(covariance.diagonal(), std[:5] ** 2, rtol=1e-3)
    with pytest.raises(ValueError, match="must be positive"):
        model.predict(x[:2], return_std=True, sample_weight=[1, 0])


@pytest.mark.parametrize("half_width", [10, 60])
def test_the_band_in_a_gap_allows_for_the_jump_that_it_hides(rng, half_width):
    y, is_gap = rng.normal(np.sin(T / 150) + 5 * (T > 295), 0.05), abs(T - 300) < half_width
    mean, std = HierarchicalSVR().fit(X[~is_gap], y[~is_gap]).predict(X, return_std=True)
    assert np.mean((np.abs(mean - y) < 1.96 * std)[is_gap]) > 0.85
    assert std[~is_gap].max() < 0.1
