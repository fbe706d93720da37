"""Measured outputs, the inputs that were set for them, and their likelihood under a model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from ..._arrays import TINY, Floats, Indices, Mask
from ..._inputs import by_target, encode_some
from ..._runtime import warn_caller
from .._response import Response

# The number of points over which the model's error is averaged, and the rank cap of its covariance
_N_PROBES, _MAX_RANK = 32, 512


@dataclass
class Measurements:
    """Experiments with the same unknown inputs. A setting is one distinct row of known inputs."""

    known: list[int]
    settings: Floats
    """The values of the `known` inputs, in a row for each setting."""
    cells: Indices
    """For each measurement, its place in the flattened outputs of all settings."""
    values: Floats
    noise: Floats

    @classmethod
    def of(cls, response: Response, observed: Any, noise: Any, known: Any) -> Measurements:
        """Check what the caller gave."""
        columns = response.layout.columns
        values, is_measured = _checked_observed(observed, response.output_names)
        noise = _checked_noise(noise, response.output_names, is_measured)
        given = {} if known is None else encode_some(known, columns, response.names, "known")
        if len(given) == len(columns):
            raise ValueError("known holds every input, so none is left to infer. Leave some out.")
        for i, x in given.items():
            if len(x) not in (1, len(values)):
                raise ValueError(
                    f"known has {len(x)} values of {response.names[i]!r}, but observed has "
                    f"{len(values)} experiments. Give one for each, or one for all."
                )
            _warn_if_beyond(response.names[i], x, response.sample["X"][:, i])
        table = np.reshape([x + np.zeros(len(values)) for x in given.values()], (-1, len(values)))
        settings, numbers = np.unique(table.T, axis=0, return_inverse=True)
        cells = numbers[:, None] * values.shape[1] + np.arange(values.shape[1])
        parts = cells[is_measured], values[is_measured], noise[is_measured]
        return cls(list(given), settings, *parts)

    def residuals(self, response: Response, X: Floats) -> Floats:
        """Return (measured − predicted) / noise for each row."""
        predicted = response.predict(self._at_settings(X)).reshape(len(X), -1)
        return np.asarray((self.values - predicted[:, self.cells]) / self.noise)

    def error_root(self, response: Response, X: Floats) -> Floats:
        """Return R, where RRᵀ is the covariance that the model's error at X adds to `residuals`.

        Outputs are correlated as their held-out errors are, and settings as in the first mode.
        """
        posterior = response.posterior
        probes = self._at_settings(X[:: 1 + len(X) // _N_PROBES])
        sizes = np.hypot(posterior.deviation(probes), posterior.noise(probes))
        sizes *= response.predict(probes) if response.link == "log" else 1
        sizes = sizes.reshape(-1, len(self.settings) * sizes.shape[1])[:, self.cells] / self.noise
        mode, rows = posterior.modes[0], np.split(probes, len(sizes))
        covariance = sum(
            mode.process.covariance(block) + mode.process.noise * np.eye(len(block))
            for block in rows
        )
        variances, axes = np.linalg.eigh(covariance)
        _, spreads, directions = np.linalg.svd(_unit_rows(posterior.scores.T).T, False)
        roots = axes * np.sqrt(variances.clip(0)), directions.T * spreads
        strengths = np.outer(variances, spreads**2)
        kept = np.unravel_index(np.argsort(-strengths, None)[:_MAX_RANK], strengths.shape)
        places = np.divmod(self.cells, len(posterior.centres))
        root = roots[0][np.ix_(places[0], kept[0])] * roots[1][np.ix_(places[1], kept[1])]
        return np.asarray(np.sqrt(np.mean(sizes**2, axis=0))[:, None] * _unit_rows(root))

    def _at_settings(self, X: Floats) -> Floats:
        rows = X.repeat(len(self.settings), axis=0)
        rows[:, self.known] = np.tile(self.settings, (len(X), 1))
        return rows


class Misfit:
    """The χ² of residuals whose covariance is I + RRᵀ, for a given root R."""

    def __init__(self, root: Floats) -> None:
        self._axes, sizes, _ = linalg.svd(root, full_matrices=False)
        self._precisions = 1 / (1 + sizes**2)

    def __call__(self, residuals: Floats) -> Floats:
        along = residuals @ self._axes
        rest = residuals - along @ self._axes.T
        return np.asarray(np.einsum("ij,ij->i", rest, rest) + along**2 @ self._precisions)


def _warn_if_beyond(name: str, known: Floats, runs: Floats) -> None:
    low, high = np.fmin.reduce(runs), np.fmax.reduce(runs)
    if np.abs(known - known.clip(low, high)).max() > (high - low) / 2:
        warn_caller(
            f"known has a value of {name!r} far outside the training rows, where the model can "
            "explain anything. Check its units, or add runs there."
        )


def _unit_rows(matrix: Floats) -> Floats:
    return np.asarray(matrix / (np.linalg.norm(matrix, axis=1, keepdims=True) + TINY))


def _by_experiment(name: str, given: Any, targets: list[str]) -> Floats:
    """Return numbers in rows. A sequence is one row, or for a single target one column."""
    values = by_target(name, given, targets, np.nan)
    is_column = values.ndim < 2 and len(targets) == 1
    return values.reshape(-1, 1) if is_column else np.atleast_2d(values)


def _checked_observed(observed: Any, targets: list[str]) -> tuple[Floats, Mask]:
    """Return a row of values for each experiment, and which of them were measured."""
    values, width = _by_experiment("observed", observed, targets), len(targets)
    if values.shape[1:] != (width,):
        raise ValueError(
            f"observed must have a value for each of the {width} targets, in a row for each "
            f"experiment; got the shape {np.shape(observed)}. Mark what was not measured as NaN."
        )
    if np.isinf(values).any() or np.isnan(values).all():
        raise ValueError("observed must hold some finite values, and NaN for any that is missing.")
    return values, ~np.isnan(values)


def _checked_noise(noise: Any, targets: list[str], is_measured: Mask) -> Floats:
    values, (height, width) = _by_experiment("noise", noise, targets), is_measured.shape
    if values.shape not in [(1, 1), (1, width), (height, 1), (height, width)]:
        raise ValueError(
            "noise must be one number, one for each target, or of the shape of observed; got the "
            f"shape {np.shape(noise)} for {height} experiments and {width} targets."
        )
    values = np.broadcast_to(values, is_measured.shape)
    if not np.all((values > 0) & np.isfinite(values), where=is_measured):
        raise ValueError(
            f"noise must be positive: a standard deviation for every measurement; got {noise!r}."
        )
    return values
