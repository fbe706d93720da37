"""A first design for a simulator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ._arrays import Floats
from ._inputs import (
    MAX_TABLE_ROWS,
    as_distribution,
    as_marginals,
    checked_count,
    is_bounds,
    level_odds,
    random_generator,
    salib_names,
    typed,
)

# Up to this many rows, an optimised Latin hypercube is more even than one from a Sobol sequence.
_MAX_OPTIMISED = 200


def sample_inputs(
    distributions: Sequence[Any] | Mapping[Any, Any], n_samples: int, random_state: Any = None
) -> Any:
    """Return a space-filling design in physical units: a Latin hypercube of low discrepancy.

    Parameters
    ----------
    distributions : list or dict
        As for `HDMRKernelSVR`, with an entry for every input.
    n_samples : int
        The number of runs. Ten for each input are a usual start.
    random_state : int, Generator, RandomState or None, default=None
        The seed.

    Returns
    -------
    ndarray or pandas.DataFrame of shape (n_samples, n_features)
        A frame for a dict by name, and otherwise an array, as SALib and OpenTURNS expect.

    Examples
    --------
    >>> from scipy import stats
    >>> from sklearn_hdmr import sample_inputs
    >>> X = sample_inputs({"width": (1, 2), "load": stats.norm(10, 1)}, 20, random_state=0)
    >>> X.mean().round(1).to_dict()
    {'width': 1.5, 'load': 10.0}
    """
    n_samples = checked_count("n_samples", n_samples, 1, MAX_TABLE_ROWS)
    entries = _entries(distributions)
    cube = _hypercube(n_samples, len(entries), random_generator(random_state))
    pairs = zip(entries.items(), cube.T, strict=True)
    names = dict(enumerate(salib_names(distributions)))
    frame = pd.DataFrame(
        {key: _values(entry, names.get(key, str(key)), levels) for (key, entry), levels in pairs}
    )
    if all(isinstance(key, str) for key in entries):
        return frame
    return frame[list(range(len(entries)))].to_numpy(copy=True)


def _hypercube(n_rows: int, n_inputs: int, rng: np.random.Generator) -> Floats:
    if 2 < n_rows <= _MAX_OPTIMISED and n_inputs > 1:
        return stats.qmc.LatinHypercube(n_inputs, optimization="random-cd", rng=rng).random(n_rows)
    points = stats.qmc.Sobol(n_inputs, rng=rng).random_base2((n_rows - 1).bit_length())[:n_rows]
    return (stats.rankdata(points, "ordinal", axis=0) - rng.random(points.shape)) / n_rows


def _entries(distributions: Any) -> Mapping[Any, Any]:
    """Return the entries by name, or by position."""
    distributions = as_marginals(distributions)
    if isinstance(distributions, list | tuple | np.ndarray) and not is_bounds(distributions):
        distributions = dict(enumerate(distributions))
    keys = set(distributions) if isinstance(distributions, Mapping) else set()
    if not keys or not (keys == set(range(len(keys))) or all(isinstance(k, str) for k in keys)):
        raise ValueError(
            "distributions must be a list with an entry for each input, or a dict with one for "
            f"each name; got {distributions!r}."
        )
    return distributions


def _values(entry: Any, name: str, levels: Floats) -> Any:
    if isinstance(entry, Mapping):
        mass = np.cumsum(list(level_odds(name, entry).values()))
        cells = list(entry)
        return [cells[k] for k in mass.searchsorted(levels * mass[-1], "right")]
    if isinstance(entry, list | tuple | np.ndarray | pd.Index) and len(entry) == 2:
        times, parsed = pd.Series(list(entry)), typed(np.fromiter(entry, object), name)
        if parsed is not None and parsed.dtype.kind in "mM":
            first, last = times if times.dtype.kind in "mM" else pd.Series(parsed)
            if not first < last:
                raise ValueError(f"The times of {name!r} must ascend; got {entry!r}.")
            return first + pd.to_timedelta(levels * (last - first).total_seconds(), unit="s")
    return as_distribution(entry, name).ppf(levels)
