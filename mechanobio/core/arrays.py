"""Names for the kinds of array that all models pass around."""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.int64]
type Mask = NDArray[np.bool_]

type Vector = Array
"""One rank's part of a system's unknowns or forces."""
