"""The result of a propagation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..._arrays import Floats, Mask
from ..._inputs import target_position
from ..._runtime import warn_caller
from .._response import Seen, is_beyond, past_ties
from ._result import MAX_PRINTED, Result, aligned, dependence_notice, q2_line

_PRINTED_LEVELS = 0.01, 0.05, 0.5, 0.95, 0.99
# In standard deviations: a sample this near to a threshold equals it, but for round-off in the fit.
_ROUND_OFF = 1e-4


@dataclass(frozen=True, repr=False, eq=False)
class OutputDistribution(Result):
    """The distribution of a model's prediction when its inputs are uncertain.

    It prints as a table, and its frame has the mean, the std and some quantiles of each target. For
    a 2-D y, each result has a last axis of targets. An interval adds an axis after that, of its
    lower and upper bounds.

    Attributes
    ----------
    samples : ndarray of shape (n_samples,)
        The predictions at the sampled inputs. They hold no noise, unless `has_noise`.
    mean, std : float
        Their mean and standard deviation.
    target_names : list of str or None
        The names of the columns of a 2-D y.
    confidence_level : float or None
        The level that was asked for. Without one there are no intervals.
    mean_interval, std_interval : ndarray of shape (2,) or None
        Bounds on the true function's mean and std, from the model's error and the sampling error.
    q2 : float or None
        With a level, the R² of the model on held-out rows.
    has_noise : bool
        Whether the samples are of new observations.
    dependent_features : list of str
        The declared inputs that were drawn independently, though the training rows disagree.
    """

    samples: Floats
    mean: float | Floats
    std: float | Floats
    target_names: list[str] | None = None
    confidence_level: float | None = None
    mean_interval: Floats | None = None
    std_interval: Floats | None = None
    q2: float | Floats | None = None
    has_noise: bool = False
    dependent_features: list[str] = field(default_factory=list)
    _seen: list[Seen] = field(default_factory=list)
    _names: Sequence[str] = ("y",)
    """The names of the targets, also of a single one."""
    _edges: Floats | None = None
    """Lower and upper bounds on the sorted samples, of shape (2, n_targets, n)."""
    _n_draws: float = 0
    """The effective number of independent draws behind `_edges`."""

    def quantile(self, q: ArrayLike) -> Any:
        """Return the value that y stays below with the probability q.

        Parameters
        ----------
        q : float or array-like
            From 0 to 1.

        Returns
        -------
        float or ndarray of the shape of q
            The quantiles.
        """
        levels = _checked_levels(q)
        return self._shaped(np.stack([np.quantile(y, levels) for y in self._by_target], -1))

    def quantile_interval(self, q: ArrayLike) -> Floats:
        """Return bounds on the quantiles of the true function.

        Parameters
        ----------
        q : float or array-like
            From 0 to 1.

        Returns
        -------
        ndarray of shape (2,), or with the axes of q before that
            The bounds, at `confidence_level`. One that lies beyond the samples is infinite.
        """
        (lower, upper), levels = self._band, _checked_levels(q)
        low, high = self._binomial_bounds(levels)
        # All samples may by chance lie on one side of a quantile within `tail` of 0 or 1.
        tail = self._binomial_bounds(np.zeros(1))[1]
        lows = np.where(levels[..., None] < tail, -np.inf, _quantiles(lower, low))
        highs = np.where(levels[..., None] > 1 - tail, np.inf, _quantiles(upper, high))
        return np.stack([self._shaped(lows), self._shaped(highs)], axis=-1)

    def exceedance(self, threshold: ArrayLike) -> Any:
        """Return the probability that y is above the threshold.

        Parameters
        ----------
        threshold : float or array-like
            In the units of y. For a 2-D y it is broadcast against the targets.

        Returns
        -------
        float or ndarray of the shape of the threshold
            The probabilities. At a value that y takes again and again, such as a floor or a count,
            predictions within the model's error of it count as equal to it.

        Warns
        -----
        UserWarning
            If a threshold lies beyond every y of the training rows.
        """
        chances, is_extrapolated = self._exceedance(threshold)
        if is_extrapolated.any():
            warn_caller(
                "The threshold lies beyond every observed y, so its probability is an "
                "extrapolation. Add runs that come near it."
            )
        return chances

    def exceedance_interval(self, threshold: ArrayLike) -> Floats:
        """Return bounds on the probability that the true function is above the threshold.

        Parameters
        ----------
        threshold : float or array-like
            As in `exceedance`.

        Returns
        -------
        ndarray of shape (2,), or with the axes of the threshold before that
            The bounds, at `confidence_level`.
        """
        least, most = (self._shares_above(edge, self._limits(threshold)) for edge in self._band)
        low, high = self._binomial_bounds(least)[0], self._binomial_bounds(most)[1]
        return np.stack([self._shaped(low), self._shaped(high)], axis=-1)

    def of_target(self, target: int | str) -> OutputDistribution:
        """Return the distribution of one column of a 2-D y.

        Parameters
        ----------
        target : int or str
            Its position or name.

        Returns
        -------
        OutputDistribution
            The result with no axis of targets.
        """
        k = target_position(target, self.target_names)
        if self.target_names is None:
            return self
        with_level = ["mean_interval", "std_interval", "q2"] if self.confidence_level else []
        fields = {name: getattr(self, name)[k] for name in ["mean", "std", *with_level]}
        fields |= {"_seen": self._seen[k : k + 1], "_names": self._names[k : k + 1]}
        if self._edges is not None:
            fields["_edges"] = self._edges[:, k : k + 1]
        return replace(self, samples=self.samples[:, k], target_names=None, **fields)

    def _frame(self) -> tuple[dict[str, list[Any]], dict[str, Any]]:
        names = "mean", "std", *(f"{100 * q:g}%" for q in _PRINTED_LEVELS)
        values = self.mean, self.std, *self.quantile(_PRINTED_LEVELS)
        columns = dict(zip(names, map(np.atleast_1d, values), strict=True))
        if self.confidence_level:
            moments = np.array([self.mean_interval, self.std_interval])
            bounds = np.r_[moments, self.quantile_interval(_PRINTED_LEVELS)]
            for name, pair in zip(names, bounds.reshape(len(names), -1, 2), strict=True):
                columns |= {f"{name}_low": pair[:, 0], f"{name}_high": pair[:, 1]}
        return {"target": list(self._names)}, columns

    def _lines(self) -> list[str]:
        names = ["", "mean", "std", *(f"{100 * q:g}% quantile" for q in _PRINTED_LEVELS)]
        targets = self._names
        shown = np.unique(np.linspace(0, len(targets) - 1, MAX_PRINTED).round().astype(int))
        columns = [column for k in shown for column in self.of_target(k)._cells(targets[k])]
        part = f"; {len(shown)} of {len(targets)} targets" if len(shown) < len(targets) else ""
        noise = "with noise" if self.has_noise else "no noise"
        lines = [f"Distribution of the prediction ({len(self.samples):,} samples, {noise}{part})"]
        if self.q2 is not None:
            lines.append(q2_line(np.atleast_1d(self.q2)[shown]))
        lines += aligned(names, columns)
        if any(cell.endswith("*") for column in columns for cell in column[1:]):
            lines.append("* An extrapolation: beyond every observed y")
        return [*lines, *dependence_notice(self.dependent_features)]

    def _cells(self, title: str) -> list[list[str]]:
        """Return the printed column of a single target, and that of its intervals."""
        values = np.r_[self.mean, self.std, self.quantile(_PRINTED_LEVELS)]
        # Enough digits to resolve the standard deviation, however large the mean.
        size = np.abs(values).max() / (self.std or np.inf)
        digits = f".{int(np.clip(4 + np.log10(size or 1), 4, 15))}g"
        columns = [[title, *(format(value, digits) for value in values)]]
        for row in np.flatnonzero([is_beyond(seen, values[2:]) for seen in self._seen]):
            columns[0][3 + row] += "*"
        if self.confidence_level:
            moments = np.array([self.mean_interval, self.std_interval])
            bounds = np.r_[moments, self.quantile_interval(_PRINTED_LEVELS)]
            cells = (f"[{low:{digits}}, {high:{digits}}]" for low, high in bounds)
            columns.append([f"{100 * self.confidence_level:g}% interval", *cells])
        return columns

    @property
    def _by_target(self) -> Floats:
        return self.samples.reshape(len(self.samples), -1).T

    @property
    def _band(self) -> Floats:
        if self._edges is None:
            raise ValueError("An interval needs a level. Pass confidence_level=0.95 to propagate.")
        return self._edges

    def _shaped(self, result: Floats) -> Any:
        return result if self.target_names else result[..., 0][()]

    def _limits(self, threshold: ArrayLike) -> Floats:
        """Return the thresholds with a first axis of targets."""
        limits, n_targets = np.asarray(threshold, dtype=float), len(self._by_target)
        limits = np.atleast_1d(limits) if self.target_names else limits[..., None]
        if np.isnan(limits).any() or limits.shape[-1] not in (1, n_targets):
            raise ValueError(
                f"threshold must hold numbers: one for all {n_targets} targets, or one for "
                f"each along its last axis; got {threshold!r}."
            )
        return np.moveaxis(limits + np.zeros(n_targets), -1, 0)

    def _exceedance(self, threshold: ArrayLike) -> tuple[Any, Mask]:
        """Return the probabilities, and which thresholds lie beyond any target's observed range."""
        limits = self._limits(threshold)
        is_extrapolated = np.zeros(limits.shape[1:], dtype=bool)
        for seen, limit in zip(self._seen, limits, strict=False):
            is_extrapolated |= is_beyond(seen, limit)
        shares = self._shares_above(map(np.sort, self._by_target), limits)
        return self._shaped(shares), is_extrapolated

    def _shares_above(self, ascending: Iterable[Floats], limits: Floats) -> Floats:
        """Return the share of each target's sorted values above its limits, along a last axis."""
        cuts = np.array(list(map(past_ties, self._seen, limits)) or limits)
        parts = zip(ascending, cuts, _ROUND_OFF * np.atleast_1d(self.std), strict=True)
        above = [
            (len(y) - y.searchsorted(cut + slack, "right")) / len(y) for y, cut, slack in parts
        ]
        return np.stack(above, axis=-1)

    def _binomial_bounds(self, shares: Floats) -> tuple[Floats, Floats]:
        """Return Clopper and Pearson's bounds on the probability behind each share of samples."""
        counts, others = shares * self._n_draws, (1 - shares) * self._n_draws
        tail = (1 - (self.confidence_level or 0)) / 2
        low = np.where(counts > 0, special.betaincinv(counts, others + 1, tail), 0)
        return low, np.where(others > 0, special.betaincinv(counts + 1, others, 1 - tail), 1)


def _checked_levels(q: ArrayLike) -> Floats:
    levels = np.asarray(q, dtype=float)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"q must hold probabilities from 0 to 1, and not percents; got {q!r}.")
    return levels


def _quantiles(ascending: Floats, levels: Floats) -> Floats:
    places = levels * (ascending.shape[1] - 1)
    below, above = (ascending.T[end(places).astype(int)] for end in (np.floor, np.ceil))
    return below + (places % 1)[..., None] * (above - below)
