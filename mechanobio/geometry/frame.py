"""Places in space, and axes to measure them along."""

from dataclasses import dataclass

import numpy as np

from mechanobio.core.arrays import Array


@dataclass(frozen=True)
class CoordinateFrame:
    origin: Array
    axes: Array
    """As rows."""

    @classmethod
    def facing(cls, origin: Array, normal: Array) -> "CoordinateFrame":
        """Its z is this unit vector, and its x as near to the world's as that allows."""
        guide = np.eye(3)[int(abs(normal[0]) > 0.9)]
        across = guide - (guide @ normal) * normal
        across /= np.linalg.norm(across)
        return cls(origin, np.array([across, np.cross(normal, across), normal]))

    def local(self, points: Array) -> Array:
        return (points - self.origin) @ self.axes.T

    def world(self, points: Array) -> Array:
        return self.origin + points @ self.axes
