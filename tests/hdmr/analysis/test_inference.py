import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, sample_inputs
from sklearn_hdmr.inspection import InferredInputsDisplay

LOADINGS = np.array([[1.0, 1.0, 0.0], [1.0, -1.0, 2.0]])


def fitted(inputs, function, n_runs, seed=0, **options):
    X = sample_inputs(inputs, n_runs, random_state=seed)
    return HDMRKernelSVR(distributions=inputs, **options).fit(X, function(X))


@pytest.fixture(scope="module")
def linear():
    return fitted(
        [stats.norm()] * 3, lambda X: pd.DataFrame(X @ LOADINGS.T, columns=["u", "v"]), 25
    )


@pytest.mark.parametrize(
    ("observed", "noise"),
    [
        ([1.0, -2.0], 0.3),
        ([1.0, np.nan], 0.01),
        ([[1.0, -2.0], [1.2, np.nan], [0.7, -2.1]], [0.5, 0.1]),
    ],
)
def test_a_linear_model_has_the_conjugate_posterior(linear, observed, noise):
    rows, columns = np.nonzero(~np.isnan(values := np.atleast_2d(observed)))
    errors = np.broadcast_to(noise, 2)[columns]
    design = LOADINGS[columns] / errors[:, None]
    covariance = np.linalg.inv(np.eye(3) + design.T @ design)
    mean = covariance @ design.T @ (values[rows, columns] / errors)
    found = linear.infer_inputs(observed, noise, random_state=0)
    white = (found.samples - mean) @ np.linalg.inv(np.linalg.cholesky(covariance)).T
    assert_allclose(white.mean(axis=0), 0, atol=0.1)
    assert_allclose(np.cov(white.T), np.eye(3), atol=0.12)
    assert found.is_explained
    assert_allclose(found.to_frame()["mean"], found.samples.mean(axis=0))


def test_targets_are_matched_by_name_and_a_saved_model_agrees(linear):
    expected = linear.infer_inputs([1.0, -2.0], [0.1, 0.2], n_samples=50, random_state=0).samples
    loaded, noise = pickle.loads(pickle.dumps(linear)), {"v": 0.2, "u": 0.1}
    for observed in pd.DataFrame({"v": [-2.0], "u": [1.0]}), pd.Series({"v": -2.0, "u": 1.0}):
        found = loaded.infer_inputs(observed, noise, n_samples=50, random_state=0)
        assert_allclose(found.samples, expected, atol=1e-6)


def test_two_narrow_modes_keep_their_shares():
    prior = stats.norm(0.3, 1)
    model = fitted([prior, stats.norm()], lambda X: X[:, 0] ** 2, 20)
    x, idle = model.infer_inputs(1.0, 0.01, random_state=0).samples.T
    assert_allclose(np.mean(x > 0), prior.pdf(1) / prior.pdf([1, -1]).sum(), atol=0.05)
    assert_allclose([np.abs(x).mean(), np.abs(x).std()], [1, 0.005], atol=1e-3)
    assert_allclose([idle.mean(), idle.std()], [0, 1], atol=0.1)


def test_known_inputs_levels_the_log_link_and_the_display():
    def amount(X):
        return np.exp(-X["rate"] * X["time"] + (X["$kind$"] == "rich"))

    inputs = {"rate": (0.5, 2), "time": (0, 2), "$kind$": {"poor": 0.7, "rich": 0.3}}
    model = fitted(inputs, amount, 40, link="log")
    tests = pd.DataFrame({"rate": 1.3, "time": [0.2, 1.0, 1.0, 1.8], "$kind$": "rich"})
    found = model.infer_inputs(amount(tests), 0.02, known=tests[["time"]], random_state=0)
    assert list(found.samples) == ["rate", "$kind$"]
    assert set(found.samples["$kind$"]) == {"rich"}
    spread = 0.02 / np.linalg.norm(amount(tests) * tests["time"])
    assert_allclose(found.samples["rate"].agg(["mean", "std"]), [1.3, spread], atol=0.1 * spread)
    assert "$kind$: rich 100%" in str(found)

    rate, kind = InferredInputsDisplay(found).plot().axes_
    assert_allclose([bar.get_height() for bar in kind.patches], [0.7, 0.3, 0, 1], atol=0.03)
    assert (rate.get_xlabel(), kind.get_xlabel()) == ("rate", r"\$kind\$")
    known = {"time": 1.0, "$kind$": "poor"}
    assert len(InferredInputsDisplay.from_estimator(model, 0.3, 0.02, known=known).axes_) == 1
    plt.close("all")


