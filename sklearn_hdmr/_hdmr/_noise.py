"""Noise that varies with some inputs, or with the level of y.

The logarithm of its size is a sum of piecewise linear functions ("lines"), each of one input, of
whether it is missing, or of the prediction. They are fitted to the absolute held-out errors as a
generalised linear model, with Gamma variance and a free dispersion, so that heavy tails do not pass
for structure. Lines are added for as long as one lowers the Bayesian information criterion, with
a penalty for having selected that line.
"""

from typing import NamedTuple

import numpy as np

from .._arrays import Floats
from .._inputs import Input

PREDICTION = -1
# The numbers of knots to try, and the rows that each of them needs.
_N_KNOTS, _ROWS_PER_KNOT = (2, 3, 5, 9, 17, 33), 15
_MAX_LINES, _N_STEPS = 4, 12
# The most rows from which the shape is learned, and the most inputs that are searched for one.
_MAX_ROWS, _MAX_INPUTS = 4000, 100
# In χ²: what a line must gain beyond the criterion, since most tables need none.
_MARGIN = 6.0
# The floor on an error's size, as a share of the mean. Near zero, its logarithm is unbounded.
_MIN_SIZE = 0.02


class Line(NamedTuple):
    """The logarithm of a factor at some values of a column, or of the prediction.

    The columns of X are followed by as many that tell whether each is missing.
    """

    column: int
    knots: Floats
    values: Floats

    @classmethod
    def flat(cls) -> Line:
        return cls(0, np.zeros(1), np.zeros(1))


type NoiseShape = list[Line]


def noise_factors(shape: NoiseShape, X: Floats, predicted: Floats) -> Floats:
    """Return the relative size of the noise at each row. Each line is flat beyond its ends."""
    logs = np.zeros(len(X))
    for column, knots, values in shape:
        logs += _interpolate(_column(X, predicted, column), knots, values)
    return np.exp(logs)


def learn_noise(inputs: list[Input], X: Floats, predicted: Floats, errors: Floats) -> NoiseShape:
    """Return the shape of the errors' size, which is empty if that is the same everywhere.

    `predicted` must be one function of X. A held-out prediction falls as the row's own y rises.
    """
    sizes, n_rows = np.abs(errors), len(errors)
    if n_rows < 2 * _ROWS_PER_KNOT or not sizes.any():
        return []
    sizes = np.maximum(sizes / sizes.mean(), _MIN_SIZE)
    n_inputs = X.shape[1] * (X.shape[1] <= _MAX_INPUTS)
    incomplete = np.flatnonzero(np.isnan(X[:, :n_inputs]).any(axis=0))
    numbers = [PREDICTION, *range(n_inputs), *n_inputs + incomplete]
    columns = {int(number): _column(X, predicted, number) for number in numbers}
    candidates = [
        (column, knots, _hats(x, knots))
        for column, x in columns.items()
        for knots in _knot_choices(
            x, is_category=column >= n_inputs or (column >= 0 and inputs[column].is_category)
        )
    ]
    bases = [np.linalg.qr((hats - hats.mean(axis=0))[:, 1:])[0] for *_, hats in candidates]
    penalties = [
        basis.shape[1] * np.log(n_rows) + 2 * np.log(len(columns)) + _MARGIN for basis in bases
    ]
    chosen: list[tuple[int, Floats, Floats]] = []
    coef: Floats = np.empty(0)
    ratios = sizes / sizes.mean()
    while candidates and len(chosen) < _MAX_LINES:
        # Rao's score test, which needs no fit of the candidate.
        scores = np.array([np.square((ratios - 1) @ basis).sum() for basis in bases])
        gains = scores / (ratios.var() or 1.0) - penalties
        if gains[best := gains.argmax()] <= 0:
            break
        column, knots, _ = candidates[best]
        chosen = [line for line in chosen if line[0] != column or len(line[1]) >= len(knots)]
        chosen.append(candidates[best])
        penalties[best] = np.inf
        coef, ratios = _gamma_regression(np.hstack([hats for *_, hats in chosen]), sizes)
    parts = np.split(coef, np.cumsum([len(knots) for _, knots, _ in chosen]))
    return [Line(line[0], line[1], values) for line, values in zip(chosen, parts, strict=False)]


def learn_precisions(inputs: list[Input], X: Floats, predicted: Floats, errors: Floats) -> Floats:
    """Return the inverse of each row's noise variance, which is scaled to a mean of one."""
    sample = np.random.default_rng(0).permutation(len(errors))[:_MAX_ROWS]
    shape = learn_noise(inputs, X[sample], predicted[sample], errors[sample])
    variances = noise_factors(shape, X, predicted) ** 2
    return variances.mean() / np.maximum(variances, _MIN_SIZE**2 * variances.mean())


def as_if_complete(errors: Floats, lacking: Floats) -> Floats:
    """Shrink each error to its size in a complete row. `lacking` sizes the missing effects."""
    usual = np.abs(errors[lacking <= np.median(lacking)]).mean()
    return errors * (usual / np.hypot(usual, lacking) if usual else 1)


def _column(X: Floats, predicted: Floats, number: int) -> Floats:
    if number >= X.shape[1]:
        return np.isnan(X[:, number - X.shape[1]]).astype(float)
    return predicted if number == PREDICTION else X[:, number]


def _interpolate(x: Floats, knots: Floats, values: Floats) -> Floats:
    return np.where(np.isnan(x), values.mean(), np.interp(x, knots, values))


def _hats(x: Floats, knots: Floats) -> Floats:
    return np.column_stack([_interpolate(x, knots, unit) for unit in np.eye(len(knots))])


def _knot_choices(x: Floats, *, is_category: bool) -> list[Floats]:
    """Return each level, or a few sets of quantiles. The outermost stand back from the ends."""
    x = x[~np.isnan(x)]
    counts = [count for count in _N_KNOTS if count * _ROWS_PER_KNOT <= len(x)]
    choices = [np.quantile(x, np.linspace(0.02, 0.98, count), method="nearest") for count in counts]
    if is_category:
        choices = [x] if len(np.unique(x)) * _ROWS_PER_KNOT <= len(x) else []
    return [knots for knots in map(np.unique, choices) if len(knots) > 1]


def _gamma_regression(design: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients of the log mean, and the sizes over that mean, by Fisher scoring."""
    solver = np.linalg.pinv(design, rcond=1e-8)
    coef = solver @ np.log(sizes)
    for _ in range(_N_STEPS):
        step = solver @ (sizes * np.exp(-design @ coef) - 1)
        coef += step / max(1, np.abs(design @ step).max())
    return coef, sizes * np.exp(-design @ coef)
