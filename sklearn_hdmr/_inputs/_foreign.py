"""Distributions as SALib and OpenTURNS write them, read without importing either."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

# By SALib's name: what its bounds hold, and the distribution for them.
_SALIB: dict[str, tuple[str, Any]] = {
    "unif": ("low, high", lambda low, high: (low, high)),
    "logunif": ("low, high", lambda low, high: stats.loguniform(low, high)),
    "norm": ("mean, std", lambda mean, std: stats.norm(mean, std)),
    "lognorm": ("mean of log, std of log", lambda mean, std: stats.lognorm(std, 0, np.exp(mean))),
    "triang": (
        "low, high, peak as a share of the width",
        lambda low, high, peak: stats.triang(peak, low, high - low),
    ),
    "truncnorm": (
        "low, high, mean, std",
        lambda low, high, mean, std: stats.truncnorm(*(np.r_[low, high] - mean) / std, mean, std),
    ),
    "weibull": (
        "shape, scale, and perhaps location",
        lambda shape, scale, location=0.0: stats.weibull_min(shape, location, scale),
    ),
}


def is_salib_problem(value: Any) -> bool:
    """Tell a SALib problem from a dict by column name, whose entries hold no lists."""
    bounds = value.get("bounds") if isinstance(value, Mapping) else None
    return isinstance(bounds, list | tuple | np.ndarray) and any(map(np.ndim, bounds))


def as_marginals(value: Any) -> Any:
    """Return a SALib problem or an OpenTURNS distribution as a list, and anything else as it is."""
    if is_salib_problem(value):
        return salib_marginals(value)
    return _openturns_marginals(value) if is_openturns(value) else value


def salib_names(value: Any) -> list[str]:
    """Return the names in a SALib problem. Anything else has none."""
    return list(map(str, _listed(value, "names"))) if is_salib_problem(value) else []


def salib_groups(value: Any, names: list[str]) -> dict[str, list[int]]:
    """Return the positions among `names` of each group of a SALib problem."""
    groups: dict[str, list[int]] = defaultdict(list)
    if is_salib_problem(value):
        pairs = zip(_listed(value, "groups"), salib_positions(value, names), strict=False)
        for group, position in pairs:
            groups[str(group)].append(position)
    return dict(groups)


def salib_positions(problem: Mapping[str, Any], names: list[str]) -> list[int]:
    """Return the column of each of the problem's inputs."""
    return _matched_positions("SALib problem", salib_names(problem), len(problem["bounds"]), names)


def openturns_positions(joint: Any, names: list[str]) -> list[int]:
    """Return the column of each marginal, by its description."""
    labels = list(joint.getDescription())
    return _matched_positions("OpenTURNS distribution", labels, len(labels), names)


def _matched_positions(source: str, labels: list[str], count: int, names: list[str]) -> list[int]:
    """Return the column of each of `count` inputs: by its name, or in order if none matches."""
    # The names of an array's columns are no match for a problem's x1, x2, ….
    is_array = names == [f"x{i}" for i in range(len(names))] and set(labels) != set(names)
    if labels and set(labels) <= set(names) and not is_array:
        return [names.index(name) for name in labels]
    if count != len(names) or (set(labels) & set(names) and not is_array):
        raise ValueError(
            f"The {source} has {count} inputs{f', {labels}' if labels else ''}, which do not match "
            f"the columns of X, {names}. Give X one column for each, under the same name."
        )
    return list(range(count))


def salib_marginals(problem: Mapping[str, Any]) -> list[Any]:
    """Return the distribution of each of the problem's inputs."""
    count, marginals = len(problem["bounds"]), []
    names, kinds = salib_names(problem) or range(count), _listed(problem, "dists")
    for name, kind, bounds in zip(names, kinds or ["unif"] * count, problem["bounds"], strict=True):
        if kind not in _SALIB:
            raise ValueError(
                f"The SALib problem gives {name!r} the unknown distribution {kind!r}. Use one of "
                f"{list(_SALIB)}, or list frozen scipy.stats distributions in place of the problem."
            )
        layout, make = _SALIB[kind]
        try:
            marginals.append(make(*map(float, bounds)))
        except TypeError as error:
            raise ValueError(
                f"The SALib bounds of {name!r} must be [{layout}] for {kind!r}; got {bounds!r}."
            ) from error
    return marginals


def _listed(problem: Mapping[str, Any], key: str) -> list[Any]:
    entries = [] if problem.get(key) is None else list(problem[key])
    if entries and len(entries) != len(problem["bounds"]):
        raise ValueError(
            f"The SALib problem has {len(problem['bounds'])} bounds but {len(entries)} {key}. "
            "Give one of each for every input."
        )
    return entries


def is_openturns(value: Any) -> bool:
    """Tell whether the value is an OpenTURNS distribution."""
    return hasattr(value, "computeQuantile")


def _openturns_marginals(joint: Any) -> list[Any]:
    """Return the marginals of a joint distribution of independent inputs."""
    marginals = [joint.getMarginal(i) for i in range(joint.getDimension())]
    if not (joint.hasIndependentCopula() or _factorises(joint, marginals)):
        raise ValueError(
            "The OpenTURNS distribution has dependent inputs, and components are defined for "
            "independent ones. Pass the list of its marginals, and give their correlation to "
            "shapley_effects or propagate."
        )
    return marginals


def _factorises(joint: Any, marginals: list[Any]) -> bool:
    """Tell whether the density factorises. OpenTURNS reports dependence after any truncation."""
    levels = np.random.default_rng(0).random((len(marginals), 8))
    columns = [
        marginal.computeQuantile(row) for marginal, row in zip(marginals, levels, strict=True)
    ]
    factors = [marginal.computePDF(x) for marginal, x in zip(marginals, columns, strict=True)]
    return np.allclose(joint.computePDF(np.hstack(columns)), np.prod(factors, axis=0), atol=0)


def from_openturns(marginal: Any, name: str) -> Any:
    """Return a SciPy distribution that has the same quantiles."""
    if marginal.getDimension() != 1:
        raise ValueError(
            f"The OpenTURNS distribution of {name!r} has {marginal.getDimension()} dimensions. "
            "Give one of its marginals."
        )
    if marginal.isDiscrete():
        atoms, mass = np.ravel(marginal.getSupport()), np.array(marginal.getProbabilities())
        return stats.rv_discrete(values=(atoms, mass / mass.sum()))

    class Quantiles(stats.rv_continuous):
        def _ppf(self, levels: np.ndarray) -> np.ndarray:
            return np.reshape(marginal.computeQuantile(np.ravel(levels)), np.shape(levels))

    return Quantiles()()
