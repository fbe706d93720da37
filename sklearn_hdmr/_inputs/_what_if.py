"""Other distributions for the inputs of a fitted model, and whether they stay within its data."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime import warn_caller
from .._typing import Floats
from ._columns import Column, encode_cells
from ._distributions import MAX_DESIGN_LEVELS, USUAL_STEPS, Input, level_odds, numeric_distribution
from ._measure import Measure, declared_measure, empirical_measure

# A gap is a hole in the data if it exceeds _WIDE times the span of _N_AROUND gaps on each side.
_WIDE, _N_AROUND = 3.0, 5
# The mass that may lie away from the data with no warning, beyond twice that of the fitted measure.
_NEGLIGIBLE = 0.02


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
