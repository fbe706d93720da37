"""The joint distribution of the inputs under which a question is asked.

Declared inputs are independent. The others follow the training rows: those that depend on each
other ("tied") are drawn together from one row. A caller's correlation replaces this for all inputs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special, stats

from ..._inputs import (
    Column,
    Input,
    Marginal,
    checked_correlation,
    declared_by_position,
    fixes_level,
    normal_scores,
    numeric_distribution,
    redeclared,
)
from ..._typing import Floats, Indices
from .._response import Response
from ._dependence import tied_inputs

# The most rows in a block, and about the most values in its inputs or outputs
_BLOCK_ROWS, _BLOCK_VALUES = 2**14, 2**22


def changed_inputs(
    response: Response, columns: list[Column], declared: list[Any], distributions: Any = None
) -> dict[int, Input]:
    """Return by position the inputs with other distributions, or `declared` fixed at a level."""
    given = declared_by_position(distributions, response.names)
    given = [
        old if new is None and fixes_level(old) else new
        for old, new in zip(declared, given, strict=True)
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
    correlation: Floats | None
    tied: list[int]
    rows: Floats
    weights: Floats

    @classmethod
    def of(
        cls,
        response: Response,
        columns: list[Column],
        declared: list[Any],
        distributions: Any = None,
        correlation: Any = None,
    ) -> Population:
        """Take the distributions that are given, or else those `declared` in fit, or the rows."""
        changed, inputs = (
            changed_inputs(response, columns, declared, distributions),
            list(response.inputs),
        )
        for i, (old, column, entry) in enumerate(zip(inputs, columns, declared, strict=True)):
            if entry is not None and not old.is_category:
                old = replace(old, distribution=numeric_distribution(old.name, column, entry))
            inputs[i] = changed.get(i, old)
        if correlation is None and response.known_posterior:
            X, weights = response.sample["X"], response.sample["weights"]
            tied = tied_inputs(X, weights, inputs)
            return cls(inputs, changed, None, tied, X[:, tied], weights)
        matrix = None if correlation is None else checked_correlation(correlation, response.names)
        return cls(inputs, changed, matrix, [], np.empty((1, 0)), np.ones(1))

    @property
    def undeclared(self) -> list[str]:
        """The names of the inputs that vary as the training rows do."""
        return [
            column.name for column in self.inputs if not (column.is_declared or column.is_constant)
        ]

    def untied(self, dependent: Sequence[int]) -> list[str]:
        """Return the names of those `dependent` inputs that are taken as independent regardless."""
        inputs = [self.inputs[i] for i in dependent if self.correlation is None]
        return [column.name for column in inputs if column.is_declared]

    def row_numbers(self, levels: Floats) -> Indices:
        """Return the rows at these cumulative probabilities."""
        return np.cumsum(self.weights[:-1]).searchsorted(levels * self.weights.sum())

    def blocks(self, drawn: list[int], width: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Yield blocks of rows without end. Inputs that are not `drawn` stay at their median."""
        drawn = [i for i in drawn if i not in self.tied]
        marginals = [Marginal(self.inputs[i]) for i in drawn]
        sampler = stats.qmc.Sobol(len(drawn) + 1, rng=rng)
        height = min(_BLOCK_ROWS, 1 << (_BLOCK_VALUES // max(len(self.inputs), width)).bit_length())
        medians, matrix = [column.measure.median for column in self.inputs], self.correlation
        root = None if matrix is None else np.linalg.cholesky(matrix[drawn][:, drawn])
        while True:
            cube, X = sampler.random(height).T, np.repeat(np.c_[medians], height, axis=1)
            levels = cube[:-1] if root is None else special.ndtr(root @ normal_scores(cube[:-1]))
            for i, marginal, level in zip(drawn, marginals, levels, strict=True):
                X[i] = marginal(level)
            X[self.tied] = self.rows[self.row_numbers(cube[-1])].T
            yield X.T
