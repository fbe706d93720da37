import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_hdmr import HDMRKernelSVR, sample_inputs

NAME = "<b>$load$ & co"
INPUTS = {NAME: (0, 1), "size": (1, 2)}


@pytest.fixture(scope="module")
def model():
    X = sample_inputs(INPUTS, 20, random_state=0)
    y = pd.DataFrame({"<i>": X[NAME] * X["size"], "sum": X.sum(axis=1)})
    return HDMRKernelSVR(distributions=INPUTS).fit(X, y)


@pytest.mark.parametrize(
    ("ask", "name"),
    [
        (lambda model: model.sobol_indices(0.9), NAME),
        (lambda model: model.shapley_effects(random_state=0), NAME),
        (lambda model: model.propagate(1000, confidence_level=0.9), "<i>"),
        (lambda model: model.failure_probability(above={"<i>": 1}), NAME),
        (lambda model: model.group_indices({NAME: [0], "all": [0, 1]}, 0.9), NAME),
        (lambda model: model.largest_components(), f"{NAME} × size"),
        (lambda model: model.covariance_decomposition(sample_inputs(INPUTS, 9, 0)), NAME),
        (lambda model: model.infer_inputs([0.75, 2], 0.1), NAME),
    ],
)
def test_results_print_show_as_tables_with_names_as_text_and_give_frames(model, ask, name):
    result = ask(model)
    page = ElementTree.fromstring(result._repr_html_())
    assert {element.tag for element in page.iter()} - {"p"} == {"div", "table", "tr", "th", "td"}
    cells = [element.text for element in page.iter() if element.tag in ("th", "td")]
    assert name in cells
    assert all(text in str(result) for text in filter(None, cells))
    assert name in result.to_frame().index.get_level_values(-1)
    assert len(result.to_frame("polars")) == len(result.to_frame())


def test_the_frame_of_a_distribution_holds_its_figures(model):
    result = model.propagate(1000, confidence_level=0.9, random_state=0)
    frame = result.to_frame()
    assert_allclose(frame["95%"], np.quantile(result.samples, 0.95, axis=0))
    assert_allclose(frame[["std_low", "std_high"]], result.std_interval)
    assert_allclose(result.of_target("sum").to_frame(), frame.loc[["sum"]])


def test_a_table_of_shares_is_a_dict_whose_frame_holds_its_figures(model):
    groups = model.group_indices({"first": [0], "second": [1], "all": [0, 1]}, 0.9)
    frame = pickle.loads(pickle.dumps(groups)).to_frame()
    assert isinstance(groups, dict)
    for label, index in groups.items():
        rows = frame.xs(label, level="group")
        assert list(rows.index) == ["<i>", "sum"]
        assert_allclose(rows[["closed", "total"]].T, index)
        assert_allclose(rows[["total_low", "total_high"]], index.total_interval)
    del groups["all"]
    assert len(groups.to_frame()) == 4
    assert model.group_indices({}).to_frame().empty


def test_a_series_gives_its_name_to_thresholds_and_measurements(table):
    model = HDMRKernelSVR().fit(table[0], pd.Series(table[0][:, 0], name="load"))
    assert model.failure_probability(above={"load": 0.5}).event == "load above 0.5"
    inferred = model.infer_inputs({"load": 0.3}, 0.01, random_state=0)
    assert inferred.samples[:, 0].mean() == pytest.approx(0.3, abs=0.01)


def test_a_constant_column_has_intervals_of_zero(table, rng):
    model = HDMRKernelSVR().fit(np.c_[table[0], np.ones(60)], rng.normal(table[1], 0.3))
    indices = model.sobol_indices(0.95)
    assert not np.any([indices.first_order_interval[3], indices.total_order_interval[3]])
    assert indices.total_order_interval[2, 1] > 0
    assert not model.group_indices({"constant": [3]}, 0.95)["constant"].total_interval.any()
