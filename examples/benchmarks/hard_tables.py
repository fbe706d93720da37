"""Tables that are no smooth simulator: jumps, rare events, skewed noise, idle and awkward columns.

A case draws n rows, and returns them with the mean of y and an observation of y.
"""

import numpy as np
import peers
from common import against_best, summary, table, trial, unexplained, worst_first
from kriging import GaussianProcess, matern52
from scipy import special
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import QuantileTransformer

from sklearn_hdmr import HDMRKernelSVR


def buckling(n, rng):
    """A deflection that jumps when the load passes what the section can bear."""
    load, section, span, *_ = (X := rng.random((n, 5))).T
    mean = 0.5 * load * (1 + span) + 4 * (load - 0.8 * section > 0.45)
    return X, mean, mean


def pass_or_fail(n, rng):
    mean = 1.0 * (np.linalg.norm((X := rng.random((n, 4)))[:, :2] - 0.2, axis=1) < 0.45)
    return X, mean, mean


def defaults(n, rng):
    """An event in one row of ten."""
    mean = special.expit(-2.8 + (X := rng.normal(size=(n, 5)))[:, :2] @ [1.1, -0.6])
    return X, mean, 1.0 * (rng.random(n) < mean)


def visits(n, rng):
    """Overdispersed counts."""
    age, income, *_ = (X := rng.random((n, 4))).T
    mean = np.exp(6 * (age - 0.4) ** 2 - income)
    return X, mean, 1.0 * rng.negative_binomial(2, 2 / (2 + mean))


def claims(n, rng):
    """Mostly zero, and otherwise lognormal."""
    mean = 2 + 5 * (X := rng.random((n, 3)))[:, 0] ** 2 + 2 * X[:, 1]
    return X, mean, mean * (rng.random(n) < 0.4) * rng.lognormal(-0.18, 0.6, n) / 0.4


def spikes(n, rng):
    """Student noise with three degrees of freedom."""
    mean = np.cos(4 * (X := rng.random((n, 4)))[:, 0]) * (1 + X[:, 1])
    return X, mean, mean + 0.3 * rng.standard_t(3, n)


def screening(n, rng):
    """Three of sixty columns matter."""
    mean = 2 * np.abs((X := rng.random((n, 60)))[:, 7] - 0.4) + X[:, 20] * np.exp(X[:, 41])
    return X, mean, rng.normal(mean, 0.3)


def sensors(n, rng):
    """Six nearly collinear readings of two quantities."""
    hidden = rng.normal(size=(n, 2))
    X = hidden[:, [0, 0, 0, 1, 1, 1]] + rng.normal(0, 0.05, (n, 6))
    mean = np.tanh(X[:, :3].mean(axis=1)) + 0.3 * X[:, 3:].mean(axis=1) ** 2
    return X, mean, rng.normal(mean, 0.2)


def dose(n, rng):
    """A response that saturates, to a dose that spans five decades."""
    X = np.column_stack([10 ** rng.uniform(-3, 2, n), rng.pareto(1.5, n), rng.random(n)])
    mean = (1 + X[:, 2]) * X[:, 0] / (X[:, 0] + 0.1 + 0.05 * np.log1p(X[:, 1]))
    return X, mean, rng.normal(mean, 0.02)


def ridge(n, rng):
    """A wave along a diagonal of six inputs."""
    mean = np.sin(2.2 * (X := rng.random((n, 6))).sum(axis=1))
    return X, mean, rng.normal(mean, 0.1)


ROWS = {
    buckling: 200,
    pass_or_fail: 200,
    defaults: 400,
    visits: 350,
    claims: 400,
    spikes: 250,
    screening: 150,
    sensors: 250,
    dose: 120,
    ridge: 300,
}


def rivals(X):
    ranks = QuantileTransformer(n_quantiles=30)
    return {
        "lasso": LassoCV(),
        "extra trees": ExtraTreesRegressor(min_samples_leaf=3, random_state=0),
        "CatBoost": peers.catboost(X),
        "GP, Matérn": GaussianProcess(matern52),
        "GP on ranks": peers.Transformed(ranks, GaussianProcess(matern52)),
    }


def kinds(run):
    scores = {}
    for case, n_rows in run.some(ROWS.items()):
        name, results = case.__name__.replace("_", " "), []
        for rng in run.repeats(3, name):
            (X, _, y), (Z, truth, _) = case(n_rows, rng), case(2000, rng)
            models = rivals(X)
            trials = (trial(model, X, y, Z) for model in (HDMRKernelSVR(), *models.values()))
            results.append([(unexplained(found, truth), seconds) for found, seconds in trials])
        scores[name] = against_best(models, np.mean(results, axis=0))
    table("Our three worst", "1 − R²", scores, ["best peer"], worst_first(scores, 3))
    summary(scores)
