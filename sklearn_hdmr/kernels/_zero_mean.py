"""The one place where a kernel, or a table of it, is centred: k₀(x, z) = K(x, z) − m(x) m(z) / M.

m(x) is the mean of K(x, ·) under the input's distribution, and M is the mean of m.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from .._inputs import Measure
from .._typing import Floats

if TYPE_CHECKING:
    from ._base import Family

# A centred variance below this share of K(x, x) is round-off, as for a constant input.
_ROUND_OFF = 1e-12


class ZeroMean:
    """A family's kernel k₀ under a measure. `mean` is a faster way to the family's m(x)."""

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
