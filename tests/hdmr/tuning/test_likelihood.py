"""The exact likelihood and its derivatives, against dense algebra and differences."""

from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from sklearn_hdmr._hdmr._tuning._likelihood import FactoredKernels, Likelihood, TableDerivatives

N_ROWS = 200  # Enough for several tiles
ORDERS = np.array([0.8, 0.5, 0.3, 0.2])


@pytest.fixture
def case(rng):
    """Five inputs with a shared kernel, of which two have a main-effect kernel too."""
    bases = [rng.normal(size=(N_ROWS, 6)) / 3 for _ in range(5)]
    roots = rng.normal(size=(7, 6, 4)) / 2
    parts = [
        FactoredKernels(bases[i % 5][None], (root @ root.T)[None], i < 5)
        for i, root in enumerate(roots)
    ]
    return parts, rng.normal(size=N_ROWS), rng.uniform(0.5, 2, N_ROWS)


def covariance(parts, orders, noise, weights):
    kernels = [basis[0] @ table[0] @ basis[0].T for basis, table, _ in parts]
    matrix = 1 + sum(kernels[5:]) + np.diag(noise / weights)
    for order, weight in enumerate(orders, start=1):
        matrix += weight * sum(np.prod(s, axis=0) for s in combinations(kernels[:5], order))
    return matrix


@pytest.mark.parametrize("max_order", [2, 4])
@pytest.mark.parametrize(("noise", "dtype"), [(0.2, np.float32), (1e-5, np.float64)])
def test_loss_and_slopes_match_the_gaussian_density(case, max_order, noise, dtype):
    parts, y, weights = case
    # Parameter i changes part i, and the last one changes both parts of the first input.
    changes = [{i: parts[i - 1].tables} for i in range(7)]
    changes[0][7], changes[5][7] = parts[2].tables, parts[3].tables

    def matrix(shift):
        moved = [
            part._replace(tables=part.tables + sum(shift[k] * table for k, table in own.items()))
            for part, own in zip(parts, changes, strict=True)
        ]
        orders = ORDERS[:max_order] * np.exp(np.r_[0, shift[8:-1]])
        return covariance(moved, orders, noise * np.exp(shift[-1]), weights)

    steps = 1e-5 * np.eye(8 + max_order)
    centre = matrix(0 * steps[0])
    likelihood = Likelihood(parts, ORDERS[:max_order], noise, y, weights)
    assert likelihood.gram.dtype is dtype
    density = stats.multivariate_normal(cov=centre).logpdf(y) + N_ROWS * np.log(2 * np.pi) / 2
    assert likelihood.loss == pytest.approx(-density, rel=1e-3)

    precision = np.linalg.inv(centre)
    coef = precision @ y
    slopes = np.array([(matrix(step) - matrix(-step)) / 2e-5 for step in steps])
    gradient = np.einsum("pij,ij->p", slopes, precision - np.outer(coef, coef)) / 2
    information = slopes @ coef @ precision @ (slopes @ coef).T / 2
    stacks = [
        TableDerivatives(np.vstack(list(own.values())), np.zeros(len(own), int)) for own in changes
    ]
    found = likelihood.derivatives(stacks, [number for own in changes for number in own], 8)
    assert found.gradient == pytest.approx(gradient, abs=1e-3 * np.abs(gradient).max())
    assert found.information == pytest.approx(information, abs=1e-3 * information.max())


def test_held_out_errors_match_refitting(case):
    parts, y, weights = case
    points = np.arange(N_ROWS) // 4
    parts = [part._replace(interpolations=part.interpolations[:, points]) for part in parts]
    matrix, expected = covariance(parts, ORDERS, 0.01, weights), []
    for held in points == np.unique(points)[:, None]:
        fit = matrix[np.ix_(held, ~held)] @ np.linalg.solve(matrix[np.ix_(~held, ~held)], y[~held])
        error = np.average(y[held] - fit, weights=weights[held])
        expected.append(error**2 * weights[held].mean() / weights.mean())
    found = Likelihood(parts, ORDERS, 0.01, y, weights).held_out_errors(points) ** 2
    assert found == pytest.approx(expected, abs=2e-3 * np.mean(expected))
