"""The interface of a one-input kernel, sums of such kernels, and their centring."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from .._arrays import Floats
from .._inputs import Measure, as_distribution, declared_measure
from ._named import NamedParts

# A centred variance below this share of K(x, x) is round-off, as for a constant input.
_ROUND_OFF = 1e-12


class Range(NamedTuple):
    """Where to look for a positive parameter that the user leaves as None.

    Attributes
    ----------
    low : float
        The lower limit of the search.
    typical : float
        The starting value, and the centre of a log-normal prior.
    high : float
        The upper limit of the search.
    """

    low: float
    typical: float
    high: float


class Kernel(BaseEstimator, ABC):
    """A kernel on one input: a :class:`Family`, or a :class:`Hybrid` of several.

    Kernels combine with ``+``, and a positive number times a kernel sets its weight.
    """

    @abstractmethod
    def families(self) -> list[Family]:
        """Return the terms of the kernel."""

    def zero_mean(self, x: ArrayLike, z: ArrayLike, distribution: Any) -> Floats:
        """Evaluate the kernel after giving it zero mean under a distribution.

        Each term K becomes ``weight * (K(x, z) - m(x) m(z) / M)``, where m(x) is the mean of
        K(x, ·) and M the mean of m. Inputs are taken as they are, without standardising.
        NaN is a missing value, at which every term but :class:`Missing` is zero.

        Parameters
        ----------
        x : array-like of shape (n,)
            Values of the input.
        z : array-like of shape (m,)
            Values of the input.
        distribution : frozen scipy.stats distribution or (low, high)
            The distribution of the input.

        Returns
        -------
        ndarray of shape (n, m)
            The kernel matrix.

        Examples
        --------
        >>> from sklearn_hdmr.kernels import Polynomial
        >>> Polynomial(degree=1).zero_mean([0.5], [-1.0, 1.0], (-1, 1))
        array([[-0.5,  0.5]])
        """
        x, z = np.asarray(x, dtype=float).ravel(), np.asarray(z, dtype=float).ravel()
        measure = declared_measure(as_distribution(distribution, "the input"), 4096)
        matrix = np.zeros((len(x), len(z)))
        for family in self.families():
            family.check()
            if unset := [name for name in family.ranges if getattr(family, name) is None]:
                raise ValueError(f"Give {family!r} a value for {unset[0]} to evaluate it.")
            weight = 1 if family.weight is None else family.weight
            matrix += weight * family._centred(x, z, measure)
        return matrix

    def __add__(self, other: Kernel) -> Hybrid:
        if not isinstance(other, Kernel):
            return NotImplemented
        return Hybrid([clone(family) for family in self.families() + other.families()])

    def __mul__(self, factor: float) -> Kernel:
        if not isinstance(factor, Real):
            return NotImplemented
        if not factor > 0:
            raise ValueError(f"A kernel can only be multiplied by a positive number; got {factor}.")
        scaled = clone(self)
        for family in scaled.families():
            family.weight = factor * (1 if family.weight is None else family.weight)
        return scaled

    __rmul__ = __mul__


@dataclass(repr=False, eq=False)
class Family(Kernel):
    """Base class of the one-input kernel families.

    A new family is a dataclass that lists its parameters, gives a :class:`Range` for each one
    that can be learned, and defines :meth:`evaluate`. Quadrature does the rest.

    Parameters
    ----------
    weight : float, default=None
        The multiplier of this term. None learns it.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from sklearn_hdmr.kernels import Family, Range
    >>> @dataclass
    ... class Cauchy(Family):
    ...     length_scale: float | None = None
    ...     ranges = {"length_scale": Range(0.1, 2.0, 50.0)}
    ...
    ...     def evaluate(self, x, z):
    ...         return 1 / (1 + ((x - z) / self.length_scale) ** 2)
    >>> Cauchy(1.0).zero_mean([0.0], [0.0], (-1, 1)).round(3)
    array([[0.125]])
    """

    weight: float | None = field(default=None, kw_only=True)
    ranges: ClassVar[dict[str, Range]] = {}

    @abstractmethod
    def evaluate(self, x: Floats, z: Floats) -> Floats:
        """Return K(x, z) element by element, for arrays that broadcast together."""

    def mean(self, x: Floats, measure: Measure) -> Floats:
        """Return m(x), the mean of K(x, ·). Override it to use a closed form."""
        means, height = np.empty(len(x)), 1 + 2**15 // len(measure.nodes)
        for start in range(0, len(x), height):
            block = self.evaluate(x[start : start + height, None], measure.nodes)
            means[start : start + height] = block @ measure.weights
        return means

    def grand_mean(self, measure: Measure) -> float:
        """Return M, the mean of m. Override it to use a closed form."""
        return float(self.mean(measure.nodes, measure) @ measure.weights)

    def _centred(self, x: Floats, z: Floats, measure: Measure) -> Floats:
        present = np.outer(~np.isnan(x), ~np.isnan(z))
        x, z = np.where(np.isnan(x), measure.low, x), np.where(np.isnan(z), measure.low, z)
        return present * ZeroMean(self, measure).against(z)(x)

    def check(self) -> None:
        """Raise ValueError if a parameter is out of its domain."""
        for name in ("weight", *self.ranges):
            value = getattr(self, name)
            if value is None or (name == "weight" and value == 0):
                continue
            if not (isinstance(value, Real) and 0 < float(value) < np.inf):
                raise ValueError(
                    f"The {name} of {type(self).__name__} must be a positive number, or None to "
                    f"learn it; got {value!r}."
                )

    def families(self) -> list[Family]:
        """Return this kernel as its only term."""
        return [self]


class Hybrid(NamedParts, Kernel):
    """A sum of one-input kernels, usually written with ``+``.

    A term's parameters are named after its class: ``gaussian__length_scale``, then
    ``gaussian_2__length_scale`` for a second term of the same family.

    Parameters
    ----------
    terms : list of Family
        The terms of the sum.

    Examples
    --------
    >>> from sklearn_hdmr.kernels import Exponential, Gaussian
    >>> hybrid = Gaussian() + 0.1 * Exponential()
    >>> hybrid.get_params()["exponential__weight"]
    0.1
    """

    def __init__(self, terms: Sequence[Family]) -> None:
        self.terms = terms

    def families(self) -> list[Family]:
        """Return the terms of the sum."""
        return [family for term in self.terms for family in term.families()]

    def _parts(self) -> dict[str, Any]:
        names = [type(term).__name__.lower() for term in self.terms]
        counts = [names[: i + 1].count(name) for i, name in enumerate(names)]
        return {
            name if count == 1 else f"{name}_{count}": term
            for name, count, term in zip(names, counts, self.terms, strict=True)
        }

    def _set_part(self, name: str, value: Any) -> None:
        self.terms = list({**self._parts(), name: value}.values())


class ZeroMean:
    """A family's kernel centred under a measure: k₀(x, z) = K(x, z) − m(x) m(z) / M.

    m(x) is the mean of K(x, ·) under the input's distribution, and M is the mean of m. `mean` is
    a faster way to m(x) than the family's.
    """

    def __init__(
        self, family: Family, measure: Measure, mean: Callable[[Floats], Floats] | None = None
    ) -> None:
        self.family, self.mean = family, mean or partial(family.mean, measure=measure)
        means, weights = self.mean(measure.nodes), measure.weights
        has_closed_form = measure.uniform or measure.normal
        self.total = family.grand_mean(measure) if has_closed_form else float(weights @ means)
        diagonal = float(weights @ family.evaluate(measure.nodes, measure.nodes))
        variance = diagonal - float(weights @ means**2) / self.total
        self.unit_gain = 1 / variance if variance > _ROUND_OFF * diagonal else 0.0
        """The factor that gives k₀(x, x) a mean of one."""

    def against(self, z: Floats) -> Callable[[Floats], Floats]:
        """Return the function from x to the matrix k₀(x, z)."""
        means = self.mean(z)

        def matrix(x: Floats) -> Floats:
            x_means = means if x is z else self.mean(x)
            return self.family.evaluate(x[:, None], z) - np.outer(x_means, means / self.total)

        return matrix

    def diagonal(self, x: Floats) -> Floats:
        """Return k₀(x, x)."""
        return self.family.evaluate(x, x) - self.mean(x) ** 2 / self.total


def unit_tables(tables: Floats, mass: Floats, is_seen: Floats) -> Floats:
    """Turn a stack of tables of K into k₀ with unit variance, in place.

    `mass` is a quadrature rule on each table's own points. k₀ is zero where `is_seen` is 0.
    """
    means = (tables @ mass[..., None])[..., 0]
    totals = np.sum(means * mass, axis=1, keepdims=True)
    shares, diagonals = means / np.where(totals, totals, 1.0), tables.diagonal(axis1=1, axis2=2)
    # A rule of high degree can have negative weights, which must not make a variance negative.
    size, variance = np.sum(mass.clip(0) * [diagonals, diagonals - means * shares], axis=2)
    gains = is_seen / np.where(variance > _ROUND_OFF * size, variance, np.inf)[:, None]
    tables -= means[:, :, None] * shares[:, None]
    tables *= gains[:, :, None] * is_seen[:, None]
    return tables
