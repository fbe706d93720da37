"""The marginal likelihood for many rows, on the kernel's strongest products of eigenfunctions.

The eigenfunctions are held fixed, and with them the warps, so one pass over the rows serves a whole
search. The parameters move only the prior variance λ of each product's weight c. If c has γ degrees
of freedom, the loss's gradient in log λ is (γ − c²/λ) / 2.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
from scipy import linalg

from ..._anova import MAIN, SHARED, Eigenfunctions, FeatureMap, FullKernel, InputTerms, Truncation
from ..._arrays import Floats, Indices
from ..._solver import NormalEquations
from ...kernels import Family, InputKernel
from .._kernel_model import KernelModel
from .._large_table import LargeTable
from ._column import TuningColumn
from ._likelihood import Derivatives
from ._objective import DIFFERENCE
from ._prior import Prior
from ._rule import NOISY

_N_PRODUCTS = 1200
# Where one landmark does the work of more products than this, a search on products is misled.
_LANDMARK_ODDS = 1.5
# The number of quadrature nodes for each input's distribution
_N_NODES = 128
# How far the logarithm of a length may move, before the eigenfunctions no longer suit it
_REACH = 1.5


class FeatureObjective:
    """Has the methods of `Objective`.

    Each family's part in an eigenvalue is taken as log-linear in its parameters.
    """

    def __init__(
        self,
        template: KernelModel,
        model: KernelModel,
        noise: float,
        columns: Sequence[TuningColumn],
        y: Floats,
        weights: Floats,
    ) -> None:
        self.template, self.model, self.y, self.weights = template.copy(), model, y, weights
        for blank, kernel, column in zip(self.template.inputs, model.inputs, columns, strict=True):
            column.fill_in(kernel)
            blank.warp, blank.saturation = kernel.warp, kernel.saturation
        self.prior = prior = Prior(self.template, model, columns)
        self.start = prior.start(model, noise)
        prior.write(model, self.start)
        for k in (k for k, parameter in enumerate(prior.parameters) if parameter.name != "weight"):
            reach = self.start[k] + np.array([-_REACH, _REACH])
            prior.low[k], prior.high[k] = reach.clip(prior.low[k], prior.high[k])

        table = _table(columns, y, weights)
        truncation = table.truncation(_kernel(model, columns), noise, _N_PRODUCTS)
        self.X, self.feature_map = table.X, FeatureMap.of(truncation)
        blocks = self.feature_map.blocks(table.X, table.precision(noise))
        self.equations = NormalEquations(blocks, y, weights)
        self._factors = truncation.features.rows(*truncation.products)
        higher_orders = np.arange(2, len(model.order_weights) + 1)
        self._by_order = truncation.products.orders[:, None] == higher_orders
        # The last feature is 1, and has one part that nothing moves.
        one = np.array([truncation.features.size - 1]), np.ones(1), np.zeros((1, len(self.start)))
        parts = zip(one, *self._parts(truncation), strict=True)
        self._owners, self._variances, self._log_gradients = map(np.concatenate, parts)

    def likelihood(self, values: Floats, near: object = None) -> FeatureLikelihood:
        """Return the likelihood at the values."""
        self.prior.write(self.model, values)
        change, orders = values - self.start, slice(len(self.prior.parameters), -1)
        parts = self._variances * np.exp((self._log_gradients @ change).clip(-100, 100))
        before, after = (np.bincount(self._owners, v) for v in (self._variances, parts))
        log_ratios = np.log(after / before)[self._factors].sum(axis=1)
        log_ratios = (log_ratios + self._by_order @ change[orders]).clip(-40, 40)
        by_feature = np.zeros((len(after), len(values)))
        shares = parts / after[self._owners]
        np.add.at(by_feature, self._owners, shares[:, None] * self._log_gradients)
        jacobian = by_feature[self._factors].sum(axis=1)
        jacobian[:, orders] = self._by_order
        return FeatureLikelihood(self, float(np.exp(values[-1])), log_ratios, jacobian[:, :-1])

    def derivatives(self, likelihood: FeatureLikelihood) -> Derivatives:
        """Return the gradient and the average information, as `Likelihood` defines them."""
        fit, noise, jacobian = likelihood.fit, likelihood.noise, likelihood.jacobian
        coef, ridges = fit.coef[:-1], fit.ridges[:-1]
        by_product = likelihood.freedoms[:-1] - ridges * coef**2 / noise
        by_noise = len(self.y) - likelihood.freedoms.sum() - fit.squared_error / noise
        # dK α = Φ moves, plus y in the column of the noise.
        moves = coef[:, None] * np.column_stack([jacobian, -np.ones(len(coef))])
        pulls = np.vstack([ridges[:, None] * moves, np.zeros(moves.shape[1])])
        root = fit.root.astype(float)
        whitened = linalg.solve_triangular(root, pulls, lower=True, check_finite=False)
        information = linalg.block_diag(moves[:, :-1].T @ pulls[:-1, :-1], fit.squared_error)
        information -= whitened.T @ whitened
        sizes, axes = np.linalg.eigh(information)
        # The difference cancels, which can leave it slightly indefinite.
        information = (axes * sizes.clip(0)) @ axes.T
        return Derivatives(np.r_[by_product @ jacobian, by_noise] / 2, information / noise / 2)

    def _parts(self, truncation: Truncation) -> Iterator[tuple[Indices, Floats, Floats]]:
        """Yield some features, a family's part in their variances, and the gradient of its log."""
        for i, spectra in truncation.spectra.items():
            kernel, terms = self.model.inputs[i], truncation.kernel.inputs[i]
            first = truncation.features.span(i).start
            for role, spectrum in enumerate(spectra):
                features = np.arange(first, first := first + len(spectrum.variances))
                for family, is_shared in kernel.terms() if len(features) else ():
                    if family.weight and (is_shared or role == MAIN):
                        gain = self.model.order_weights[0] if is_shared and role == MAIN else 1
                        project = partial(_projected, family, kernel, terms, spectrum)
                        part = project()
                        yield features, gain * part, self._log_gradient(family, part, project)

    def _log_gradient(self, family: Family, part: Floats, project: Callable[[], Floats]) -> Floats:
        gradient = np.zeros((len(part), len(self.start)))
        for k, parameter in enumerate(self.prior.parameters):
            if parameter.owner is family and parameter.name == "weight":
                gradient[:, k] = 1
            elif parameter.owner is family:
                parameter.write(self.start[k] + DIFFERENCE)
                gradient[:, k] = np.log(project() / part) / DIFFERENCE
                parameter.write(self.start[k])
        return gradient


