"""What can be laid on a grid: a solid, in two or three dimensions."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Solid(Protocol):
    @property
    def bounds(self) -> NDArray[np.float64]:
        """The lowest and the highest corner of the solid, as two rows."""

    @property
    def area(self) -> float:
        """Of the surface that the outside can reach. In two dimensions it is a length."""

    def contains(self, lines: Sequence[NDArray[np.float64]]) -> NDArray[np.bool_]:
        """Which nodes are solid, of the grid that has these rising coordinates along each axis."""
