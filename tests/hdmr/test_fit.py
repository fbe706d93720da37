import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_friedman1, make_regression
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.kernels import Gaussian, HDMRKernel, InputKernel, Polynomial


def passed_back(model):
    return clone(model).set_params(kernel=model.kernel_, C=model.C_, epsilon=model.epsilon_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("make", [datasets.borehole, datasets.wing_weight, datasets.ishigami])
def test_beats_a_gaussian_process(make):
    problem = make()
    train, test = problem.sample(100, random_state=5), problem.sample(1000, random_state=6)
    kernel = 1.0 * RBF(np.full(train[0].shape[1], 3.0)) + WhiteKernel(1e-3, (1e-10, 1))
    peer = make_pipeline(StandardScaler(), GaussianProcessRegressor(kernel, normalize_y=True))
    ours = HDMRKernelSVR(distributions=problem.distributions)
    assert 1 - ours.fit(*train).score(*test) < 1 - peer.fit(*train).score(*test)


@pytest.mark.parametrize(
    ("data", "n_train"),
    [
        (load_diabetes(return_X_y=True), 150),
        (make_friedman1(1100, noise=3, random_state=0), 100),
        (make_regression(1100, 12, n_informative=5, noise=80, random_state=0), 100),
    ],
)
def test_small_noisy_tables_are_not_overfitted(data, n_train):
    X, y = StandardScaler().fit_transform(data[0]), data[1] / data[1].std()
    grid = {"C": np.logspace(-1, 2, 4), "gamma": np.logspace(-3, 0, 4)}
    ours, *peers = (
        np.sqrt(np.mean((model.fit(X[:n_train], y[:n_train]).predict(X) - y)[n_train:] ** 2))
        for model in (HDMRKernelSVR(), GridSearchCV(SVR(), grid), HistGradientBoostingRegressor())
    )
    assert ours < 1.05 * min(peers)


def test_passing_back_reproduces_the_model_without_tuning(table, stages):
    model = HDMRKernelSVR(max_order=2).fit(*table)
    again = HDMRKernelSVR(model.kernel_, C=model.C_, epsilon=model.epsilon_).fit(*table)
    assert_array_equal(again.predict(table[0] + 0.01), model.predict(table[0] + 0.01))
    assert stages.count("columns") == 1


def test_row_order_is_ignored_and_weights_equal_repetition(table, rng):
    X, y = table
    counts = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    weighted, repeated = HDMRKernelSVR().fit(X, y, counts), HDMRKernelSVR().fit(X[rows], y[rows])
    assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-7)
    assert set(weighted.support_) == set(rows[repeated.support_])
    assert counts[weighted.support_].all()


@pytest.mark.parametrize(
    ("x_unit", "x_offset", "y_unit", "y_offset"),
    [(1e-6, 0, 1e-8, 0), (1, 1e8, 1, 1e7), (1e100, 0, -1e120, 0), ([1e-9, 1, 1e9], 0, 1e-150, 0)],
)
def test_any_units_work(table, x_unit, x_offset, y_unit, y_offset):
    X, y = table
    plain = HDMRKernelSVR().fit(X[:50], y[:50])
    moved = X * x_unit + x_offset
    model = HDMRKernelSVR().fit(moved[:50], y[:50] * y_unit + y_offset)
    assert_allclose((model.predict(moved) - y_offset) / y_unit, plain.predict(X), atol=1e-3)
    assert_allclose(model.sobol_indices().shapley, plain.sobol_indices().shapley, atol=1e-4)
    assert model.epsilon_ / abs(y_unit) == pytest.approx(plain.epsilon_, rel=0.5)


@pytest.mark.parametrize("kernel", ["auto", Polynomial(6)])
def test_predictions_ignore_their_batch_and_stay_finite(table, kernel):
    X = table[0]
    model = HDMRKernelSVR(kernel).fit(*table)
    together = model.predict(np.r_[X, 1e300 * X, -1e6 * X])
    assert np.isfinite(together).all()
    assert_allclose(together[:9], [model.predict(X[[i]])[0] for i in range(9)], rtol=1e-13)


@pytest.mark.parametrize(
    "distort",
    [
        lambda x: np.exp(25 * x),
        lambda x: -np.exp(15 * x),
        lambda x: np.r_[-1e9, 99999, x[2:]],
    ],
)
def test_an_input_over_many_orders_of_magnitude_is_still_used(table, distort):
    X, y = np.column_stack([distort(table[0][:, 0]), table[0][:, 1:]]), table[1]
    assert HDMRKernelSVR().fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.97


def test_a_true_peak_is_not_an_outlier(rng):
    X = rng.random((1300, 2))
    y = X[:, 0] + 8 * np.exp(-np.sum((X - 0.6) ** 2, axis=1) / 0.008)
    assert HDMRKernelSVR().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.99


@pytest.mark.parametrize("constant", [7.0, 0.3 + np.arange(60) % 2 * 5e-17, np.nan])
def test_a_constant_column_gets_no_index(table, constant):
    X = np.column_stack([table[0], np.broadcast_to(constant, 60)])
    model = HDMRKernelSVR().fit(X, table[1])
    assert model.sobol_indices().total_order[3] == 0
    assert_array_equal(model.predict(np.c_[X[:, :3], np.arange(60)]), model.predict(X))


