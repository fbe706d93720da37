import io
from datetime import date, time, timedelta

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_hdmr import FFTScaleSelector, HDMRKernelSVR, HierarchicalSVR


@pytest.fixture(scope="module")
def csv():
    rng, n = np.random.default_rng(0), 120
    frame = pd.DataFrame(
        {
            "size": rng.random(n).round(3),
            "colour name": rng.choice(["red", "green", "blue"], n),
            "is__new": rng.random(n) < 0.5,
            "count": pd.array(rng.integers(0, 9, n), dtype="Int64"),
            "day": [date(2020, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 900, n)],
        }
    )
    frame.loc[::9, "count"] = None
    y = frame["size"] * (1 + 2 * (frame["colour name"] == "green")) + frame["is__new"]
    y += frame["count"].fillna(-6).astype(float) / 4 + [day.toordinal() / 500 for day in frame.day]
    return frame.to_csv(index=False), y.to_numpy(float) + rng.normal(0, 0.02, n)


@pytest.fixture(scope="module")
def fitted(csv):
    frame = pd.read_csv(io.StringIO(csv[0]))
    return HDMRKernelSVR().fit(frame[:100], csv[1][:100]), frame


def test_a_raw_frame_is_fitted_with_one_index_for_each_column(csv, fitted):
    model, frame = fitted
    assert model.score(frame[100:], csv[1][100:]) > 0.995
    assert model.sobol_indices().feature_names == list(frame)
    assert len(np.unique(model.predict_component(frame, "colour name"))) == 3


READERS = {
    "parsed": lambda f: pd.read_csv(f, parse_dates=["day"]),
    "nullable": lambda f: pd.read_csv(f, dtype_backend="numpy_nullable"),
    "objects": lambda f: pd.read_csv(f).astype(object),
    "categories": lambda f: pd.read_csv(
        f, dtype={"colour name": pd.CategoricalDtype(["red", "unused", "green", "blue"])}
    ),
    "polars": pl.read_csv,
    "polars_typed": lambda f: pl.read_csv(
        f, try_parse_dates=True, schema_overrides={"colour name": pl.Categorical}
    ),
}


@pytest.mark.parametrize("reader", READERS)
def test_every_way_of_reading_the_file_gives_the_same_model(csv, fitted, reader):
    model, frame = fitted
    other = READERS[reader](io.StringIO(csv[0]))
    assert_array_equal(model.predict(other), model.predict(frame))
    refitted = HDMRKernelSVR().fit(other[:100], csv[1][:100])
    assert_array_equal(refitted.predict(frame), model.predict(frame))
    assert other.equals(READERS[reader](io.StringIO(csv[0])))


@pytest.mark.parametrize("unknown", ["purple", None])
def test_an_unseen_level_is_averaged_out(fitted, unknown):
    model, frame = fitted
    odds = frame["colour name"][:100].value_counts(normalize=True)
    expected = sum(p * model.predict(frame.assign(**{"colour name": c})) for c, p in odds.items())
    assert_allclose(model.predict(frame.assign(**{"colour name": unknown})), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["size", "is__new", "day"])
