"""Covariances, draws, stated noise, and doubt about what a design cannot show."""

import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, sample_inputs
from sklearn_hdmr.kernels import Gaussian

CUBE = [(-1, 1)] * 3
ONE_AT_A_TIME = np.vstack([np.zeros(3), *(np.eye(3) * step for step in (-1, -0.5, 0.5, 1))])


def positive(X):
    return np.exp(np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2)


@pytest.fixture(scope="module", params=["plain", "log", "curves", "large", "one at a time"])
def model(request):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (1700 if request.param == "large" else 40, 3))
    X = ONE_AT_A_TIME if request.param == "one at a time" else X
    y = positive(X) * rng.lognormal(0, 0.05, len(X))
    y = y[:, None] + np.outer(X[:, 0], np.arange(12)) if request.param == "curves" else y
    link = "log" if request.param == "log" else "identity"
    return HDMRKernelSVR(Gaussian(), distributions=CUBE, link=link).fit(X, y)


def test_draws_have_the_mean_and_the_covariance_of_predict(model, rng):
    X = np.r_[rng.uniform(-1, 1, (3, 3)), [[1.3, 1.3, 1.3], [1.3, 1.3, 1.2]]]
    (mean, std), (_, cov) = model.predict(X, return_std=True), model.predict(X, return_cov=True)
    draws = model.sample_y(X, 200_000, random_state=0)
    assert (cov.shape, draws.shape) == ((5, *mean.shape), (*mean.shape, 200_000))
    assert_allclose(np.einsum("ii...->i...", cov), std**2, rtol=1e-9)
    scores = (draws - mean[..., None]) / std[..., None]
    assert_allclose(scores.mean(axis=-1), 0, atol=0.015)
    products = np.einsum("i...s,j...s->ij...", scores, scores) / 200_000
    assert_allclose(products, cov / std / std[:, None], atol=0.05)


def test_a_draw_of_the_function_has_one_value_at_each_point(model):
    X = [[0.9, 0.9, 0.9]] * 2
    function, observed = (model.sample_y(X, 500, 0, noise=own) for own in (False, True))
    assert np.std(function[0] - function[1]) < 0.1 * np.std(observed[0] - observed[1])


def test_draws_at_many_points_keep_their_variance_and_their_neighbours(table):
    model = HDMRKernelSVR(Gaussian(), noise=0).fit(table[0][:20], table[1][:20])
    X = np.linspace([0, 0, 1.5], [1.5, 1, 0], 3000)
    mean, std = model.predict(X, return_std=True)
    scores = (model.sample_y(X, 2000, 0, noise=False) - mean[:, None]) / std[:, None]
    assert_allclose(scores.std(axis=1), 1, atol=0.08)
    assert np.diff(scores, axis=0).std() < 0.1


def test_bad_requests_for_draws_are_explained(table):
    model = HDMRKernelSVR(Gaussian()).fit(*table)
    with pytest.raises(ValueError, match="one of return_std and return_cov"):
        model.predict(table[0], return_std=True, return_cov=True)
    with pytest.raises(ValueError, match=r"limit of 100,000,000 values\. Lower n_samples"):
        model.sample_y(table[0], 1e7)
    with pytest.raises(ValueError, match="n_samples must be an integer"):
        model.sample_y(table[0], 1.5)


@pytest.mark.filterwarnings("ignore:The model predicts little")
@pytest.mark.parametrize("base", [0, [0.5, -0.5, 0.5]])
def test_one_input_at_a_time_leaves_interactions_open(base):
    X = np.where(ONE_AT_A_TIME, ONE_AT_A_TIME, base)
    model = HDMRKernelSVR(distributions=CUBE).fit(X, X[:, 0] + X[:, 1])
    model.sobol_indices(0.95)
    model = pickle.loads(pickle.dumps(model))
    assert model.sobol_indices(0.95).total_order_interval[2, 1] > 0.3
    assert model.group_indices({"last": [2]}, 0.95)["last"].total_interval[1] > 0.3
    corner, on_an_axis = model.predict([[-1, 1, -1], X[1]], return_std=True)[1]
    assert on_an_axis < 0.01 < 0.3 < corner
    assert model.predict_component([[1, 0, 1]], [0, 2], return_std=True)[1] > 0.3


