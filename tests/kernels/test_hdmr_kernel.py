import pickle
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.svm import SVR

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr.kernels import (
    Exponential,
    Family,
    Fourier,
    Gaussian,
    HDMRKernel,
    InputKernel,
    Missing,
    Polynomial,
    Range,
)


def test_the_model_is_libsvm_on_the_sum_over_subsets(rng):
    X, y = rng.normal(size=(50, 5)), rng.normal(size=50)
    nodes, mass = np.polynomial.hermite_e.hermegauss(150)

    def unit(family, x):
        variance = np.average(np.diag(family.zero_mean(nodes, nodes, stats.norm())), weights=mass)
        return family.weight * family.zero_mean(x, x, stats.norm()) / variance

    shared = [Gaussian(1.0 + i, weight=0.3) for i in range(4)] + [Polynomial(2, weight=0.1)]
    main, weights = Gaussian(0.7, weight=0.2), {1: 0.5, 2: 2.0, 3: 0.7, 4: 1.5, 5: 3.0}
    factors = [unit(family, x) for family, x in zip(shared, X.T, strict=True)]
    gram = unit(main, X[:, 0]) + sum(
        weight * np.prod(subset, axis=0)
        for order, weight in weights.items()
        for subset in combinations(factors, order)
    )
    kernel = HDMRKernel(
        inputs=[InputKernel(shared[0], main), *shared[1:]], max_order=5, order_weights=weights
    )
    ours = HDMRKernelSVR(kernel, distributions=[stats.norm()] * 5, C=0.3, epsilon=0.2).fit(X, y)
    theirs = SVR(kernel="precomputed", C=0.3, epsilon=0.2, tol=1e-9).fit(gram, y)
    assert_allclose(ours.predict(X), theirs.predict(gram), atol=1e-4)
    assert_allclose(ours.support_, theirs.support_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-4)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


def test_every_value_has_a_scalar_name_and_shared_objects_are_not_changed():
    family = Gaussian() + Exponential() + Gaussian()
    model = HDMRKernelSVR(HDMRKernel(inputs=[family, family]))
    values = {
        "kernel__x1__gaussian_2__length_scale": 3.0,
        "kernel__x1__exponential__weight": 0.1,
        "kernel__x2__length_scale": 0.5,
        "kernel__order_weight_3": 0.2,
    }
    params = clone(model.set_params(**values)).get_params()
    assert {name: params[name] for name in values} == values
    assert params["kernel__x0__gaussian_2__length_scale"] is None
    assert family.get_params()["exponential__weight"] is None
    with pytest.raises(ValueError, match="Invalid parameter"):
        model.set_params(kernel__x1__length=1)


@pytest.mark.parametrize(
    "names",
    [["flow rate", "a__b", "a"], ["default", "inputs__x", "order_weight_2"], ["x1", "x2", "x3"]],
)
def test_any_column_names_serve_as_parameters(table, names):
    frame = pd.DataFrame(table[0], columns=names)
    kernel = HDMRKernelSVR(Gaussian()).fit(frame, table[1]).kernel_
    lengths = [name for name in kernel.get_params() if name.endswith("length_scale")]
    kernel.set_params(**dict(zip(lengths, [1.0, 2.0, 3.0], strict=True)))
    for X in (frame, table[0]):
        used = HDMRKernelSVR(kernel, C=1, epsilon=0.1).fit(X, table[1]).kernel_.inputs.values()
        assert [own.shared.length_scale for own in used] == [1, 2, 3]


def test_given_values_are_kept_and_the_rest_is_learned(table):
    kernel = HDMRKernel(Gaussian(1.5), inputs={2: 0.25 * Exponential()}, order_weights={2: 0.7})
    before = repr(kernel)
    model = HDMRKernelSVR(kernel, epsilon=0.003).fit(*table)
    params = model.kernel_.get_params()
    assert params["x0__shared__length_scale"] == 1.5
    assert params["x2__shared__weight"] == 0.25
    assert (params["order_weight_2"], model.epsilon_) == (0.7, 0.003)
    assert params["x0__shared__weight"] > 0
    assert repr(kernel) == before
    assert model.score(*table) > 0.999


