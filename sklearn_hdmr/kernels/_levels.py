"""Polynomial interpolation between the few levels of a designed experiment.

Rows on three levels say nothing of what lies between them. A kernel that is tuned to the levels
alone often has a short length scale, and sags between them, where a parabola is the better guess.
So each function f of the input is split into a remainder U f and an interpolant T f:

    U f(x) = φ(x) (f(x) − Σⱼ Lⱼ(x) f(levelⱼ)),   T f = f − U f.

Lⱼ are Lagrange's polynomials. φ is 1 between the levels and fades just beyond them, so T f is the
polynomial within, and f itself far out. Both agree with f at the levels.
"""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from .._arrays import Floats
from .._inputs import Measure

type Levels = Sequence[float]

MAX_LEVELS = 7
# Beyond an end level, φ is 1/e at this share of the end spacing, and zero at the full spacing.
_FADE = 1 / 3


class Interpolation:
    """The operator U. Its polynomials are in log x if the levels are far more even there."""

    def __init__(self, levels: Levels | Floats) -> None:
        self.levels, self.is_log = np.array(levels, dtype=float), False
        if len(levels) > 2 and levels[0] > 0:
            straight, self.is_log = self.lebesgue_constant(), True
            self.is_log = 2 * (self.lebesgue_constant() - 1) < straight - 1

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Return φ(x) and φ(x) Lⱼ(x), with zeros where U vanishes: at the levels, and at NaN."""
        t, nodes = self._axis(x), self._axis(self.levels)
        below, above = (nodes[0] - t) / (nodes[1] - nodes[0]), (t - 1) / (1 - nodes[-2])
        beyond = np.maximum(below, above).clip(0, 1)
        is_active = (beyond < 1) & ~np.isin(x, self.levels)
        fade, loads = np.zeros(len(x)), np.zeros((len(x), len(nodes)))
        fade[is_active] = np.exp(-((beyond[is_active] / _FADE) ** 3))
        loads[is_active] = fade[is_active, None] * _lagrange(nodes, t[is_active])
        return fade, loads

    def holds(self, x: Floats) -> bool:
        """Tell whether every value that is present lies on a level."""
        return bool(((x[:, None] == self.levels).any(axis=1) | np.isnan(x)).all())

    def lebesgue_constant(self) -> float:
        """Return the largest Σ |Lⱼ(x)| between the levels."""
        lagrange = _lagrange(self._axis(self.levels), np.linspace(0, 1, 200))
        return float(np.abs(lagrange).sum(axis=1).max())

    def leave_one_out_errors(self, values: Floats) -> Floats:
        """Return how far each level's row of values is from the polynomial through the others."""
        nodes = self._axis(self.levels)
        products = _spans(nodes).prod(axis=1)
        # The highest divided difference, times the product of the distances to the other levels
        return np.outer(products, 1 / products @ values)

    def moved(self, measure: Measure) -> Measure:
        """Return the quadrature rule whose mean of f equals the measure's mean of T f."""
        fade, loads = self(measure.nodes)
        if not fade.any():
            return measure
        nodes, places = np.unique(np.r_[measure.nodes, self.levels], return_inverse=True)
        mass = np.bincount(places, np.r_[measure.weights * (1 - fade), measure.weights @ loads])
        nodes, mass = nodes[mass != 0], mass[mass != 0].astype(float)
        return replace(measure, nodes=nodes, weights=mass, uniform=None, normal=None)

    def _axis(self, x: Floats) -> Floats:
        """Return the position of x, from 0 at the first level to 1 at the last."""
        ends = self.levels[[0, -1]]
        if self.is_log:
            x, ends = np.log(np.maximum(x, np.finfo(float).tiny)), np.log(ends)
        return (x - ends[0]) / (ends[1] - ends[0])


def check_levels(levels: object, name: str) -> None:
    """Raise ValueError unless the levels of the input `name` are none, or a few that ascend."""
    if isinstance(levels, tuple | list | np.ndarray) and all(isinstance(v, Real) for v in levels):
        values = np.array(levels, dtype=float)
        is_few = len(values) != 1 and len(values) <= MAX_LEVELS
        if is_few and np.isfinite(values).all() and (np.diff(values) > 0).all():
            return
    raise ValueError(
        f"The levels of {name!r} must be 2 to {MAX_LEVELS} finite numbers that ascend, "
        f"() for none, or None to take them from the rows; got {levels!r}."
    )


def _spans(nodes: Floats) -> Floats:
    """Return the differences between the nodes, with ones on the diagonal."""
    return nodes[:, None] - nodes + np.eye(len(nodes))


def _lagrange(nodes: Floats, t: Floats) -> Floats:
    is_other = ~np.eye(len(nodes), dtype=bool)
    return np.prod((t[:, None, None] - nodes) / _spans(nodes), axis=2, where=is_other)
