"""Genetic tuning, delegated to ``sklearn_genetic.GASearchCV``."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import Pipeline
from sklearn_genetic import GASearchCV
from sklearn_genetic.space import Categorical, Continuous

from ._arrays import Floats
from ._hdmr import HDMRKernelSVR, unlearned_kernel
from ._inputs import weighted_target
from ._multiscale import DMDScaleSelector, HierarchicalSVR, ScaleSelector, as_selector
from .kernels import Family, HDMRKernel, InputKernel

__all__ = ["genetic_search", "search_space"]


class _Gene(NamedTuple):
    """A dimension of the search, and its value at the warm start."""

    dimension: Any
    start: Any


def search_space(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, *, warm_start: bool = True
) -> dict[str, Any]:
    """Return a ``param_grid`` for ``GASearchCV`` that works with the estimator as given.

    For `HDMRKernelSVR` it covers each input's kernel parameters, the order weights, C and
    epsilon, so that no candidate tunes itself. For `HierarchicalSVR` it covers epsilon and the
    selector's parameters. Since a string has no nested parameters, the grid also holds the
    kernel or selector itself, as a dimension with one choice.

    Parameters
    ----------
    estimator : HDMRKernelSVR, HierarchicalSVR, or a Pipeline that ends in one
        The estimator to tune. It is not changed.
    X : array-like or data frame of shape (n_samples, n_features)
        The inputs.
    y : array-like of shape (n_samples,)
        The target. For a HierarchicalSVR it may have several columns.
    warm_start : bool, default=True
        Fit the estimator once, and centre narrow ranges on what it learns. Otherwise the ranges
        are wide, and ``kernel="auto"`` stands for one Gaussian kernel on each input.

    Returns
    -------
    dict of str to sklearn_genetic.space dimensions
        The grid.

    Examples
    --------
    >>> from sklearn_hdmr import HDMRKernelSVR
    >>> from sklearn_hdmr.tuning import search_space
    >>> space = search_space(HDMRKernelSVR(), [[0], [1], [2]], [0, 1, 4], warm_start=False)
    >>> sorted(space)
    ['C', 'epsilon', 'kernel', 'kernel__x0__shared__length_scale', 'kernel__x0__shared__weight']
    """
    with _preserved_random_state():
        genes = _genes(estimator, X, y, warm_start)
    return {name: gene.dimension for name, gene in genes.items()}


def genetic_search(
    estimator: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    *,
    random_state: int | np.random.RandomState | None = None,
    warm_start: bool = True,
    groups: ArrayLike | None = None,
    **options: Any,
) -> GASearchCV:
    """Tune an estimator by genetic search over its :func:`search_space`.

    After a warm start, ``best_score_`` is optimistic, because the starting point was learned from
    all the rows. For a fair score, keep rows out of X and y, and score the result on them.

    Parameters
    ----------
    estimator : HDMRKernelSVR, HierarchicalSVR, or a Pipeline that ends in one
        The estimator to tune. It is not changed.
    X : array-like or data frame of shape (n_samples, n_features)
        The inputs.
    y : array-like of shape (n_samples,)
        The target. For a HierarchicalSVR it may have several columns.
    random_state : int, RandomState or None, default=None
        Seeds the search and its folds. The global random state is left as it was.
    warm_start : bool, default=True
        Start from what the estimator learns by itself. False starts at random, as Li et al. do.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group are held out together.
    **options : dict
        Passed to ``GASearchCV``, or ``callbacks`` to its ``fit``. The defaults that differ from
        its own are ``population_size=12``, ``generations=10``, ``verbose=False`` and five
        shuffled folds. An integer ``cv`` does not shuffle, so give a splitter for sorted rows. A
        ``param_grid``, such as a part of `search_space`, takes the place of that whole space.

    Returns
    -------
    GASearchCV
        The fitted search. The model is its ``best_estimator_``.

    Examples
    --------
    >>> from sklearn_hdmr import HDMRKernelSVR
    >>> from sklearn_hdmr.datasets import otl_circuit
    >>> from sklearn_hdmr.tuning import genetic_search
    >>> X, y = otl_circuit().sample(50, random_state=0)
    >>> options = dict(population_size=4, generations=1, cv=2)
    >>> search = genetic_search(HDMRKernelSVR(), X, y, random_state=0, **options)
    >>> search.best_estimator_.sobol_indices().feature_names[:2]
    ['x0', 'x1']
    """
    seed = int(np.random.default_rng(random_state).integers(2**31))
    callbacks = options.pop("callbacks", None)
    with _preserved_random_state():
        _seed_globals(seed)
        genes = _genes(estimator, X, y, warm_start)
        grid = {name: gene.dimension for name, gene in genes.items()}
        if (given := options.pop("param_grid", None)) is not None:
            # Nested parameters need the kernel or selector, which is a dimension of one choice.
            grid = {
                name: grid[name] for name in grid if isinstance(grid[name], Categorical)
            } | given
        start = {
            name: gene.start for name, gene in genes.items() if _holds(grid.get(name), gene.start)
        }
        if groups is not None and isinstance(options.get("cv"), int):
            options["cv"] = GroupKFold(options["cv"])
        defaults = {
            "population_size": 12,
            "generations": 10,
            "verbose": False,
            "cv": (KFold if groups is None else GroupKFold)(5, shuffle=True, random_state=seed),
            "warm_start_configs": [start] if warm_start else None,
        }
        # A clone, because the search fits the object that it is given.
        search = GASearchCV(clone(estimator), param_grid=grid, **defaults | options)
        # Seed again, because building a dimension reseeds the global generator.
        _seed_globals(seed)
        return search.fit(X, y, callbacks=callbacks, groups=groups)


def _holds(dimension: Any, value: Any) -> bool:
    """Tell whether a dimension is a range around the value. The search draws any other's start."""
    is_range = isinstance(dimension, Continuous) and value is not None
    return is_range and dimension.lower <= value <= dimension.upper


