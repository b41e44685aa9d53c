"""Simple bodies, centred on the origin. Those with an axis lie along z."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import pi, prod, sqrt

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array

# ISO 68-1's basic profile, in pitches: a crest, a flank, a root and a flank.
_THREAD_CORNERS = np.array([0, 2, 7, 11, 16]) / 16
THREAD_DEPTH = 5 * sqrt(3) / 16
_AREA_SAMPLES = 700


def _centred(*size: float) -> Array:
    return np.outer([-0.5, 0.5], size)


@dataclass(frozen=True)
class Cuboid:
    """A rectangle, if it has two sides."""

    size: tuple[float, ...]

    @property
    def bounds(self) -> Array:
        return _centred(*self.size)

    @property
    def area(self) -> float:
        return sum(2 * prod(self.size) / side for side in self.size)

    def contains(self, lines: Sequence[Array]) -> NDArray[np.bool_]:
        inside = np.ones([len(line) for line in lines], dtype=bool)
        for line, side in zip(np.ix_(*lines), self.size, strict=True):
            inside &= np.abs(line) < side / 2
        return inside


@dataclass(frozen=True)
class Ball:
    """A disc, in two dimensions."""

    diameter: float
    dimensions: int

    @property
    def bounds(self) -> Array:
        return _centred(*[self.diameter] * self.dimensions)

    @property
    def area(self) -> float:
        return pi * self.diameter ** (self.dimensions - 1)

    def contains(self, lines: Sequence[Array]) -> NDArray[np.bool_]:
        first, *others = np.ix_(*lines)
        return first**2 < self.diameter**2 / 4 - sum(line**2 for line in others)


@dataclass(frozen=True)
class Tube:
    """A cylinder, if its bore is 0."""

    diameter: float
    length: float
    bore: float

    @property
    def bounds(self) -> Array:
        return _centred(self.diameter, self.diameter, self.length)

    @property
    def area(self) -> float:
        return pi * (self.diameter + self.bore) * (self.length + (self.diameter - self.bore) / 2)

    def contains(self, lines: Sequence[Array]) -> NDArray[np.bool_]:
        x, y, z = np.ix_(*lines)
        across = 2 * np.hypot(x, y)
        return (self.bore <= across) & (across < self.diameter) & (np.abs(z) < self.length / 2)


@dataclass(frozen=True)
class Screw:
    """A headless right-handed metric screw with flat ends, and a slot along y in its top."""

    diameter: float
    length: float
    pitch: float
    slot_width: float
    slot_depth: float

    @property
    def bounds(self) -> Array:
        return _centred(self.diameter, self.diameter, self.length)

    @cached_property
    def area(self) -> float:
        """By the midpoint rule. The slot's floor makes up for what it takes from the top."""
        samples = (np.arange(_AREA_SAMPLES) + 0.5) / _AREA_SAMPLES
        radius = self._radius(samples)
        slope = np.abs(np.gradient(radius, samples)) / self.pitch
        stretch = np.sqrt(radius**2 * (1 + slope**2) + (slope * self.pitch / (2 * pi)) ** 2)
        thread, ends = 2 * pi * self.length * stretch.mean(), 2 * pi * (radius**2).mean()

        # Taken over a whole pitch, each wall of the slot meets every radius equally often.
        half_angle = np.arcsin(np.minimum(self.slot_width / 2 / radius, 1))
        walls, mouths = 4 * radius * np.cos(half_angle), 4 * half_angle * stretch
        return float(thread + ends + self.slot_depth * (walls - mouths).mean())

    def contains(self, lines: Sequence[Array]) -> NDArray[np.bool_]:
        x, y = np.ix_(*lines[:2])
        distance, turn = np.hypot(x, y), np.arctan2(y, x) / (2 * pi)
        beside_slot = np.abs(x) >= self.slot_width / 2
        inside = np.zeros((len(lines[2]), *distance.shape), dtype=bool)
        for plane, height in zip(inside, lines[2] + self.length / 2, strict=True):
            if 0 < height < self.length:
                plane[:] = distance < self._radius(height / self.pitch - turn)
                plane &= beside_slot | (height < self.length - self.slot_depth)
        return np.moveaxis(inside, 0, -1)

    def _radius(self, pitches: Array) -> Array:
        depths = THREAD_DEPTH * self.pitch * np.array([0, 0, 1, 1, 0])
        return self.diameter / 2 - np.interp(pitches % 1, _THREAD_CORNERS, depths)