@pytest.mark.filterwarnings("ignore:The model predicts little")
def test_a_fractional_design_cannot_tell_a_main_effect_from_its_alias():
    X = np.array(list(product([-1.0, 1], repeat=4)))
    X = np.c_[X, X[:, 0] * X[:, 1]]
    model = HDMRKernelSVR(distributions=[(-1, 1)] * 5).fit(X, X[:, 2] + 2 * X[:, 0] * X[:, 1])
    low, high = model.sobol_indices(0.95).total_order_interval.T
    # Were it the interaction, x0 would have 4 / 7 and x4 nothing.
    assert high[0] > 0.3
    assert low[4] < 0.3


def test_a_design_that_shows_all_terms_leaves_no_doubt():
    X = sample_inputs(CUBE, 13, random_state=0)
    model = HDMRKernelSVR(distributions=CUBE).fit(X, X[:, 0] + X[:, 1])
    assert model.sobol_indices(0.95).total_order_interval[2, 1] < 1e-3


@pytest.mark.parametrize("share", [0.03, 0.2])
def test_rows_that_lack_an_input_get_a_wider_band_and_are_no_outliers(share, rng):
    X = rng.random((4500, 2))
    y = rng.normal(2 * X[:, 0] ** 2 + X[:, 1], 0.03)
    X[(rng.random(4500) < share) & (np.arange(4500) < 500) | (np.arange(4500) >= 2500), 0] = np.nan
    model = HDMRKernelSVR(robust=True).fit(X[:500], y[:500])
    mean, std = model.predict(X[500:], return_std=True)
    covered = np.mean(np.reshape(np.abs(y[500:] - mean) < 1.96 * std, (2, -1)), axis=1)
    assert not model.outliers_.size
    assert np.all(covered > 0.88)
    assert np.median(std[:2000]) < 0.04


@pytest.mark.parametrize("link", ["identity", "log"])
def test_the_noise_is_found_or_taken_as_stated(link, rng):
    X = rng.uniform(-1, 1, (400, 3))
    y = 100 * (10 + X[:, 0] + X[:, 1] ** 2) + rng.normal(0, 5, 400)
    assert HDMRKernelSVR(link=link).fit(X, y).noise_ == pytest.approx(5, rel=3 / 800**0.5)
    model = HDMRKernelSVR(link=link, noise=6).fit(X[:60], y[:60])
    assert model.noise_ == 6
    draws = model.sample_y([[0.0, 0.5, 0]] * 2, 20_000, random_state=0)
    assert np.std(draws[0] - draws[1]) == pytest.approx(6 * 2**0.5, rel=0.03)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: 1.0 * (X[:, 0] > X[:, 1]),
        lambda X: (1.1 + X.mean(axis=1)) ** -6,
        lambda X: np.abs(X[:, :1] - np.linspace(-1, 1, 12)) * X[:, 1:2],
    ],
    ids=["jump", "corner", "curves"],
)
def test_without_noise_the_model_passes_through_its_runs(function):
    X = sample_inputs(CUBE, 30, random_state=0)
    model = HDMRKernelSVR(noise=0).fit(X, y := function(X))
    assert_allclose(model.predict(X), y, atol=1e-4 * y.std())
    assert not np.any(model.noise_)


def test_a_noise_that_cannot_be_is_explained(table):
    X, y = table
    with pytest.raises(ValueError, match="rows 3 and 60 have the same X and a different y"):
        HDMRKernelSVR(noise=0).fit(np.r_[X, X[3:4]], np.r_[y, 9])
    for noise in (-1, "none", [1, 2], np.nan):
        with pytest.raises(ValueError, match='noise must be "auto", a positive number'):
            HDMRKernelSVR(noise=noise).fit(X, y)


def test_workers_give_the_same_results_and_progress_counts_the_folds(table, capsys):
    X, Y = table[0], np.c_[table[1], stats.norm.cdf(table[0][:, 2] * table[0][:, 1])]
    alone = HDMRKernelSVR(Gaussian()).fit(X, Y).predict(X / 2, return_std=True)
    assert not capsys.readouterr().err
    shared = HDMRKernelSVR(Gaussian(), n_jobs=2, verbose=True).fit(X, Y)
    assert_array_equal(shared.predict(X / 2, return_std=True), alone)
    assert "10/10" in capsys.readouterr().err
