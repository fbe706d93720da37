"""The layers of Mohr et al.: plain SVRs, with ε and C set by the ranges."""

from collections.abc import Callable

import numpy as np

from ..._arrays import Floats
from ..._inputs import Rows
from ..._solver import BandedSystem, Lattice, Loss, solve_kernel_svr, solve_svr, warn_if_unconverged
from ._terms import Term, evaluate, gaussian_kernel, new_term

# The paper's C, in ranges of a layer's target.
_PENALTY = 5


def published_terms(
    rows: Rows, scales: Floats, epsilon: float, on_step: Callable[[], object]
) -> list[Term]:
    """Fit a layer at each scale to what the coarser ones leave."""
    terms, residual = [], rows.y
    for layer, scale in enumerate(scales.tolist()):
        on_step()
        points, loss = rows.X / scale, Loss(_PENALTY * float(np.ptp(residual) or 1.0), epsilon)
        if points.shape[1] == 1:
            system = BandedSystem(Lattice(points[:, 0]))
            solution = solve_svr(system, residual, loss.C * rows.weights, epsilon, tol=1e-7)
            weights = system.project(solution.coef)
            term = new_term(layer, "bumps", system.lattice.cells, scale, weights=weights)
            fitted: Floats = system.expand(weights)
            del system  # Two lattices at once would double the peak memory.
        else:
            support, solution, _ = solve_kernel_svr(
                _kernel_at, points, residual, rows.weights, loss
            )
            term = new_term(layer, "gaussians", points[support], scale, weights=solution.coef)
            fitted = evaluate(term, rows.X) if len(support) else np.zeros(len(points))
        warn_if_unconverged(solution)
        residual = residual - fitted - solution.intercept
        terms.append(new_term(layer, "constant", weights=np.array([solution.intercept])))
        terms += [term] if term["weights"].any() else []
    return terms


def _kernel_at(centres: Floats) -> Callable[[Floats], Floats]:
    return lambda points: gaussian_kernel(points, centres)
