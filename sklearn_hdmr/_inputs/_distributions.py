"""One measure for each input, from its rows or what was declared, and whether the two agree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Floats
from .._runtime import warn_caller
from ._cells import level_codes, level_label
from ._columns import Column, encode_cells
from ._foreign import (
    as_marginals,
    is_openturns,
    is_salib_problem,
    openturns_positions,
    salib_marginals,
    salib_positions,
)
from ._measure import Measure, as_distribution, declared_measure, empirical_measure, is_bounds
from ._parameters import column_position
from ._replicates import fills_grid, point_numbers

# Numbers of quadrature steps for a declared distribution. A fit takes the least of _STEPS that
# resolves its kernel. USUAL_STEPS is used where there is no kernel.
_STEPS, USUAL_STEPS = (128, 256, 512, 1024, 2048, 4096), 512
# The size of the subsample of rows in which replicates and dependence are detected.
_MAX_DESIGN_ROWS = 2000
# A numeric input with no more values than this is taken to be set to chosen levels, and not drawn.
MAX_DESIGN_LEVELS = 20
# Level probabilities may miss 1 by this much, so that 0.33 three times is accepted.
_SUM_TOLERANCE = 0.011
# Declared mass without data gets a warning if it is above _EMPTY_MASS, and if a sample of the same
# size would miss it with a probability below _FALSE_ALARM_RATE.
_EMPTY_MASS, _FALSE_ALARM_RATE = 0.1, 1e-6
# Rows outside the declared distribution get a warning if above max(_STRAY_ROWS, _STRAY_SHARE * n).
_STRAY_ROWS, _STRAY_SHARE = 3, 0.3
_USUAL_CAUSES = (
    "The usual causes are scipy.stats.uniform(low, high), whose second argument is the width (give "
    "the pair (low, high) instead), and a scaler earlier in the Pipeline (remove it: this model "
    "needs none)."
)
# A gap is a hole in the data if it exceeds _WIDE times the span of _N_AROUND gaps on each side.
_WIDE, _N_AROUND = 3.0, 5
# The mass that may lie away from the data with no warning, beyond twice that of the fitted measure.
_NEGLIGIBLE = 0.02


@dataclass
class Input:
    """One input as the fit sees it."""

    name: str
    is_category: bool
    is_constant: bool
    measure: Measure
    is_declared: bool = False
    distribution: Any = None
    """The declared SciPy distribution, from which a finer measure can be made."""
    observed: Measure | None = None
    """The empirical measure with rounded copies of a row merged, on which tuning works."""
    log_warp: float | None = None
    """The warp that takes the input's logarithm, set where y may be a power of the input."""

    def with_observations(self, x: Floats, weights: Floats) -> Input:
        """Return the input with the range of its separate observations, unless it is declared.

        The range reaches one gap beyond the sample, and a rounded copy would close that gap.
        """
        if self.is_declared:
            return self
        observed = empirical_measure(x, weights)
        measure = replace(self.measure, low=observed.low, high=observed.high)
        return replace(self, measure=measure, observed=observed)

    def finer_measures(self) -> Iterator[Measure]:
        """Yield ever finer quadrature rules for a declared distribution, or else `measure`."""
        if self.distribution is None:
            yield self.measure
        else:
            for n_steps in _STEPS:
                measure = declared_measure(self.distribution, n_steps)
                yield replace(measure, low=self.measure.low, high=self.measure.high)


def declared_by_position(distributions: Any, names: list[str]) -> list[Any]:
    """Return what was declared for each column, with None where nothing was."""
    if distributions is None:
        return [None] * len(names)
    if is_salib_problem(distributions):
        places = salib_positions(distributions, names)
        distributions = dict(zip(places, salib_marginals(distributions), strict=True))
    elif is_openturns(distributions):
        places = openturns_positions(distributions, names)
        distributions = dict(zip(places, as_marginals(distributions), strict=True))
    if isinstance(distributions, Mapping):
        declared = {column_position(k, names, "distributions"): v for k, v in distributions.items()}
        if len(declared) < len(distributions):
            raise ValueError("distributions gives a column twice, by name and by position.")
        return [declared.get(position) for position in range(len(names))]
    if not isinstance(distributions, list | tuple | np.ndarray) or is_bounds(distributions):
        raise ValueError(
            "distributions must be a list with an entry for each column, or a dict by column name "
            f"or position; got {distributions!r}. To repeat one, write [entry] * {len(names)}."
        )
    if len(distributions) != len(names):
        raise ValueError(
            f"distributions has {len(distributions)} entries, but X has {len(names)} columns. "
            "Give one for each column (None uses the data), or a dict for only some."
        )
    return list(distributions)


