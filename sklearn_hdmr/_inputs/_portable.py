"""Parameters in a form that every way of saving a model can load.

skops writes the keys of a dict as JSON, which loses None and confuses True with False, and it
cannot rebuild pandas' times.
"""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ._cells import level_label

_PAIRS = "(level, probability) pairs"


def to_portable(value: Any) -> Any:
    """Convert pandas objects to NumPy, and a dict whose keys JSON cannot hold to pairs."""
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if type(value) in (list, tuple):
        return type(value)(map(to_portable, value))
    if not isinstance(value, Mapping):
        return value
    if all(type(key) in (str, int) for key in value):
        return {key: to_portable(entry) for key, entry in value.items()}
    return {_PAIRS: [(_plain_key(key), to_portable(entry)) for key, entry in value.items()]}


def from_portable(value: Any) -> Any:
    """Turn the pairs back into dicts."""
    if type(value) in (list, tuple):
        return type(value)(map(from_portable, value))
    if not isinstance(value, dict):
        return value
    return {key: from_portable(entry) for key, entry in value.get(_PAIRS, value.items())}


def _plain_key(key: Any) -> Any:
    """Return the key, or else the text that names the same level."""
    return key if isinstance(key, str | Real | np.generic) else level_label(key)
