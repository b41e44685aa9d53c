"""Rectilinear grids of hexahedra, generated piece by piece so that no rank holds all of one."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from mechanobio.geometry.symmetry import COINCIDENT, Symmetry

type Lines = NDArray[np.float64]


def grid_lines(length: float, cells: int, through: Iterable[float] = ()) -> Lines:
    """Nearly even lines from 0 to `length`, with the nearest moved onto each of `through`.

    Marks that are symmetric about the middle give symmetric lines.
    """
    marks = np.array(sorted({at for at in through if COINCIDENT < at < length - COINCIDENT}))
    from_end = np.minimum(marks, length - marks) / length * cells
    inward = np.maximum(np.floor(from_end + 0.5 - COINCIDENT), 1)
    nearest = np.where(marks <= length / 2, inward, cells - inward)
    order = np.arange(marks.size)
    apart = np.maximum.accumulate(nearest - order) + order  # no two marks on one line
    lines = np.minimum(apart, cells - marks.size + order)
    return np.interp(np.arange(cells + 1), [0, *lines, cells], [0, *marks, length])


def graded_lines(
    length: float, cells: int, through: Iterable[float], focus: Lines, least: int
) -> Lines:
    """`grid_lines`, drawn in so that `least` cells or more lie between the two of `focus`."""
    start, end = focus
    outside = length - (end - start)
    extra = max(outside * least / (cells - least) - (end - start), 0)
    real, stretched = [0, start, end, length], [0, start, end + extra, length + extra]
    lines = grid_lines(length + extra, cells, np.interp(list(through), real, stretched))
    return np.interp(lines, stretched, real)


def halves_evenly(lines: Lines) -> bool:
    """Whether the middle is a line, about which the others mirror."""
    mirrored = lines[0] + lines[-1] - lines[::-1]
    return lines.size % 2 == 1 and bool(np.abs(lines - mirrored).max() < COINCIDENT)


@dataclass(frozen=True)
class Grid:
    """Nodes and cells are numbered with z fastest, so consecutive ones fill the thickness."""

    lines: tuple[Lines, ...]

    @property
    def node_count(self) -> int:
        return prod(self._nodes_along)

    @property
    def cell_count(self) -> int:
        return prod(self.cells_along)

    @property
    def cells_along(self) -> tuple[int, ...]:
        return tuple(lines.size - 1 for lines in self.lines)

    @property
    def worst_aspect_ratio(self) -> float:
        widths = [np.diff(lines) for lines in self.lines]
        return float(max(a.max() / b.min() for a in widths for b in widths if a is not b))

    def part(self, symmetry: Symmetry) -> "Grid":
        """What lies below the planes."""
        limits = (symmetry.planes.get(axis, np.inf) + COINCIDENT for axis in range(3))
        return Grid(tuple(lines[lines < at] for lines, at in zip(self.lines, limits, strict=True)))

    def indices(self, nodes: NDArray[np.int64]) -> NDArray[np.float64]:
        """Which line each node is on, along each axis."""
        return np.column_stack(np.unravel_index(nodes, self._nodes_along)).astype(float)

    def points(self, nodes: NDArray[np.int64]) -> NDArray[np.float64]:
        indices = np.unravel_index(nodes, self._nodes_along)
        return np.column_stack([lines[at] for lines, at in zip(self.lines, indices, strict=True)])

    def cells(self, cells: NDArray[np.int64]) -> NDArray[np.int64]:
        """The eight nodes of each, x fastest."""
        first = np.array(np.unravel_index(cells, self.cells_along))
        corners = np.indices((2, 2, 2)).reshape(3, 8)[::-1]
        return np.ravel_multi_index(tuple(first[:, :, None] + corners[:, None]), self._nodes_along)

    @property
    def _nodes_along(self) -> tuple[int, ...]:
        return tuple(lines.size for lines in self.lines)
