"""Derivatives that contradict the runs, as those of the wrong sign, unit or column do."""

import numpy as np

from .._inputs import Input
from .._runtime import Progress, warn_caller
from .._solver import standardisation
from ._fitting import fit_rows
from ._modes import Modes

# The RMS error with derivatives must be above this share of y's deviation, and the error without
# them below this share of that.
_SHARE = 0.2
# Tuning can make fewer runs seem to predict each other.
_LEAST_RUNS = 10


def warn_of_contradiction(fitted: Modes, inputs: list[Input]) -> None:
    """Name the likeliest culprit if the runs predict each other far better without derivatives."""
    for mode in (own for own in fitted.modes if own.is_leading):
        rows = fitted.projected(fitted.rows, mode)
        if rows.gradients is None or len(rows.y) < _LEAST_RUNS:
            return
        unit = standardisation(rows.y)[1]
        if (error := np.std(mode.fit.svr.errors / unit)) < _SHARE:
            continue
        settings, runs = mode.settings.along(mode.direction), rows._replace(gradients=None)
        plain = fit_rows(settings, inputs, runs, Progress(0, verbose=False), is_final=False).svr
        if np.std(plain.errors / unit) < _SHARE * error:
            misses = (rows.gradients - plain.surrogate.gradient(rows.X)) * np.nanstd(rows.X, axis=0)
            name = inputs[np.nansum(np.abs(misses), axis=0).argmax()].name
            warn_caller(
                f"The gradients contradict y, most of all in {name!r}: the runs predict each other "
                "far better without them. Check their sign, units and order, or leave them out."
            )
            return