@contextmanager
def _preserved_random_state() -> Iterator[None]:
    """Restore the global generators, on which GASearchCV draws."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def _genes(estimator: Any, X: Any, y: Any, warm: bool) -> dict[str, _Gene]:
    if isinstance(estimator, HDMRKernelSVR):
        return _hdmr_genes(clone(estimator), X, y, warm)
    if isinstance(estimator, HierarchicalSVR):
        return _hierarchical_genes(clone(estimator), X, y, warm)
    if not isinstance(estimator, Pipeline):
        raise TypeError(
            "The estimator must be an HDMRKernelSVR, a HierarchicalSVR, or a Pipeline that ends "
            f"in one; got {type(estimator).__name__}."
        )
    *steps, (last_name, last) = estimator.steps
    transformed = clone(estimator[:-1]).fit_transform(X, y) if steps else X
    genes = _nested(last_name, _genes(last, transformed, y, warm))
    for name, step in steps:
        if isinstance(step, ScaleSelector):
            genes |= _nested(name, _selector_genes(step))
    return genes


def _hdmr_genes(model: HDMRKernelSVR, X: Any, y: Any, warm: bool) -> dict[str, _Gene]:
    if (target := _observed(y)).size > len(target):
        raise ValueError(
            f"y has {target.shape[1]} columns, and the search tunes the kernel of a single one. "
            "Search on one column at a time."
        )
    kernel = clone(model.fit(X, y)._kernels[0]) if warm else unlearned_kernel(model, X, y)
    # C and epsilon are on the link's scale, so a search over them needs a fixed link.
    link = model.link_ if warm else model.link.replace("auto", "identity")
    spread = float(np.std(np.log(target[target > 0]) if link == "log" else target)) or 1.0
    return {
        **({"link": _Gene(Categorical([link]), link)} if model.link == "auto" else {}),
        "kernel": _Gene(Categorical([kernel]), kernel),
        **_nested("kernel", _kernel_genes(kernel, warm)),
        "C": _around(np.max(model.C_), 10) if warm else _between(spread, 1e5 * spread),
        "epsilon": (
            _around(np.max(model.epsilon_) or 1e-9 * spread, 10)
            if warm
            else _between(1e-5 * spread, 0.3 * spread)
        ),
    }


def _kernel_genes(kernel: HDMRKernel, warm: bool) -> dict[str, _Gene]:
    params = kernel.get_params()
    genes: dict[str, _Gene] = {}
    for name, part in params.items():
        if isinstance(part, Family):
            genes |= _nested(name, _family_genes(part, warm))
        elif isinstance(part, InputKernel) and part.warp is None:
            genes[f"{name}__warp"] = _Gene(Continuous(-2.0, 2.0), 0.0)
        elif isinstance(part, InputKernel) and part.warp:
            genes[f"{name}__warp"] = _Gene(Continuous(part.warp - 0.3, part.warp + 0.3), part.warp)
        if isinstance(part, InputKernel) and part.saturation is None:
            genes[f"{name}__saturation"] = _between(1e-3, 1)
    for name in (f"order_weight_{order}" for order in range(2, kernel.max_order + 1)):
        genes[name] = _around(params[name], 10) if warm and params[name] else _between(1e-3, 10)
    if warm and kernel.noise:
        genes["noise"] = _around(kernel.noise, 10)
    return genes


def _family_genes(family: Family, warm: bool) -> dict[str, _Gene]:
    if not warm:
        genes = {"weight": _between(1e-3, 10)}
    elif family.weight:
        genes = {"weight": _around(family.weight, 10)}
    else:
        genes = {"weight": _between(1e-14, 1e-2)._replace(start=1e-14)}
    for name, (low, typical, high) in family.ranges.items():
        value = getattr(family, name) if warm else None
        centre, factor = (value, 3) if value else (typical, 10)
        limits = max(centre / factor, min(low, centre)), min(centre * factor, max(high, centre))
        genes[name] = _between(*limits)._replace(start=centre)
    return genes


def _hierarchical_genes(model: HierarchicalSVR, X: Any, y: Any, warm: bool) -> dict[str, _Gene]:
    y_range = float(np.ptp(_observed(y))) or 1.0
    if warm:
        # The adaptive rule has no epsilon tube, so start from an epsilon of a tenth of the noise.
        tube = np.min(model.fit(X, y).epsilon_) or 0.1 * np.min(model.noise_)
        genes = {"epsilon": _around(float(tube) if tube > 0 else 1e-9 * y_range, 10)}
    else:
        genes = {"epsilon": _between(1e-7 * y_range, 0.1 * y_range)}
    if selector := as_selector(model.scales, model.rule):
        genes["scales"] = _Gene(Categorical([selector]), selector)
        genes |= _nested("scales", _selector_genes(selector))
    return genes


def _selector_genes(selector: ScaleSelector) -> dict[str, _Gene]:
    threshold = selector._threshold() or 1e-9
    genes = {
        "decay": _between(min(1.3, selector.decay), max(4, selector.decay)),
        "threshold": _between(threshold / 100, max(0.1, threshold)),
    }
    if isinstance(selector, DMDScaleSelector):
        genes["tol"] = _around(selector.tol, 30)
    starts = selector.get_params() | {"threshold": threshold}
    return {name: gene._replace(start=starts[name]) for name, gene in genes.items()}


def _observed(y: Any) -> Floats:
    target, weights = weighted_target(y, None, ragged=True)
    target = target[weights > 0].astype(float)
    return np.where(np.isnan(target), np.nanmedian(target, axis=0), target)


def _between(low: float, high: float) -> _Gene:
    return _Gene(Continuous(float(low), float(high), distribution="log-uniform"), None)


def _around(value: float, factor: float) -> _Gene:
    return _between(value / factor, value * factor)._replace(start=value)


def _nested(prefix: str, genes: dict[str, _Gene]) -> dict[str, _Gene]:
    return {f"{prefix}__{name}": gene for name, gene in genes.items()}
