import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import distance

from sklearn_hdmr import HDMRKernelSVR, sample_inputs


def searched(inputs, function, n_first, n_rounds, goal, **options):
    X = sample_inputs(inputs, n_first, random_state=0)
    for seed in range(n_rounds):
        model = HDMRKernelSVR(distributions=inputs, **options).fit(X, function(X))
        X = pd.concat([X, model.suggest(5, seed, goal=goal)], ignore_index=True)
    assert not X.duplicated().any()
    return X


def test_a_narrow_well_is_found():
    def well(X):
        return -1 / (0.05 + np.hypot(X["a"] - 0.3, X["b"] + X["a"] - 1) ** 2)

    X = searched({"a": (0, 1), "b": (0, 1)}, well, 10, 6, "min")
    assert_allclose(X.loc[well(X).idxmin()], [0.3, 0.7], atol=0.01)


def test_a_maximum_on_a_bound_and_a_level_is_found_under_the_log_link():
    def gain(X):
        return np.exp(X["a"] - (X["b"] - 2) ** 2 + (X["kind"] == "q"))

    inputs = {"a": (0, 1), "b": (1, 4), "kind": {"p": 0.5, "q": 0.25, "r": 0.25}}
    X = searched(inputs, gain, 15, 2, "max", link="log")
    assert X["a"].between(0, 1).all()
    assert gain(X).max() > 0.999 * np.exp(2)


def test_candidates_and_constraints_are_kept(rng):
    X, candidates = rng.dirichlet([2, 2, 2], 40), rng.dirichlet([1, 1, 1], 100)
    model = HDMRKernelSVR().fit(X, (X[:, 0] - 0.4) ** 2 + (X[:, 1] - 0.3) ** 2)
    runs = model.suggest(4, 0, goal="min")
    assert_allclose(runs.sum(axis=1), 1)
    assert_allclose(runs[0], [0.4, 0.3, 0.3], atol=0.02)
    chosen = model.suggest(2, 0, goal="max", candidates=candidates)
    assert_allclose(chosen[0], candidates[model.predict(candidates).argmax()])


def test_a_bad_goal_is_named(table):
    model = HDMRKernelSVR().fit(table[0], np.c_[table[1], -table[1]])
    for options, message in [
        ({"goal": "least"}, 'goal must be "min", "max" or None'),
        ({"goal": "min"}, "goal needs one target, but y has 2"),
        ({"goal": "min", "above": 1}, "a threshold or a goal, not both"),
        ({"above": 1, "below": 0}, "exactly one of above and below"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.suggest(2, **options)


def test_runs_at_a_corner_do_not_crowd():
    X = searched({"a": (0, 1), "b": (0, 1)}, lambda X: X["a"] + 2 * X["b"], 10, 3, "min")
    assert distance.pdist(X).min() > 1e-3
    assert (X["a"] + 2 * X["b"]).min() < 1e-3
