"""The grid of one level.

It always has three axes, and the implant's own comes first. In two dimensions the middle one is
absent: it has one node, and an infinite spacing.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mechanobio.core.arrays import Array
from mechanobio.models.degradation.geometry.solid import Solid

_NUDGE = 1e-7  # spacings: a node on a face is inside on one side of a body, and not on the other


@dataclass(frozen=True, eq=False)
class Lattice:
    bounds: Array
    """The body's lowest and highest corner."""
    along: str | None
    """The implant's axis, by default its longest."""
    spacings: tuple[float, ...]
    margin: float
    """Of liquid, around the body's bounding box."""

    @cached_property
    def size(self) -> Array:
        """Of the body, along x, y and z."""
        return np.ptp(self.bounds, axis=0)

    @property
    def dimensions(self) -> int:
        return len(self.size)

    @cached_property
    def order(self) -> list[int]:
        """Which of x, y and z each axis that is present is."""
        last_first = list(reversed(range(self.dimensions)))
        longest = max(last_first, key=lambda axis: self.size[axis].round(6))
        first = "xyz".index(self.along) if self.along else longest
        return [first, *(axis for axis in last_first if axis != first)]

    @cached_property
    def spacing(self) -> Array:
        return self._ordered(self.spacings, absent=np.inf)

    @cached_property
    def cell(self) -> Array:
        """A node's size, with a thickness of 1 mm in two dimensions."""
        return self._ordered(self.spacings, absent=1)

    @cached_property
    def across_body(self) -> tuple[int, ...]:
        """The nodes along each axis of the body's bounding box."""
        return tuple(max(round(n), 1) for n in self._ordered(self.size, absent=1) / self.cell)

    @cached_property
    def across_margin(self) -> tuple[int, ...]:
        return tuple(int(np.ceil(n - 1e-6)) for n in self.margin / self.spacing)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(n + 2 * m for n, m in zip(self.across_body, self.across_margin, strict=True))

    @property
    def node_count(self) -> int:
        return prod(self.shape)

    def lines(self, with_margin: bool) -> list[Array]:
        """The nodes' x, y and z."""
        counts = self.as_given(self.shape if with_margin else self.across_body)
        centres, spacings = self.bounds.mean(axis=0), self.as_given(self.cell)
        return [
            centre + (np.arange(count) - (count - 1) / 2) * spacing
            for count, centre, spacing in zip(counts, centres, spacings, strict=True)
        ]

    def solid(self, body: Solid) -> NDArray[np.bool_]:
        """Over the body's bounding box."""
        nudges = _NUDGE * self.as_given(self.cell)
        inside = body.contains([*map(np.add, self.lines(with_margin=False), nudges)])
        return np.ascontiguousarray(inside.transpose(self.order)).reshape(self.across_body)

    def as_given(self, by_axis: ArrayLike) -> NDArray[np.float64]:
        """Values for our three axes, put back in the order x, y, z."""
        present = [0, 1, 2] if self.dimensions == 3 else [0, 2]
        return np.asarray(by_axis)[present][np.argsort(self.order)]

    def turned_back[T: np.generic](self, field: NDArray[T]) -> NDArray[T]:
        """A field with its axes in the order x, y, z."""
        return (field if self.dimensions == 3 else field[:, 0]).transpose(np.argsort(self.order))

    def _ordered(self, by_xyz: ArrayLike, absent: float) -> Array:
        values = np.broadcast_to(np.asarray(by_xyz, dtype=float), self.dimensions)[self.order]
        return values if self.dimensions == 3 else np.insert(values, 1, absent)
