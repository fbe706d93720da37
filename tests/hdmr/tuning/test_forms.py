"""The automatic kernel on data that is not a smooth simulator."""

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV

from sklearn_hdmr import HDMRKernelSVR, datasets
from sklearn_hdmr.kernels import Fourier, HDMRKernel, Matern

pytestmark = pytest.mark.filterwarnings("ignore:y is far from")


def error(model, Z, truth):
    return np.mean((model.predict(Z) - truth) ** 2) / truth.var()


@pytest.mark.parametrize(
    ("function", "n_inputs"),
    [
        (lambda X: 1.0 * (X[:, 0] + X[:, 1] > 1.5), 3),
        (lambda X: 0.2 * X[:, 4] + 3 * (X[:, 1] - 0.6 * X[:, 2] > 0.75), 5),
    ],
    ids=["flag", "rare failure"],
)
def test_a_jump_is_fitted_about_as_well_as_by_trees_and_without_swings(function, n_inputs, rng):
    Z, errors = rng.random((2000, n_inputs)), []
    for _ in range(4):
        X = rng.random((150, n_inputs))
        y = function(X)
        model, trees = HDMRKernelSVR().fit(X, y), ExtraTreesRegressor(random_state=0).fit(X, y)
        errors.append([error(fitted, Z, function(Z)) for fitted in (model, trees)])
        assert np.abs(model.predict(Z) - y.mean()).max() < 2 * np.ptp(y)
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 1.25 * theirs


def test_heavy_tailed_noise_is_not_taken_for_structure(rng):
    Z, errors = rng.random((2000, 3)), []
    for _ in range(4):
        X = rng.random((250, 3))
        y = (1 + 2 * X[:, 0]) * rng.lognormal(-0.5, 1, 250)
        errors.append(
            [error(m.fit(X, y), Z, 1 + 2 * Z[:, 0]) for m in (HDMRKernelSVR(), RidgeCV())]
        )
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 1.25 * theirs


def test_inert_columns_of_a_wide_noisy_table_hold_little_variance(rng):
    shares = []
    for _ in range(3):
        X = rng.random((120, 100))
        y = np.cos(5 * X[:, 30]) + 1.5 * X[:, 70] + rng.normal(0, 0.5, 120)
        shares.append(HDMRKernelSVR().fit(X, y).sobol_indices().shapley[[30, 70]].sum())
    assert np.mean(shares) > 0.95


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("tails", [stats.cauchy(), stats.pareto(1), stats.lognorm(2)])
def test_a_heavy_tailed_input_is_used_and_does_not_swing_the_predictions(tails, declared, rng):
    X, Z = (np.column_stack([tails.rvs(n, rng), rng.random(n)]) for n in (100, 5000))
    y, truth = (np.tanh(rows[:, 0]) + rows[:, 1] for rows in (X, Z))
    model = HDMRKernelSVR(distributions=[tails, (0, 1)] if declared else None).fit(X, y)
    within = (X[:, 0].min() < Z[:, 0]) & (Z[:, 0] < X[:, 0].max())
    assert error(model, Z[within], truth[within]) < 1e-4
    assert np.abs(model.predict(Z) - truth).max() < np.ptp(y) / 2


def test_a_line_through_a_heavy_tail_stays_bounded(rng):
    X = rng.standard_cauchy((80, 2))
    y = X[:, 0] + rng.normal(0, np.abs(X[:, 0]).max(), 80)
    assert np.abs(HDMRKernelSVR().fit(X, y).predict([[1e9, -1e9]]) - y.mean()) < 3 * np.ptp(y)


def test_a_skewed_input_keeps_its_line_beside_a_curved_effect(rng):
    def function(X):
        return X[:, 0] + 2 * np.sin(5 * X[:, 1])

    slopes = []
    for _ in range(6):
        X = np.column_stack([rng.lognormal(0, 1, (100, 1)), rng.random((100, 3))])
        model = HDMRKernelSVR().fit(X, function(X) + rng.normal(0, 1, 100))
        Z = np.full((2, 4), 0.5)
        Z[:, 0] = X[:, 0].max() * np.array([1, 1.8])
        slopes.append(np.diff(model.predict(Z)) / np.diff(function(Z)))
    assert np.median(slopes) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("decades", [1, 2, 3, 4, 5, 6, 9])
