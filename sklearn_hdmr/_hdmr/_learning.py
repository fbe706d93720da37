"""Learn the kernel, C and epsilon: try a few forms of kernel, and keep the likeliest."""

from typing import NamedTuple

import numpy as np

from .._runtime import Progress
from .._validation import Rows
from ._distributions import Input
from ._forms import choose_form
from ._knots import Knots
from ._model import KernelModel, without_idle_terms
from ._outliers import tune_without_outliers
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
    everything, scale = _prepare(inputs, rows, progress)
    if not np.ptp(rows.y):
        return Learned(everything.untuned(template)[0], 1.0, 0.0)

    progress.stage("tuning")
    search, best = tune_without_outliers(everything, template)
    if auto:
        best = choose_form(search, best, inputs, progress)
        best.model.inputs = [without_idle_terms(kernel) for kernel in best.model.inputs]

    # Under Gaussian noise the ε-insensitive loss is most efficient at ε = 0.612σ, and C = 1.5/σ
    # then gives it the mean curvature of the squared loss.
    likelihood = best.likelihood
    noise = stiffness = (likelihood.noise + likelihood.jitter) ** 0.5
    if len(search.rows) < len(everything.rows):
        # An outlier moves the fit by C times the leave-one-out variance, noise or no noise.
        stiffness = float(np.median(likelihood.leave_one_out_variance())) ** 0.5
    C = 1.5 / max(noise, stiffness) * scale / rows.weights.mean()
    epsilon, step = 0.612 * noise * scale, np.diff(np.unique(rows.y)).min()
    if step / 4 < epsilon < step:
        # A fit to ratings or counts sticks at the edges of their tubes, so space those evenly.
        epsilon = step / 4 if epsilon < step / 2 else 3 * step / 4
    return Learned(best.model, float(C), float(epsilon))


def _prepare(inputs: list[Input], rows: Rows, progress: Progress) -> tuple[Search, float]:
    """Return the search on a subsample of affordable size, and the scale of y."""
    # A step costs rows² × inputs.
    affordable = int(_MAX_ROWS * min(1, np.sqrt(24 / len(inputs))))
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
