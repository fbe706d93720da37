"""Derivatives that contradict the runs, as those of the wrong sign, unit or column do."""

import numpy as np

from .._inputs import Input
from .._runtime import Progress, warn_caller
from .._solver import standardisation
from ._fitting import fit_rows
from ._modes import Modes

# A warning needs an RMS error with derivatives above this share of y's standard deviation, and an
# error without derivatives below this share of the error with them.
_ERROR_SHARE = 0.2
# With fewer runs, tuning alone can make them seem to predict each other.
_MIN_RUNS = 10


def warn_of_contradiction(fitted: Modes, inputs: list[Input]) -> None:
    """Name the likeliest culprit if the runs predict each other far better without derivatives."""
    if fitted.rows.gradients is None or len(fitted.rows.y) < _MIN_RUNS:
        return
    for mode in (mode for mode in fitted.modes if mode.is_leading):
        rows = fitted.projected(fitted.rows, mode)
        assert rows.gradients is not None
        unit = standardisation(rows.y)[1]
        if (error := np.std(mode.fit.svr.errors / unit)) < _ERROR_SHARE:
            continue
        settings, runs = mode.settings.along(mode.direction), rows._replace(gradients=None)
        plain = fit_rows(settings, inputs, runs, Progress(0, verbose=False), is_final=False).svr
        if np.std(plain.errors / unit) < _ERROR_SHARE * error:
            errors = (rows.gradients - plain.surrogate.gradient(rows.X)) * np.nanstd(rows.X, axis=0)
            name = inputs[np.nansum(np.abs(errors), axis=0).argmax()].name
            warn_caller(
                f"The gradients contradict y, most of all in {name!r}: the runs predict each other "
                "far better without them. Check their sign, units and order, or leave them out."
            )
            return