def test_a_log_uniform_input_is_fitted_over_any_span(decades, rng):
    exponents = rng.random((1100, 2))
    X = np.column_stack([10 ** (-decades * exponents[:, 0]), exponents[:, 1]])
    y = np.sin(6 * exponents[:, 0]) + exponents[:, 1]
    model = HDMRKernelSVR(distributions=[stats.loguniform(10.0**-decades, 1), (0, 1)])
    assert error(model.fit(X[:100], y[:100]), X[100:], y[100:]) < 1e-4


@pytest.mark.parametrize("make", [datasets.ishigami, datasets.wing_weight, datasets.piston])
def test_other_units_and_round_off_move_predictions_far_less_than_the_error(make, rng):
    (X, y), (Z, truth) = make().sample(80, random_state=0), make().sample(500, random_state=1)
    expected = HDMRKernelSVR().fit(X, y).predict(Z)
    for found in (
        HDMRKernelSVR().fit(X * (1 + 1e-12), y).predict(Z),
        HDMRKernelSVR().fit(X * (1 + 1e-15 * rng.normal(size=X.shape)), y).predict(Z),
        HDMRKernelSVR().fit(1.8 * X + 32, y / 7).predict(1.8 * Z + 32) * 7,
    ):
        assert np.std(found - expected) < 0.05 * np.std(expected - truth)


@pytest.mark.parametrize("cycles", [25, 60])
def test_a_given_period_is_not_aliased_by_the_knots(cycles, rng):
    X = rng.random((700, 4))
    y = np.sin(2 * np.pi * cycles * X[:, 0]) + X[:, 1]
    kernel = HDMRKernel(inputs={0: Fourier(period=12**0.5 / cycles)})
    model = HDMRKernelSVR(kernel, distributions=[(0, 1)] * 4).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9999


def test_a_given_period_holds_where_the_rule_on_the_knots_has_negative_weights():
    rng = np.random.default_rng(15)
    X, Z = rng.random((2, 300, 3))
    y, truth = (np.sin(40 * own[:, 0]) + own[:, 1] for own in (X, Z))
    kernel = HDMRKernel(inputs={0: Fourier(period=12**0.5 * 2 * np.pi / 40)})
    model = HDMRKernelSVR(kernel, distributions=[(0, 1)] * 3).fit(X, y)
    assert error(model, Z, truth) < 1e-5


def test_a_matern_kernel_is_tuned_and_gives_the_analytic_indices():
    problem = datasets.ishigami()
    model = HDMRKernelSVR(Matern(nu=2.5), distributions=problem.distributions)
    indices = model.fit(*problem.sample(300, random_state=0)).sobol_indices()
    assert indices.total_order == pytest.approx(problem.total_order, abs=0.01)


def test_a_rich_form_wins_although_its_evidence_promises_more_than_any_error_can_show():
    X, Z = np.random.default_rng(3).random((2, 400, 3))
    y, truth = (np.sin(120 * own[:, 0] ** 2) + own[:, 1] for own in (X, Z))
    assert error(HDMRKernelSVR().fit(X, y), Z, truth) < 0.01


def test_a_rich_form_can_win_under_noise_that_dwarfs_its_gain():
    samples = (datasets.friedman().sample(900, noise=1, random_state=seed) for seed in range(4))
    inert = [HDMRKernelSVR().fit(*sample).sobol_indices().total_order[5:] for sample in samples]
    # A stiff form would give each of the five inert inputs a faint effect.
    assert np.mean(np.equal(inert, 0)) >= 3 / 5


