import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_hdmr import HDMRKernelSVR


def simulator(X):
    """Fine runs, at the level 1, show detail that coarse ones smooth away."""
    return np.sin(4 * X[:, 0]) + X[:, 1] + X[:, 2] * (0.5 + 0.3 * np.sin(60 * X[:, 0] * X[:, 1]))


def runs(n_coarse, n_fine, rng):
    return np.c_[rng.random((n_coarse + n_fine, 2)), np.repeat([0, 1], [n_coarse, n_fine])]


@pytest.mark.parametrize("when", ["in fit", "with zeros", "later"])
def test_q2_and_intervals_describe_the_level_that_is_fixed(when, rng):
    X, Z, fine = runs(120, 24, rng), runs(0, 4000, rng), {2: {1: 1.0}}
    fixed = {"in fit": fine, "with zeros": {2: {0: 0.0, 1: 1.0}}, "later": {}}[when]
    model = HDMRKernelSVR(distributions={0: (0, 1), 1: (0, 1)} | fixed).fit(X, simulator(X))
    model, options = pickle.loads(pickle.dumps(model)), {"distributions": None if fixed else fine}
    found = model.propagate(confidence_level=0.95, random_state=0, **options)
    assert 0.5 < (1 - found.q2) / (1 - model.score(Z, simulator(Z))) < 3
    assert model.sobol_indices(0.95, **options).q2 == found.q2
    assert found.mean_interval[0] < simulator(Z).mean() < found.mean_interval[1]
    if fixed:
        mean, std = model.predict(Z, return_std=True)
        assert np.mean(np.abs(mean - simulator(Z)) < 1.96 * std) > 0.85
        assert_allclose(model.mean_, mean.mean(), atol=0.04)
        assert model.score(X[:120], simulator(X[:120])) > 0.95
        assert len(model.held_out_predictions()[0]) == 24
        assert (model.suggest(4, 0)[:, 2] == 1).all()
        assert (model.suggest(2, 0, goal="min")[:, 2] == 1).all()
        assert_allclose(model.suggest(1, 0, candidates=np.r_[X, Z[:1]]), Z[:1])


def test_a_few_fine_runs_count_in_a_large_table(rng):
    X = runs(1700, 40, rng)
    y = np.sin(4 * X[:, 0]) + X[:, 1] * X[:, 2]
    model = HDMRKernelSVR(distributions={0: (0, 1), 1: (0, 1), 2: {1: 1}}).fit(X, y)
    assert_allclose(model.mean_, (1 - np.cos(4)) / 4 + 0.5, atol=1e-3)
    assert model.largest_components().keys() == {("x0",), ("x1",)}


def test_a_level_that_no_row_has_is_named(rng):
    with pytest.raises(ValueError, match="'x2' fixes it at 2, but its rows have the levels"):
        HDMRKernelSVR(distributions={2: {2: 1.0}}).fit(X := runs(5, 5, rng), simulator(X))
