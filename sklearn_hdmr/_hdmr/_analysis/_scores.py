"""A population as a function of independent standard normal scores: Nataf's transformation."""

from collections.abc import Collection

import numpy as np
from scipy import special

from ..._inputs import Marginal, input_scores
from ..._typing import Floats
from ._population import Population


class ScoreSpace:
    """Each input that is drawn alone has a score. A last one picks a row for those that are tied.

    The `known` inputs have none, and are left as NaN.
    """

    def __init__(self, population: Population, known: Collection[int] = ()) -> None:
        self.population, inputs, tied = population, population.inputs, population.tied
        self._drawn = [i for i in range(len(inputs)) if i not in tied and i not in known]
        self._marginals = [Marginal(inputs[i]) for i in self._drawn]
        self.size = len(self._drawn) + bool(tied)
        correlation = population.correlation
        self._root = (
            None
            if correlation is None
            else np.linalg.cholesky(correlation[self._drawn][:, self._drawn])
        )
        self.is_continuous = np.array(
            [not marginal.is_discrete for marginal in self._marginals] + [False] * bool(tied)
        )
        """For each score, whether the row moves smoothly with it."""

    def rows(self, scores: Floats) -> Floats:
        """Return the encoded row at each point."""
        population = self.population
        X = np.full((len(population.inputs), len(scores)), np.nan)
        for i, marginal, score in zip(
            self._drawn, self._marginals, self._correlated(scores).T, strict=True
        ):
            X[i] = marginal.at_scores(score)
        if population.tied:
            numbers = population.row_numbers(special.ndtr(scores[:, -1]))
            X[population.tied] = population.rows[numbers].T
        return X.T

    def by_input(self, scores: Floats) -> Floats:
        """Return a score for each input, with zero mean and unit variance in the population."""
        population = self.population
        found = np.zeros((len(scores), len(population.inputs)))
        found[:, self._drawn] = self._correlated(scores)
        numbers = population.row_numbers(special.ndtr(scores[:, -1]))
        tied = input_scores([population.inputs[i] for i in population.tied], population.rows)
        for i, row_scores in zip(population.tied, tied.T, strict=True):
            row_scores -= np.average(row_scores, weights=population.weights)
            found[:, i] = row_scores[numbers] / (
                np.average(row_scores**2, weights=population.weights) ** 0.5 or 1
            )
        return found

    def _correlated(self, scores: Floats) -> Floats:
        return scores[:, : len(self._drawn)] if self._root is None else scores @ self._root.T