@pytest.mark.parametrize("y", [np.zeros(60), 0.1 * np.arange(1, 61) / np.arange(1, 61)])
def test_constant_y_has_no_variance_to_share_out(table, y):
    model = HDMRKernelSVR().fit(table[0], y)
    assert_allclose(model.predict(table[0] + 1), y[0])
    assert_allclose(passed_back(model).fit(table[0], y).predict(table[0]), y[0])
    with pytest.raises(ValueError, match="no variance to share out"):
        model.sobol_indices()


def test_more_columns_than_rows(rng):
    X = rng.integers(0, 10, (240, 60))
    y = 3 * X[:, 41] + X[:, 7] ** 2 / 4
    model = HDMRKernelSVR().fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) > 0.99
    assert model.sobol_indices().total_order[[7, 41]].sum() > 0.99


def test_progress_is_shown_only_when_asked(table, capsys):
    HDMRKernelSVR().fit(*table)
    assert capsys.readouterr() == ("", "")
    HDMRKernelSVR(verbose=True).fit(*table)
    assert "5/5" in capsys.readouterr().err


def test_an_interrupt_stops_the_fit_and_leaves_no_model(table):
    class Interrupted(Gaussian):
        def evaluate(self, x, z):
            raise KeyboardInterrupt

    model = HDMRKernelSVR().fit(*table)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(kernel=Interrupted()).fit(*table)
    with pytest.raises(NotFittedError):
        model.predict(table[0])


def test_bad_targets_are_counted(table):
    X, y = table
    with pytest.raises(ValueError, match="NaN or infinity in 3 of 60 rows"):
        HDMRKernelSVR().fit(X, np.r_[y[:57], np.nan, np.inf, np.nan])
    with pytest.raises(ValueError, match="NaN or infinity in 1 of 60 rows"):
        HDMRKernelSVR().fit(X, pd.Series([*y[:59], None], dtype="Float64"))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"distributions": [(0, 1)] * 2}, "2 entries, but X has 3 columns"),
        ({"distributions": {"speed": (0, 1)}}, "'speed', which is not a column"),
        ({"distributions": {0: (0, 1), "x0": (0, 1)}}, "twice"),
        ({"distributions": {1: (1, 0)}}, "bounds of 'x1'"),
        ({"distributions": {1: stats.norm}}, "'x1' must be .* frozen"),
        ({"distributions": {1: stats.norm(0, -1)}}, "'x1' has invalid parameters"),
        ({"distributions": {1: stats.Normal(mu=1, sigma=2)}}, r"new-style.*norm\(1, 2\)"),
        ({"distributions": (0, 1)}, "an entry for each column"),
        ({"robust": "yes"}, "robust must be True or False"),
        ({"kernel": HDMRKernel(noise=0)}, "noise, unless it is None"),
        ({"kernel": InputKernel(Gaussian(), saturation=-1)}, "saturation of 'x0'"),
        ({"C": 0}, "C, unless"),
        ({"epsilon": "small"}, "epsilon, unless"),
        ({"max_order": 0}, "max_order must be an integer"),
    ],
)
def test_bad_parameters_are_explained(table, params, message):
    with pytest.raises(ValueError, match=message):
        HDMRKernelSVR(**params).fit(*table)


def test_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="2,001 columns; the limits"):
        HDMRKernelSVR().fit(np.zeros((2, 2001)), [0, 1])


@pytest.mark.parametrize(
    ("shift", "declared", "message"),
    [
        (2, stats.uniform(2, 3), r"'x1' has 6\d% of its mass where there is no data"),
        (-0.5, stats.uniform(-0.5, 0.5), "column 'x1' lies outside its declared"),
        (0, stats.norm(1000, 5), "'x1' has 100% of its mass"),
    ],
)
def test_a_distribution_away_from_its_data_warns(table, shift, declared, message):
    with pytest.warns(UserWarning, match=message):
        HDMRKernelSVR(Gaussian(), distributions={1: declared}).fit(table[0] + shift, table[1])


@pytest.mark.filterwarnings("error")
def test_honest_samples_and_designs_do_not_warn(rng):
    declared = [stats.norm(), stats.lognorm(1), stats.poisson(2), stats.cauchy(), (0, 1)]
    X = np.column_stack([*(d.rvs(40, rng) for d in declared[:4]), np.arange(40) % 3 / 2])
    assert HDMRKernelSVR(distributions=declared).fit(X, X[:, 0] + X[:, 4]).n_iter_ > 0


@pytest.mark.parametrize(("n_rows", "n_inputs"), [(40, 2), (60, 3), (200, 5), (1700, 2)])
def test_finite_differences_find_the_minimum_of_a_bowl(n_rows, n_inputs, rng):
    X, bottom = rng.uniform(-2, 2, (n_rows, n_inputs)), np.linspace(-0.7, 0.9, n_inputs)
    y = np.einsum("ni,ij,nj->n", X - bottom, np.eye(n_inputs) + 0.3, X - bottom)
    model = HDMRKernelSVR().fit(X, y)
    for start in X[:4]:
        found = optimize.minimize(lambda x: model.predict(x[None])[0], start).x
        assert_allclose(found, bottom, atol=1e-3)
