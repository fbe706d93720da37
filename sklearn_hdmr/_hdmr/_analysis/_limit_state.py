"""The thresholds at which outputs fail, and how far a prediction is from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._floats import TINY
from ..._inputs import by_target
from ..._runtime import memory_blocks
from ..._solver import standardisation
from ..._typing import Floats, Indices
from .._response import Response
from .._seen import past_ties
from ._detail import MAX_RUNS, Detail


@dataclass
class LimitState:
    """Any of the `outputs` fails beyond its limit, which is on the link's scale."""

    response: Response
    sign: int
    """1 if failure lies above the limits, and -1 if below."""
    outputs: Indices
    limits: Floats
    units: Floats
    """The standard deviation of each of these outputs in the training rows."""
    description: str

    @classmethod
    def of(cls, response: Response, above: Any, below: Any) -> LimitState:
        """Check the caller's thresholds. One that is infinite leaves its output out."""
        if (above is None) == (below is None):
            raise ValueError(
                "Give exactly one of above and below: the value of y beyond which it fails. For "
                "limits on both sides, fit y and -y as two outputs."
            )
        name, sign, given = ("above", 1, above) if below is None else ("below", -1, below)
        targets, names = response.posterior.targets, response.target_names or ["y"]
        limits = _checked_thresholds(name, given, names, -sign * np.inf)
        outputs = np.flatnonzero(np.isfinite(limits))
        description = "any target beyond its limit"
        if len(outputs) == 1:
            description = f"{names[outputs[0]]} {name} {limits[outputs[0]]:.6g}"
        # A value that y takes again and again is no failure, however the prediction scatters.
        cuts = np.array([past_ties(response.seen[k], limits[k]) for k in outputs])
        limits = limits[outputs] + sign * (cuts - limits[outputs])
        limits = np.log(limits.clip(TINY)) if response.link == "log" else limits
        units = np.array([standardisation(targets[:, k])[1] for k in outputs])
        return cls(response, sign, outputs, limits, units, description)

    def margins(self, values: Floats) -> Floats:
        """Return how far each of the `outputs` is from failing, in its `units`."""
        return self.sign * (self.limits - values[..., self.outputs]) / self.units

    @cached_property
    def detail(self) -> Detail:
        """The model with its residuals at the runs that are nearest to the limit."""
        margins = self.margins(self.response.mixture.predict(self.response.sample["X"]))
        return Detail(self.response, np.argsort(np.abs(margins.min(axis=1)))[:MAX_RUNS])

    def margin(self, X: Floats, n_deviations: float = 0.0) -> Floats:
        """Return the least margin at each row, widened by so many deviations of the model."""
        least = np.empty(len(X))
        for rows in memory_blocks(len(X), len(self.response.mixture.offsets) + MAX_RUNS, 2**22):
            values = self.detail.predict(X[rows])
            if n_deviations:
                values -= self.sign * n_deviations * self.detail.deviation(X[rows])
            least[rows] = self.margins(values).min(axis=1)
        return least


def _checked_thresholds(name: str, given: Any, targets: list[str], certain: float) -> Floats:
    """Return a threshold for each target, from one for all, a sequence, or some by name."""
    values = np.atleast_1d(by_target(name, given, targets, -certain))
    if values.shape not in ((1,), (len(targets),)):
        raise ValueError(
            f"{name} must be a number, or one for each of the {len(targets)} targets; "
            f"got {given!r}."
        )
    if np.isnan(values).any() or (values == certain).any() or np.isinf(values).all():
        raise ValueError(
            f"{name} must be finite, save {-certain} for some targets that have no limit; "
            f"got {given!r}."
        )
    return np.broadcast_to(values, len(targets)).astype(float)
