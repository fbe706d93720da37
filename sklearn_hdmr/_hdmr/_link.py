"""The link between y and the sum of the components, and the choice of it."""

import numpy as np
from scipy import special

from .._floats import HUGE, TINY
from .._inputs import Rows
from .._runtime import Progress
from .._solver import standardisation
from .._typing import Floats
from ._fitting import Settings
from ._modes import Modes, fit_modes
from ._outliers import fit_without_outliers
from ._reading import TrainingData

# The largest logarithm whose exponential is finite.
_LARGEST_LOG = 709.0
# Under strong noise even a far better model lowers the squared error by only a few percent, so this
# much of a gain in likelihood is taken on trust.
_TRUSTED_GAIN = 0.05


def check_link(link: object) -> None:
    """Require the name of a link."""
    if not (isinstance(link, str) and link in ("identity", "log", "auto")):
        raise ValueError(f'link must be "identity", "log" or "auto"; got {link!r}.')


def inverse_link(values: Floats, link: str) -> Floats:
    """Return values on the link's scale in the units of y."""
    return np.exp(np.minimum(values, _LARGEST_LOG)) if link == "log" else values


def fit_with_link(
    link: str, settings: Settings, data: TrainingData, progress: Progress, *, robust: bool
) -> tuple[Modes, str]:
    """Return the fit under the link, or for "auto" under the better one, and that link."""

    def fit(link: str) -> Modes:
        own, rows, observed = settings._replace(link=link), data.rows, data.observed
        if link == "log":
            rows, observed = (each._replace(y=np.log(each.y)) for each in (rows, observed))
        if robust:
            return fit_without_outliers(own, data.inputs, rows, progress)
        return fit_modes(own, data.inputs, rows, progress, observed)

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
    """Tell whether the fit to log y predicts held-out rows better, on both of two counts.

    One is their Gaussian likelihood, with the Jacobian of the logarithm. It rewards being close on
    small values, however the large ones are missed. The other is the squared error of y itself,
    which a few rows can decide, so it must fall by half a standard error.
    """
    units, errors = np.array([standardisation(y)[1] for y in plain.rows.y.T]), logged.errors()
    if not (varies := np.ptp(logged.rows.y, axis=0) > 0).any():
        return False

    def squares(errors: Floats, rows: Rows) -> Floats:
        return np.square(errors[:, varies]) * (rows.weights / rows.weights.mean())[:, None] + TINY

    old = squares(plain.errors() / units, plain.rows)
    log_y = logged.rows.y - np.log(units)
    jacobian = np.average(log_y[:, varies], axis=0, weights=logged.rows.weights).mean()
    missed = np.exp(log_y) - inverse_link(log_y - errors + log_smearing(logged), "log")
    new = squares(missed.clip(-HUGE), logged.rows)
    promised = np.log(old.mean(0) / squares(errors, logged.rows).mean(0)).mean() - 2 * jacobian
    shares = [own.mean(axis=1) / own.mean() for own in (old, new)]
    # Each fit may have left out other rows, and then they cannot be compared in pairs.
    are_paired = np.array_equal(plain.rows.origin, logged.rows.origin)
    deviation = (
        np.std(shares[0] - shares[1]) if are_paired else np.hypot(shares[0].std(), shares[1].std())
    )
    delivered = np.log(old.mean() / new.mean()) + min(promised, _TRUSTED_GAIN)
    return bool(promised > 0 and delivered > deviation / np.sqrt(len(new)) / 2)
