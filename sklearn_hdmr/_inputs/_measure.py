"""The distribution of one input, reduced to a quadrature rule."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import integrate, special, stats

from .._arrays import Floats
from ._foreign import from_openturns, is_openturns

# An empirical distribution is exact up to this many distinct values, and grouped beyond.
MAX_ATOMS = 2048
# Normal scores beyond this hold 8e-11 of the mass.
LAST_SCORE = 6.5
# The mass left outside the range of a distribution, on each side.
_TAIL = 1e-4
# A sample's minimum or maximum is taken for a hard bound if it has at least this share of the mass.
_BOUND_MASS = 0.045
# A tabulated density reaches sinh(20) = 2e8 interquartile ranges from its median.
_TABLE_REACH, _TABLE_SIZE = 20.0, 4097
# A tabulated discrete distribution has this many atoms on each side of its median.
_ATOM_REACH = 2**16


@dataclass(frozen=True)
class Measure:
    """A probability distribution on the line, as nodes and weights.

    Attributes
    ----------
    nodes, weights : ndarray of shape (n_nodes,)
        The quadrature rule for non-missing values. Nodes ascend and weights sum to one.
    low, high : float
        The range: the support, less any long tails.
    missing : float
        The probability of a missing value.
    uniform : tuple of float or None
        The exact bounds, if the distribution is uniform.
    normal : tuple of float or None
        The exact mean and standard deviation, if it is normal.
    """

    nodes: Floats
    weights: Floats
    low: float
    high: float
    missing: float = 0.0
    uniform: tuple[float, float] | None = None
    normal: tuple[float, float] | None = None

    @property
    def median(self) -> float:
        """The middle node of the values that are present."""
        return float(self.nodes[np.cumsum(self.weights).searchsorted(0.5)])

    def with_missing(self) -> tuple[Floats, Floats]:
        """Return the rule for the whole distribution, in which NaN is one more node."""
        if not self.missing:
            return self.nodes, self.weights
        return np.r_[self.nodes, np.nan], np.r_[self.weights * (1 - self.missing), self.missing]

    def coarsened(self, size: int) -> Measure:
        """Return a rule of at most `size` nodes, each the mean of a group of neighbours."""
        if len(self.nodes) <= size:
            return self
        position = np.clip((self.nodes - self.low) / (self.high - self.low), 0, 1)
        rank = np.cumsum(self.weights) - self.weights / 2
        bins = np.minimum((position + rank) / 2 * size, size - 1).astype(int)
        group = np.unique(bins, return_inverse=True)[1]
        weights = np.bincount(group, self.weights).astype(float)
        nodes = np.bincount(group, self.weights * (self.nodes - self.low)) / weights + self.low
        return replace(self, nodes=nodes, weights=weights, uniform=None, normal=None)


def empirical_measure(x: Floats, weights: Floats) -> Measure:
    """Return the distribution of a weighted sample, in which NaN marks a missing value."""
    present = ~np.isnan(x)
    if not present.any():
        return Measure(np.zeros(1), np.ones(1), 0.0, 0.0)
    nodes, index = np.unique(x[present], return_inverse=True)
    mass = np.bincount(index, weights[present])
    missing = float(weights[~present].sum() / weights.sum())
    # A stray value far from the rest, such as 99999, must not set the input's scale.
    low, high = nodes[[0, -1]].clip(*_fences(nodes, 10))
    # New rows reach beyond a sample by about its outermost gaps, unless it piles up at a bound.
    if len(nodes) > 1:
        is_open = mass[[0, -1]] < _BOUND_MASS * mass.sum()
        low -= is_open[0] * max(nodes[1] - low, 0)
        high += is_open[1] * max(high - nodes[-2], 0)
    measure = Measure(nodes, mass / mass.sum(), float(low), float(high), missing)
    return measure.coarsened(MAX_ATOMS)


def _fences(values: Floats, reach: float) -> tuple[float, float]:
    """Return q05 − margin and q95 + margin, where margin = `reach` × (q95 − q05)."""
    low = np.quantile(values, 0.05, method="higher")
    high = np.quantile(values, 0.95, method="lower")
    margin = reach * (high - low) if high > low else np.inf
    return float(low - margin), float(high + margin)


def declared_measure(distribution: Any, n_steps: int) -> Measure:
    """Return the quadrature rule for a frozen SciPy distribution.

    A continuous one gets the trapezoidal rule in its normal score, which reaches far into the
    tails, is untroubled by a singular density, and converges geometrically for a smooth kernel.
    """
    family = getattr(distribution, "dist", distribution)
    is_uniform = isinstance(family, type(stats.uniform))
    low, high = distribution.support() if is_uniform else distribution.ppf([_TAIL, 1 - _TAIL])
    if is_discrete(distribution):
        scores = np.linspace(-LAST_SCORE, LAST_SCORE, 4 * MAX_ATOMS)
        nodes = np.unique(quantiles_at(distribution, scores)).astype(float)
        # Evaluate the cdf between the atoms, where round-off in a shifted atom cannot change it.
        cuts = (nodes[:-1] + nodes[1:]) / 2
        # Some families, such as hypergeom and yulesimon, have the right cdf only at whole numbers.
        below = distribution.cdf(cuts if (nodes % 1).any() else np.floor(cuts))
        weights = np.diff(np.r_[0, below, 1])
        measure = Measure(nodes[weights > 0], weights[weights > 0], float(low), float(high))
        return measure.coarsened(MAX_ATOMS)

    scores = np.linspace(-LAST_SCORE, LAST_SCORE, n_steps + 1)
    weights = np.exp(-(scores**2) / 2)
    nodes = quantiles_at(distribution, scores)
    measure = Measure(nodes, weights / weights.sum(), float(low), float(high))
    if is_uniform:
        return replace(measure, uniform=(measure.low, measure.high))
    if isinstance(family, type(stats.norm)):
        return replace(measure, normal=(float(distribution.mean()), float(distribution.std())))
    return measure


def is_discrete(distribution: Any) -> bool:
    """Tell whether a SciPy distribution has atoms."""
    return isinstance(getattr(distribution, "dist", distribution), stats.rv_discrete)


def quantiles_at(distribution: Any, scores: Floats) -> Floats:
    """Return the quantiles at these normal scores.

    Where a family defines no `_ppf`, SciPy searches its cdf for each quantile, which is slow and
    fails far in the tails. One table of the density serves instead, if it holds all the mass.
    """
    family = getattr(distribution, "dist", distribution)
    quantiles = None
    with np.errstate(all="ignore"):
        if type(family)._ppf in (stats.rv_continuous._ppf, stats.rv_discrete._ppf):
            tabulate = _from_atoms if is_discrete(distribution) else _from_density
            quantiles = tabulate(distribution, scores)
    return np.sort(distribution.ppf(special.ndtr(scores))) if quantiles is None else quantiles


def _from_density(distribution: Any, scores: Floats) -> Floats | None:
    lower, median, upper = distribution.ppf([0.25, 0.5, 0.75])
    width = upper - lower
    ends = np.arcsinh((np.array(distribution.support()) - median) / width)
    steps = np.linspace(max(ends[0], -_TABLE_REACH), min(ends[1], _TABLE_REACH), _TABLE_SIZE)
    x = np.clip(median + width * np.sinh(steps), *distribution.support())
    density = np.nan_to_num(distribution.pdf(x), posinf=0) * width * np.cosh(steps)
    cdf = np.maximum.accumulate(integrate.cumulative_simpson(density, x=steps, initial=0))
    if not abs(cdf[-1] - 1) < 1e-6:
        return None
    inside = (cdf > 0) & (cdf < cdf[-1])
    return np.interp(scores, special.ndtri(cdf[inside] / cdf[-1]), x[inside])


def _from_atoms(distribution: Any, scores: Floats) -> Floats | None:
    atoms = distribution.median() + np.arange(-_ATOM_REACH, _ATOM_REACH + 1)
    cdf = np.cumsum(distribution.pmf(atoms))
    if not abs(cdf[-1] - 1) < _TAIL:
        return None
    return atoms[np.searchsorted(cdf / cdf[-1], special.ndtr(scores))]


def is_bounds(value: Any) -> bool:
    """Tell whether the value is a pair of numbers."""
    return (
        isinstance(value, tuple | list | np.ndarray)
        and len(value) == 2
        and all(isinstance(bound, Real) for bound in value)
    )


def as_distribution(value: Any, name: str) -> Any:
    """Return a frozen SciPy distribution for what the user declared for the input `name`."""
    if is_bounds(value):
        low, high = map(float, value)
        if not (np.isfinite([low, high]).all() and low < high):
            raise ValueError(
                f"The bounds of {name!r} must be finite with low < high; got ({low}, {high}). "
                "For a constant input, give None."
            )
        return stats.uniform(low, high - low)
    if is_openturns(value):
        return from_openturns(value, name)
    if hasattr(value, "icdf"):
        raise ValueError(
            f"The distribution of {name!r} is a new-style SciPy random variable, which loses its "
            "parameters when scikit-learn clones the estimator. Use the frozen form, such as "
            "scipy.stats.norm(1, 2) for scipy.stats.Normal(mu=1, sigma=2)."
        )
    # Histograms and tables of values have no parameters, so they need no freezing.
    complete = isinstance(value, stats.rv_histogram) or hasattr(value, "xk")
    frozen = isinstance(getattr(value, "dist", None), stats.rv_continuous | stats.rv_discrete)
    if not (complete or frozen):
        raise ValueError(
            f"The distribution of {name!r} must be a (low, high) pair or a frozen scipy.stats "
            f"distribution, such as scipy.stats.norm(0, 1); got {value!r}."
        )
    median = value.median()
    if np.ndim(median) or not np.isfinite(median):
        raise ValueError(
            f"The distribution of {name!r} has invalid parameters. Each must be one number, "
            "and the scale must be positive."
        )
    return value
