import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks as checks

from sklearn_hdmr import DMDScaleSelector, FFTScaleSelector, HDMRKernelSVR, HierarchicalSVR

SELECTORS = [FFTScaleSelector(), DMDScaleSelector()]
ESTIMATORS = [HDMRKernelSVR(), HierarchicalSVR(), HierarchicalSVR(rule="published"), *SELECTORS]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_check_passes_and_none_is_skipped(estimator):
    results = checks.check_estimator(estimator, on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] != "passed"} == {}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, clone(estimator))


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("selector", SELECTORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_feature_names_and_set_output(selector, check):
    check(type(selector).__name__, clone(selector))
