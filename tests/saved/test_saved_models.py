import pickle
from pathlib import Path

import joblib
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_hdmr import HierarchicalSVR, _runtime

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


def test_a_format_1_model_says_why_it_has_no_uncertainty():
    record = joblib.load(Path(__file__).parent / "format_1" / "hdmr_table.joblib")
    with pytest.raises(ValueError, match="Fit it again"):
        record["model"].predict(pd.DataFrame(record["probe"]), return_std=True)


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_runtime, "FORMAT_VERSION", 999)
        data = pickle.dumps(HierarchicalSVR())
    with pytest.raises(ValueError, match=r"format 999.*Upgrade"):
        pickle.loads(data)
