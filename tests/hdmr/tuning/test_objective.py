"""The stacked tables against the model's own kernel, and their derivatives against differences."""

import numpy as np
import pandas as pd
import pytest

from sklearn_hdmr import HDMRKernelSVR
from sklearn_hdmr._anova import FullKernel, InputTerms
from sklearn_hdmr._hdmr._kernel_model import KernelModel
from sklearn_hdmr._hdmr._tuning._column import TuningColumn
from sklearn_hdmr._hdmr._tuning._knots import Knots
from sklearn_hdmr._hdmr._tuning._objective import Objective
from sklearn_hdmr._hdmr._tuning._on_features import FeatureObjective
from sklearn_hdmr.kernels import Categorical, Gaussian, InputKernel, Matern, Missing, Polynomial

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N_ROWS = 230

WIDER = {"even": (-1, 4), "few": (0, 9), "level": {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.4}}


@pytest.fixture(params=[None, WIDER], ids=["empirical", "declared wider"])
def case(rng, request):
    """Inputs that are even, heavy-tailed, partly missing, few-valued and categorical."""
    frame = pd.DataFrame(
        {
            "even": rng.random(N_ROWS),
            "tailed": rng.standard_t(2, N_ROWS),
            "holed": np.where(rng.random(N_ROWS) < 0.2, np.nan, rng.random(N_ROWS)),
            "few": rng.integers(0, 5, N_ROWS),
            "level": rng.choice(list("abc"), N_ROWS),
        }
    )
    y = rng.normal(size=N_ROWS)
    fitted = HDMRKernelSVR(Polynomial(1), max_order=1, distributions=request.param).fit(frame, y)
    X, inputs = fitted._encode(frame), fitted._response.inputs
    kernels = [
        InputKernel(Gaussian(), Gaussian(), warp=None),
        InputKernel(Matern(nu=2.5) + Polynomial(2), warp=None, saturation=None),
        InputKernel(Gaussian() + Missing(), warp=None),
        InputKernel(Gaussian()),
        InputKernel(Categorical()),
    ]
    template = KernelModel(kernels, [1.0, None, None])
    knots = [Knots(column, N_ROWS, 48) for column in map(TuningColumn, inputs, X.T, kernels)]
    objective = Objective(template, template.copy(), 0.5, knots, y, np.ones(N_ROWS))
    values = objective.start
    return objective, values + rng.normal(0, 0.2, len(values)), X, inputs


def test_the_tuned_matrix_is_the_models_own(case):
    objective, values, X, inputs = case
    found = objective.likelihood(values).gram.upper()
    terms = list(map(InputTerms, objective.model.inputs, [own.measure for own in inputs]))
    exact = 1 + FullKernel(terms, np.array(objective.model.order_weights)).matrix(X, X)
    assert np.abs(np.triu(found - exact)).max() < 0.01 * exact.max()


def test_the_gradient_is_that_of_the_loss(case):
    objective, values, *_ = case
    gradient = objective.derivatives(objective.likelihood(values)).gradient
    losses = [
        [objective.likelihood(values + sign * step).loss for sign in (1, -1)]
        for step in 0.05 * np.eye(len(values))
    ]
    expected = np.subtract(*np.transpose(losses)) / 0.1
    assert gradient == pytest.approx(expected, rel=0.05, abs=0.03)


def test_interpolation_from_the_knots_is_well_conditioned(rng):
    X = rng.random((100, 30))
    inputs = HDMRKernelSVR(Polynomial(1), max_order=1).fit(X, X[:, 0])._response.inputs
    columns = map(TuningColumn, inputs, X.T, [InputKernel(Gaussian())] * 30)
    loads = [Knots(own, 100, 32).interpolation for own in columns]
    assert max(np.abs(own).sum(axis=1).max() for own in loads) < 30


def test_both_likelihoods_agree_where_the_features_hold_the_kernel(rng):
    X, weights = rng.random((N_ROWS, 3)), rng.uniform(0.5, 1.5, N_ROWS)
    y = rng.normal(np.sin(3 * X[:, 0]) * X[:, 1], 0.3)
    y -= y.mean()
    inputs = HDMRKernelSVR(Polynomial(1), max_order=1).fit(X, y)._response.inputs
    template = KernelModel([InputKernel(Gaussian(2.0)) for _ in inputs], [1.0, None])
    columns = list(map(TuningColumn, inputs, X.T, template.inputs))
    knots = [Knots(column, N_ROWS, 48) for column in columns]
    exact = Objective(template, template.copy(), 0.1, knots, y, weights)
    on_features = FeatureObjective(template, template.copy(), 0.1, columns, y, weights)
    step, found = rng.normal(0, 0.5, len(exact.start)), []
    for objective in (exact, on_features):
        before = objective.likelihood(objective.start).loss
        after = objective.likelihood(objective.start + step)
        found.append(np.r_[after.loss - before, objective.derivatives(after).gradient])
    assert found[1] == pytest.approx(found[0], rel=0.02, abs=0.1)
