import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.kernels import Gaussian

FRIEDMAN = datasets.friedman()
TEST = FRIEDMAN.sample(1000, random_state=9)


def spoiled(noise, size, seed):
    X, y = FRIEDMAN.sample(200, noise=noise, random_state=seed)
    y[:6] += size * np.array([1, -1, 2, 1, -2, 1])
    return X, y


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("noise", "size"), [(1, 30), (1, 1e4), (0, 30)])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_robust_fit_leaves_out_gross_errors(noise, size, seed):
    model = HDMRKernelSVR(distributions=FRIEDMAN.distributions, robust=True)
    assert model.fit(*spoiled(noise, size, seed)).score(*TEST) > 0.97
    assert_array_equal(model.outliers_, range(6))
    assert model.support_.min() >= 6


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_default_fit_keeps_them_warns_once_and_does_as_well_as_a_gaussian_process():
    peer = GaussianProcessRegressor(1.0 * RBF(np.ones(10)) + WhiteKernel(0.1), normalize_y=True)
    errors = []
    for seed in range(3):
        X, y = spoiled(1, 30, seed)
        with pytest.warns(UserWarning, match=r"positions \[.*2, .*4.*\].*robust=True") as caught:
            model = HDMRKernelSVR().fit(X, y)
        assert len(caught) == 1
        assert model.outliers_.size == 0
        assert set(range(6)) <= set(model.support_)
        errors.append([1 - fitted.score(*TEST) for fitted in (model, peer.fit(X, y))])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < theirs


@pytest.mark.filterwarnings("error")
def test_a_row_with_a_missing_input_is_warned_of_only_if_it_is_grossly_wrong(rng):
    X = np.c_[rng.random(200), rng.integers(0, 2, 200)]
    y = np.sin(3 * X[:, 0]) + X[:, 1]
    X[:30, 0], y[:30] = np.nan, 2 + 2 * X[:30, 1]
    HDMRKernelSVR().fit(X, y)
    y[7] = 100
    with pytest.warns(UserWarning, match=r"positions \[7\]"):
        HDMRKernelSVR().fit(X, y)


@pytest.mark.filterwarnings("error")
def test_an_error_too_small_to_matter_gives_no_warning(rng):
    X = np.repeat(np.arange(4.0), 12)[:, None]
    y = X[:, 0] + rng.normal(0, 1e-3, 48) + 0.1 * (np.arange(48) == 5)
    assert HDMRKernelSVR().fit(X, y).score(X, y) > 0.999
    assert_array_equal(HDMRKernelSVR(robust=True).fit(X, y).outliers_, [5])


def test_fill_values_of_any_size_do_no_harm_and_all_their_copies_are_listed(table):
    X, y = table
    rows = np.r_[0:60, 7]
    spoilt = np.where(rows == 7, 9.97e36, np.where(rows == 20, -999, y[rows]))
    model = HDMRKernelSVR(robust=True).fit(X[rows], spoilt, sample_weight=rows != 3)
    assert_array_equal(model.outliers_, [7, 20, 60])
    assert model.score(X, y) > 0.9999
    assert model.sobol_indices(0.95).q2 > 0.999

    again = clone(model).set_params(kernel=model.kernel_, C=model.C_, epsilon=model.epsilon_)
    assert_array_equal(again.fit(X[rows], spoilt, rows != 3).predict(X), model.predict(X))


def test_errors_are_found_in_a_large_table(rng):
    X = rng.random((3000, 2))
    y = np.sin(4 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 3000)
    y[::100] = -99
    assert_array_equal(HDMRKernelSVR(robust=True).fit(X, y).outliers_, range(0, 3000, 100))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X[:, 0] + 8 * np.exp(-np.sum((X - 0.6) ** 2, axis=1) / 0.008),
        lambda X: X[:, 0] + 10 * (X.sum(axis=1) > 1.6),
    ],
    ids=["peak", "failures in a corner"],
)
def test_rows_that_predict_each_other_are_kept(function, rng):
    X = rng.random((300, 2))
    y = function(X)
    left_out = HDMRKernelSVR(robust=True).fit(X, y).outliers_
    assert len(left_out) <= 0.1 * np.sum(y > 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("make", [datasets.ishigami, datasets.friedman, datasets.borehole])
def test_sound_data_has_no_outliers(make, noise):
    X, y = make().sample(100, noise=noise, random_state=0)
    trusting, robust = HDMRKernelSVR().fit(X, y), HDMRKernelSVR(robust=True).fit(X, y)
    assert robust.outliers_.size == 0
    assert_array_equal(robust.predict(X), trusting.predict(X))


CLEAN = {
    "skewed": lambda X, rng: X[:, 0] + rng.lognormal(size=len(X)),
    "heavy": lambda X, rng: X[:, 0] + rng.standard_t(3, len(X)) / 5,
    "hinge": lambda X, rng: np.maximum(X.sum(axis=1) + rng.normal(-1.4, 0.2, len(X)), 0),
    "flag": lambda X, rng: 1.0 * (rng.random(len(X)) < 0.1 * X[:, 0]),
}


def test_clean_samples_seldom_get_a_warning_and_a_fill_value_always_does(rng):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for function in [*CLEAN.values()] * 10:
            HDMRKernelSVR(Gaussian()).fit(X := rng.random((120, 2)), function(X, rng))
    assert len(caught) <= 4
    for function in CLEAN.values():
        with pytest.warns(UserWarning, match=r"positions \[7\]"):
            HDMRKernelSVR().fit(X, np.where(np.arange(120) == 7, -9999, function(X, rng)))
