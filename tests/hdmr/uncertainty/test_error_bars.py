import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.kernels import Exponential, Gaussian, HDMRKernel

ISHIGAMI = datasets.ishigami()


@pytest.fixture(scope="module", params=[0.0, 0.7], ids=["exact", "noisy"])
def case(request):
    """Five fits, since coverage is a promise over samples, and one sample's errors go together."""
    samples = (ISHIGAMI.sample(130, noise=request.param, random_state=seed) for seed in range(5))
    model = HDMRKernelSVR(distributions=ISHIGAMI.distributions)
    return [clone(model).fit(*sample) for sample in samples], request.param


def coverage(model, X, y):
    mean, std = model.predict(X, return_std=True)
    return np.mean(np.abs(y - mean) <= 1.96 * std)


def test_the_std_covers_new_observations_and_is_not_wide(case):
    models, noise = case
    X, y = ISHIGAMI.sample(1000, noise=noise, random_state=1)
    means, stds = np.moveaxis([model.predict(X, return_std=True) for model in models], 1, 0)
    assert_array_equal(means[0], models[0].predict(X))
    covered = [coverage(model, X, y) for model in models]
    assert min(covered) > 0.88
    assert np.mean(covered) > 0.93
    assert stats.gmean(np.median(stds, axis=1) / np.std(y - means, axis=1)) < 1.3


def test_intervals_hold_the_analytic_indices(case):
    (models, noise), held, widths = case, [], []
    samples = (ISHIGAMI.sample(130, noise=noise, random_state=seed) for seed in range(5, 20))
    models = [*models, *(clone(models[0]).fit(*sample) for sample in samples)]
    for model, name in product(models, ["first_order", "total_order"]):
        found, narrow = model.sobol_indices(confidence_level=0.95), model.sobol_indices(0.5)
        low, high = getattr(found, f"{name}_interval").T
        assert np.all((low <= getattr(found, name)) & (getattr(found, name) <= high))
        held.append((low <= getattr(ISHIGAMI, name)) & (getattr(ISHIGAMI, name) <= high))
        assert np.all(np.diff(getattr(narrow, f"{name}_interval"))[:, 0] < high - low)
        widths.append(np.max(high - low))
    # The indices of one fit miss together, and chance allows that in one fit of five.
    assert np.reshape(held, (len(models), -1)).all(axis=1).mean() >= 0.8
    # So the standard error of each interval's coverage is that of the number of fits.
    assert np.mean(held) > 0.95 - 2 * np.sqrt(0.95 * 0.05 / len(models))
    assert np.mean(widths) < (0.15 if noise else 0.005)
    assert "95% interval" in str(found)
    assert "Q²" in str(found)
    assert_array_equal(found.to_frame()["total_order_high"], high)
    assert model.sobol_indices().total_order_interval is None


def test_the_band_holds_the_analytic_main_effect(case):
    models, noise = case
    X = ISHIGAMI.sample(300, random_state=1)[0]
    effects, stds = np.moveaxis([m.predict_component(X, 1, return_std=True) for m in models], 1, 0)
    assert np.mean(np.abs(7 * np.sin(X[:, 1]) ** 2 - 3.5 - effects) <= 1.96 * stds) > 0.9
    assert stds.max(axis=1).mean() < (0.6 if noise else 0.02)


def test_the_calibration_is_saved_and_not_repeated(case, stages):
    X = ISHIGAMI.sample(5, random_state=1)[0]
    expected = case[0][0].predict(X, return_std=True)
    stages.clear()
    assert_allclose(pickle.loads(pickle.dumps(case[0][0])).predict(X, return_std=True), expected)
    assert not stages


def test_q2_counts_the_tuning():
    problem = datasets.piston()
    X, y = problem.sample(50, random_state=0)
    model = HDMRKernelSVR(distributions=problem.distributions).fit(X, y)
    fixed = clone(model).set_params(kernel=model.kernel_, C=model.C_, epsilon=model.epsilon_)
    flattering = 1 - cross_val_score(fixed, X, y).mean()
    true = 1 - model.score(*problem.sample(2000, random_state=1))
    missed = 1 - model.sobol_indices(0.95).q2
    assert missed > 1.5 * flattering
    assert true / 2 < missed < 10 * true


