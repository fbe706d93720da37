"""The variances of components where no sum of squares gives them, from c(u) = Var E[y | x_u].

The main effects are integrated exactly. Only what the interactions add to c(u) is sampled, by
quasi-Monte Carlo, so the error is a small share of their share.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from heapq import nlargest
from itertools import combinations, permutations

import numpy as np
from scipy import interpolate, special, stats

from .._arrays import TINY, Floats, Indices
from .._inputs import Measure
from ._basis import MARGIN
from ._conditional import Conditional, drawn_nodes
from ._surrogate import Mixture

# The budget (about a second, in the units of `Mixture.cost`), and limits on the number of points.
_MAX_COST, _LEAST_POINTS, _MOST_POINTS = 2e9, 2**10, 2**15
# To estimate log E[y | xᵢ]: the grid size for input i, and the sample size for the other inputs.
_N_GRID, _N_PROBES = 48, 128
# The mass below which a node far beyond the fit's range is dropped.
_FAINT = 1e-5
# Shapley effects take all permutations of up to _FEW_INPUTS inputs, else about _N_SUBSETS subsets.
_FEW_INPUTS, _N_SUBSETS = 6, 512
# A component with less than this share of the variance is not listed among the largest.
LEAST_SHARE = 1e-6
# About the nanoseconds that one input adds for each output, beyond the mixture's own cost.
_COST_OF_AN_INPUT = 10


class SampledVariances:
    """`Variances` of y = g by sampling, for kernel sums that are mixed or under other measures."""

    def __init__(self, mixture: Mixture, measures: Sequence[Measure], units: Floats) -> None:
        self._model, self._working = Conditional(mixture, measures, units), mixture.working
        self._shape = len(measures), len(units)
        self._effects = self._model.main_effects()
        self._interacting = frozenset(i for mode in mixture.modes for i in mode.interacting)
        sampler = stats.qmc.Sobol(3 * len(self._working), rng=0)
        n_subsets = min(2 ** len(self._interacting), _N_SUBSETS)
        cost = n_subsets * (mixture.cost + _COST_OF_AN_INPUT * len(self._working) * len(units))
        n_points = int(np.clip(_MAX_COST / cost, _LEAST_POINTS, _MOST_POINTS))
        self._cube = sampler.random_base2(n_points.bit_length() - 1)
        self._known: dict[frozenset[int], Floats] = {}

    def closed(self, group: Collection[int]) -> Floats:
        """Return the sum of the components that lie within the group."""
        return self._interactions(group) + sum(self._mains.get(i, 0.0) for i in group)

    @cached_property
    def _mains(self) -> dict[int, Floats]:
        return {i: self._model.masses[i] @ effect**2 for i, effect in self._effects.items()}

    def _sampled(self, subset: frozenset[int]) -> Floats:
        """Return the part that the interactions play in `closed`."""
        if len(subset) < 2:
            return np.zeros(self._shape[1])
        nodes, values = self._points
        mains = sum(self._effects[i][nodes[i]] for i in subset)
        return np.var(self._model.given(subset, values) - mains, axis=0)

    @cached_property
    def _points(self) -> tuple[dict[int, Indices], list[Floats]]:
        nodes = drawn_nodes(self._model.masses, self._cube)
        return nodes, self._model.at(nodes)

    def _interactions(self, group: Collection[int]) -> Floats:
        if (subset := self._interacting.intersection(group)) not in self._known:
            self._known[subset] = self._sampled(subset)
        return self._known[subset]

    @cached_property
    def total(self) -> Floats:
        return self.closed(self._working)

    @cached_property
    def main(self) -> Floats:
        return np.array([self._component((i,)) for i in range(self._shape[0])])

    @cached_property
    def containing(self) -> Floats:
        others = [self.closed({*self._working} - {i}) for i in range(self._shape[0])]
        return np.maximum(self.total - others, self.main)

    @property
    def pairs(self) -> Floats:
        pairs = np.zeros((self._shape[0], *self._shape))
        for pair in combinations(self._working, 2):
            pairs[pair] = pairs[pair[::-1]] = self._component(pair)
        return pairs

    @property
    def shapley(self) -> Floats:
        """Shapley effects from permutations, with a product-form model as the control variate."""
        n_inputs, rng = len(self._working), np.random.default_rng(0)
        if n_inputs <= _FEW_INPUTS:
            orders = np.array(list(permutations(range(n_inputs))))
        else:
            orders = balanced_orders(n_inputs, 1 + _N_SUBSETS // (2 * n_inputs**2), rng)
        closed: dict[frozenset[int], Floats] = {}
        gains, factors = np.zeros((2, n_inputs, self._shape[1])), self._factors()
        for order in orders:
            inputs = [self._working[k] for k in order]
            chain = [frozenset(inputs[:size]) for size in range(n_inputs + 1)]
            closed |= {subset: self.closed(subset) for subset in chain if subset not in closed}
            gains[0, order] += np.diff([closed[subset] for subset in chain], axis=0)
            gains[1, order] += (1 + factors[order]).cumprod(axis=0) / (1 + factors[order])
        nodes, weights = special.roots_sh_legendre(n_inputs // 2 + 1)
        along = 1 + nodes[:, None, None] * factors
        exact = np.tensordot(weights, along.prod(axis=1, keepdims=True) / along, 1)
        shapley = np.zeros(self._shape)
        shapley[self._working] = gains[0] / len(orders)
        shapley[self._working] += self.main[self._working] * (exact - gains[1] / len(orders))
        shapley = shapley.clip(self.main, self.containing)
        return shapley * self.total / np.maximum(shapley.sum(axis=0), TINY)

    def _factors(self) -> Floats:
        """Return v, such that c(u) is about proportional to Πᵢ (1 + vᵢ) − 1."""
        return np.zeros((len(self._working), self._shape[1]))

    def largest(self, count: int, weights: Floats) -> list[tuple[tuple[int, ...], Floats]]:
        """Grow the largest components by one input at a time, for as long as one stays large."""
        found: dict[tuple[int, ...], Floats] = {}
        candidates = {*combinations(self._working, 1), *combinations(self._working, 2)}
        while candidates:
            found |= {subset: self._component(subset) for subset in sorted(candidates)}
            ranked = nlargest(count, found.items(), key=lambda item: item[1] @ weights)
            parents = [subset for subset, variance in ranked if variance @ weights > LEAST_SHARE]
            grown = {tuple(sorted({*subset, i})) for subset in parents for i in self._working}
            candidates = grown - set(found)
        return [(subset, found[subset]) for subset in parents]

    def _component(self, subset: tuple[int, ...]) -> Floats:
        """Return the variance of one component, by Möbius inversion."""
        parts = (part for size in range(len(subset)) for part in combinations(subset, size + 1))
        signed = [(-1) ** (len(subset) - len(part)) * self.closed(part) for part in parts]
        return np.maximum(np.sum(signed, axis=0), 0)


class ExponentialVariances(SampledVariances):
    """The variances of y = exp(g), in units of its mean, whose logarithm is `log_mean`.

    Write g = Σ gᵢ + r. For points a and b that share the inputs in u, c(u) + 1 is proportional to

        E[y(a) y(b)] = Π_u E[exp 2gᵢ] × Π_rest E[exp gᵢ]² × Ẽ[exp(r(a) + r(b))],

    where Ẽ tilts each input by its factor. So the points go where the variance is, however heavy
    the tail of y. The first-order part Ẽ[r] is exact too. Several outputs share their points,
    through importance weights.
    """

    def __init__(self, mixture: Mixture, measures: Sequence[Measure]) -> None:
        measures = list(map(_trimmed, measures, mixture.measures))
        super().__init__(mixture, measures, np.ones_like(mixture.offsets))
        probes = _Tilt(self._model, self._effects, 1, self._cube[:_N_PROBES])
        self._effects = self._effects | {i: self._log_factor(i, probes) for i in self._interacting}
        cubes = self._cube[:, 2::3], self._cube[:, ::3], self._cube[:, 1::3]
        self._shared, *self._unshared = (
            _Tilt(self._model, self._effects, power, cube)
            for power, cube in zip((2, 1, 1), cubes, strict=True)
        )
        self._log_factors = {
            i: self._shared.log_norms[i] - 2 * self._unshared[0].log_norms[i] for i in self._working
        }
        mains = sum(self._unshared[0].log_norms.values())
        self.log_mean = mixture.offsets + self._model.mean + mains + self._interactions(()) / 2

    def closed(self, group: Collection[int]) -> Floats:
        mains = sum(self._log_factors.get(i, 0.0) for i in group)
        return np.expm1(mains + self._interactions(group) - self._interactions(()))

    def _factors(self) -> Floats:
        return self.main[self._working]

    def _log_factor(self, position: int, probes: _Tilt) -> Floats:
        """Return about log E[y | xᵢ] at the nodes: the gᵢ that leaves the least to sample."""
        effect, others = self._effects[position], {*self._working} - {position}
        grid = np.unique(np.linspace(0, len(effect) - 1, _N_GRID).astype(np.intp))
        nodes = {i: np.tile(probes.nodes[i], len(grid)) for i in others}
        logs = self._model(self._model.at(nodes | {position: grid.repeat(_N_PROBES)}))
        logs = logs.reshape(len(grid), _N_PROBES, -1) - sum(map(probes.log_proposal, others))
        shifts = special.logsumexp(logs, axis=1) - effect[grid]
        shifts -= shifts.mean(axis=0)
        line = interpolate.make_interp_spline(grid, shifts, k=min(len(grid) - 1, 1))
        return effect + line(np.arange(len(effect)))

    def _sampled(self, subset: frozenset[int]) -> Floats:
        """Return log Ẽ[exp(r(a) + r(b))]."""
        if not self._interacting:
            return np.zeros(self._shape[1])
        model, shared, (first, second) = self._model, self._shared, self._unshared
        pair = [model(model.joined(subset, shared.values, t.values)) for t in self._unshared]
        both, log_weights = pair[0] + pair[1], np.zeros_like(pair[0])
        mean = model.diagonal(model.joined(subset, shared.means, first.means)) - model.mean
        for i in self._working:
            tilts = [shared] if i in subset else [first, second]
            mean -= tilts[0].mean_effects[i]
            for tilt in tilts:
                both -= (exponent := tilt.exponent(i))
                if i in self._interacting:
                    log_weights += exponent - tilt.log_proposal(i)
        weights = special.softmax(log_weights, axis=0)
        both -= np.sum(weights * both, axis=0)
        return 2 * mean + special.logsumexp(both, axis=0, b=weights)


def _trimmed(measure: Measure, fitted: Measure) -> Measure:
    """Drop low-mass nodes far beyond the fit's range, where exp g could outweigh all others."""
    margin = MARGIN * (fitted.high - fitted.low)
    is_kept = (measure.nodes >= fitted.low - margin) & (measure.nodes <= fitted.high + margin)
    is_kept |= measure.weights > _FAINT
    weights = measure.weights[is_kept]
    return replace(measure, nodes=measure.nodes[is_kept], weights=weights / weights.sum())


