"""The thresholds at which outputs fail, and how far a prediction is from them."""

from typing import Any, NamedTuple

import numpy as np

from ..._arrays import TINY, Floats, Indices, memory_blocks, standardisation
from ..._inputs import by_target
from .._response import Response, past_ties
from ._interpolant import MAX_RUNS, Interpolant


class Thresholds(NamedTuple):
    """Any of the `outputs` fails beyond its limit, which is in the units of y."""

    sign: int
    """1 if failure lies above the limits, and -1 if below."""
    outputs: Indices
    limits: Floats
    description: str

    @classmethod
    def of(cls, response: Response, above: Any, below: Any) -> Thresholds:
        """Check the caller's thresholds. One that is infinite leaves its output out."""
        if (above is None) == (below is None):
            raise ValueError(
                "Give exactly one of above and below: the value of y beyond which it fails. For "
                "limits on both sides, fit y and -y as two outputs."
            )
        name, sign, given = ("above", 1, above) if below is None else ("below", -1, below)
        names = response.output_names
        limits = _checked_thresholds(name, given, names, sign * np.inf)
        outputs = np.flatnonzero(np.isfinite(limits))
        description = "any target beyond its limit"
        if len(outputs) == 1:
            description = f"{names[outputs[0]]} {name} {limits[outputs[0]]:.6g}"
        return cls(sign, outputs, limits[outputs], description)


class LimitState:
    """Margins to failure, on the link's scale. `units` are the outputs' stds over the runs."""

    def __init__(self, response: Response, thresholds: Thresholds) -> None:
        self.response, (self._sign, self.outputs, limits, self.description) = response, thresholds
        targets = response.posterior.targets[:, self.outputs]
        self.units = np.array([standardisation(y)[1] for y in targets.T])
        self._limits = self._on_link(limits)
        # A limit on a tied value of y, such as a floor, moves past the predictions' scatter there.
        cuts = list(map(past_ties, (response.seen[k] for k in self.outputs), limits))
        self._tie_shift = (self._on_link(np.array(cuts)) - self._limits) / self.units
        nearness = np.abs(self._margins(response.mixture.predict(response.sample["X"])).min(axis=1))
        self._model = Interpolant(response, np.argsort(nearness)[:MAX_RUNS])

    @property
    def has_failed_run(self) -> bool:
        """Whether any training row lies beyond a limit."""
        ends = np.transpose([seen["ends"] for seen in self.response.seen])
        return bool(self._margins(self._on_link(ends)).min() < 0)

    def margins(self, X: Floats, n_deviations: float = 0.0) -> Floats:
        """Return each output's margin, which is negative on failure, plus `n_deviations` errors."""
        needs_variance = bool(n_deviations or self._tie_shift.any())
        values, variances = self._model.predict(X, with_variance=needs_variance)
        margins = self._margins(values)
        if n_deviations:
            deviations = self._model.deviation(X, variances)[:, self.outputs]
            margins += n_deviations * deviations / self.units
        # A prediction near a tie may or may not equal it. So the optimistic bound takes the whole
        # shift, the pessimistic bound none, and the estimate a part.
        share = n_deviations > 0 if n_deviations else np.sqrt(variances.clip(0, 1))
        return margins + share * self._tie_shift

    def margin(self, X: Floats, n_deviations: float = 0.0) -> Floats:
        """Return the least of the `margins` at each row."""
        blocks = memory_blocks(len(X), len(self.response.mixture.offsets) + MAX_RUNS, 2**22)
        return np.concatenate([self.margins(X[rows], n_deviations).min(axis=1) for rows in blocks])

    def _margins(self, values: Floats) -> Floats:
        return self._sign * (self._limits - values[:, self.outputs]) / self.units

    def _on_link(self, y: Floats) -> Floats:
        return np.log(y.clip(TINY)) if self.response.link == "log" else y


def _checked_thresholds(name: str, given: Any, targets: list[str], no_limit: float) -> Floats:
    """Return a threshold for each target, from one for all, a sequence, or some by name."""
    values = np.atleast_1d(by_target(name, given, targets, no_limit))
    if values.shape not in ((1,), (len(targets),)):
        raise ValueError(
            f"{name} must be a number, or one for each of the {len(targets)} targets; "
            f"got {given!r}."
        )
    if np.isnan(values).any() or (values == -no_limit).any() or np.isinf(values).all():
        raise ValueError(
            f"{name} must be finite, save {no_limit} for some targets that have no limit; "
            f"got {given!r}."
        )
    return np.broadcast_to(values, len(targets)).astype(float)
