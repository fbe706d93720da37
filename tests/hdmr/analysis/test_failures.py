import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, sample_inputs

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:No run has failed")
NORMAL, SLOPES = stats.norm(), np.array([0.8, -0.6, 0.0])


def fitted(inputs, function, n_runs, **options):
    X = sample_inputs(inputs, n_runs, random_state=0)
    return HDMRKernelSVR(distributions=inputs, **options).fit(X, function(X))


def aimed(inputs, function, n_first, n_rounds, **threshold):
    X, model = sample_inputs(inputs, n_first, random_state=0), HDMRKernelSVR(distributions=inputs)
    for seed in range(n_rounds):
        X = np.r_[X, model.fit(X, function(X)).suggest(5, seed, **threshold)]
    return model.fit(X, function(X)), X


@pytest.fixture(scope="module")
def plane():
    return fitted([NORMAL] * 3, lambda X: X @ SLOPES, 30)


@settings(max_examples=8)
@given(st.floats(0.5, 6), st.booleans())
def test_a_plane_has_the_analytic_probability_point_and_importance(plane, beta, is_above):
    sign, name = (1, "above") if is_above else (-1, "below")
    found = plane.failure_probability(**{name: sign * beta}, random_state=0)
    assert found.sampling_error < 0.02 * found.probability
    assert abs(found.probability - NORMAL.sf(beta)) < 4 * found.sampling_error
    assert_allclose(found.reliability_index, beta, atol=0.02)
    assert_allclose(found.design_point[0], sign * beta * SLOPES, atol=0.02)
    assert_allclose(found.importance, SLOPES**2, atol=0.05)


def test_the_sampling_error_is_the_scatter_between_seeds(plane):
    results = [plane.failure_probability(above=4.75, random_state=seed) for seed in range(12)]
    scores = [(own.probability - NORMAL.sf(4.75)) / own.sampling_error for own in results]
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 1.8


def test_likely_certain_and_impossible_failures(plane):
    assert_allclose(plane.failure_probability(above=-1).probability, NORMAL.cdf(1), atol=0.01)
    assert_allclose(plane.failure_probability(above=-1).design_point, 0, atol=1e-3)
    assert plane.failure_probability(above=-100).probability == 1
    never = plane.failure_probability(above=100, confidence_level=0.9)
    assert (never.probability, never.design_point, never.reliability_index) == (0, None, np.inf)
    assert "Probability of y above 100: 0" in str(never)


def test_other_distributions_and_a_correlation_need_no_new_fit(plane):
    correlation = [[1, -0.5, 0], [-0.5, 1, 0], [0, 0, 1]]
    shifted = {0: stats.norm(0.25, 1)}
    found = plane.failure_probability(
        above=5, distributions=shifted, correlation=correlation, random_state=0
    )
    assert_allclose(found.probability, NORMAL.sf(4.8 / 1.48**0.5), rtol=0.05)


def test_a_failure_of_any_output_counts():
    def outputs(X):
        return pd.DataFrame({"up": X[:, 0], "down": -1e6 * X[:, 0], "other": X[:, 1]})

    model = fitted([NORMAL] * 2, outputs, 20)
    for above, chance in [
        ([4.5, 4.5e6, 4.5], 3 * NORMAL.sf(4.5)),
        ([4.5, np.inf, 4.4], NORMAL.sf(4.5) + NORMAL.sf(4.4)),
        ({"down": 4e6}, NORMAL.sf(4)),
    ]:
        found = model.failure_probability(above=above, random_state=0)
        assert_allclose(found.probability, chance, rtol=0.05)
    with pytest.raises(ValueError, match=r"above refers to \['Up'\]"):
        model.failure_probability(above=pd.Series({"Up": 1}))
    assert found.event == "down above 4e+06"


def test_frames_levels_the_log_link_and_a_saved_model():
    inputs = {"load": stats.lognorm(0.3), "steel": {"soft": 0.1, "hard": 0.9}, "idle": (0, 1)}
    model = fitted(
        inputs, lambda X: X["load"] * np.where(X["steel"] == "soft", 2, 1), 40, link="log"
    )
    found = model.failure_probability(above=6, confidence_level=0.95, random_state=0)
    chance = 0.1 * inputs["load"].sf(3) + 0.9 * inputs["load"].sf(6)
    assert_allclose(found.probability, chance, rtol=0.05)
    assert chance / 1.5 < found.interval[0] < chance < found.interval[1] < 1.5 * chance
    assert found.design_point["steel"].item() == "soft"
    assert_allclose(found.design_point["load"], 3, rtol=0.01)
    assert found.to_frame()["importance"]["idle"] < 0.01
    assert "95% interval" in str(found)
    again = pickle.loads(pickle.dumps(model)).failure_probability(above=6, random_state=0)
    assert again.probability == found.probability
    assert model.failure_probability(below=-1).probability == 0
    assert list(model.suggest(3, 0, above=6)) == list(inputs)


