"""How the prior variances of a truncation's products answer to the kernel's parameters.

The eigenfunctions are held still. Each family's part in an eigenvalue is then its weight times a
function of its other parameters, whose logarithm is taken as linear over one step. Given weights c
that the rows fix to the shares γ, MacKay's step minimises Σ (γ log λ + c²/λ) / 2 plus the prior.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from ...._anova import MAIN, SHARED, InputTerms, Spectrum, Truncation
from ...._inputs import Measure
from ...._typing import Floats
from ....kernels import Family, InputKernel
from ..._model import KernelModel
from .._prior import Prior

# In the logarithm of a parameter: the step of a forward difference.
_DIFFERENCE = 0.01
# How far one round may move the logarithm of a weight, and that of a length.
_WEIGHT_REACH, _SHAPE_REACH = 5.0, 1.5
# The most that the logarithm of a family's part counts as moving over that difference. A part that
# is all but zero could otherwise have any slope.
_LARGEST_CHANGE = 0.3
# A weight whose logarithm falls by this much is below the round-off of what it was.
_REMOVAL = 40


class Eigenvalues:
    """Changes are from `values`, the prior's vector at which the truncation was made."""

    def __init__(
        self, truncation: Truncation, model: KernelModel, prior: Prior, values: Floats
    ) -> None:
        self.prior, self.values = prior, values
        features, self._orders = truncation.features, truncation.products.orders
        self._factors, self._n_features = features.rows(*truncation.products), features.size
        self._order_weights = slice(len(prior.parameters), -1)
        owners = [np.empty(0, np.intp)]
        shares: list[Floats] = [np.empty(0)]
        slopes = [sparse.csr_array((0, len(values)))]
        for i, spectra in truncation.spectra.items():
            measure, first = truncation.kernel.inputs[i].measure, features.span(i).start
            starts = first, first + len(spectra[SHARED].variances)
            for role, own, moved in self._parts(
                model.inputs[i], measure, spectra, model.order_weights[0]
            ):
                owners.append(starts[role] + np.arange(len(own)))
                shares.append(own)
                slopes.append(moved)
        self._owners, self._slopes = np.concatenate(owners), sparse.vstack(slopes, format="csr")
        parts = np.concatenate(shares)
        self._shares = parts / np.bincount(self._owners, parts)[self._owners]

    def log_ratios(self, change: Floats) -> Floats:
        """Return the logarithm of the factor by which each product's variance changes."""
        return self._log_ratios(change)[0]

    def step(self, change: Floats, freedoms: Floats, coef: Floats) -> Floats:
        """Return the change after MacKay's step. The weights are in their first prior's units."""
        prior, n_orders = self.prior, len(change) - len(self.prior.parameters)

        def objective(change: Floats) -> tuple[float, Floats]:
            log_ratios, shares = self._log_ratios(change)
            squares = coef**2 * np.exp(-log_ratios)
            by_product = (freedoms - squares) / 2
            by_factor = np.repeat(by_product, self._factors.shape[1])
            by_feature = np.bincount(self._factors.ravel(), by_factor, self._n_features)
            gradient = (shares * by_feature[self._owners]) @ self._slopes
            gradient[self._order_weights] += np.bincount(self._orders, by_product, n_orders + 1)[2:]
            loss = float(freedoms @ log_ratios + squares.sum()) / 2
            values = self.values + change
            return loss + prior.loss(values), gradient + prior.gradient(values)

        reach = np.full(len(change), _WEIGHT_REACH)
        reach[[k for k, own in enumerate(prior.parameters) if own.name != "weight"]] = _SHAPE_REACH
        bounds = (np.array([prior.low, prior.high]) - self.values).clip(-reach, reach)
        bounds[:, prior.fixed] = 0
        found = optimize.minimize(
            objective, change, jac=True, bounds=bounds.T, method="L-BFGS-B", options={"maxiter": 50}
        )
        return np.asarray(found.x)

    def removal_costs(self, change: Floats, freedoms: Floats, coef: Floats) -> dict[int, float]:
        """Return the evidence lost with each term, by the number of its weight, all else equal."""
        log_ratios = self.log_ratios(change)
        left = np.maximum(1 - freedoms, 1e-9)
        odds, pulls = freedoms / left, coef**2 * np.exp(-log_ratios) / left**2

        def loss(ratios: Floats | float) -> float:
            return float(np.sum(np.log1p(ratios * odds) - pulls * ratios / (1 + ratios * odds))) / 2

        numbers = [k for k, own in enumerate(self.prior.parameters) if own.name == "weight"]
        ratios = (np.exp(self.log_ratios(without(change, [k])) - log_ratios) for k in numbers)
        return {k: loss(own) - loss(1) for k, own in zip(numbers, ratios, strict=True)}

    def _log_ratios(self, change: Floats) -> tuple[Floats, Floats]:
        """Return those logarithms, and each family's new share in its eigenvalue."""
        parts = self._shares * np.exp(self._slopes @ change)
        ratios = np.bincount(self._owners, parts, self._n_features)
        ratios[-1] = 1
        by_order = np.r_[0, change[self._order_weights]][self._orders - 1]
        return np.log(ratios)[self._factors].sum(axis=1) + by_order, parts / ratios[self._owners]

    def _parts(
        self, kernel: InputKernel, measure: Measure, spectra: list[Spectrum], first_weight: float
    ) -> Iterator[tuple[int, Floats, sparse.csr_array]]:
        """Yield a role, one family's part in its eigenvalues, and the gradient of its logarithm."""
        for family, is_shared in kernel.terms():
            roles = [r for r in (SHARED, MAIN)[not is_shared :] if len(spectra[r].variances)]
            if not (family.weight and roles):
                continue
            own = [spectra[role] for role in roles]
            parts = _projections(family, kernel, measure, own)
            slopes = [np.zeros((len(part), len(self.values))) for part in parts]
            for number, parameter in enumerate(self.prior.parameters):
                if parameter.owner is not family:
                    continue
                moved = [part * np.exp(_DIFFERENCE) for part in parts]
                if parameter.name != "weight":
                    parameter.write(self.values[number] + _DIFFERENCE)
                    moved = _projections(family, kernel, measure, own)
                    parameter.write(self.values[number])
                for slope, new, old in zip(slopes, moved, parts, strict=True):
                    change = np.log(new / old).clip(-_LARGEST_CHANGE, _LARGEST_CHANGE)
                    slope[:, number] = change / _DIFFERENCE
            for role, part, slope in zip(roles, parts, slopes, strict=True):
                weight = first_weight if is_shared and role == MAIN else 1
                yield role, weight * part, sparse.csr_array(slope)


def without(change: Floats, numbers: list[int]) -> Floats:
    """Return the change that also takes these weights to nearly nothing."""
    return change - _REMOVAL * np.isin(np.arange(len(change)), numbers)


def _projections(
    family: Family, kernel: InputKernel, measure: Measure, spectra: list[Spectrum]
) -> list[Floats]:
    """Return the share that the family has in each eigenvalue of each spectrum."""
    terms = InputTerms(
        InputKernel(family, None, kernel.warp, kernel.saturation, kernel.gaps), measure
    )
    tables = (terms.against(own.knots)(own.knots)[SHARED] for own in spectra)
    return [
        np.einsum("ij,ij->j", own.loads, table @ own.loads).clip(1e-12)
        for own, table in zip(spectra, tables, strict=True)
    ]
