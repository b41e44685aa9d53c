"""From one regular grid to another over the same length."""

import numpy as np
from numpy.typing import NDArray


def area_averaging(new: int, old: int) -> NDArray[np.float64]:
    """The share that each of the old cells along a line has in each of the new ones."""
    covered = np.arange(old + 1) * new / old - np.arange(new)[:, None]
    return np.diff(covered.clip(0, 1))