class _Tilt:
    """The inputs' distributions times exp(power × effect), and points from them."""

    def __init__(
        self, model: Conditional, effects: dict[int, Floats], power: int, cube: Floats
    ) -> None:
        self._effects, self._power, masses = effects, power, {}
        self.log_norms, self.mean_effects, self._log_proposals = {}, {}, {}
        for i, effect in effects.items():
            mass = model.masses[i][:, None]
            self.log_norms[i] = special.logsumexp(power * effect, axis=0, b=mass)
            tilts = np.exp(power * effect - self.log_norms[i])
            masses[i] = mass * tilts
            self.mean_effects[i] = np.sum(masses[i] * effect, axis=0)
            self._log_proposals[i] = np.log(tilts.mean(axis=1, keepdims=True) + TINY)
        self.nodes = drawn_nodes({i: mass.mean(axis=1) for i, mass in masses.items()}, cube)
        self.values, self.means = model.at(self.nodes), model.averaged(masses)

    def exponent(self, i: int) -> Floats:
        """Return power × an input's effect at the points."""
        return self._power * self._effects[i][self.nodes[i]]

    def log_proposal(self, i: int) -> Floats:
        """Return the log of the proposal's tilt at the points: the mean of the outputs' tilts."""
        return self._log_proposals[i][self.nodes[i]]


def balanced_orders(n_inputs: int, n_squares: int, rng: np.random.Generator) -> Indices:
    """Return 2 × n_inputs × n_squares permutations, each of them uniformly random.

    In a Latin square each input takes each place once. Each order is followed by its reverse, which
    splits every interaction of two inputs exactly in half.
    """
    labels, shifts = rng.permuted(np.tile(np.arange(n_inputs), (2, n_squares, 1)), axis=-1)
    places = (shifts[:, None] + np.arange(n_inputs)[:, None]) % n_inputs
    orders = np.take_along_axis(labels[:, None], places, axis=-1)
    return np.stack([orders, orders[..., ::-1]], axis=-2).reshape(-1, n_inputs)