def test_a_new_missing_value_is_averaged_out(fitted, name):
    model, frame = fitted
    row = frame[:1]
    expected = model.predict(row.loc[[0] * 100].assign(**{name: frame[name][:100].values})).mean()
    assert model.predict(row.assign(**{name: None}))[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("marks", [[0], ["x0"], [True, False]])
def test_coded_columns_can_be_marked(rng, marks):
    X = np.column_stack([rng.integers(0, 6, 80), rng.random(80)])
    y = rng.normal(size=6)[X[:, 0].astype(int)] + X[:, 1]
    model = HDMRKernelSVR(categorical_features=marks).fit(X, y)
    assert model.score(X, y) > 0.999
    assert model.predict_component([[2.5, 0.5]], 0) == 0


@pytest.mark.parametrize(
    ("odds", "message"),
    [
        ({"red": 0.5, "green": 0.5}, r"no probability for \['blue'\]"),
        ({"red": 0.5, "green": 0.5, "blue": 0.5}, "sum to 1.5"),
    ],
)
def test_bad_level_probabilities_are_explained(csv, fitted, odds, message):
    with pytest.raises(ValueError, match=message):
        HDMRKernelSVR(distributions={"colour name": odds}).fit(fitted[1], csv[1])


def test_a_time_column_takes_a_pair_of_times_as_its_distribution():
    X = pd.DataFrame({"when": pd.date_range("2021-01-01", periods=41)})
    bounds = {"when": ("2021-01-01", pd.Timestamp("2021-02-05"))}
    model = HDMRKernelSVR(distributions=bounds).fit(X, np.arange(41))
    assert model.mean_ == pytest.approx(17.5, abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, range(29)), "?"], r"'odd' looks numeric, but '\?'.*na_values"),
        (["1", "2"] * 14 + ["1", "unknown"], "'odd' looks numeric, but 'unknown'"),
        ([f"{i},5" for i in range(30)], "'odd' looks numeric.*decimal=','"),
        ([f"run-{i}" for i in range(30)], "'odd' has 30 different texts.*Drop it"),
        ([f"0{1 + i % 9}/02/2024" for i in range(30)], "'odd' holds dates as text"),
        ([*range(29), np.inf], "'odd' contains infinity, first in row 29"),
    ],
)
@pytest.mark.parametrize("library", [pd.DataFrame, lambda data: pl.DataFrame(data, strict=False)])
def test_doubtful_columns_are_named_with_a_remedy(cells, message, library):
    with pytest.raises(ValueError, match=message):
        HDMRKernelSVR().fit(library({"x": np.arange(30), "odd": cells}), np.arange(30))


def test_a_column_that_changes_kind_is_refused(fitted):
    model, frame = fitted
    with pytest.raises(ValueError, match="'size' held a number in fit, but now holds 'big'"):
        model.predict(frame.assign(size="big"))
    with pytest.raises(ValueError, match="'day' held a datetime in fit"):
        model.predict(frame.assign(day=3))


@pytest.mark.parametrize("make", [HierarchicalSVR, FFTScaleSelector, HDMRKernelSVR])
def test_the_unit_and_zone_of_times_do_not_matter(wave, make):
    times = pd.Series(pd.date_range("2024-03-31", periods=300, freq="37s", tz="UTC", unit="s"))
    model = make().fit(times.to_frame("t"), wave[1])
    output = getattr(model, "predict", None) or model.transform
    other = times.dt.as_unit("ns").dt.tz_convert("Europe/Berlin")
    in_polars = pl.DataFrame({"t": other.dt.to_pydatetime().tolist()})
    for X in (other.to_frame("t"), in_polars, other.astype(str).to_frame("t")):
        assert_array_equal(output(X), output(times.to_frame("t")))


@pytest.mark.parametrize("levels", [["01", "02"], ["1.0", "2.5"], ["False", "True"]])
def test_levels_match_when_a_batch_is_parsed_as_another_dtype(levels):
    X = pd.DataFrame({"code": pd.Categorical([*levels, "A3"] * 5)})
    model = HDMRKernelSVR().fit(X, [1, 2, 7] * 5)
    batch = pd.read_csv(io.StringIO("\n".join(["code", *levels])))
    assert_array_equal(model.predict(batch), model.predict(X[:2]))


@pytest.mark.parametrize("make", [HierarchicalSVR, HDMRKernelSVR])
def test_tied_rows_count_as_observations(rng, make):
    X = np.repeat(np.arange(4.0), 40)[:, None]
    y = np.round(0.4 * X[:, 0] + rng.normal(0, 0.7, 160))
    predictions = make().fit(X, y).predict(X)
    # Within 2.5 standard errors, of the mean of 40 rows and of a slope. Rounding adds 1/12 to the
    # variance of the noise.
    noise = np.sqrt(0.7**2 + 1 / 12)
    assert_allclose(predictions, 0.4 * X[:, 0], atol=2.5 * noise / np.sqrt(40))
    slope = np.polyfit(X[:, 0], predictions, 1)[0]
    assert slope == pytest.approx(0.4, abs=2.5 * noise / np.sqrt(160 * X.var()))


def test_months_as_text_are_dates():
    months = pd.date_range("2001-01", periods=40, freq="MS").to_frame(name="month")
    model = HierarchicalSVR().fit(months, np.sin(np.arange(40) / 3))
    as_text = pd.DataFrame({"month": months["month"].dt.strftime("%Y-%m")})
    assert_array_equal(model.predict(as_text), model.predict(months))


