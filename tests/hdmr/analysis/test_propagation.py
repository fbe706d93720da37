"""The distribution of y, and other distributions of the inputs."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, datasets, sample_inputs

NORMALS = [stats.norm(1, 2), stats.norm(0, 1)]


@pytest.fixture(scope="module")
def line():
    X = sample_inputs(NORMALS, 40, random_state=0)
    return HDMRKernelSVR(distributions=NORMALS).fit(X, X.sum(axis=1))


@pytest.mark.parametrize("rho", [None, 0.7])
def test_a_sum_of_normals_is_normal(line, rho):
    correlation, truth = rho and [[1, rho], [rho, 1]], stats.norm(1, (5 + 4 * (rho or 0)) ** 0.5)
    found = line.propagate(300_000, correlation=correlation, random_state=0)
    assert found.samples.shape == (300_000,)
    assert_allclose([found.mean, found.std], [truth.mean(), truth.std()], atol=1e-3)
    assert_allclose(found.quantile([0.01, 0.5, 0.9]), truth.ppf([0.01, 0.5, 0.9]), atol=0.01)
    assert_allclose(found.exceedance(truth.isf([1e-2, 1e-3])), [1e-2, 1e-3], rtol=0.05)
    assert "99% quantile" in repr(found)


@pytest.mark.parametrize(("link", "noise"), [("identity", 0), ("log", 0), ("identity", 0.05)])
def test_intervals_cover_the_true_function_where_the_model_is_imperfect(link, noise):
    def function(X):
        return np.exp(X[:, 0] * X[:, 1]) + np.sin(3 * X[:, 2] + X[:, 0]) ** 2

    truth, covered = function(stats.qmc.Sobol(3, rng=0).random(2**18)), []
    top = np.quantile(truth, 0.99)
    for seed in range(6):
        X = sample_inputs([(0, 1)] * 3, 30, seed)
        y = function(X) + np.random.default_rng(seed).normal(0, noise, 30)
        model = HDMRKernelSVR(distributions=[(0, 1)] * 3, link=link).fit(X, y)
        found = model.propagate(2**15, confidence_level=0.95, random_state=seed)
        bounds = found.mean_interval, found.std_interval, found.quantile_interval(0.99)
        low, high = np.transpose([*bounds, found.exceedance_interval(top)])
        values = [truth.mean(), truth.std(), top, 0.01]
        covered.append((low <= values) & (values <= high))
        assert high[0] - low[0] < truth.std() / 2
    assert np.mean(covered) >= 0.9


def test_levels_and_missing_values_keep_their_shares(rng):
    X = pd.DataFrame({"kind": rng.choice(["p", "q", "r"], 90), "size": [np.nan, 1, 2] * 30})
    y = X["kind"].map({"p": 0, "q": 10, "r": 20}) + X["size"].fillna(5)
    model = HDMRKernelSVR(distributions={"kind": {"p": 0.7, "q": 0.2, "r": 0.1}}).fit(X, y)
    found = model.propagate(2**14, random_state=0)
    assert_allclose(found.exceedance([3, 8, 18]), [0.3 + 0.7 / 3, 0.3, 0.1], atol=1e-3)
    fixed = model.propagate(2**10, distributions={"kind": {"r": 1}, "size": {2: 1}})
    assert_allclose(fixed.samples, 22, atol=1e-3)
    with pytest.raises(ValueError, match=r"levels \['s'\], of which the model knows nothing"):
        model.propagate(distributions={"kind": {"s": 1}})


def test_other_distributions_give_their_own_analytic_indices():
    problem = datasets.ishigami()
    model = HDMRKernelSVR(distributions=problem.distributions).fit(
        *problem.sample(120, random_state=0)
    )
    own = model.sobol_indices()
    # Shrinking x2 to c of its range multiplies b by c⁴.
    with warnings.catch_warnings(action="error"):
        found = model.sobol_indices(0.95, distributions={2: (0, 0.8 * np.pi)})
    truth = datasets.ishigami(b=0.1 * 0.8**4)
    assert_allclose(found.total_order, truth.total_order, atol=1e-3)
    assert found.variance == pytest.approx(truth.variance, rel=1e-3)
    low, high = found.first_order_interval.T
    assert np.all((low <= truth.first_order) & (truth.first_order <= high))
    assert_array_equal(model.sobol_indices().total_order, own.total_order)


@pytest.mark.parametrize("method", ["sobol_indices", "propagate"])
def test_only_distributions_that_leave_the_data_get_a_warning(method, rng):
    X = np.c_[rng.random(80), rng.random(80) + 9 * (np.arange(80) % 2)]
    call = getattr(HDMRKernelSVR().fit(X, X.sum(axis=1)), method)
    for leaving in [{0: (0.5, 1.3)}, {0: stats.norm(0.5, 0.5)}, {1: (3, 6)}]:
        with pytest.warns(
            UserWarning, match=f"'x{next(iter(leaving))}' has .* no training"
        ) as seen:
            call(distributions=leaving)
        assert seen[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        for staying in [{0: (0, 1)}, {0: (0.5, 0.5001)}, {0: {1.0: 1}}, {1: (9, 10)}]:
            call(distributions=staying)


def test_bad_requests_are_explained(line):
    found = line.propagate(100)
    with pytest.raises(ValueError, match="not percents"):
        found.quantile(95)
    with pytest.raises(ValueError, match="Pass confidence_level"):
        found.exceedance_interval(0)
    with pytest.raises(ValueError, match="Lower n_samples"):
        line.propagate(10**9)


def test_results_say_what_they_rest_on(line):
    found = line.propagate(1e4, confidence_level=0.95, random_state=0)
    assert_array_equal(np.isinf(found.quantile_interval([1e-5, 0.01, 1])), [[1, 0], [0, 0], [0, 1]])
    assert "Q² on held-out rows: 1.0" in repr(found)
    with warnings.catch_warnings(action="error"):
        found.exceedance(2)
    with pytest.warns(UserWarning, match="beyond every observed y.*extrapolation"):
        found.exceedance([2, 12])
    X = sample_inputs(NORMALS, 12, random_state=0)
    printed = repr(HDMRKernelSVR(distributions=NORMALS).fit(X, X.sum(axis=1)).propagate())
    marked = [row.split()[0] for row in printed.splitlines() if row.endswith("*")]
    assert {"1%", "99%"} <= set(marked)
    assert "50%" not in marked


def test_a_threshold_on_a_value_that_y_takes_is_not_split_by_the_models_error():
    dice = [stats.randint(1, 7)] * 2
    X = sample_inputs(dice, 25, random_state=0)
    found = HDMRKernelSVR(distributions=dice).fit(X, X.sum(axis=1)).propagate(random_state=0)
    assert_allclose(found.exceedance([4, 7, 9]), np.array([30, 15, 6]) / 36, atol=1e-3)
    X = sample_inputs(NORMALS, 150, random_state=0)
    model = HDMRKernelSVR(distributions=NORMALS).fit(X, np.maximum(X.sum(axis=1) - 2, 0))
    spill = model.propagate(random_state=0).exceedance(0)
    assert spill == pytest.approx(stats.norm.sf(2, 1, 5**0.5), abs=0.05)


@pytest.mark.filterwarnings("ignore:The threshold lies beyond")
@pytest.mark.parametrize("sign", [1, -1])
def test_the_tail_of_an_output_that_saturates_is_covered(sign):
    def function(X):
        return sign * (np.tanh(4 * X.sum(axis=1) - 12) + X[:, 1] / 20)

    level = 0.5 + sign * 0.498
    truth, hits = np.quantile(function(sample_inputs(NORMALS, 2**18, 0)), level), 0
    for seed in range(6):
        X = sample_inputs(NORMALS, 40, seed)
        model = HDMRKernelSVR(distributions=NORMALS).fit(X, function(X))
        low, high = model.propagate(2**14, confidence_level=0.95, random_state=0).quantile_interval(
            level
        )
        hits += low <= truth <= high
    assert hits >= 5


@pytest.mark.parametrize("link", ["identity", "log"])
def test_a_stochastic_simulator_has_its_noise_counted(link, rng):
    X = sample_inputs([(9, 10)], 400, random_state=0)
    model = HDMRKernelSVR(distributions=[(9, 10)], link=link).fit(X, rng.normal(X[:, 0], 0.4))
    found = model.propagate(noise=True, confidence_level=0.99, random_state=0)
    assert found.mean == pytest.approx(model.mean_, abs=0.005)
    assert found.std_interval[0] < (1 / 12 + 0.16) ** 0.5 < found.std_interval[1] < 0.6
    assert "with noise" in repr(found)
