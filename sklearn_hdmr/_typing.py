"""Array aliases used throughout the package."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
