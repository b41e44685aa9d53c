"""The outline of an expander in plan, as an image of the square from -1 to 1."""

from dataclasses import dataclass
from math import cos, pi, sin

import numpy as np

from mechanobio.core.arrays import Array

_POINTS_ON_A_SIDE = 40


@dataclass(frozen=True)
class Footprint:
    """A rectangle, or the ellipse within it, which may be bent along an arc and then turned."""

    size: tuple[float, float]
    rounded: bool
    bend_radius: float | None
    turn: float

    @property
    def area(self) -> float:
        return self.size[0] * self.size[1] * (pi / 4 if self.rounded else 1)

    @property
    def width(self) -> float:
        return min(self.size)

    @property
    def mirror_axes(self) -> set[int]:
        return set() if self.turn else {0} if self.bend_radius else {0, 1}

    def at(self, square: Array) -> Array:
        """From the footprint's centre."""
        if self.rounded:
            square = square * np.sqrt(1 - square[:, ::-1] ** 2 / 2)
        x, y = (square * self.size / 2).T
        if radius := self.bend_radius:
            x, y = (radius + y) * np.sin(x / radius), (radius + y) * np.cos(x / radius) - radius
        return np.column_stack([x, y]) @ [
            [cos(self.turn), sin(self.turn)],
            [-sin(self.turn), cos(self.turn)],
        ]

    def outline(self) -> Array:
        """Anticlockwise."""
        side = 1 + 1j * np.linspace(-1, 1, _POINTS_ON_A_SIDE, endpoint=False)
        square = np.outer(1j ** np.arange(4), side).ravel()
        return self.at(np.column_stack([square.real, square.imag]))