class FeatureLikelihood:
    """Has the attributes of `Likelihood` that a search reads."""

    jitter = 0.0

    def __init__(
        self, objective: FeatureObjective, noise: float, log_ratios: Floats, jacobian: Floats
    ) -> None:
        self._objective, self.noise, self.jacobian = objective, noise, jacobian
        self._ratios = np.exp(log_ratios)
        self.fit = objective.equations.solve(noise / self._ratios)
        self.loss = self.fit.loss(len(objective.y), noise)

    @cached_property
    def freedoms(self) -> Floats:
        return self.fit.freedoms()

    @property
    def freedom(self) -> float:
        return float(self.freedoms.sum())

    @property
    def mean_squared_error(self) -> float:
        """By generalised cross-validation."""
        return self.fit.squared_error / len(self._objective.y) * self._inflation**2

    @cached_property
    def coef(self) -> Floats:
        objective = self._objective
        fitted = objective.feature_map.surrogate(self.fit.coef).predict(objective.X)
        return (objective.y - fitted - self.fit.coef[-1]) * objective.weights / self.noise

    def held_out_errors(self, units: Indices) -> Floats:
        """Return the weighted error in the mean of each unit, if all had the same leverage."""
        weights = np.bincount(units, self._objective.weights)
        residuals = np.bincount(units, self.coef) * self.noise / weights
        return residuals * np.sqrt(weights / weights.mean()) * self._inflation

    @property
    def _inflation(self) -> float:
        return 1 / (1 - self.freedom / len(self._objective.y))


def suits_features(
    model: KernelModel, noise: float, columns: Sequence[TuningColumn], y: Floats, weights: Floats
) -> bool:
    """Tell whether the strongest products approximate the kernel well enough for tuning.

    Where inputs are correlated, or rows precise, their weights would grow to replace the rest.
    """
    table, kernel = _table(columns, y, weights), _kernel(model, columns)
    truncation = table.truncation(kernel, noise, _N_PRODUCTS)
    if truncation.is_complete:
        return True
    return noise > NOISY / 3 and not table.suits_landmarks(truncation, noise, _LANDMARK_ODDS)


def _table(columns: Sequence[TuningColumn], y: Floats, weights: Floats) -> LargeTable:
    X = np.array([column.x for column in columns]).reshape(-1, len(y)).T
    return LargeTable(X, y, weights, [column.measure for column in columns])


def _kernel(model: KernelModel, columns: Sequence[TuningColumn]) -> FullKernel:
    measures = [col.measure.coarsened(_N_NODES) if col.is_curve else col.measure for col in columns]
    terms = list(map(InputTerms, model.copy().inputs, measures))
    return FullKernel(terms, np.array(model.order_weights))


def _projected(
    family: Family, kernel: InputKernel, terms: InputTerms, spectrum: Eigenfunctions
) -> Floats:
    """Return the share that the family has in the variance of each of the spectrum's functions."""
    alone = InputTerms(InputKernel(family, None, kernel.warp, kernel.saturation), terms.measure)
    table = alone.against(spectrum.knots)(spectrum.knots)[SHARED]
    return np.einsum("ij,ij->j", spectrum.loads, table @ spectrum.loads).clip(1e-12)
