"""The link between y and the sum of the components, and the choice of it."""

from collections.abc import Callable

import numpy as np
from scipy import special

from .._inputs import Input, Rows
from .._solver import standardisation
from .._typing import Floats
from ._modes import Modes

LINKS = "identity", "log", "auto"
# The largest logarithm whose exponential is finite.
_LARGEST_LOG = 709.0


def check_link(link: object) -> None:
    """Require the name of a link."""
    if not (isinstance(link, str) and link in LINKS):
        raise ValueError(f'link must be "identity", "log" or "auto"; got {link!r}.')


def inverse_link(values: Floats, link: str) -> Floats:
    """Return values on the link's scale in the units of y."""
    return np.exp(np.minimum(values, _LARGEST_LOG)) if link == "log" else values


def fit_with_link(
    link: str,
    inputs: list[Input],
    rows: Rows,
    observed: Rows,
    target_names: list[str],
    fit: Callable[[list[Input], Rows, Rows], Modes],
) -> tuple[Modes, str]:
    """Return the fit under the link, or for "auto" under the better one, and that link."""
    is_positive = rows.y > 0
    if link == "log" and not is_positive.all():
        column = int(np.argmin(is_positive.all(axis=0)))
        bad = np.flatnonzero(~is_positive[:, column])
        row = bad[rows.origin[bad].argmin()]
        raise ValueError(
            f'link="log" needs a positive y, but {target_names[column]!r} is zero or negative in '
            f"{len(bad)} rows, first in row {rows.origin[row]}, where it is "
            f'{rows.y[row, column]:g}. Use link="identity" or "auto".'
        )

    def on_logarithms() -> Modes:
        return fit(inputs, *(own._replace(y=np.log(own.y)) for own in (rows, observed)))

    if link == "log":
        return on_logarithms(), link
    plain = fit(inputs, rows, observed)
    if link == "identity" or not is_positive.all():
        return plain, "identity"
    logged = on_logarithms()
    return (logged, "log") if _prefers_log(plain, logged) else (plain, "identity")


def log_smearing(modes: Modes) -> Floats:
    """Return Duan's correction, which turns the mean of log y into the logarithm of its mean."""
    shares = modes.rows.weights / modes.rows.weights.sum()
    return np.asarray(special.logsumexp(modes.errors(), axis=0, b=shares[:, None]))


def _prefers_log(plain: Modes, logged: Modes) -> bool:
    return bool(sum(witnesses(plain, logged)) > 0)


def witnesses(plain: Modes, logged: Modes) -> tuple[float, float]:
    def log_error(errors: Floats, rows: Rows) -> Floats:
        return np.log(np.average(errors**2, axis=0, weights=rows.weights) + 1e-300) / 2

    unit = np.array([standardisation(y)[1] for y in plain.rows.y.T])
    base = log_error(plain.errors() / unit, plain.rows)
    errors = logged.errors()
    density = (
        log_error(errors, logged.rows)
        + np.average(logged.rows.y, axis=0, weights=logged.rows.weights)
        - np.log(unit)
    )
    direct = log_error(
        np.exp(logged.rows.y) / unit * np.expm1(log_smearing(logged) - errors), logged.rows
    )
    return float(np.mean(base - density)), float(np.mean(base - direct))