@pytest.mark.filterwarnings("ignore:The model predicts little")
def test_replicates_do_not_vouch_for_each_other(rng):
    test, covered = ISHIGAMI.sample(500, noise=0.05, random_state=9), []
    for seed in range(5):
        X, y = (np.repeat(part, 3, axis=0) for part in ISHIGAMI.sample(30, random_state=seed))
        model = HDMRKernelSVR(Gaussian()).fit(X, y + rng.normal(0, 0.05, 90))
        covered.append(coverage(model, *test))
        assert model.sobol_indices(0.95).q2 < 0.9
    assert np.mean(covered) > 0.9


@pytest.mark.filterwarnings("ignore:The model predicts little")
@pytest.mark.parametrize("copy", [lambda values: values.round(6), np.float32])
@pytest.mark.parametrize("kernel", ["auto", Gaussian()])
def test_rounded_copies_count_as_exact_ones(kernel, copy):
    X, y = ISHIGAMI.sample(40, random_state=1)
    exact = HDMRKernelSVR(kernel).fit(np.r_[X, X], np.r_[y, y])
    model = HDMRKernelSVR(kernel).fit(np.r_[X, copy(X)], np.r_[y, copy(y)])
    test = ISHIGAMI.sample(500, random_state=2)
    assert coverage(model, *test) > 0.9
    assert model.sobol_indices(0.95).q2 == pytest.approx(exact.sobol_indices(0.95).q2, abs=0.05)
    assert model.score(*test) == pytest.approx(exact.score(*test), abs=0.05)


def test_the_band_holds_with_barely_enough_runs_for_a_rich_form():
    test = ISHIGAMI.sample(1000, random_state=99)
    samples = (ISHIGAMI.sample(40, random_state=seed) for seed in range(16))
    covered = [coverage(HDMRKernelSVR().fit(*sample), *test) for sample in samples]
    # This is the coverage of an exact band, which the second largest of 40 scores would set. Such a
    # band fails each of these checks one time in twenty-five.
    exact = stats.beta(39, 2)
    assert min(covered) > exact.ppf(0.04 / 16)
    assert np.mean(covered) > exact.mean() + stats.norm.ppf(0.04) * exact.std() / 4


def test_an_input_that_is_averaged_out_adds_its_effect(table):
    X, y = table
    model = HDMRKernelSVR(Gaussian()).fit(X, y)
    mean, std = model.predict(X * [1, np.nan, 1], return_std=True)
    assert_allclose(std, np.sqrt(np.mean((y - mean) ** 2)), rtol=0.05)


def test_heavy_rows_and_later_parameters_do_not_sway_the_std(rng):
    X = rng.random((1100, 3))
    y = np.sin(3 * X[:, 0]) + X[:, 0] * X[:, 1] + rng.normal(0, 0.1, 1100)
    model = HDMRKernelSVR(Gaussian()).fit(X[:100], y[:100], np.r_[[100] * 3, np.ones(97)])
    assert coverage(model.set_params(C=1e-3, max_order=1), X[100:], y[100:]) > 0.87


def test_a_poor_model_warns(table, rng):
    model = HDMRKernelSVR(Gaussian()).fit(table[0], table[1] + rng.normal(0, 0.8, 60))
    with pytest.warns(UserWarning, match="predicts little of the variance"):
        assert model.sobol_indices(0.95).q2 < 0.7


def test_the_std_follows_the_units_and_grows_away_from_the_data(table):
    X, y = table
    probes = np.array([[0.5, 0.5, 0.5], [1.5, 0.5, 0.5], [4, 0.5, 0.5]])
    plain, moved = (
        make_pipeline(HDMRKernelSVR(Gaussian())).fit(X, target).predict(probes, return_std=True)[1]
        for target in (y + 0.05 * np.sin(1e4 * y), 1e150 * (y + 0.05 * np.sin(1e4 * y)))
    )
    assert np.all(np.diff(plain) > 0)
    assert_allclose(moved / 1e150, plain, rtol=0.05)


