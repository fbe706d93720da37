import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingRegressor
from sklearn.inspection import PartialDependenceDisplay
from sklearn.linear_model import RidgeCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_hdmr import FFTScaleSelector, HDMRKernelSVR, HierarchicalSVR
from sklearn_hdmr.kernels import HDMRKernel

FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.fixture(params=[(HDMRKernelSVR, "table"), (HierarchicalSVR, "wave")])
def case(request):
    make, data = request.param
    return make(), *request.getfixturevalue(data)


def test_column_transformer_keeps_names_for_distributions_and_indices(table):
    frame = pd.DataFrame(np.exp(table[0]), columns=["a", "b", "c"])
    log = FunctionTransformer(np.log, feature_names_out="one-to-one")
    columns = make_column_transformer((log, ["b", "a"]), verbose_feature_names_out=False)
    model = HDMRKernelSVR(distributions={"a": (0, 1)})
    pipeline = make_pipeline(columns.set_output(transform="pandas"), model).fit(frame, table[1])
    assert pipeline.score(frame, table[1]) > 0.95
    assert model.sobol_indices().feature_names == ["b", "a"]


def test_a_selector_inside_a_column_transformer(wave):
    frame = pd.DataFrame({"note": "x", "time": wave[0][:, 0]})
    columns = make_column_transformer((FFTScaleSelector(), ["time"]))
    pipeline = make_pipeline(columns, HierarchicalSVR("precomputed")).fit(frame, wave[1])
    assert_array_equal(pipeline.predict(frame), HierarchicalSVR().fit(*wave).predict(wave[0]))


def test_nested_cross_validation_in_parallel_equals_serial(table, wave):
    for model, grid, data in [
        (HDMRKernelSVR(HDMRKernel()), {"kernel__x0__length_scale": [0.05, 2.0]}, table),
        (HierarchicalSVR(FFTScaleSelector()), {"scales__decay": [2, 3]}, wave),
    ]:
        search = GridSearchCV(model, grid, cv=FOLDS, error_score="raise")
        serial, parallel = (cross_val_score(search, *data, cv=FOLDS, n_jobs=n) for n in (1, 2))
        assert serial.min() > 0.98
        assert_allclose(parallel, serial, rtol=1e-7)


def test_transformed_target(case):
    model, X, y = case
    wrapped = TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp).fit(X, np.exp(y))
    assert_allclose(np.log(wrapped.predict(X)), model.fit(X, y).predict(X), atol=1e-3)


def test_multi_output(case):
    model, X, y = case
    both = MultiOutputRegressor(model).fit(X, np.c_[y, y**2]).predict(X)
    assert_array_equal(both[:, 1], model.fit(X, y**2).predict(X))


def test_stacking(table):
    X, y = table
    layers = [("hdmr", HDMRKernelSVR()), ("layers", HierarchicalSVR()), ("ridge", RidgeCV())]
    assert StackingRegressor(layers, cv=FOLDS).fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.99


def test_sample_weight_is_routed(case):
    model, X, y = case
    weights = (np.arange(len(y)) % 3 > 0).astype(float)
    corrupted = np.where(weights, y, 1 - y)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(
            StandardScaler().set_fit_request(sample_weight=False),
            clone(model).set_fit_request(sample_weight=True),
        )
        scoring = get_scorer("r2").set_score_request(sample_weight=True)
        params = {"sample_weight": weights}
        scores = cross_validate(pipeline, X, corrupted, cv=FOLDS, scoring=scoring, params=params)
    assert scores["test_score"].min() > 0.95


def test_partial_dependence_is_the_main_effect(rng):
    levels = np.linspace(0, 1, 7)
    frame = pd.DataFrame([(a, b) for a in levels for b in "pqr"], columns=["x", "kind"])
    y = frame["x"] ** 2 * (1 + (frame["kind"] == "q")) + rng.normal(0, 0.01, len(frame))
    model = HDMRKernelSVR().fit(frame, y)
    display = PartialDependenceDisplay.from_estimator(
        model, frame, ["x", "kind"], categorical_features=["kind"]
    )
    expected = model.mean_ + model.predict_component(frame[::3], "x")
    assert_allclose(display.pd_results[0]["average"][0], expected, atol=1e-7)
