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
        "day": np.datetime64("2024-01-01", "us") + rng.integers(0, 10**13, 40),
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
