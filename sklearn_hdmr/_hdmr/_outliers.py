"""Keep gross outliers out of likelihood tuning, which they would wreck."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from .._solver import DenseSystem, solve_svr
from .._typing import Floats, Indices
from ._model import KernelModel
from ._search import Optimum, Search

_MAX_SHARE = 0.15
# In log density for each row. Dropping the top of a peak gains a few units, since the kernel is
# stationary; dropping a gross error gains tens.
_DECISIVE = 7.0


def tune_without_outliers(search: Search, template: KernelModel) -> tuple[Search, Optimum]:
    """Return the search on the rows that are not outliers, and its optimum.

    A row is an outlier if the data is likelier with that row drawn at random from the range of
    y. The candidates are the rows that a stiff, untuned SVR misses by far.
    """
    suspects = _suspects(search, template)
    if not len(suspects):
        return search, search.run(template)
    clean = replace(search, rows=np.setdiff1d(search.rows, suspects))
    if hasty := clean.has_many_rows:
        # The optimum on half of the rows is good enough to judge the suspects.
        best = clean.run(template, *clean.head_start(template), max_steps=0)
    else:
        best = clean.run(template)

    price = np.log(np.ptp(search.y) * len(search.y) / len(suspects)) - np.log(2 * np.pi) / 2
    errors, variances = _predictive_errors(search, clean.rows, suspects, best)
    surprising = (errors**2 / variances + np.log(variances)) / 2 > price
    outliers, errors = suspects[surprising], errors[surprising]
    clean = replace(search, rows=np.setdiff1d(search.rows, outliers))
    if hasty:
        best = clean.run(template)
    elif len(outliers) < len(suspects):
        best = clean.run(template, best.model, best.likelihood.noise)
    if not len(outliers):
        return search, best

    doubtful = best.loss + price * len(outliers)
    hopeless = doubtful + _DECISIVE * len(outliers)
    whole = search.run(template, best.model, best.likelihood.noise, target=hopeless)
    # The rows of a true peak surprise a model that has seen none of them, but predict each other.
    left_out = (whole.likelihood.coef * whole.likelihood.leave_one_out_variance())[outliers]
    isolated = np.abs(left_out).sum() > 0.8 * np.abs(errors).sum()
    if whole.loss > (doubtful if isolated else hopeless):
        return clean, best
    return search, whole


def _suspects(search: Search, template: KernelModel) -> Indices:
    if len(search.y) < 20:
        return np.empty(0, dtype=np.intp)
    gram = search.untuned(template)[1].gram.full()
    solution = solve_svr(DenseSystem(gram), search.y, np.minimum(search.weights, 1), 0.1, tol=1e-4)
    miss = np.abs(search.y - gram @ solution.coef - solution.intercept)
    limit = max(7 * np.median(miss), 1.0, np.quantile(miss, 1 - _MAX_SHARE))
    suspects = np.flatnonzero(miss > limit)
    return suspects if np.ptp(np.delete(search.y, suspects)) else suspects[:0]


def _predictive_errors(
    search: Search, clean: Indices, suspects: Indices, best: Optimum
) -> tuple[Floats, Floats]:
    """Return the error of the clean rows' model at each suspect, and its expected variance."""
    tuned = best.likelihood
    everywhere = search.objective(best.template, best.model)
    gram = everywhere.likelihood(everywhere.start(tuned.noise)).gram.full() + 1
    cross = gram[np.ix_(clean, suspects)]
    explained = np.square(linalg.solve_triangular(tuned.root, cross, lower=True)).sum(axis=0)
    variance = np.maximum(gram[suspects, suspects] - explained, 0) + tuned.jitter
    variance += tuned.noise / search.weights[suspects]
    return search.y[suspects] - tuned.coef @ cross, variance