def test_durations_are_read_as_seconds(wave):
    steps = np.arange(300)[:, None]
    timed = HierarchicalSVR().fit(steps * np.timedelta64(250, "ms"), wave[1])
    plain = HierarchicalSVR().fit(steps / 4, wave[1])
    assert_array_equal(timed.scales_, plain.scales_)
    assert_array_equal(
        timed.predict(steps * np.timedelta64(10**9 // 4, "ns")), plain.predict(steps / 4)
    )


@pytest.mark.parametrize("n_days", [4, 40])
@pytest.mark.parametrize(
    "layout",
    [
        "%d %b %Y",
        "%b %d, %Y",
        "%d-%b-%y",
        "%d%b%Y:%H:%M:%S",
        "%Y-%b-%d",
        "%B %Y",
        "%b-%y",
        "%A, %dth of %B %Y at %I:%M %p",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%a %b %d %H:%M:%S %Y",
        "%d. %m. %Y",
        "%m/%Y",
    ],
)
def test_dates_in_other_forms_are_refused(layout, n_days):
    days = pd.date_range("2024-12-15 09:30", periods=n_days, freq="17D").strftime(layout)
    with pytest.raises(ValueError, match="'when' holds dates as text"):
        HDMRKernelSVR().fit(pd.DataFrame({"when": np.resize(days, 40)}), np.arange(40))


@pytest.mark.parametrize(
    "levels",
    [
        ["Jan", "May", "December"],
        ["Mon", "Tuesday", "Sat"],
        ["01-Jan", "02-Feb", "12-Dec"],
        ["Mark 1", "Mark 2", "Decoy 3"],
        ["May wheat 1", "May wheat 2", "July corn 1"],
    ],
)
def test_names_of_months_and_weekdays_are_levels(levels):
    X, y = pd.DataFrame({"name": levels * 5}), [1, 7, 2] * 5
    assert_allclose(HDMRKernelSVR(C=1e6, epsilon=0).fit(X, y).predict(X), y, atol=0.01)


@pytest.mark.parametrize(
    "levels",
    [np.float32([0.1, 0.7, 1e-5]), np.array(["2024-01-01", "2024-02-01", "2025-01-01"], "M8[ns]")],
)
@pytest.mark.parametrize("declared", [False, True])
def test_levels_match_between_a_plain_and_a_category_dtype(levels, declared):
    plain, y = pd.DataFrame({"dose": np.tile(levels, 5)}), [1, 7, 2] * 5
    odds = {"dose": dict.fromkeys(levels, 1 / 3)} if declared else None
    frames = plain, plain.astype("category")
    for fitted, given in (frames, frames[::-1]):
        model = HDMRKernelSVR(C=1e6, epsilon=0, categorical_features=["dose"], distributions=odds)
        assert_allclose(model.fit(fitted, y).predict(given), y, atol=0.01)


def test_a_number_that_is_only_near_a_level_is_unseen():
    model = HDMRKernelSVR(categorical_features=[0]).fit([[0.1], [0.7]] * 5, [1, 7] * 5)
    assert model.predict_component([[0.1 + 1e-10]], 0) == 0


def test_a_level_matches_in_another_case_unless_that_is_ambiguous():
    levels, values = (
        np.array(["North", "ab", "AB"] * 4)[:, None],
        np.tile([9, 0, 3], 4) + np.arange(12) / 100,
    )
    predicted = HDMRKernelSVR().fit(levels, values).predict([["NORTH "], ["AB"], ["Ab"]])
    assert_allclose(predicted, [9.045, 3.065, 4.055], atol=0.01)


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"x": pd.period_range("2020-01", periods=48, freq="M")[::2]}),
        pd.DataFrame({"x": pd.date_range("2024-01-01", periods=24, tz="dateutil/Europe/Paris")}),
        pd.DataFrame({"x": pd.cut(np.arange(24.0), 24)}),
        pl.DataFrame({"x": [time(hour, 30) for hour in range(24)]}),
    ],
    ids=["periods", "dateutil's zone", "intervals", "times of day"],
)
def test_rarer_dtypes_are_read_and_handed_back(X):
    X = nw.concat([nw.from_native(X)] * 2).to_native()
    model = HDMRKernelSVR().fit(X, y := np.arange(48) % 24 + np.arange(48) / 100)
    runs = model.suggest(3, random_state=0)
    assert list(runs.dtypes) == list(X.dtypes)
    assert model.score(X, y) > 0.99
    assert not pd.isna(runs["x"].to_list()).any()
