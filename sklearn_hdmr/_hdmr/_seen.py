"""What the training values of one output say about a threshold on it."""

from typing import TypedDict

import numpy as np

from .._typing import Floats, Mask
from ._link import inverse_link


class Seen(TypedDict):
    """A plain dict, because it is saved with the model."""

    ends: Floats
    """The least and the greatest value."""
    ties: Floats
    """The values that several rows share, such as a floor or a count, in ascending order."""
    cuts: Floats
    """For each tie, the highest prediction that still counts as that value."""


def seen_values(y: Floats, errors: Floats, link: str) -> Seen:
    """Summarise y, given with its held-out errors on the link's scale."""
    values, numbers, counts = np.unique(y, return_inverse=True, return_counts=True)
    unit = np.ptp(y) or 1.0
    sizes = unit * np.sqrt(np.bincount(numbers, (errors / unit) ** 2) / counts)
    ties = values[counts > 1]
    cuts = ties + np.minimum(3 * sizes[counts > 1], np.diff(ties, append=np.inf) / 2)
    ends, ties, cuts = (inverse_link(part, link) for part in (values[[0, -1]], ties, cuts))
    return Seen(ends=ends, ties=ties, cuts=cuts)


def is_beyond(seen: Seen, values: Floats) -> Mask:
    """Tell which values lie outside those that were seen, by more than round-off."""
    low, high = seen["ends"] + 1e-9 * np.abs(seen["ends"]) * [-1, 1]
    return np.asarray((values < low) | (values > high))


def past_ties(seen: Seen, thresholds: Floats) -> Floats:
    """Return the thresholds, with each that lies on a tie moved to its cut."""
    ties, cuts = np.r_[seen["ties"], np.inf], np.r_[seen["cuts"], np.inf]
    places = ties.searchsorted(thresholds * (1 - 1e-12 * np.sign(thresholds)))
    return np.where(np.isclose(ties[places], thresholds, 1e-12, 0), cuts[places], thresholds)
