"""The result of a propagation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..._inputs import target_position
from ..._typing import Floats
from ._shares import MAX_PRINTED, aligned

_PRINTED_LEVELS = 0.01, 0.05, 0.5, 0.95, 0.99


@dataclass(frozen=True, repr=False, eq=False)
class OutputDistribution:
    """The distribution of a model's prediction when its inputs are uncertain.

    It prints as a table. For a 2-D y, each result has a last axis of targets. An interval adds an
    axis after that, of its lower and upper bounds.

    Attributes
    ----------
    samples : ndarray of shape (n_samples,)
        The predictions at the sampled inputs. They hold no noise.
    mean, std : float
        Their mean and standard deviation.
    target_names : list of str or None
        The names of the columns of a 2-D y.
    confidence_level : float or None
        The level that was asked for. Without one there are no intervals.
    mean_interval, std_interval : ndarray of shape (2,) or None
        Bounds on those of the true function, from the model's error and that of the sampling.
    """

    samples: Floats
    mean: float | Floats
    std: float | Floats
    target_names: list[str] | None = None
    confidence_level: float | None = None
    mean_interval: Floats | None = None
    std_interval: Floats | None = None
    _alternatives: Floats | None = None
    """The samples as they might truly be, of shape (n_alternatives, n_targets, n_samples)."""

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
        return self._shaped(_quantiles(self._ascending, _checked_levels(q)))

    def quantile_interval(self, q: ArrayLike) -> Floats:
        """Return bounds on the quantiles of the true function.

        Parameters
        ----------
        q : float or array-like
            From 0 to 1.

        Returns
        -------
        ndarray of shape (2,), or with the axes of q before that
            The bounds, at `confidence_level`.
        """
        alternatives, levels = self._ascending_alternatives, _checked_levels(q)
        low, high = self._by_chance(levels * len(self.samples))
        lows = np.min([_quantiles(own, low) for own in alternatives], axis=0)
        highs = np.max([_quantiles(own, high) for own in alternatives], axis=0)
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
            The probabilities.
        """
        return self._shaped(self._counts(self._ascending, threshold) / len(self.samples))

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
        counts = np.array([self._counts(own, threshold) for own in self._ascending_alternatives])
        low, high = self._by_chance(counts)
        return np.stack([self._shaped(low.min(axis=0)), self._shaped(high.max(axis=0))], axis=-1)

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
        names = "mean", "std", *("mean_interval", "std_interval") * bool(self.confidence_level)
        fields = {name: getattr(self, name)[k] for name in names}
        if self._alternatives is not None:
            fields["_alternatives"] = self._alternatives[:, k : k + 1]
        return replace(self, samples=self.samples[:, k], target_names=None, **fields)

    def __repr__(self) -> str:
        names = ["", "mean", "std", *(f"{100 * q:g}% quantile" for q in _PRINTED_LEVELS)]
        targets = self.target_names or ["y"]
        shown = np.unique(np.linspace(0, len(targets) - 1, MAX_PRINTED).round().astype(int))
        columns = [column for k in shown for column in self.of_target(k)._cells(targets[k])]
        part = f"; {len(shown)} of {len(targets)} targets" if len(shown) < len(targets) else ""
        title = f"Distribution of the prediction ({len(self.samples):,} samples, no noise{part})"
        return "\n".join([title, *aligned(names, columns)])

    def _cells(self, title: str) -> list[list[str]]:
        """Return the printed column of a single target, and that of its intervals."""
        values = np.r_[self.mean, self.std, self.quantile(_PRINTED_LEVELS)]
        # Enough digits to resolve the standard deviation, however large the mean.
        size = np.abs(values).max() / (self.std or np.inf)
        digits = f".{int(np.clip(4 + np.log10(size or 1), 4, 15))}g"
        columns = [[title, *(format(value, digits) for value in values)]]
        if self.confidence_level:
            moments = np.array([self.mean_interval, self.std_interval])
            bounds = np.r_[moments, self.quantile_interval(_PRINTED_LEVELS)]
            cells = (f"[{low:{digits}}, {high:{digits}}]" for low, high in bounds)
            columns.append([f"{100 * self.confidence_level:g}% interval", *cells])
        return columns

    @cached_property
    def _ascending(self) -> Floats:
        return np.sort(self.samples.reshape(len(self.samples), -1).T)

    @cached_property
    def _ascending_alternatives(self) -> Floats:
        if self._alternatives is None:
            raise ValueError("An interval needs a level. Pass confidence_level=0.95 to propagate.")
        self._alternatives.sort()
        return self._alternatives

    def _shaped(self, result: Floats) -> Any:
        return result if self.target_names else result[..., 0][()]

    def _counts(self, ascending: Floats, threshold: ArrayLike) -> Floats:
        """Return the number of samples above the thresholds, with a last axis of targets."""
        limits = np.asarray(threshold, dtype=float)
        limits = np.atleast_1d(limits) if self.target_names else limits[..., None]
        if np.isnan(limits).any() or limits.shape[-1] not in (1, len(ascending)):
            raise ValueError(
                f"threshold must hold numbers: one for all {len(ascending)} targets, or one for "
                f"each along its last axis; got {threshold!r}."
            )
        limits = np.moveaxis(limits + np.zeros(len(ascending)), -1, 0)
        below = [own.searchsorted(x, "right") for own, x in zip(ascending, limits, strict=True)]
        return ascending.shape[1] - np.stack(below, axis=-1).astype(float)

    def _by_chance(self, counts: Floats) -> tuple[Floats, Floats]:
        """Return Clopper and Pearson's bounds on the probability behind each count of samples."""
        others, tail = len(self.samples) - counts, (1 - (self.confidence_level or 0)) / 2
        low = np.where(counts > 0, special.betaincinv(counts, others + 1, tail), 0)
        return low, np.where(others > 0, special.betaincinv(counts + 1, others, 1 - tail), 1)


def _checked_levels(q: ArrayLike) -> Floats:
    levels = np.asarray(q, dtype=float)
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"q must hold probabilities from 0 to 1, and not percents; got {q!r}.")
    return levels


def _quantiles(ascending: Floats, levels: Floats) -> Floats:
    places = levels * (ascending.shape[1] - 1)
    below, above = (
        ascending.T[np.floor(places).astype(int)],
        ascending.T[np.ceil(places).astype(int)],
    )
    return below + (places % 1)[..., None] * (above - below)