class Design(NamedTuple):
    """Some or all of the training rows of X, with their replicates counted."""

    rows: Floats
    points: Floats
    """The distinct rows."""
    n_draws: float
    """The number of independent draws that the rows are worth."""

    @classmethod
    def of(cls, X: Floats) -> Design:
        rows = X[np.random.default_rng(0).permutation(len(X))[:_MAX_DESIGN_ROWS]]
        _, first, counts = np.unique(point_numbers(rows), return_index=True, return_counts=True)
        # Unless the points fill a grid, a repeat is a replicate, and Kish's effective sample size
        # allows for it.
        kish = len(rows) ** 2 / float(counts @ counts)
        return cls(rows, rows[first], len(rows) if fills_grid(rows, len(first)) else kish)


def describe_input(
    name: str, column: Column, declared: Any, x: Floats, weights: Floats, design: Design
) -> Input:
    """Return an input, and warn if its declared distribution does not match its data.

    Declared levels that the data lacks are appended to the column's levels.
    """
    is_category, is_constant = column["kind"] == "category", len(np.unique(x)) == 1
    if declared is None:
        return Input(name, is_category, is_constant, empirical_measure(x, weights))
    if fixes_level(declared):
        # Components are centred on the rows, so that the other levels inform this one. Each
        # analysis then fixes the level, as it would apply any other distribution.
        level = np.fromiter((key for key, p in level_odds(name, declared).items() if p), object)
        if not np.isin(encode_cells(level, column, name), x).all():
            raise ValueError(
                f"The distribution of {name!r} fixes it at {level[0]!r}, but its rows have the "
                f"levels {column['levels']}. Give one of these."
            )
        return Input(name, True, is_constant, empirical_measure(x, weights), True)
    if is_category:
        measure = _level_measure(name, column, declared, x)
        unseen = float(measure.weights[~np.isin(measure.nodes, x)].sum())
        _warn_if_empty(name, unseen, design.n_draws, "Check the levels' spelling, or add runs.")
        return Input(name, True, is_constant, measure, True)
    distribution = numeric_distribution(name, column, declared)
    measure = declared_measure(distribution, USUAL_STEPS)
    _check_coverage(name, measure, x[~np.isnan(x)], len(design.points))
    return Input(name, False, is_constant, measure, True, distribution)


def fixes_level(declared: Any) -> bool:
    """Tell whether a distribution gives all its probability to one level, such as one fidelity."""
    return isinstance(declared, Mapping) and np.count_nonzero(list(declared.values())) == 1


def numeric_distribution(name: str, column: Column, declared: Any) -> Any:
    """Return the SciPy distribution of the encoded values of a column of numbers or times."""
    if column["kind"] != "number":
        if np.shape(declared) != (2,):
            raise ValueError(f"The distribution of {name!r} must be a (first, last) pair of times.")
        declared = encode_cells(np.fromiter(declared, dtype=object), column, name)
    return as_distribution(declared, name)


def level_odds(name: str, declared: Any) -> Mapping[Any, float]:
    """Return the checked probability of each level."""
    if not isinstance(declared, Mapping):
        atoms = declared_measure(as_distribution(declared, name), _STEPS[0])
        declared = dict(zip(atoms.nodes, atoms.weights, strict=True))
    values = np.array(list(declared.values()), dtype=float)
    if not (values.min(initial=0) >= 0 and abs(values.sum() - 1) < _SUM_TOLERANCE):
        raise ValueError(
            f"The level probabilities of {name!r} must be non-negative and sum to 1; "
            f"they sum to {values.sum():g}."
        )
    return declared


def _level_measure(name: str, column: Column, declared: Any, x: Floats) -> Measure:
    declared = level_odds(name, declared)
    levels, labels = column["levels"], [level_label(level) for level in declared]
    # The declared levels take the column's spelling, as the levels of new rows do.
    for level, code in zip(levels, level_codes(np.array(levels, object), labels), strict=True):
        if not np.isnan(code) and labels[int(code)] not in levels:
            labels[int(code)] = level
    odds = dict(zip(labels, declared.values(), strict=True))
    # A missing value needs no probability: without one it is averaged out.
    seen = [levels[int(code)] for code in np.unique(x)]
    if unlisted := [level for level in seen if level is not None and level not in odds]:
        raise ValueError(
            f"Column {name!r} is categorical, and its distribution gives no probability for "
            f"{unlisted}. Give a dict with the probability of every level."
        )
    values = np.array(list(odds.values()), dtype=float)
    if None in levels and None not in odds:
        x[x == levels.index(None)] = np.nan
        levels[levels.index(None)] = ""  # No cell has this label, so missing ones become NaN.
    levels += [level for level in odds if level not in levels]
    return empirical_measure(np.array([levels.index(level) for level in odds], float), values)


