"""Learn the kernel, C and epsilon: try a few forms of kernel, and keep the likeliest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._runtime import Progress
from .._solver import BEST_PENALTY, BEST_TUBE
from .._typing import Floats, Indices
from .._validation import Rows
from ..kernels import Categorical, Gaussian, InputKernel
from ._distributions import Input
from ._forms import MAX_RICH_INPUTS, choose_form
from ._knots import Knots
from ._model import KernelModel, without_idle_terms
from ._outliers import tune_without_outliers
from ._screening import relevant_inputs
from ._search import Search

_MAX_ROWS = 1500
_MIN_KNOTS = 32


class Learned(NamedTuple):
    """A complete kernel, with C and epsilon in the units of y."""

    model: KernelModel
    C: float
    epsilon: float


def learn(
    template: KernelModel, inputs: list[Input], rows: Rows, *, auto: bool, progress: Progress
) -> Learned:
    """Fill in what the template leaves as None. With `auto`, choose its form too."""
    rows = rows.with_ties_restored()
    shuffled = np.random.default_rng(0).permutation(len(rows.y))
    centre, scale = _centre_and_scale(rows.y[shuffled[:_MAX_ROWS]], float(np.ptp(rows.y)))

    def search_on(positions: Indices) -> Search:
        # A step costs rows² × inputs.
        size = int(_MAX_ROWS * np.clip(np.sqrt(MAX_RICH_INPUTS / len(positions)), 0.4, 1))
        chosen = np.sort(shuffled[:size])
        n_knots = max(_MIN_KNOTS, len(chosen) // max(4, 2 * len(positions)))
        knots = [Knots(inputs[i], rows.X[chosen, i], n_knots) for i in positions]
        y, weights = (rows.y[chosen] - centre) / scale, rows.weights[chosen] / rows.weights.mean()
        return Search(knots, y, weights, np.arange(len(y)), progress.step)

    kept = np.arange(len(inputs))
    if not np.ptp(rows.y):
        return Learned(search_on(kept).untuned(template)[0], 1.0, 0.0)

    progress.stage("tuning")
    if auto and len(kept) > MAX_RICH_INPUTS:
        kept = relevant_inputs(template, search_on(kept))
    everything = search_on(kept)
    search, best = tune_without_outliers(everything, template.of_inputs(kept))
    model = best.model
    if auto:
        best = choose_form(search, best, [inputs[i] for i in kept], progress)
        tuned = dict(zip(kept.tolist(), best.model.inputs, strict=True))
        kernels = [without_idle_terms(tuned.get(i, own)) for i, own in enumerate(template.inputs)]
        model = replace(best.model, inputs=kernels)
        if len(rows.y) > 3 * len(everything.rows):
            # All the rows can show an effect that was too faint for those of the tuning.
            faint = 3 * best.likelihood.noise / len(everything.rows)
            for i in kept:
                _keep_a_main_effect(kernels[i], inputs[i], faint)

    likelihood = best.likelihood
    noise = stiffness = (likelihood.noise + likelihood.jitter) ** 0.5
    if len(search.rows) < len(everything.rows):
        # An outlier moves the fit by C times the leave-one-out variance, noise or no noise.
        stiffness = float(np.median(likelihood.leave_one_out_variance())) ** 0.5
    C = BEST_PENALTY / max(noise, stiffness) * scale / rows.weights.mean()
    epsilon, step = BEST_TUBE * noise * scale, np.diff(np.unique(rows.y)).min()
    if step / 4 < epsilon < step:
        # A fit to ratings or counts sticks at the edges of their tubes, so space those evenly.
        epsilon = step / 4 if epsilon < step / 2 else 3 * step / 4
    return Learned(model, float(C), float(epsilon))


def _keep_a_main_effect(kernel: InputKernel, column: Input, weight: float) -> None:
    if not (column.is_constant or any(family.weight for family, _ in kernel.terms())):
        kernel.main = (Categorical() if column.is_category else Gaussian(1.0)) * weight


def _centre_and_scale(y: Floats, whole_range: float) -> tuple[float, float]:
    """Return the mean and standard deviation of y, with its tails held back."""
    bulk = y.clip(*np.quantile(y, [0.05, 0.95]))
    # Scaled by its range first, since the square of a y in extreme units would overflow.
    unit = float(np.ptp(bulk)) or whole_range or 1.0
    return float(bulk.mean()), unit * (float(np.std((bulk if np.ptp(bulk) else y) / unit)) or 1.0)