def test_a_few_wild_rows_leave_the_fit_no_worse_than_the_mean(rng):
    def function(X):
        return np.exp(3 * X.sum(axis=1)) * (X[:, :2] < 0.15).all(axis=1)

    Z, ratios = rng.random((4000, 6)), []
    for _ in range(5):
        X = rng.random((200, 6))
        y = rng.normal(function(X), 0.3 * function(X).std())
        misses = HDMRKernelSVR().fit(X, y).predict(Z) - function(Z), y.mean() - function(Z)
        ratios.append(np.divide(*np.mean(np.square(misses), axis=1)))
    assert max(ratios) < 1.05


def test_heavy_weights_on_extreme_rows_do_not_pass_for_a_lack_of_signal(rng):
    X, Z = rng.random((2, 300, 2))
    weights = np.where(X[:, 1] > 0.9, 50.0, 1.0)
    y = 2 * X[:, 0] + rng.normal(0, 0.2, 300) + 3 * (X[:, 1] > 0.9) * (X[:, 0] - 0.5)
    model = HDMRKernelSVR().fit(X, y, sample_weight=weights)
    assert error(model, Z[Z[:, 1] < 0.8], 2 * Z[Z[:, 1] < 0.8, 0]) < 0.1


def test_sixty_runs_usually_suffice_for_an_interaction_without_a_main_effect():
    problem = datasets.ishigami()
    Z, truth = problem.sample(1000, random_state=99)
    fits = (HDMRKernelSVR().fit(*problem.sample(60, random_state=seed)) for seed in range(7))
    assert np.median([error(model, Z, truth) for model in fits]) < 1e-3


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("levels", [None, 6])
def test_a_distribution_wider_than_the_rows_costs_no_accuracy_among_them(levels, rng):
    X = rng.random((1100, 2))
    X[:, 0] = np.floor(levels * X[:, 0]) / levels if levels else X[:, 0]
    truth = np.sin(4 * X[:, 0]) + X[:, 1]
    y = rng.normal(truth, 0.02)[:100]
    wide, plain = (HDMRKernelSVR(distributions=own).fit(X[:100], y) for own in ({0: (0, 10)}, None))
    assert error(wide, X[100:], truth[100:]) < 3 * error(plain, X[100:], truth[100:])


@pytest.mark.parametrize("seed", [1, 15])
def test_profiles_do_not_learn_a_rare_jump_by_heart(seed):
    rng = np.random.default_rng(seed)
    X, Z = rng.random((150, 5)), rng.random((2000, 5))
    y, truth = (0.2 * own[:, 4] + 3 * (own[:, 1] - 0.6 * own[:, 2] > 0.75) for own in (X, Z))
    assert error(HDMRKernelSVR().fit(X, y), Z, truth) < 1


def test_a_ridge_across_many_inputs_gets_the_orders_that_it_needs(rng):
    X, Z = rng.random((500, 6)), rng.random((4000, 6))
    y, truth = (np.cos(2.4 * own.sum(axis=1)) for own in (X, Z))
    free, capped = (HDMRKernelSVR(max_order=own).fit(X, y) for own in (None, 4))
    # Each factor exp(2.4 i x) has this share of its square in its variance, so the orders are about
    # binomial. No model of order 4 can do better than to miss the rest.
    beyond = stats.binom(6, 1 - np.sinc(1.2 / np.pi) ** 2).sf(4)
    assert error(free, Z, truth) < beyond < error(capped, Z, truth)


def test_the_variance_of_many_correlated_readings_is_found_as_a_quadratic(rng):
    X = rng.normal(size=(1200, 1)) + rng.normal(0, 0.5, (1200, 14))
    y = X.var(axis=1)
    model = HDMRKernelSVR().fit(X[:170], rng.normal(y, 0.05 * y.std())[:170])
    assert error(model, X[170:], y[170:]) < 0.02


def test_an_exact_cubic_holds_beyond_the_rows(rng):
    Z = rng.normal(size=(2000, 2))
    for X in rng.normal(size=(6, 40, 2)):
        y, truth = ((own[:, 0] - 1) ** 2 + (own[:, 1] - 4) ** 3 for own in (X, Z))
        assert error(HDMRKernelSVR().fit(X, y), Z, truth) < 1e-5