def _check_coverage(name: str, measure: Measure, x: Floats, n_points: int) -> None:
    values = np.unique(x)
    slack = 1e-6 * (measure.high - measure.low)
    first = np.searchsorted(values, measure.nodes - slack)
    last = np.searchsorted(values, measure.nodes + slack, side="right")
    empty = first == last
    gaps = np.bincount(first[empty], measure.weights[empty], minlength=len(values) + 1)
    # A design on a few levels leaves gaps on purpose.
    is_drawn = len(values) > MAX_DESIGN_LEVELS
    mass = max(gaps[0] + gaps[-1], gaps[1:-1].max() if is_drawn else 0)
    # A replicate is no further chance to land in a gap.
    n_draws = len(values) if is_drawn else min(n_points, len(x))
    if _warn_if_empty(name, min(1, mass), n_draws, _USUAL_CAUSES):
        return
    # Out to the last nodes, since runs that are aimed at a rare failure lie far in the tails.
    low, high = min(measure.low, measure.nodes[0]), max(measure.high, measure.nodes[-1])
    inside = (x >= low - slack) & (x <= high + slack)
    if np.sum(~inside) > max(_STRAY_ROWS, _STRAY_SHARE * len(x)):
        warn_caller(
            f"{1 - inside.mean():.0%} of the data in column {name!r} lies outside its declared "
            f"distribution, which covers {measure.low:.4g} to {measure.high:.4g}. {_USUAL_CAUSES}"
        )


def _warn_if_empty(name: str, mass: float, n_draws: float, remedy: str) -> bool:
    """Warn if more mass lies away from the data than a sample of this size can explain."""
    suspicious = mass > _EMPTY_MASS and (1 - mass) ** max(n_draws, 1) < _FALSE_ALARM_RATE
    if suspicious:
        warn_caller(
            f"The declared distribution of column {name!r} has {mass:.0%} of its mass where there "
            f"is no data, so its indices rest on extrapolation. {remedy}"
        )
    return suspicious


def redeclared(fitted: Input, column: Column, declared: Any, x: Floats) -> Input:
    """Return a fitted input with another distribution. Warn if it strays from the data x."""
    name, distribution = fitted.name, None
    if fitted.is_category or isinstance(declared, Mapping):
        odds = {level: p for level, p in level_odds(name, declared).items() if p}
        values = encode_cells(levels := np.fromiter(odds, dtype=object), column, name)
        if fitted.is_category and np.isnan(values).any():
            raise ValueError(
                f"The distribution of {name!r} has the levels {levels[np.isnan(values)].tolist()}, "
                f"of which the model knows nothing. It knows {column['levels']}."
            )
        measure = empirical_measure(values, np.array(list(odds.values()), dtype=float))
    else:
        distribution = numeric_distribution(name, column, declared)
        measure = declared_measure(distribution, USUAL_STEPS)

    mass, usual = (
        _mass_away(m, x, is_category=fitted.is_category) for m in (measure, fitted.measure)
    )
    # About 2 / n of a distribution lies outside the range of a sample of n values from it.
    if mass > _NEGLIGIBLE + 2 * max(usual, 2 / len(x)):
        warn_caller(
            f"The distribution of column {name!r} has {mass:.0%} of its mass where there was no "
            "training data, so the result rests on extrapolation. Add runs there, and fit again."
        )
    return replace(fitted, measure=measure, is_declared=True, distribution=distribution)


def _mass_away(measure: Measure, x: Floats, *, is_category: bool) -> float:
    """Return the mass on unseen levels, or beyond the ends of the values x and in their holes."""
    values, nodes = np.unique(x[~np.isnan(x)]), measure.nodes
    if is_category or not len(values):
        return float(measure.weights[~np.isin(nodes, values)].sum())
    slack = np.ptp(values) * (2 / len(values) if len(values) > MAX_DESIGN_LEVELS else 1e-6)
    is_away = (nodes < values[0] - slack) | (nodes > values[-1] + slack)
    spans = values[_N_AROUND:] - values[:-_N_AROUND]
    gaps = np.diff(values)[_N_AROUND:-_N_AROUND]
    around = np.maximum(spans[: len(gaps)], spans[len(spans) - len(gaps) :])
    for k in _N_AROUND + np.flatnonzero(gaps > _WIDE * around):
        is_away |= (nodes > values[k] + slack) & (nodes < values[k + 1] - slack)
    return float(measure.weights[is_away].sum())
