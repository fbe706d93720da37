"""The full kernel against fixed centres, read from tables of each input's eigenfunctions."""

import numpy as np

from .._typing import Floats
from ._basis import range_values
from ._features import Features
from ._full_kernel import FullKernel
from ._kernel_sum import KernelSum
from ._symmetric import symmetric_sums
from ._terms import MAIN, SHARED
from ._truncation import Eigenfunctions, joined_basis, mixtures

# The number of evenly spaced values of an input on which its eigenfunctions are found.
_N_KNOTS = 160


class TabulatedKernel:
    """Eigenfunctions and orders with a variance below `faint` are left out.

    The kernel between x and itself comes from the same functions as that between x and a centre, so
    the small difference that a posterior variance takes between them is not lost.
    """

    def __init__(self, kernel: FullKernel, centres: Floats, faint: float) -> None:
        bases, self._shared, loadings = {}, {}, {}
        mains = []
        for i in kernel.working:
            terms = kernel.inputs[i]
            knots = range_values(terms, _N_KNOTS, centres[:, i])
            mass = np.full(len(knots), 1 / len(knots))
            spectra = [Eigenfunctions.of(terms, mix, knots, mass) for mix in mixtures(kernel)]
            spectra = [s.first(int(np.sum(s.variances > faint))) for s in spectra]
            if len(kernel.order_weights) == 1:
                spectra[SHARED] = spectra[SHARED].first(0)
            if n_shared := len(spectra[SHARED].variances):
                self._shared[i] = n_shared
            if n_shared + len(spectra[MAIN].variances):
                bases[i] = joined_basis(terms, spectra, mixtures(kernel), faint)
                values = bases[i].sums(centres[:, i])
                loadings[i] = np.ascontiguousarray(values[:, :n_shared])
                mains.append(values[:, n_shared:])
        self.features, self._main_loadings = Features(bases), np.hstack([centres[:, :0], *mains])
        rows = np.arange(self.features.size)
        main_rows = [rows[self.features.span(i)][self._shared.get(i, 0) :] for i in bases]
        self._main_rows = np.concatenate([rows[:0], *main_rows])
        loadings = {i: loadings[i] for i in self._shared}
        weights = kernel.interaction_weights
        diagonals = (np.einsum("nj,nj->n", loading, loading) for loading in loadings.values())
        sizes = weights * symmetric_sums(diagonals, len(weights), (len(centres),)).mean(axis=1)
        weights[np.cumsum(sizes[::-1])[::-1] < faint] = 0
        self._interactions = KernelSum(self.features, loadings, weights, np.ones(len(centres)))

    def __call__(self, X: Floats) -> tuple[Floats, Floats]:
        """Return K between the centres and the rows, and between each row and itself.

        The diagonal is NaN at rows beyond the tables, where the eigenfunctions no longer span K.
        """
        values, is_beyond = self.features.with_reach(X)
        mains, weights = values[self._main_rows], self._interactions.order_weights
        cross = self._interactions.matrix(values)
        cross += self._main_loadings @ mains
        shared = (values[self.features.span(i)][:count] for i, count in self._shared.items())
        diagonals = (np.einsum("jn,jn->n", block, block) for block in shared)
        interactions = weights @ symmetric_sums(diagonals, len(weights), (len(X),))
        diagonal = interactions + np.einsum("jn,jn->n", mains, mains)
        return cross, np.where(is_beyond.any(axis=0), np.nan, diagonal)
