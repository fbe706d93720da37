"""The joint distribution of the inputs under which a question is asked.

Declared inputs are independent. The others follow the training rows: those that depend on each
other ("tied") are drawn together from one row. A caller's correlation replaces this for all inputs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import special, stats

from ..._arrays import Floats, Indices
from ..._inputs import (
    Input,
    Marginal,
    checked_correlation,
    declared_by_position,
    fixes_level,
    input_scores,
    normal_scores,
    numeric_distribution,
    redeclared,
)
from .._response import Response
from ._dependence import tied_inputs

# The most rows in a block, and about the most values in its inputs or outputs
_BLOCK_ROWS, _BLOCK_VALUES = 2**14, 2**22


def changed_inputs(response: Response, distributions: Any = None) -> dict[int, Input]:
    """Return by position the inputs with other distributions, or that fit fixed at one level."""
    given, columns = declared_by_position(distributions, response.names), response.layout.columns
    given = [
        old if new is None and fixes_level(old) else new
        for old, new in zip(response.layout.declared, given, strict=True)
    ]
    return {
        i: redeclared(response.inputs[i], columns[i], entry, response.sample["X"][:, i])
        for i, entry in enumerate(given)
        if entry is not None
    }


@dataclass
class Population:
    """The inputs at the positions `tied` come from the `rows`, in proportion to their weights."""

    inputs: list[Input]
    changed: dict[int, Input]
    """Those of the inputs whose distributions are not the fit's."""
    correlation: Floats | None = None
    tied: list[int] = field(default_factory=list)
    rows: Floats = field(default_factory=lambda: np.empty((1, 0)))
    weights: Floats = field(default_factory=lambda: np.ones(1))
    declared_dependent: list[str] = field(default_factory=list)
    """The declared inputs that are taken as independent, though the training rows disagree."""

    @classmethod
    def of(
        cls, response: Response, distributions: Any = None, correlation: Any = None
    ) -> Population:
        """Take the distributions that are given, or else those declared in fit, or the rows."""
        changed, inputs = changed_inputs(response, distributions), list(response.inputs)
        layout = response.layout
        for i, (old, entry) in enumerate(zip(inputs, layout.declared, strict=True)):
            if entry is not None and not old.is_category:
                distribution = numeric_distribution(old.name, layout.columns[i], entry)
                old = replace(old, distribution=distribution)
            inputs[i] = changed.get(i, old)
        if correlation is not None:
            return cls(inputs, changed, checked_correlation(correlation, response.names))
        declared_dependent = [inputs[i].name for i in layout.dependent if inputs[i].is_declared]
        if not response.known_posterior:
            return cls(inputs, changed, declared_dependent=declared_dependent)
        X, weights = response.sample["X"], response.sample["weights"]
        tied = tied_inputs(X, weights, inputs)
        return cls(inputs, changed, None, tied, X[:, tied], weights, declared_dependent)

    @property
    def undeclared(self) -> list[str]:
        """The names of the inputs that vary as the training rows do."""
        return [
            column.name for column in self.inputs if not (column.is_declared or column.is_constant)
        ]

    def row_numbers(self, levels: Floats) -> Indices:
        """Return the rows at these cumulative probabilities."""
        return np.cumsum(self.weights[:-1]).searchsorted(levels * self.weights.sum())


class ScoreSpace:
    """A population as a function of independent standard normal scores: Nataf's transformation.

    Each input that is drawn alone has a score, and a last one picks a row for those that are tied.
    By default all are `drawn`. Any other stays at its median.
    """

    def __init__(self, population: Population, drawn: Sequence[int] | None = None) -> None:
        self.population, inputs, tied = population, population.inputs, population.tied
        self._drawn = [i for i in (range(len(inputs)) if drawn is None else drawn) if i not in tied]
        self._marginals = [Marginal(inputs[i]) for i in self._drawn]
        self._medians = np.array([[column.measure.median] for column in inputs])
        matrix, cells = population.correlation, np.ix_(self._drawn, self._drawn)
        self._root = None if matrix is None else np.linalg.cholesky(matrix[cells])
        is_discrete = [marginal.is_discrete for marginal in self._marginals] + [True] * bool(tied)
        self.size, self.is_continuous = len(is_discrete), ~np.array(is_discrete, dtype=bool)

    def rows(self, scores: Floats) -> Floats:
        """Return the encoded row at each point."""
        X, correlated = self._medians.repeat(len(scores), axis=1), self._correlated(scores)
        for i, marginal, score in zip(self._drawn, self._marginals, correlated.T, strict=True):
            X[i] = marginal(score)
        if tied := self.population.tied:
            X[tied] = self.population.rows[self._row_numbers(scores)].T
        return X.T

    def blocks(self, width: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield blocks of quasi-random rows without end, for results of `width` values each."""
        sampler, width = stats.qmc.Sobol(self.size or 1, rng=rng), max(len(self._medians), width)
        height = min(_BLOCK_ROWS, 1 << (_BLOCK_VALUES // width).bit_length())
        while True:
            yield self.rows(normal_scores(sampler.random(height)[:, : self.size]))

    def by_input(self, scores: Floats) -> Floats:
        """Return a score for each input, with zero mean and unit variance in the population."""
        population, found = self.population, np.zeros((len(scores), len(self._medians)))
        found[:, self._drawn] = self._correlated(scores)
        tied = input_scores([population.inputs[i] for i in population.tied], population.rows)
        tied -= population.weights @ tied / population.weights.sum()
        deviations = np.sqrt(population.weights @ tied**2 / population.weights.sum())
        tied /= np.where(deviations, deviations, 1)
        found[:, population.tied] = tied[self._row_numbers(scores)]
        return found

    def _row_numbers(self, scores: Floats) -> Indices:
        return self.population.row_numbers(special.ndtr(scores[:, -1]))

    def _correlated(self, scores: Floats) -> Floats:
        return scores[:, : len(self._drawn)] if self._root is None else scores @ self._root.T
