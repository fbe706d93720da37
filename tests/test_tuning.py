import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn_genetic import GASearchCV
from sklearn_genetic.space import Continuous

from sklearn_hdmr import FFTScaleSelector, HDMRKernelSVR, HierarchicalSVR
from sklearn_hdmr.tuning import genetic_search, search_space

FOLDS = KFold(2, shuffle=True, random_state=0)
SMALL = {"population_size": 4, "generations": 2, "cv": FOLDS}


@pytest.mark.parametrize(
    ("estimator", "data", "warm_start"),
    [
        (HDMRKernelSVR(), "table", False),
        (make_pipeline(StandardScaler(), HDMRKernelSVR()), "table", True),
        (HierarchicalSVR(), "wave", True),
        (make_pipeline(StandardScaler(), HierarchicalSVR("dmd")), "wave", False),
        (make_pipeline(FFTScaleSelector(), HierarchicalSVR("precomputed")), "wave", True),
        (make_pipeline(FFTScaleSelector(), HierarchicalSVR("precomputed")), "wave", False),
    ],
)
def test_the_space_works_with_the_estimator_as_given(request, estimator, data, warm_start):
    X, y = request.getfixturevalue(data)
    space = search_space(estimator, X, y, warm_start=warm_start)
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    search = GASearchCV(
        clone(estimator), param_grid=space, verbose=False, error_score="raise", **SMALL
    )
    assert search.fit(X, y).score(X, y) > 0.9
    rebuilt = clone(estimator).set_params(**search.best_params_).fit(X, y)
    assert_array_equal(rebuilt.predict(X), search.predict(X))


@pytest.mark.parametrize("warm_start", [True, False])
def test_the_space_covers_every_input_whatever_its_name(table, rng, warm_start):
    X = pd.DataFrame(table[0], columns=["flow rate", "a__b", "a"])
    X["idle"], X["kind"] = rng.random(60), rng.choice(["p", "q"], 60)
    X.loc[::10, "a"] = np.nan
    space = search_space(HDMRKernelSVR(), X, table[1], warm_start=warm_start)
    for name in X:
        assert any(key.startswith(f"kernel__{name}__shared") for key in space)
    max_order = HDMRKernelSVR().fit(X, table[1]).kernel_.max_order if warm_start else 4
    orders = [f"kernel__order_weight_{order}" for order in range(2, max_order + 1)]
    assert {"C", "epsilon", "kernel__order_weight_2", *orders} <= set(space)
    search = genetic_search(
        HDMRKernelSVR(), X, table[1], random_state=0, warm_start=warm_start, **SMALL
    )
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()


@pytest.mark.parametrize(("warm_start", "n_tunings"), [(True, 1), (False, 0)])
def test_candidates_do_not_tune_themselves(table, stages, warm_start, n_tunings):
    genetic_search(HDMRKernelSVR(), *table, random_state=0, warm_start=warm_start, **SMALL)
    assert stages.count("columns") == n_tunings


def test_a_cold_search_ends_with_the_epsilon_insensitive_loss(table, gram):
    X, y = table
    model = HDMRKernelSVR(distributions=[(0, 1)] * 3)
    search = genetic_search(model, X, y, random_state=0, warm_start=False, **SMALL)
    best = search.best_estimator_
    assert best.kernel_.noise is None
    matrix = gram(best, X, X)
    libsvm = SVR(kernel="precomputed", C=best.C_, epsilon=best.epsilon_, tol=1e-9).fit(matrix, y)
    assert_allclose(best.predict(X), libsvm.predict(matrix), atol=1e-3 * y.std())


def test_a_warm_search_starts_at_the_likelihood_optimum(table):
    model = HDMRKernelSVR().fit(*table)
    start = HDMRKernelSVR(model.kernel_, C=model.C_, epsilon=model.epsilon_)
    expected = cross_val_score(start, *table, cv=FOLDS, scoring="neg_mean_absolute_error").mean()
    search = genetic_search(
        HDMRKernelSVR(), *table, random_state=0, scoring="neg_mean_absolute_error", **SMALL
    )
    assert_allclose(search.cv_results_["mean_test_score"][0], expected, rtol=1e-3)


def test_a_search_improves_on_a_poor_start(table, rng):
    X, y = table
    poor = HDMRKernelSVR(epsilon=0.3 * y.std())
    search = genetic_search(poor, X, y, random_state=0, population_size=8, generations=3, cv=FOLDS)
    new = rng.random((500, 3))
    truth = np.sin(3 * new[:, 0]) + 2 * new[:, 0] * new[:, 1] + 0.3 * new[:, 2]
    # On exact data the error follows the width of the tube, which the search may cut tenfold.
    assert np.std(search.predict(new) - truth) < 0.5 * np.std(poor.fit(X, y).predict(new) - truth)


def test_a_search_is_reproducible_and_touches_nothing(table):
    estimator = HDMRKernelSVR()
    states = random.getstate(), repr(np.random.get_state())  # noqa: NPY002
    search_space(estimator, *table)
    first, again, other = (
        genetic_search(
            estimator, *table, random_state=seed, warm_start=False, population_size=4, generations=1
        ).predict(table[0])
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert states == (random.getstate(), repr(np.random.get_state()))  # noqa: NPY002
    assert vars(estimator) == vars(HDMRKernelSVR())


def test_other_estimators_are_refused(table):
    with pytest.raises(TypeError, match="got Ridge"):
        search_space(make_pipeline(Ridge()), *table)


@pytest.mark.parametrize("folds", [{}, {"cv": 3}])
def test_a_search_takes_groups_and_a_grid_that_leaves_out_the_start(wave, folds):
    (X, y), grid = wave, {"scales__decay": Continuous(3.0, 4.0)}
    groups, options = np.arange(len(y)) % 7, {"population_size": 2, "generations": 1, **folds}
    search = genetic_search(
        HierarchicalSVR(), X, y, groups=groups, param_grid=grid, random_state=0, **options
    )
    assert 3 <= search.best_estimator_.scales.decay <= 4
    assert search.best_estimator_.epsilon == "auto"
    for train, test in search.cv.split(X, y, groups):
        assert not set(groups[train]) & set(groups[test])
