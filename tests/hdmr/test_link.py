import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_hdmr import HDMRKernelSVR, datasets, sample_inputs


def product(n_inputs, decades, n_rows):
    rng, factor = np.random.default_rng(n_inputs), stats.loguniform(1, 10**decades)
    powers, X = rng.choice([-1, 0.5, 1, 2], n_inputs), factor.rvs((n_rows, n_inputs), rng)
    return X, np.prod(X**powers, axis=1), [factor] * n_inputs, powers * decades * np.log(10)


@pytest.mark.parametrize(("n_inputs", "decades"), [(3, 6), (5, 3), (8, 1)])
def test_a_product_has_the_analytic_mean_and_indices_of_y(n_inputs, decades):
    X, y, inputs, spans = product(n_inputs, decades, 5060)
    model = HDMRKernelSVR(distributions=inputs, link="auto").fit(X[:60], y[:60])
    assert model.link_ == "log"
    assert model.score(X[60:], y[60:]) > 0.9999
    assert HDMRKernelSVR(link="log").fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9999
    means, moments = np.expm1(spans) / spans, spans / 2 / np.tanh(spans / 2)
    first, found = (moments - 1) / (moments.prod() - 1), model.sobol_indices()
    assert model.mean_ == pytest.approx(means.prod(), rel=1e-3)
    assert found.variance == pytest.approx(means.prod() ** 2 * (moments.prod() - 1), rel=1e-2)
    assert_allclose(found.first_order, first, atol=1e-3)
    assert_allclose(found.total_order, first * moments.prod() / moments, atol=1e-3)
    assert found.second_order[0, 1] == pytest.approx(first[0] * (moments[1] - 1), abs=1e-3)
    assert_allclose(
        model.shap_values(X[:9]).sum(1), np.log(model.predict(X[:9])) - model.intercept_
    )


@pytest.mark.parametrize(
    ("sigma", "powers"), [(1, [1, 1, 1]), (0.5, [1, 3, -1]), (2, [1, -0.5, 0.2])]
)
def test_long_tails_beyond_the_runs_count_as_they_should(sigma, powers):
    inputs, moments = [stats.lognorm(sigma)] * 3, np.exp(np.square(powers) * sigma**2)
    X = sample_inputs(inputs, 80, random_state=0)
    model = HDMRKernelSVR(distributions=inputs, link="log").fit(X, np.prod(X**powers, axis=1))
    assert_allclose(
        model.sobol_indices().first_order, (moments - 1) / (moments.prod() - 1), atol=5e-3
    )
    assert model.mean_ == pytest.approx(moments.prod() ** 0.5, rel=2e-3)
    assert_allclose(*model.held_out_predictions(), rtol=1e-3)


def test_shapley_effects_say_when_the_tail_is_too_heavy_to_sample():
    X, y, inputs, _ = product(6, 6, 60)
    with pytest.warns(UserWarning, match="a few extreme values hold most of the variance"):
        HDMRKernelSVR(distributions=inputs, link="log").fit(X, y).shapley_effects(np.eye(6), 0)


@pytest.mark.parametrize("link", ["identity", "auto"])
def test_only_a_wide_y_on_the_identity_link_is_pointed_to_the_other(link, table):
    X, y, *_ = product(3, 2, 40)
    assert ('link="auto"' in repr(HDMRKernelSVR(link=link).fit(X, y).sobol_indices())) != (
        link == "auto"
    )
    assert "link" not in repr(HDMRKernelSVR(link=link).fit(*table).sobol_indices())


@pytest.mark.parametrize("make", [datasets.otl_circuit, datasets.friedman, datasets.ishigami])
def test_auto_keeps_the_identity_where_the_logarithm_is_worse_or_impossible(make):
    assert HDMRKernelSVR(link="auto").fit(*make().sample(70, random_state=0)).link_ == "identity"


def test_predictions_are_means_and_their_band_covers(rng):
    X, Z = rng.random((400, 2)), rng.random((4000, 2))
    y, fresh = (
        np.exp(3 * own[:, 0] - own[:, 1]) * rng.lognormal(-0.18, 0.6, len(own)) for own in (X, Z)
    )
    model = HDMRKernelSVR(link="auto").fit(X, y)
    mean, std = model.predict(Z, return_std=True)
    # The median is 0.84 of the mean.
    assert np.mean(mean / np.exp(3 * Z[:, 0] - Z[:, 1])) == pytest.approx(1, abs=0.07)
    assert np.median(std / mean) == pytest.approx(np.expm1(0.36) ** 0.5, rel=0.15)
    assert 0.93 < np.mean(np.abs(fresh - mean) < 1.96 * std) < 0.98


def test_the_intervals_cover_the_indices_of_y():
    covered = []
    for seed in range(4):
        X, y, inputs, spans = product(3, 1, 80)
        y *= np.random.default_rng(seed).lognormal(0, 0.2, 80)
        found = HDMRKernelSVR(distributions=inputs, link="log").fit(X, y).sobol_indices(0.95)
        moments = spans / 2 / np.tanh(spans / 2)
        low, high = found.first_order_interval.T
        first = (moments - 1) / (moments.prod() - 1)
        covered += list((low < first) & (first < high))
        assert np.all(high - low < 0.2)
    assert np.mean(covered) > 0.9


def test_bad_links_are_explained(table):
    X, y = table[0], table[1].copy()
    y[[4, 9]] = 0, -2
    with pytest.raises(
        ValueError, match=r"positive y, but 'y' is zero or .* 2 rows, first in row 4"
    ):
        HDMRKernelSVR(link="log").fit(X, y)
    assert HDMRKernelSVR(link="log").fit(X, y, sample_weight=y > 0).link_ == "log"
    with pytest.raises(ValueError, match=r"link must be .*; got 'logit'"):
        HDMRKernelSVR(link="logit").fit(X, y)