def test_noise_is_not_interpolated(rng):
    model = fitted([NORMAL] * 3, lambda X: rng.normal(X @ SLOPES, 0.5), 150)
    Z = rng.normal(size=(400_000, 3))
    found = model.failure_probability(above=2, random_state=0)
    assert_allclose(found.probability, np.mean(model.predict(Z) > 2), rtol=0.1)


def test_rows_stand_for_undeclared_inputs_and_a_rarer_failure_warns(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 200)
    model = HDMRKernelSVR().fit(X, y := X[:, 0] - X[:, 1])
    found = model.failure_probability(above=0.5, random_state=0)
    assert_allclose(found.probability, np.mean(y > 0.5), atol=0.01)
    with pytest.warns(UserWarning, match=r"\['x0', 'x1'\] have no declared distribution"):
        model.failure_probability(above=3)
    with pytest.warns(UserWarning, match="aimed runs would become part of it"):
        model.suggest(1, above=3)


def test_an_extrapolation_warns(plane):
    with pytest.warns(UserWarning, match="No run has failed"):
        plane.failure_probability(above=5)


@pytest.mark.parametrize(
    ("function", "chance"),
    [
        (lambda X: 4 - np.abs(X).max(axis=1), 4 * NORMAL.sf(4)),
        (lambda X: 4.75 - X[:, 0] + np.sin(X[:, 1]), None),
    ],
    ids=["four regions", "a wavy limit"],
)
def test_aimed_runs_find_a_rare_failure(function, chance):
    chance = chance or NORMAL.expect(lambda x: NORMAL.sf(4.75 + np.sin(x)))
    model, X = aimed([NORMAL] * 2, function, 15, 6, below=0)
    found = model.failure_probability(below=0, confidence_level=0.95, random_state=0)
    assert 0.5 < found.probability / chance < 2
    assert found.interval[0] < chance < found.interval[1]
    assert len(np.unique(X, axis=0)) == len(X)


def test_aimed_candidates_lie_on_the_side_that_fails(rng):
    model = fitted([NORMAL] * 2, lambda X: X[:, 0] + np.sin(2 * X[:, 1]) / 4, 12)
    candidates = rng.uniform(-4, 4, (500, 2))
    chosen = model.suggest(3, 0, above=3, candidates=candidates)
    assert np.isin(chosen, candidates).all()
    assert model.suggest(1, 0, below=-3, candidates=candidates)[0, 0] < 0 < chosen[0, 0]
    assert_array_equal(chosen, model.suggest(3, 0, above=3, candidates=candidates))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of above and below"),
        ({"above": 1, "below": 0}, "exactly one of above and below"),
        ({"above": [1, 2]}, "one for each of the 1 targets"),
        ({"below": np.nan}, "below must be finite"),
        ({"above": np.inf}, "above must be finite"),
        ({"above": "high"}, "above must hold numbers"),
        ({"above": {"z": 1}}, r"above refers to \['z'\]"),
        ({"above": 1, "confidence_level": 95}, "confidence_level"),
    ],
)
def test_bad_thresholds_are_named(plane, options, message):
    with pytest.raises(ValueError, match=message):
        plane.failure_probability(**options)


def test_a_floor_is_no_failure_and_one_that_no_run_has_left_warns():
    model = fitted([NORMAL] * 2, lambda X: np.maximum(X.sum(axis=1) - 1.5, 0), 60)
    found = model.failure_probability(above=0, confidence_level=0.95, random_state=0)
    chance = NORMAL.sf(1.5 / 2**0.5)
    assert found.interval[0] < chance < found.interval[1]
    assert_allclose(found.probability, chance, rtol=0.3)
    with pytest.warns(UserWarning, match="No run has failed"):
        fitted([NORMAL] * 2, lambda X: 0 * X[:, 0], 10).failure_probability(above=0)
