"""Mirror planes, between a whole body and the part of it that is solved."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from numpy.typing import NDArray

type Points = NDArray[np.float64]

COINCIDENT = 1e-9
"""The distance in mm within which two coordinates are the same."""


@dataclass(frozen=True)
class Symmetry:
    """Planes as {axis: coordinate}. The part that is solved lies below each."""

    planes: dict[int, float] = field(default_factory=dict)

    @property
    def copies(self) -> int:
        """How many of the solved part make the whole."""
        return 1 << len(self.planes)

    def __str__(self) -> str:
        planes = [f"{'xyz'[axis]} = {at:g} mm" for axis, at in self.planes.items()]
        return " and ".join(planes) or "none"

    def on_plane(self, points: Points) -> NDArray[np.bool_]:
        """For each point and axis, whether it is on that axis's plane, and so stays there."""
        return np.abs(points - self._origin(np.nan)) < COINCIDENT

    def signs(self, points: Points) -> Points:
        """-1 for each coordinate that has to be mirrored to reach the solved part, else 1."""
        return np.where(points > self._origin(np.inf) + COINCIDENT, -1.0, 1.0)

    def mirror(self, points: Points, signs: Points) -> Points:
        return np.where(signs < 0, 2 * self._origin(0.0) - points, points)

    def fold(self, points: Points) -> Points:
        """Each point's image in the solved part."""
        return self.mirror(points, self.signs(points))

    def images(self) -> Iterator[Points]:
        """The signs of each copy of the solved part, itself first."""
        choices = [(1.0, -1.0) if axis in self.planes else (1.0,) for axis in range(3)]
        return map(np.array, product(*choices))

    def _origin(self, elsewhere: float) -> Points:
        return np.array([self.planes.get(axis, elsewhere) for axis in range(3)])
