"""Places in space, and axes to measure them along."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def written(point: Array) -> str:
    return "({:.4g}, {:.4g}, {:.4g}) mm".format(*point.round(6) + 0.0)


@dataclass(frozen=True)
class Frame:
    origin: Array
    axes: Array
    """As rows."""

    def local(self, points: Array) -> Array:
        return (points - self.origin) @ self.axes.T

    def world(self, points: Array) -> Array:
        return self.origin + points @ self.axes
