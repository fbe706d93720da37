import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_hdmr import HierarchicalSVR


def central_differences(model, X, steps):
    return np.stack(
        [
            (model.predict(X + step) - model.predict(X - step)) / 2 / step.sum()
            for step in np.diag(steps)
        ],
        axis=1,
    )


@pytest.mark.parametrize("rule", ["adaptive", "published"])
@pytest.mark.parametrize("n_inputs", [1, 2, 4])
def test_the_gradient_is_that_of_predict_in_the_units_of_each_column(rng, rule, n_inputs):
    units = np.array([1e3, 1e-2, 1, 5])[:n_inputs]
    X, Z = rng.random((2, 150, n_inputs))
    y = rng.normal(np.sin(4 * X.sum(axis=1)), 0.05)
    model = HierarchicalSVR(rule=rule).fit(X * units, y)
    expected = central_differences(model, Z * units, 1e-6 * units)
    assert_allclose(
        model.predict_gradient(Z * units) * units, expected * units, atol=1e-3, rtol=1e-4
    )


@pytest.mark.parametrize(
    "x", [np.linspace(1, 9, 600), np.geomspace(1e-2, 9, 600)], ids=["even", "log"]
)
def test_the_gradient_of_tones_and_jumps_is_near_the_truth(rng, x):
    y = rng.normal(np.sin(5 * x) * np.exp(-x / 9) + 2 * (x > 4), 0.002)
    model = HierarchicalSVR().fit(x[:, None], y)
    truth = (5 * np.cos(5 * x) - np.sin(5 * x) / 9) * np.exp(-x / 9)
    inner = (x > 0.1) & (x < 8.5) & (np.abs(x - 4) > 0.1)
    assert_allclose(model.predict_gradient(x[inner, None])[:, 0], truth[inner], atol=0.1)
    between = ((x[1:] + x[:-1]) / 2)[:, None]
    assert_allclose(
        model.predict_gradient(between), central_differences(model, between, [1e-7]), atol=1e-3
    )
