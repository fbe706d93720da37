"""The link between y and the sum of the components, and the choice of it."""

import numpy as np
from scipy import special

from .._arrays import HUGE, TINY, Floats, standardisation
from .._inputs import Rows
from .._runtime import Progress
from ._fitting import Settings
from ._modes import Modes, fit_modes
from ._outliers import fit_without_outliers
from ._reading import TrainingData
from ._tuning import Score, is_better

# The largest logarithm whose exponential is finite.
_LARGEST_LOG = 709.0


def check_link(link: object) -> None:
    """Require the name of a link."""
    if not (isinstance(link, str) and link in ("identity", "log", "auto")):
        raise ValueError(f'link must be "identity", "log" or "auto"; got {link!r}.')


def inverse_link(values: Floats, link: str) -> Floats:
    """Return values on the link's scale in the units of y."""
    return np.exp(np.minimum(values, _LARGEST_LOG)) if link == "log" else values


def typical_slopes(values: Floats, link: str) -> Floats:
    """Return for each column the RMS of dy / d link(y), at these values of link(y)."""
    slopes = inverse_link(values, link) if link == "log" else np.ones_like(values)
    return np.asarray(np.hypot.reduce(slopes, axis=0) / np.sqrt(len(values)))


def fit_with_link(
    link: str, settings: Settings, data: TrainingData, progress: Progress, *, robust: bool
) -> tuple[Modes, str]:
    """Return the fit under the link, or for "auto" under the better one, and that link."""

    def fit(link: str) -> Modes:
        linked, rows, observed = settings._replace(link=link), data.rows, data.observed
        if link == "log":
            rows, observed = _logarithm(rows), _logarithm(observed)
        if settings.noise is not None:
            linked = linked._replace(noise=tuple(data.noise / typical_slopes(rows.y, link)))
        if robust:
            return fit_without_outliers(linked, data.inputs, rows, progress)
        return fit_modes(linked, data.inputs, rows, progress, observed)

    if link == "log":
        _check_positive(data.rows, data.target_names or ["y"])
        return fit("log"), "log"
    plain = fit("identity")
    # A C or an epsilon that is given is in the units of y.
    may_log = link == "auto" and settings.C is None and settings.epsilon is None
    if may_log and (data.rows.y > 0).all() and _prefers_log(plain, logged := fit("log")):
        return logged, "log"
    return plain, "identity"


def log_smearing(modes: Modes) -> Floats:
    """Return Duan's correction, which turns the mean of log y into the logarithm of its mean."""
    shares = modes.rows.weights / modes.rows.weights.sum()
    return np.asarray(special.logsumexp(modes.errors(), axis=0, b=shares[:, None]))


def _logarithm(rows: Rows) -> Rows:
    gradients = None if rows.gradients is None else rows.gradients / rows.y[:, None]
    return rows._replace(y=np.log(rows.y), gradients=gradients)


def _check_positive(rows: Rows, target_names: list[str]) -> None:
    if (is_positive := rows.y > 0).all():
        return
    column = int(np.argmin(is_positive.all(axis=0)))
    bad = np.flatnonzero(~is_positive[:, column])
    row = bad[rows.origin[bad].argmin()]
    raise ValueError(
        f'link="log" needs a positive y, but {target_names[column]!r} is zero or negative in '
        f"{len(bad)} rows, first in row {rows.origin[row]}, where it is "
        f'{rows.y[row, column]:g}. Use link="identity" or "auto".'
    )


def _prefers_log(plain: Modes, logged: Modes) -> bool:
    """Tell whether the fit to log y is the better one, on the rows that both fits have kept."""
    if not (varies := np.ptp(logged.rows.y, axis=0) > 0).any():
        return False
    _, in_plain, in_log = np.intersect1d(plain.rows.origin, logged.rows.origin, return_indices=True)
    units = np.array([standardisation(y)[1] for y in plain.rows.y.T])
    weights = plain.rows.weights[in_plain, None] / plain.rows.weights[in_plain].mean()

    def score(errors: Floats, residuals: Floats, log_slopes: Floats) -> Score:
        """`residuals` are the errors in link(y), and `log_slopes` is log(dy / d link(y))."""
        errors, residuals = (np.sqrt(weights) * e[:, varies] for e in (errors, residuals))
        variances = np.mean(residuals**2, axis=0) + TINY
        log_variance = np.log(variances).mean() + 2 * np.mean(weights * log_slopes[:, varies])
        sizes = np.sqrt(np.mean(errors**2, axis=1))
        return Score(float(log_variance), sizes, residuals=residuals / np.sqrt(variances))

    log_y, residuals = logged.rows.y[in_log] - np.log(units), logged.errors()[in_log]
    y_errors = np.exp(log_y) - inverse_link(log_y - residuals + log_smearing(logged), "log")
    errors = plain.errors()[in_plain] / units
    return is_better(
        score(y_errors.clip(-HUGE), residuals, log_y), score(errors, errors, 0 * errors)
    )
