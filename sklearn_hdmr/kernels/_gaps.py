"""Stretches that are cut out of an input's axis, so that clusters far apart lie side by side.

With gaps from aⱼ to bⱼ, kernels see x − Σ clip(x − aⱼ, 0, bⱼ − aⱼ) in place of x.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Floats, Mask
from .._inputs import Measure, is_bounds

type Gaps = Sequence[tuple[float, float]]


def cut(x: Floats, gaps: Gaps) -> Floats:
    """Return the values on the axis without the gaps."""
    if not len(gaps):
        return x
    starts, ends = np.array(gaps, dtype=float).T
    n_begun = starts.searchsorted(x)
    removed = np.r_[0, np.cumsum(ends - starts)]
    return np.maximum(x, np.r_[-np.inf, ends][n_begun]) - removed[n_begun]


def is_kept(x: Floats, gaps: Gaps) -> Mask:
    """Tell which values lie in no gap."""
    return np.ravel(gaps).searchsorted(x) % 2 == 0


def uncut(x: Floats, gaps: Gaps) -> Floats:
    """Return values that `cut` takes to x."""
    starts, ends = np.reshape(gaps, (-1, 2)).T
    return x + np.r_[0, np.cumsum(ends - starts)][cut(starts, gaps).searchsorted(x)]


def cut_measure(measure: Measure, gaps: Gaps) -> Measure:
    """Return the distribution on the axis without the gaps."""
    if not len(gaps):
        return measure
    nodes = cut(measure.nodes, gaps)
    low, high = cut(np.array([measure.low, measure.high]), gaps).tolist()
    return replace(measure, nodes=nodes, low=low, high=high, uniform=None, normal=None)


def check_gaps(gaps: object, name: str) -> None:
    """Raise ValueError unless the gaps of the input `name` are pairs that ascend."""
    if isinstance(gaps, tuple | list | np.ndarray) and all(map(is_bounds, gaps)):
        ends = np.array(gaps, dtype=float).ravel()
        if np.isfinite(ends).all() and (np.diff(ends) > 0).all():
            return
    raise ValueError(
        f"The gaps of {name!r} must be a list of finite (start, end) pairs that ascend and do not "
        f"touch, or None to learn them; got {gaps!r}."
    )
