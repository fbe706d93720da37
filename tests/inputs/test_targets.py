import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from sklearn_hdmr import DMDScaleSelector, FFTScaleSelector, HDMRKernelSVR, HierarchicalSVR

each_regressor = pytest.mark.parametrize("make", [HDMRKernelSVR, HierarchicalSVR])
X = np.linspace(0, 1, 60)[:, None]
Y = np.sin(7 * X[:, 0]) + np.random.default_rng(0).normal(0, 0.05, 60)
GAPS = np.arange(60) % 7 == 0


def masked(values, fill=-9999):
    gaps = GAPS.reshape(-1, *[1] * (values.ndim - 1))
    return np.ma.array(np.where(gaps, fill, values), mask=np.broadcast_to(gaps, values.shape))


@each_regressor
@pytest.mark.parametrize(
    ("y", "weights"),
    [
        (masked(Y), None),
        (masked(Y, np.nan), np.ones(60)),
        (masked(Y).data, masked(np.ones(60))),
        (masked(Y, np.nan).data, 1.0 * ~GAPS),
    ],
)
def test_masked_and_weightless_rows_are_left_out(make, y, weights):
    before = repr((np.asarray(y), weights))
    expected = make().fit(X[~GAPS], Y[~GAPS]).predict(X)
    model = make().fit(X, y, weights)
    assert_array_equal(model.predict(X), expected)
    assert model.score(X, y, weights) == pytest.approx(r2_score(Y[~GAPS], expected[~GAPS]))
    assert_array_equal(make().fit(masked(X), y, weights).predict(X), expected)
    assert repr((np.asarray(y), weights)) == before


@pytest.mark.parametrize("make", [FFTScaleSelector, DMDScaleSelector])
def test_selectors_leave_out_masked_rows(make):
    expected = make().fit(X[~GAPS], Y[~GAPS]).transform(X)
    assert_array_equal(make().fit(X, masked(Y)).transform(X), expected)


@each_regressor
def test_a_target_that_is_all_masked_is_refused(make):
    with pytest.raises(ValueError, match="its row is masked"):
        make().fit(X, np.ma.array(Y, mask=True))


@pytest.mark.parametrize("dtype", ["m8[ms]", "M8[ns]"])
@pytest.mark.parametrize("container", [np.array, pd.Series, pl.Series])
def test_nat_is_refused_in_a_table_and_is_a_gap_in_a_signal(dtype, container):
    times = np.arange(60).astype(dtype)
    times[[4, 9]] = "NaT"
    with pytest.raises(ValueError, match=r"NaT.* in 2 of 60 rows, first in row 4"):
        HDMRKernelSVR().fit(X, container(times))
    step = np.ones(1, dtype).astype(dtype.replace("M", "m")) / np.timedelta64(1, "s")
    filled = HierarchicalSVR().fit(X, container(times)).predict(X[[4, 9]])
    assert_allclose(filled / step, [4, 9], atol=1e-2)


@pytest.mark.filterwarnings("error")
def test_a_series_with_gaps_is_fitted_on_its_index():
    days = pd.date_range("2024-01-01", periods=60, name="day")
    series = pd.Series(np.where(GAPS, np.nan, Y), days)
    model = HierarchicalSVR().fit(series.index, series)
    expected = HierarchicalSVR().fit(days.to_frame()[~GAPS], Y[~GAPS]).predict(days.to_frame())
    assert_array_equal(model.predict(days.rename(None)), expected)
    assert model.score(days, series) == pytest.approx(r2_score(Y[~GAPS], expected[~GAPS]))


@pytest.mark.parametrize(
    ("cells", "fill", "missing"),
    [
        (X, 1e20, np.nan),
        (np.arange(60)[:, None], -1, np.nan),
        (np.arange(60)[:, None].astype("M8[D]"), np.datetime64(0, "D"), np.datetime64("NaT", "D")),
        (np.where(Y > 0, "up", "down")[:, None], "N/A", ""),
    ],
)
def test_masked_cells_are_missing_values(cells, fill, missing):
    plain = np.where(GAPS[:, None], missing, cells)
    model = HDMRKernelSVR().fit(plain, Y)
    assert_array_equal(model.predict(masked(cells, fill)), model.predict(plain))
    refitted = HDMRKernelSVR().fit(masked(cells, fill), Y)
    assert_array_equal(refitted.predict(plain), model.predict(plain))


def test_a_signal_refuses_masked_cells_in_rows_that_count():
    with pytest.raises(ValueError, match="'x0' contains NaN or missing values in 9 of 60 rows"):
        HierarchicalSVR().fit(masked(X), Y)


@each_regressor
@pytest.mark.parametrize("unit", ["ms", "ns"])
@pytest.mark.parametrize("container", [np.array, pd.Series, pd.DataFrame, pl.Series])
def test_durations_are_predicted_in_seconds(make, unit, container):
    durations = (1000 + 500 * np.arange(60)).astype("m8[ms]").astype(f"m8[{unit}]")
    predicted = make().fit(X, container(durations)).predict(X)
    assert predicted.ravel() == pytest.approx(1 + np.arange(60) / 2, abs=0.01)


@each_regressor
@pytest.mark.parametrize("container", [list, np.array, pd.Series, lambda y: pd.DataFrame({"t": y})])
def test_text_in_y_is_refused_with_its_row(make, container):
    with pytest.raises(ValueError, match=r"y holds the text 'failed', first in row 7.*mask"):
        make().fit(X, container([*Y[:7], "failed", *Y[8:]]))


def test_masked_text_in_y_is_left_out():
    y = np.ma.array([*Y[:7], "failed", *Y[8:]], object, mask=np.arange(60) == 7)
    assert 7 not in HDMRKernelSVR().fit(X, y).support_