def test_the_posterior_is_the_textbook_one(table, gram, rng):
    (X, y), weights, Z = table, np.geomspace(0.1, 10, 60), rng.random((30, 3))
    # A rough kernel's variances are exact, where a smooth one's come from tables.
    kernel = HDMRKernel(Exponential(1.0, weight=0.5), order_weights={2: 0.3, 3: 0.1}, noise=0.01)
    model = HDMRKernelSVR(kernel).fit(X, y, weights)
    joint = gram(model, np.r_[X, Z], np.r_[X, Z], np.r_[weights, np.zeros(30)])
    # The intercept's prior variance is the kernel's mean variance at the rows.
    joint += joint.diagonal()[:60].mean()
    inverse = np.linalg.inv(joint[:60, :60] + np.diag(0.01 / weights))
    expected = (joint[60:, 60:] - joint[60:, :60] @ inverse @ joint[:60, 60:]) / 0.01
    # The calibration scales the noise and the function alike, and a heavy row has no noise.
    noisy, exact = (
        model.predict(Z, return_cov=True, sample_weight=np.full(30, weight))[1]
        for weight in (1, 1e12)
    )
    noise, loads = np.diag(noisy - exact) ** 0.5, rng.normal(size=(2, 30))
    std = model.predict(Z, return_std=True, sample_weight=np.ones(30))[1]
    assert_allclose((std / noise) ** 2 - 1, np.diag(expected), rtol=1e-5)
    assert_allclose((loads / noise) @ exact @ (loads / noise).T, loads @ expected @ loads.T, 1e-5)


@pytest.mark.parametrize("noise", [0.0, 0.7])
def test_a_large_table_is_calibrated_without_refitting(noise, stages):
    model = HDMRKernelSVR(Gaussian(), distributions=ISHIGAMI.distributions)
    (Z, truth), ratios = ISHIGAMI.sample(20 * 1600, noise=noise, random_state=9), []
    for seed in range(3):
        X, y = ISHIGAMI.sample(1700, noise=noise, random_state=seed)
        assert 0.92 < coverage(model.fit(X, y), Z[:1000], truth[:1000]) < 0.98
        found = model.sobol_indices(0.95)
        low, high = found.total_order_interval.T
        assert np.all((low <= ISHIGAMI.total_order) & (high >= ISHIGAMI.total_order))
        missed = ((model.predict(Z) - truth) ** 2).reshape(20, -1).mean(axis=1) / truth.var()
        ratios.append((1 - found.q2) / np.median(missed))
    # Without noise a few rows hold most of the error, so samples as large as that of Q² differ
    # tenfold among themselves. Hence three of those, each beside the median of twenty.
    assert abs(np.log(stats.gmean(ratios))) < np.log(1.3 if noise else 3)
    assert stages.count("solving") == 3

    y_true, y_pred = model.held_out_predictions()
    errors = y_true - y_pred
    is_worst = np.arange(len(y)) == np.abs(y - y_true[np.abs(errors).argmax()]).argmin()
    others = clone(model).set_params(kernel=model.kernel_).fit(X[~is_worst], y[~is_worst])
    assert_allclose(np.abs(y - others.predict(X))[is_worst], np.abs(errors).max(), rtol=0.01)


@pytest.mark.parametrize("n_rows", [2, 3, 6])
def test_the_first_few_runs_of_an_optimiser_get_a_std(table, n_rows):
    X, y = table
    std = HDMRKernelSVR().fit(X[:n_rows], y[:n_rows]).predict(X, return_std=True)[1]
    assert np.all(np.isfinite(std) & (std > 0))


def test_bad_requests_are_explained(table):
    X, y = table
    with pytest.raises(ValueError, match="at least two different rows"):
        HDMRKernelSVR().fit(X[:1], y[:1]).predict(X, return_std=True)
    with pytest.raises(ValueError, match=r"confidence_level must be a number in \(0, 1\)"):
        HDMRKernelSVR(Gaussian()).fit(X, y).sobol_indices(95)


def test_held_out_predictions_are_in_the_order_of_the_rows_and_give_the_q2(table, rng):
    X, y = table[0], table[1] + rng.normal(0, 0.1, 60)
    model = HDMRKernelSVR().fit(X, y, sample_weight=np.arange(60) != 3)
    y_true, y_pred = model.held_out_predictions()
    assert_allclose(y_true, np.delete(y, 3))
    assert r2_score(y_true, y_pred) == pytest.approx(model.sobol_indices(0.9).q2)
    assert 0.1 * 0.8 < np.std(y_true - y_pred) < 0.1 * 1.6
