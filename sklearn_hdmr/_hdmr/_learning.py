"""Learn the kernel, C and epsilon: try a few forms of kernel, and keep the likeliest."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from .._runtime import Progress
from .._typing import Floats
from .._validation import Rows
from ..kernels import Categorical, Exponential, Gaussian, Hybrid, InputKernel, Kernel, Profile
from ..kernels._input_basis import InputBasis
from ._distributions import Input
from ._knots import Knots, spread
from ._model import KernelModel, plain_kernel, without_idle_terms
from ._outliers import tune_without_outliers
from ._search import Optimum, Search

_MAX_ROWS = 1500
# Beyond this many inputs, only the most informative get the richer forms.
_MAX_RICH_INPUTS = 24
_MIN_KNOTS = 32
# In log evidence: what a richer form must gain, since its optimum is also easier to overfit.
_MARGIN = 2.0
# A term goes if it has less information than this, and a warp if it is within two standard errors.
_MIN_INFORMATION = 0.3


class Learned(NamedTuple):
    """A complete kernel, with C and epsilon in the units of y."""

    model: KernelModel
    C: float
    epsilon: float


def learn(
    template: KernelModel, inputs: list[Input], rows: Rows, *, auto: bool, progress: Progress
) -> Learned:
    """Fill in what the template leaves as None. With `auto`, choose its form too."""
    everything, scale = _prepare(inputs, rows, progress)
    if not np.ptp(rows.y):
        return Learned(everything.untuned(template)[0], 1.0, 0.0)

    progress.stage("tuning")
    search, best = tune_without_outliers(everything, template)
    if auto:
        for name, refine in _REFINEMENTS.items():
            progress.stage(name)
            best = refine(search, best, inputs)
        best.model.inputs = [without_idle_terms(kernel) for kernel in best.model.inputs]

    # These match the slope and curvature of the ε-insensitive loss to those of the squared loss.
    likelihood = best.likelihood
    noise = stiffness = np.sqrt(likelihood.noise + likelihood.jitter)
    if len(search.rows) < len(everything.rows):
        # An outlier moves the fit by C times the leave-one-out variance, noise or no noise.
        stiffness = np.sqrt(np.median(likelihood.leave_one_out_variance()))
    C = 1.5 / max(noise, stiffness) * scale / rows.weights.mean()
    return Learned(best.model, float(C), float(0.5 * noise * scale))


def _prepare(inputs: list[Input], rows: Rows, progress: Progress) -> tuple[Search, float]:
    """Return the search on a subsample of affordable size, and the scale of y."""
    affordable = min(_MAX_ROWS, int(_MAX_ROWS * np.sqrt(_MAX_RICH_INPUTS / len(inputs))))
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows.y))[:affordable])
    y = rows.y[chosen]
    bulk = y.clip(*np.quantile(y, [0.05, 0.95]))
    # Scaled by its range first, since the square of a y in extreme units would overflow.
    spread_of_y = float(np.ptp(bulk) or np.ptp(rows.y)) or 1.0
    scale = spread_of_y * (float(np.std((bulk if np.ptp(bulk) else y) / spread_of_y)) or 1.0)
    size = max(_MIN_KNOTS, len(y) // (2 * len(inputs)) if len(inputs) > 1 else len(y) // 4)
    knots = [Knots(column, x[chosen], size) for column, x in zip(inputs, rows.X.T, strict=True)]
    weights = rows.weights[chosen] / rows.weights.mean()
    standard = (y - bulk.mean()) / scale
    return Search(knots, standard, weights, np.arange(len(y)), progress.step), scale


def _leading_inputs(optimum: Optimum, inputs: list[Input]) -> list[int]:
    """Return the positions of the inputs that the fit draws on most."""
    used = np.zeros(len(inputs))
    for parameter, information in zip(optimum.parameters, optimum.information, strict=True):
        if parameter.name == "weight":
            used[parameter.position] += information
    ranking = np.argsort(-used, kind="stable")[:_MAX_RICH_INPUTS]
    return [int(position) for position in ranking if not inputs[position].is_constant]


def _enriched(search: Search, best: Optimum, inputs: list[Input], numeric: Kernel) -> Optimum:
    """Try the form in which `numeric` is both the shared and the main-effect kernel."""
    # From a fresh start, since a poorer form has often mistaken a wiggly effect for noise.
    template = deepcopy(best.template)
    for position in _leading_inputs(best, inputs):
        column = inputs[position]
        if column.is_category:
            template.inputs[position].main = Categorical()
        else:
            kernel = numeric if search.knots[position].n_distinct > 3 else Gaussian()
            template.inputs[position] = plain_kernel(column, InputKernel(kernel, kernel, None))
    target = best.loss - _MARGIN
    challenger = search.run(template, target=target)
    return challenger if challenger.loss < target else best


def _with_main_effects(search: Search, best: Optimum, inputs: list[Input]) -> Optimum:
    return _enriched(search, best, inputs, Gaussian())


def _with_rough_terms(search: Search, best: Optimum, inputs: list[Input]) -> Optimum:
    if best.likelihood.leave_one_out_variance().mean() < 1e-4:
        return best  # Only a smooth function is fitted this well by smooth kernels.
    return _enriched(search, best, inputs, Gaussian() + Exponential())


def _pruned(search: Search, best: Optimum, inputs: list[Input]) -> Optimum:
    """Remove the terms and warps that the rows do not support, and tune the rest again."""
    template, start = deepcopy(best.template), deepcopy(best.model)
    weights = [
        i for p, i in zip(best.parameters, best.information, strict=True) if p.name == "weight"
    ]
    threshold = min(_MIN_INFORMATION, max(weights, default=0))
    for parameter, information, variance in zip(
        best.parameters, best.information, best.variance, strict=True
    ):
        terms = [family for family, _ in best.model.inputs[parameter.position].terms()]
        for kernel in (template.inputs[parameter.position], start.inputs[parameter.position]):
            if parameter.name == "warp" and parameter.read() ** 2 < 4 * variance:
                kernel.warp = 0.0
            if parameter.name == "weight" and information < threshold:
                kernel.terms()[terms.index(parameter.owner)][0].weight = 0.0
    return search.run(template, start, best.likelihood.noise)


def _with_profiles(search: Search, best: Optimum, inputs: list[Input]) -> Optimum:
    """Offer each input's main effect as a shape for its interactions."""
    template, start = deepcopy(best.template), deepcopy(best.model)
    working, n_profiles = best.model.working_inputs(), 0
    if min(len(working), len(start.order_weights)) < 2:
        return best
    for position in working:
        knots, kernel = search.knots[position], start.inputs[position]
        template.inputs[position].warp = kernel.warp
        if inputs[position].is_category or knots.n_distinct < 3:
            continue
        measure = knots.measure
        grid = np.unique(spread(np.unique(np.r_[measure.low, measure.nodes, measure.high]), 96))
        shared, main = InputBasis(kernel, measure, knots.values)(np.r_[grid, measure.nodes])
        effect = (shared + main) @ (best.likelihood.coef @ knots.interpolation[search.rows])
        variance = float(measure.weights @ effect[len(grid) :] ** 2)
        if variance > 1e-10 and len(grid) > 5:
            shape = effect[: len(grid)] / np.sqrt(variance)
            for own, weight in ((template.inputs[position], None), (kernel, variance)):
                own.shared = Hybrid([*own.shared.families(), Profile.through(grid, shape, weight)])
            n_profiles += 1
    # The shapes come from these same rows, which flatters their evidence. Only a gain that amounts
    # to about halving the squared error carries over to new rows.
    target = best.loss - max(0.3 * len(search.rows), 3 * n_profiles)
    shaped = search.run(template, start, best.likelihood.noise, target=target)
    return shaped if shaped.loss < target else best


_REFINEMENTS = {
    "main effects": _with_main_effects,
    "rough terms": _with_rough_terms,
    "pruning": _pruned,
    "profiles": _with_profiles,
}
N_STAGES = 1 + len(_REFINEMENTS)