@dataclass
class Cauchy(Family):
    length_scale: float | None = None
    ranges = {"length_scale": Range(0.1, 2.0, 50.0)}

    def evaluate(self, x, z):
        return 1 / (1 + ((x - z) / self.length_scale) ** 2)


@pytest.mark.parametrize("family", [Cauchy(), Polynomial(5), Fourier(period=10), Exponential()])
def test_any_family_can_be_tuned(table, family):
    X, y = table
    model = HDMRKernelSVR(family, distributions=[(0, 1)] * 3).fit(X[:50], y[:50])
    assert model.score(X[50:], y[50:]) > 0.97
    # y is (sin 3x₀ + x₀) + x₁ + 0.3 x₂ + 2 (x₀ − ½)(x₁ − ½), up to a constant.
    x = (np.arange(1000) + 0.5) / 1000
    main, pair = np.array([np.var(np.sin(3 * x) + x), 1 / 12, 0.09 / 12]), 4 / 144
    expected = (main + pair * np.array([0.5, 0.5, 0])) / (main.sum() + pair)
    assert_allclose(model.sobol_indices().shapley, expected, atol=0.02)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("rbf", 'must be "auto" or a kernel'),
        (HDMRKernel(inputs={"x7": Gaussian()}), "not a column"),
        (HDMRKernel(inputs={2: Gaussian(), "x0": Fourier(), "typo": Gaussian()}), "'typo'"),
        (HDMRKernel(inputs=dict.fromkeys(["x1", "x0", "typo"], InputKernel(Gaussian()))), "'typo'"),
        (HDMRKernel(inputs={0: Gaussian(), "x0": Fourier()}), "a column twice"),
    ],
)
def test_bad_kernels_are_refused(table, kernel, message):
    with pytest.raises(ValueError, match=message):
        HDMRKernelSVR(kernel).fit(*table)


@pytest.mark.parametrize("default", [None, Gaussian()])
def test_the_default_kernel_has_nested_parameters(table, default):
    model = HDMRKernelSVR(HDMRKernel(default))
    model.set_params(kernel__default__length_scale=1.5, kernel__x1__length_scale=3.0)
    used = model.fit(*table).kernel_.inputs.values()
    assert [own.shared.length_scale for own in used] == [1.5, 3.0, 1.5]
    HDMRKernel(default).set_params(default__length_scale=2.0)
    assert default is None or default.length_scale is None


def test_editing_a_learned_kernel_leaves_its_model_untouched(table):
    model = HDMRKernelSVR(Gaussian()).fit(*table)
    expected, length = model.predict(table[0]), model.kernel_.inputs["x0"].shared.length_scale
    other = HDMRKernelSVR(model.kernel_).set_params(kernel__x0__shared__length_scale=0.1)
    assert other.kernel.inputs["x0"].shared.length_scale == 0.1
    assert model.kernel_.inputs["x0"].shared.length_scale == length

    for fitted in (model, pickle.loads(pickle.dumps(model))):
        fitted.kernel_.set_params(order_weight_2=9.0).inputs["x1"].shared.length_scale = 0.1
        assert_array_equal(fitted.predict(table[0]), expected)
        assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(table[0]), expected)


def test_missing_compares_missingness_and_the_other_terms_ignore_missing_values():
    x = [0.25, 0.25, 1.0, np.nan, np.nan]
    expected = np.zeros((5, 5))
    expected[3:, 3:] = 1
    assert_array_equal(Missing().zero_mean(x, x, (-1, 1)), expected)
    expected[:3, :3] = np.outer(x[:3], x[:3])
    assert_allclose((Polynomial(1) + Missing()).zero_mean(x, x, (-1, 1)), expected)
