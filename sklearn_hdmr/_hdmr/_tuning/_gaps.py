"""Find inputs whose values lie in tight clusters, and learn whether to cut out the gaps.

A length scale cannot both resolve a cluster and span a gap a thousand times as wide. But clusters
may also be the levels of a design, measured with some error, and then only the gaps matter. So the
evidence decides.
"""

import numpy as np

from ..._inputs import Measure
from ..._typing import Floats, Indices
from ...kernels._gaps import Gaps

# The least gap that is cut, in widths of a typical cluster. One width is left on each side, for new
# rows just beyond a cluster and for the change from one cluster to the next.
_WIDE = 3.0
# Fewer values than this can lie close together by chance.
_CLUSTER_SIZE = 5


def wide_gaps(measure: Measure) -> Gaps:
    """Return the empty stretches that dwarf the clusters between them, less a margin."""
    nodes, steps = measure.nodes, np.diff(measure.nodes)
    breaks = np.sort(np.argsort(-steps, kind="stable")[: len(nodes) // _CLUSTER_SIZE])
    # Dropping a break joins two clusters, beside which further breaks may no longer be wide.
    while not (is_wide := steps[breaks] > _WIDE * (width := _typical_width(nodes, breaks))).all():
        breaks = breaks[is_wide]
    # The scattered values of a heavy tail are no second cluster: the saturation deals with them.
    masses = np.sort(np.add.reduceat(measure.weights, np.r_[0, breaks + 1]))
    if not len(breaks) or masses[-2] < (_CLUSTER_SIZE - 0.5) * np.median(measure.weights):
        return ()
    # Past a lone value, the range reaches as far again as the gap before it.
    values = np.r_[measure.low, nodes, measure.high]
    wide = np.flatnonzero(np.diff(values) > _WIDE * width)
    starts, ends = values[wide] + width, values[wide + 1] - width
    return tuple(zip(starts.tolist(), ends.tolist(), strict=True))


def _typical_width(nodes: Floats, breaks: Indices) -> float:
    """Return the median, over the nodes, of the width of a node's cluster."""
    first, last = np.r_[0, breaks + 1], np.r_[breaks, len(nodes) - 1]
    return float(np.median(np.repeat(nodes[last] - nodes[first], last - first + 1)))
