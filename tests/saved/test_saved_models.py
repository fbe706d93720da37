import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.metrics import r2_score

from sklearn_hdmr import HDMRKernelSVR, HierarchicalSVR, _runtime

FILES = sorted(Path(__file__).parent.glob("format_*/*.joblib"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")


def output(model, record):
    return getattr(model, record["method"])(pd.DataFrame(record["probe"]))


def test_the_current_format_has_a_model_of_each_class():
    current = [path for path in FILES if path.parent.name == f"format_{_runtime.FORMAT_VERSION}"]
    assert {type(joblib.load(path)["model"]).__name__ for path in current} == {
        "DMDScaleSelector",
        "FFTScaleSelector",
        "HDMRKernelSVR",
        "HierarchicalSVR",
    }


@each_file
def test_saved_models_predict_the_same(path):
    record = joblib.load(path)
    assert_allclose(output(record["model"], record), record["output"], rtol=1e-7, atol=1e-8)
    if "total_order" in record:
        assert_allclose(
            record["model"].sobol_indices().total_order, record["total_order"], atol=1e-7
        )
    if "std" in record:
        std = record["model"].predict(pd.DataFrame(record["probe"]), return_std=True)[1]
        assert_allclose(std, record["std"], rtol=1e-5)


@each_file
def test_round_trips_through_joblib_and_skops(path, tmp_path):
    record = joblib.load(path)
    expected = output(record["model"], record)
    joblib.dump(record["model"], tmp_path / "model")
    assert_array_equal(output(joblib.load(tmp_path / "model"), record), expected)

    data = skops.io.dumps(record["model"])
    loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    assert_array_equal(output(loaded, record), expected)


@pytest.mark.parametrize("name", ["hdmr_kernels", "hdmr_table"])
def test_a_format_2_model_answers_the_questions_of_a_study(name):
    model = joblib.load(Path(__file__).parent / "format_2" / f"{name}.joblib")["model"]
    indices = model.sobol_indices(0.95)
    assert r2_score(*model.held_out_predictions()) == pytest.approx(indices.q2)
    assert model.propagate(random_state=0).std ** 2 == pytest.approx(indices.variance, rel=0.01)
    assert model.predict_gradient(model.suggest(2, random_state=0)).shape == (2, 3)


def test_a_format_1_model_says_why_it_has_no_uncertainty():
    record = joblib.load(Path(__file__).parent / "format_1" / "hdmr_table.joblib")
    with pytest.raises(ValueError, match="Fit it again"):
        record["model"].predict(pd.DataFrame(record["probe"]), return_std=True)


@pytest.mark.parametrize("folder", ["format_1", "format_2"])
def test_an_older_model_has_the_newer_attributes_and_refits(folder, table):
    model = joblib.load(Path(__file__).parent / folder / "hdmr_kernels.joblib")["model"]
    assert (model.robust, model.outliers_.size, model.kernel_.noise) == (False, 0, None)
    assert model.fit(*table).score(*table) > 0.9


@pytest.mark.parametrize("folder", ["format_1", "format_2"])
@pytest.mark.parametrize("name", ["signal", "published", "points"])
def test_older_layers_have_the_newer_methods_and_refit(folder, name, wave):
    record = joblib.load(Path(__file__).parent / folder / f"hierarchical_{name}.joblib")
    model, X = record["model"], pd.DataFrame(record["probe"])
    assert (model.robust, model.outliers_.size, model.tones_.size) == (False, 0, 0)
    assert_allclose(model.predict_layers(X).sum(axis=1), record["output"], atol=1e-8)
    step = np.eye(X.shape[1])[0] * 1e-5
    slope = (model.predict(X + step) - model.predict(X - step)) / 2e-5
    assert_allclose(model.predict_gradient(X)[:, 0], slope, rtol=1e-4, atol=1e-4)
    with pytest.raises(ValueError, match="Fit it again"):
        model.predict(X, return_std=True)
    assert model.fit(*wave).score(*wave) > 0.9


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_runtime, "FORMAT_VERSION", 999)
        data = pickle.dumps(HierarchicalSVR())
    with pytest.raises(ValueError, match=r"format 999.*Upgrade"):
        pickle.loads(data)


DAYS = pd.date_range("2024-01-01", periods=30)
ZONED = DAYS.tz_localize("Europe/Berlin")


@pytest.mark.parametrize(
    ("cells", "entry"),
    [
        (["p", "q", None] * 10, {"p": 0.5, "q": 0.3, None: 0.2}),
        (["p", "q", None] * 10, {"p": 0.5, "q": 0.3, pd.NA: 0.2}),
        ([True, False] * 15, {True: 0.7, False: 0.3}),
        (list(DAYS[:2]) * 15, {DAYS[0]: 0.7, DAYS[1]: 0.3}),
        (DAYS, (DAYS[0], DAYS[-1])),
        (DAYS, DAYS[[0, -1]]),
        (ZONED, [ZONED[0], ZONED[-1]]),
        (DAYS - DAYS[0], (pd.Timedelta(0), pd.Timedelta(days=29))),
        (np.linspace(-2, 2, 30), stats.norm(0.1, 1)),
    ],
)
@pytest.mark.parametrize("by_name", [True, False])
def test_declared_distributions_survive_skops(cells, entry, by_name):
    X, y = pd.DataFrame({"own": cells, "x": np.arange(30)}), np.arange(30) % 6 + np.arange(30)
    declared = {"own": entry} if by_name else [entry, None]
    model = HDMRKernelSVR(distributions=declared).fit(X, y)
    data = skops.io.dumps(model)
    assert model.distributions is declared
    loaded = skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert clone(loaded).fit(X, y).mean_ == pytest.approx(model.mean_, abs=1e-9)


def test_level_probabilities_load_as_they_were_given():
    declared = {"a": {None: 0.5, "p": 0.5}, 1: {True: 0.7, False: 0.3}, 2: (0, 1)}
    assert (
        pickle.loads(pickle.dumps(HDMRKernelSVR(distributions=declared))).distributions == declared
    )
