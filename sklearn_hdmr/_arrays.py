"""What all the numerics share: array types, guards at the edges of precision, and blocks."""

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config

type Floats = NDArray[np.floating]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
# Added to a divisor or to the argument of a logarithm, or set as its floor, so that a zero gives a
# finite result. It is near the least normal double, and so changes no value of ordinary size.
TINY = 1e-300
# A stand-in for an infinite distance. Its cube is still finite.
HUGE = 1e100
# A kernel's exponent is floored at -MAX_DECAY. Products of smaller kernel values would be
# subnormal, and arithmetic on subnormal numbers is very slow.
MAX_DECAY = 200


def memory_blocks(n_rows: int, width: int, limit: float = np.inf) -> list[slice]:
    """Split rows of `width` floats into blocks of at most `limit` floats.

    Eight such blocks fit in scikit-learn's `working_memory`, to allow for temporaries.
    """
    floats = min(limit, get_config()["working_memory"] * 2**20 / 64)
    height = max(1, int(floats // max(width, 1)))
    return [slice(start, start + height) for start in range(0, n_rows, height)]


def cache_blocks(n_rows: int, width: int) -> list[slice]:
    """Split rows of `width` floats into blocks that stay in the processor's cache."""
    return memory_blocks(n_rows, width, 2**16)


def standardisation(y: Floats) -> tuple[float, float]:
    """Return the mean and the standard deviation of y, which is 1 if y is constant."""
    # Scaled by its range first, since the square of a y in extreme units would overflow.
    unit = float(np.ptp(y)) or 1.0
    return float(y.mean()), unit * (float(np.std(y / unit)) or 1.0)
