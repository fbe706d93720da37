"""First designs, and the distributions of other libraries."""

import pickle

import numpy as np
import openturns as ot
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from SALib import ProblemSpec
from SALib.util import scale_samples
from scipy import stats
from sklearn.base import clone

from sklearn_hdmr import HDMRKernelSVR, sample_inputs

PROBLEM = {
    "num_vars": 3,
    "names": ["a", "b", "c"],
    "bounds": [[0, 6], [5, 2], [1, 2]],
    "dists": ["unif", "norm", "unif"],
    "groups": ["outer", "inner", "outer"],
}


def test_a_design_has_one_run_in_each_stratum_and_is_even():
    inputs = [stats.norm(3, 2), stats.expon(), stats.uniform(2, 3)]
    X = sample_inputs([*inputs[:2], (2, 5)], 50, random_state=0)
    cube = np.column_stack([own.cdf(x) for own, x in zip(inputs, X.T, strict=True)])
    assert_array_equal(np.sort(cube * 50 // 1, axis=0).T, [np.arange(50)] * 3)
    plain = [
        stats.qmc.discrepancy(stats.qmc.LatinHypercube(3, rng=k).random(50)) for k in range(20)
    ]
    assert stats.qmc.discrepancy(cube) < min(plain)


def test_a_design_by_name_is_a_frame_that_fits():
    days = pd.Timestamp("2024-01-01"), pd.Timestamp("2024-12-31")
    inputs = {"n": stats.poisson(3), "kind": {"p": 0.75, "q": 0.25}, "day": days}
    X = sample_inputs(inputs, 40, random_state=0)
    assert X["kind"].value_counts().to_dict() == {"p": 30, "q": 10}
    assert X["day"].between(*days).all()
    assert HDMRKernelSVR(distributions=inputs).fit(X, X["n"]).mean_ == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize("inputs", [None, (0, 1), [], {1: (0, 1)}, [(0, 1), None]])
def test_a_design_needs_every_input(inputs):
    with pytest.raises(ValueError, match=r"an entry for each input|distribution of '1' must be"):
        sample_inputs(inputs, 5)


def test_every_salib_distribution_means_what_it_does_there():
    bounds = {"unif": [1, 3], "logunif": [1, 50], "norm": [2, 3], "lognorm": [1, 0.5]}
    bounds |= {"triang": [1, 4, 0.25], "truncnorm": [0, 5, 1, 2]}
    problem = {"num_vars": 6, "bounds": list(bounds.values()), "dists": list(bounds)}
    levels = sample_inputs([(0, 1)] * 6, 20, random_state=0)
    assert_allclose(sample_inputs(problem, 20, random_state=0), scale_samples(levels, problem))
    # Only recent releases of SALib have this one: shape, scale and location.
    weibull = {"num_vars": 1, "bounds": [[2, 3, 1]], "dists": ["weibull"]}
    levels = sample_inputs([(0, 1)], 20, random_state=0)
    assert_allclose(sample_inputs(weibull, 20, random_state=0), 1 + 3 * np.sqrt(-np.log1p(-levels)))


@pytest.mark.parametrize("kind", [dict, ProblemSpec])
@pytest.mark.parametrize("as_frame", [False, True])
def test_a_salib_problem_brings_its_names_and_groups(kind, as_frame):
    X = sample_inputs(kind(PROBLEM), 30, random_state=0)
    y = X[:, 0] + X[:, 1]
    X = pd.DataFrame(X, columns=PROBLEM["names"])[["c", "a", "b"]] if as_frame else X
    model = pickle.loads(pickle.dumps(clone(HDMRKernelSVR(distributions=kind(PROBLEM))).fit(X, y)))
    assert model.sobol_indices().to_frame().loc["b", "first_order"] == pytest.approx(
        4 / 7, abs=1e-4
    )
    assert model.group_indices()["outer"].total == pytest.approx(3 / 7, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dists": ["unif", "gamma", "unif"]}, "gives 'b' the unknown distribution 'gamma'"),
        ({"dists": ["unif", "truncnorm", "unif"]}, r"bounds of 'b' must be \[low, high, mean, std"),
        ({"dists": ["unif"]}, "3 bounds but 1 dists"),
        ({"names": ["a", "b", "z"]}, "do not match the columns of X"),
    ],
)
def test_a_bad_salib_problem_is_explained(change, message, table):
    with pytest.raises(ValueError, match=message):
        HDMRKernelSVR(distributions=PROBLEM | change).fit(
            pd.DataFrame(table[0], columns=list("abc")), table[1]
        )


def test_salib_names_from_x1_are_not_the_positions_of_an_array(table):
    problem = {"names": ["x1", "x2", "x3"], "bounds": [[0, 1], [0, 0.5], [0, 1]]}
    model = HDMRKernelSVR().fit(table[0], table[0][:, 1])
    assert model.propagate(distributions=problem).mean == pytest.approx(0.25, abs=1e-3)
    with pytest.raises(ValueError, match="has 2 inputs"):
        model.propagate(distributions={key: own[:2] for key, own in problem.items()})


@pytest.mark.parametrize("joined", [list, ot.JointDistribution])
def test_openturns_marginals_have_their_moments(joined):
    marginals = [ot.Gumbel(1, 2), ot.Triangular(0, 1, 5), ot.Poisson(3)]
    X = sample_inputs(joined(marginals), 40, random_state=0)
    model = clone(HDMRKernelSVR(distributions=joined(marginals))).fit(X, X.sum(axis=1))
    model = pickle.loads(pickle.dumps(model))
    variances = np.array([own.getCovariance()[0, 0] for own in marginals])
    assert_allclose(model.sobol_indices().first_order, variances / variances.sum(), atol=1e-3)
    mean = sum(own.getMean()[0] for own in marginals)
    assert model.propagate(random_state=0).mean == pytest.approx(mean, rel=1e-3)


def test_a_dependent_openturns_distribution_is_refused():
    with pytest.raises(ValueError, match="has dependent inputs"):
        sample_inputs(ot.Normal([0, 0], ot.CovarianceMatrix([[1, 0.5], [0.5, 1]])), 9)


@pytest.mark.parametrize("n_rows", [1, 200, 201, 5000])
def test_a_design_of_any_size_is_an_even_latin_hypercube(n_rows):
    X = sample_inputs([(0, 1)] * 3, float(n_rows), random_state=0)
    assert_array_equal(np.sort(X * n_rows, axis=0).astype(int).T, [np.arange(n_rows)] * 3)
    plain = stats.qmc.LatinHypercube(3, rng=0).random(n_rows)
    assert n_rows == 1 or stats.qmc.discrepancy(X) < stats.qmc.discrepancy(plain) / 3


def test_a_design_takes_dates_as_text():
    days = sample_inputs({"day": ("2024-01-01", "2024-01-11")}, 10, random_state=0)["day"]
    assert sorted(days.dt.day) == list(range(1, 11))


@pytest.mark.parametrize(
    "bits", [lambda: np.random.PCG64(3).jumped(), lambda: np.random.Philox(key=3)]
)
def test_the_state_of_a_generator_decides_the_design(bits):
    first, second = np.random.Generator(bits()), np.random.Generator(bits())
    design = sample_inputs([(0, 1)] * 2, 8, first)
    assert_array_equal(sample_inputs([(0, 1)] * 2, 8, second), design)
    assert not np.array_equal(sample_inputs([(0, 1)] * 2, 8, first), design)


def test_openturns_marginals_find_their_columns_by_name(rng):
    joint = ot.JointDistribution([ot.Uniform(0, 1), ot.Uniform(5, 7)])
    joint.setDescription(["load", "width"])
    X = pd.DataFrame({"width": rng.uniform(5, 7, 30), "load": rng.random(30)})
    model = HDMRKernelSVR(distributions=joint).fit(X, X.sum(axis=1))
    assert_allclose(model.sobol_indices().first_order, [0.8, 0.2], atol=1e-3)
    with pytest.raises(ValueError, match="do not match the columns of X"):
        model.fit(X.rename(columns={"load": "force"}), X["load"])


def test_a_truncated_joint_is_dependent_only_if_its_parent_is():
    box, correlation = ot.Interval([-1, -2], [1, 3]), ot.CorrelationMatrix(2, [1, 0.2, 0.2, 1])
    X = sample_inputs(ot.TruncatedDistribution(ot.Normal(2), box), 20, random_state=0)
    assert np.abs(X[:, 0]).max() < 1 < X[:, 1].max()
    with pytest.raises(ValueError, match="has dependent inputs"):
        sample_inputs(ot.TruncatedDistribution(ot.Normal([0, 0], correlation), box), 20)
