"""The inputs of a fit to log y, in which a positive input tends to act through its logarithm.

A warp is straight beyond its input's range. Where log y should grow as log x, it would grow as x,
and y would explode. So the range is widened to wherever new rows may fall.
"""

from dataclasses import replace

import numpy as np

from .._anova import MAX_WARP
from .._inputs import Input, Measure

# How far the range extends beyond a sample: in mean gaps of log x, and at most as a factor on x.
_GAPS_BEYOND, _MAX_MARGIN = 10, 100.0
# The range follows a declared distribution's tail for at most this many widths of the range.
_MAX_TAIL = 1e4
# In widths of the range: a tail is long beyond _LONG_TAIL, and short within _SHORT_TAIL.
_LONG_TAIL, _SHORT_TAIL = 1, 0.1
# A sample counts as log-uniform if its median lies at most this far up the range of log x. A
# uniform sample that starts near zero has its median near the top.
_HIGHEST_MEDIAN = 0.75


def for_log_link(column: Input) -> Input:
    """Return the input with a wider range, and the warp of its logarithm if it is positive."""
    if column.is_category or column.is_constant:
        return column
    low, high = (_with_tail if column.is_declared else _with_gaps)(column.measure)
    is_positive = min(low, column.measure.nodes[0]) > 0
    return replace(
        column,
        measure=replace(column.measure, low=low, high=high),
        observed=column.observed and replace(column.observed, low=low, high=high),
        log_warp=min(float(np.log(high / low)), MAX_WARP) if is_positive else None,
    )


def _with_tail(measure: Measure) -> tuple[float, float]:
    """Return the range of all the nodes if the distribution has one long tail, as a log-normal."""
    width = measure.high - measure.low or 1.0
    tails = np.array([measure.low - measure.nodes[0], measure.nodes[-1] - measure.high]) / width
    if tails.max() < _LONG_TAIL or tails.min() > _SHORT_TAIL:
        return measure.low, measure.high
    reach = _MAX_TAIL * width
    ends = measure.nodes[[0, -1]].clip(measure.low - reach, measure.high + reach)
    return float(ends[0]), float(ends[1])


def _with_gaps(measure: Measure) -> tuple[float, float]:
    """Return a range some gaps beyond the sample, if the sample is positive and log-uniform."""
    least, most = measure.nodes[0], min(measure.nodes[-1], measure.high)
    if least <= 0 or np.log(measure.median / least) > _HIGHEST_MEDIAN * np.log(most / least):
        return measure.low, measure.high
    margin = min((most / least) ** (_GAPS_BEYOND / len(measure.nodes)), _MAX_MARGIN)
    return float(least / margin), float(max(most * margin, measure.high))
