import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, datasets, sample_inputs


def test_half_a_design_and_the_suggestions_beat_a_whole_design():
    problem, ratios = datasets.piston(), []
    inputs, (Z, truth) = problem.distributions, problem.sample(3000, random_state=9)
    model = HDMRKernelSVR(distributions=inputs)
    for seed in range(3):
        whole, half = sample_inputs(inputs, 100, seed), sample_inputs(inputs, 50, seed)
        grown = np.r_[half, model.fit(half, problem.function(half)).suggest(50, seed)]
        errors = [1 - model.fit(X, problem.function(X)).score(Z, truth) for X in (grown, whole)]
        ratios.append(errors[0] / errors[1])
    assert stats.gmean(ratios) < 0.8


@pytest.mark.filterwarnings("ignore:The declared distribution")
def test_the_runs_go_where_there_are_none(table):
    X = table[0] * [0.5, 1, 1]
    model = HDMRKernelSVR(distributions=[(0, 1)] * 3).fit(X, np.sin(6 * X).sum(axis=1))
    found = model.suggest(8, random_state=0)
    assert np.all((found >= 0) & (found <= 1))
    assert np.mean(found[:, 0] > 0.5) > 0.8
    assert_array_equal(model.suggest(3, random_state=0), found[:3])


def test_a_grid_is_exhausted_before_a_point_repeats():
    X = np.array([[0, 0], [1, 1], [2, 0], [0, 1]])
    found = HDMRKernelSVR().fit(X, [0.0, 2, 1, 3]).suggest(8, 0)
    assert (found.dtype.kind, len(np.unique(found[:6], axis=0)), len(found)) == ("i", 6, 8)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_the_runs_have_the_form_of_x(make, rng):
    columns = {
        "size": rng.random(40),
        "count": rng.integers(0, 500, 40),
        "flag": rng.random(40) > 0.5,
        "kind": ["p", "q"] * 20,
        "code": [3, 5, 8, 3] * 10,
        "day": np.datetime64("2024-01-01", "us") + rng.integers(0, 10**13, 40).astype("m8[us]"),
        "wait": rng.integers(0, 10**9, 40).astype("m8[us]"),
    }
    X = (
        nw.from_native(make(columns))
        .with_columns(
            nw.col("size").cast(nw.Float32),
            nw.col("count").cast(nw.Int32),
            zoned=nw.col("day").dt.replace_time_zone("Asia/Tokyo"),
            grade=nw.col("kind").cast(nw.Enum(["r", "q", "p"])),
        )
        .to_native()
    )
    model = HDMRKernelSVR(categorical_features=["code"]).fit(X, columns["size"] + columns["code"])
    found = model.suggest(30, random_state=0)
    assert (type(found), list(found.columns), list(found.dtypes)) == (
        make,
        list(X.columns),
        list(X.dtypes),
    )
    assert set(found["code"]) == {3, 5, 8}
    assert X["day"].min() <= found["day"].min() < found["day"].max() <= X["day"].max()
    assert model.score(found, np.array(found["size"] + found["code"])) > 0.999


def test_new_points_come_first_and_a_deterministic_run_is_never_repeated():
    X, y = np.array([[0, 0], [1, 1], [2, 0], [0, 1]]), [0.0, 2, 1, 3]
    model = HDMRKernelSVR(noise=0).fit(X, y)
    assert sorted(model.suggest(2, 0).tolist()) == [[1, 0], [2, 1]]
    with pytest.raises(ValueError, match="3 runs were asked for, but only 2 can be found"):
        model.suggest(3, 0)


def test_the_runs_keep_away_from_crashes():
    counts = np.zeros(2)
    for seed in range(5):
        X = sample_inputs([(0, 1)] * 2, 40, seed)
        y, crashed = np.sin(6 * X[:, 1]) * X[:, 0], X[:, 0] > 0.75
        models = (
            HDMRKernelSVR(distributions=[(0, 1)] * 2).fit(X, *own)
            for own in [(np.ma.array(y, mask=crashed),), (y, ~crashed)]
        )
        counts += [np.sum(model.suggest(8, seed)[:, 0] > 0.75) for model in models]
    # Rows without weight are merely absent, so their quarter of the box draws the runs.
    assert counts[0] < 40 / 4 < counts[1]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, np.array, list])
def test_runs_are_chosen_among_the_candidates_that_are_new(make, table, rng):
    X, y = table
    offered = np.r_[X[:5], rng.random((3000, 3)) * [1, 1, 0.01], [[0.5, 0.5, 0.5]] * 3]
    model = HDMRKernelSVR().fit(X, y)
    found = model.suggest(4, 0, candidates=make(offered))
    assert type(found) is type(make(offered))
    assert len({*map(tuple, np.array(found))} & {*map(tuple, offered[5:])}) == 4
    with pytest.raises(ValueError, match="only 1 can be found"):
        model.suggest(2, candidates=make(np.r_[offered[:5], offered[-3:]]))


def test_suggested_values_can_be_run(rng):
    X = pd.DataFrame({"kind": [None, "p", "q"] * 20, "dose": 5 * rng.integers(0, 90, 60)})
    X["size"] = np.where(rng.random(60) < 0.2, np.nan, rng.random(60))
    runs = HDMRKernelSVR().fit(X, X["dose"] + 99 * X["kind"].isna()).suggest(30, random_state=0)
    assert runs.notna().all(axis=None)
    assert not (runs["dose"] % 5).any()
