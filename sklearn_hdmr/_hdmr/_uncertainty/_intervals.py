"""How far the model's own error can move averages over the inputs, such as Sobol indices.

An error e in the model moves an index S by ⟨g, e⟩, where g = 2 (part − S f) / V and `part` sums
the components that S counts. The posterior gives the spread of that term. The variance of e
itself is missing from V, and widens the interval by as much as it could move the index. Under the
log link, e is y times the error in log y.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special, stats

from ..._anova import Conditional, Mixture, drawn_nodes
from ..._inputs import Measure
from ..._typing import Floats
from ._error_bars import ErrorBars

# Of Student's t. The posterior takes the kernel as known, and normal tails cover only 90% for 95%.
_FREEDOM = 5
# The points that are enough for the mean variance of the error, and for that of one main effect.
_FOR_MEAN, _FOR_EFFECT = 512, 128


class Averages:
    """Some points that stand for the inputs' distribution, and the model's error among them.

    Errors are in `units` on the link's scale.
    """

    def __init__(self, bars: ErrorBars, points: Floats, units: Floats, level: float) -> None:
        self._posteriors, self._points = [mode.posterior for mode in bars.modes], points
        self._gains = np.square(bars.scales / units)
        self._covariances = [posterior.covariance(points) for posterior in self._posteriors]
        self.score = float(special.stdtrit(_FREEDOM, (1 + level) / 2))
        self.noise = np.array([posterior.noise for posterior in self._posteriors]) @ self._gains

    def margin(self, loads: Floats) -> Floats:
        """Return the half-width for the mean of loads × e, with a column for each output."""
        variance = np.zeros(loads.shape[1])
        for covariance, gains in zip(self._covariances, self._gains, strict=True):
            own = loads[:, gains > 0] / len(loads)
            variance[gains > 0] += gains[gains > 0] * np.einsum("pt,pt->t", covariance @ own, own)
        return self.score * np.sqrt(variance.clip(0))

    def variance(self, count: int, subset: Sequence[int] = ()) -> Floats:
        """Return the variance of e, or of its component, at the first points."""
        own = [posterior.variance(self._points[:count], subset) for posterior in self._posteriors]
        return np.transpose(own) @ self._gains


def n_points(bars: ErrorBars) -> int:
    """Return a power of two that is enough to resolve the gaps between the rows."""
    wanted = int(np.clip(2 * _n_rows(bars), _FOR_MEAN, 2048 if len(bars.modes) == 1 else 1024))
    return 1 << (wanted - 1).bit_length()


def index_intervals(
    shares: Floats,
    mixture: Mixture,
    measures: Sequence[Measure],
    link: str,
    deviations: Floats,
    bars: ErrorBars,
    level: float,
) -> Floats:
    """Return bounds, along a last axis, on first-order and total `shares` of shape (2, d, outputs).

    The model's standard `deviations` are read under the identity link alone.
    """
    rules = [measure.with_missing() for measure in measures]
    cube = stats.qmc.Sobol(len(rules), rng=0).random(n_points(bars))
    nodes = drawn_nodes({i: mass for i, (_, mass) in enumerate(rules)}, cube)
    points = np.column_stack([own[nodes[i]] for i, (own, _) in enumerate(rules)])
    units = np.ones_like(deviations) if link == "log" else deviations
    model, averages = Conditional(mixture, measures, units), Averages(bars, points, units, level)
    values = model.at(nodes)
    centred, slope = model(values) - model.mean, np.ones((len(points), 1))
    if link == "log":
        slope = np.exp(centred - centred.max(axis=0))
        slope /= np.maximum(slope.std(axis=0), 1e-100)
        centred = slope - slope.mean(axis=0)

    margins, gains = np.zeros_like(shares), np.zeros_like(shares)
    missed = np.mean(slope[:_FOR_MEAN] ** 2 * averages.variance(_FOR_MEAN), axis=0)
    # A total index could gain all that is missed, and a first-order one its own main effect's part.
    gains[1] = missed
    steepness = np.mean(slope**2, axis=0)
    effects = model.effects(values, model.means), model.effects(values, values)
    for i, *parts in zip(mixture.working, *effects, strict=True):
        if link == "log":
            # Taking the input's factor in y to have the mean of its main effect's factor.
            mean = np.exp(parts[0]).mean(axis=0)
            parts = [np.exp(parts[0]) / mean - 1, 1 - mean * np.exp(-parts[1])]
            parts = [slope.mean(axis=0) * parts[0], slope * parts[1]]
        for kind, part in enumerate(parts):
            margins[kind, i] = averages.margin(2 * slope * (part - shares[kind, i] * centred))
        gains[0, i] = steepness * averages.variance(_FOR_EFFECT, [i]).mean(axis=0)
    # An effect that was dropped for lack of evidence can be as large as chance would make one.
    gains += averages.score**2 * (missed + steepness * averages.noise) / _n_rows(bars)
    low, high = shares / (1 + missed) - margins, (shares + gains) / (1 + gains) + margins
    return np.stack([low, high], axis=-1).clip(0, 1)


def _n_rows(bars: ErrorBars) -> float:
    return len(bars.targets) / bars.modes[0].sample["share"]