def test_a_poor_model_widens_the_posterior_however_often_a_test_is_repeated(rng):
    def function(X):
        return X[:, 0] + 0.1 * np.sin(40 * X[:, 0] * X[:, 1])

    model, held = fitted([(0, 1)] * 2, function, 40), []
    for x in rng.random((30, 2)):
        observed = rng.normal(function(x[None]), 0.01, 50)
        found = model.infer_inputs(observed, 0.01, known={1: x[1]}, random_state=0)
        held.append(np.mean(found.samples < x[0]))
        assert found.samples.std() < 0.15
    assert np.mean(np.abs(np.array(held) - 0.5) < 0.45) > 0.9 - 2 * np.sqrt(0.09 / 30)


@pytest.mark.parametrize("observed", [[[0, 0], [1, 0]], [40, 0]], ids=["at odds", "far out"])
def test_measurements_that_nothing_explains_are_reported(linear, observed):
    with pytest.warns(UserWarning, match="No likely inputs explain the measurements"):
        found = linear.infer_inputs(observed, 0.05, random_state=0)
    assert not found.is_explained
    assert "NOT EXPLAINED" in str(found)


@pytest.mark.parametrize(
    ("observed", "noise", "known", "message"),
    [
        ([1, 2, 3], 1, None, "each of the 2 targets"),
        ([np.nan, np.nan], 1, None, "some finite values"),
        ({"u": 1, "w": 2}, 1, None, r"observed refers to \['w'\]"),
        ([1, 2], 0, None, "noise must be positive"),
        ([1, 2], [1, -1], None, "noise must be positive"),
        ([1, 2], [1, 1, 1], None, "noise must be one number"),
        ([1, 2], 1, {0: [1, 2]}, "known has 2 values of 'x0', but observed has 1"),
        ([1, 2], 1, {"z": 1}, "known refers to 'z'"),
        ([1, 2], 1, {0: np.nan}, "known has a value of 'x0' that is missing"),
        ([1, 2], 1, [0.5], "known must be a data frame, or a dict"),
        ([1, 2], 1, dict.fromkeys(range(3), 0), "none is left to infer"),
    ],
)
def test_bad_measurements_are_named(linear, observed, noise, known, message):
    with pytest.raises(ValueError, match=message):
        linear.infer_inputs(observed, noise, known=known)


@pytest.mark.parametrize("mixing", [0, 2])
def test_the_rows_give_a_prior_that_is_smooth_between_them(mixing, rng):
    X = rng.normal(size=(60, 2)) @ [[1, mixing], [0, 1]]
    model = HDMRKernelSVR().fit(X, X @ [[1, 1], [1, -1]])
    found = model.infer_inputs([0.5, 0.1], 0.005, random_state=0)
    assert_allclose(found.samples.mean(axis=0), [0.3, 0.2], atol=0.002)
    assert_allclose(found.samples.std(axis=0), 0.005 / 2**0.5, rtol=0.2)
    assert_allclose(
        np.corrcoef(found.prior_samples.T)[0, 1], mixing / np.hypot(mixing, 1), atol=0.1
    )


def test_a_known_value_far_from_the_runs_warns(linear):
    with pytest.warns(UserWarning, match="known has a value of 'x2' far outside"):
        linear.infer_inputs([1, np.nan], 1, known={2: 100})
