"""Which cells of a mesh meet at each face."""

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.cache import compiled
from mechanobio.geometry.row_index import ABSENT, RowIndex


class FaceTable:
    """A side is a face as one cell sees it. Sides are numbered cell by cell."""

    def __init__(self, cells: Indices, faces_of_a_cell: Indices) -> None:
        self.sides_per_cell = len(faces_of_a_cell)
        corners, turned = _in_standard_order(np.ascontiguousarray(cells), faces_of_a_cell)
        self.index = RowIndex(corners)
        self._seat = 2 * self.index.first + turned  # two for each face, one on either hand
        self._seated = np.full(2 * len(corners), ABSENT)
        self._seated[self._seat] = np.arange(len(corners))

    def overlapping_cells(self) -> Indices:
        """Pairs that lie on the same hand of a face that they share."""
        seated = self._seated[self._seat]
        ousted = np.flatnonzero(seated != np.arange(len(seated)))
        return np.column_stack([ousted, seated[ousted]]) // self.sides_per_cell

    def outer_sides(self) -> Indices:
        return np.flatnonzero(np.bincount(self.index.first) == 1)

    def find(self, faces: Indices) -> Indices:
        """A side for each ring of corners, or `ABSENT`. Of two, the one that faces the same way."""
        whole = np.arange(faces.shape[1])[None]
        corners, turned = _in_standard_order(np.ascontiguousarray(faces), whole)
        first = self.index.find(corners)
        alike = self._seated[2 * first + turned]
        return np.where((first == ABSENT) | (alike == ABSENT), first, alike)

    def as_surface(self, sides: Indices) -> Indices:
        """The rows of a `NamedMesh`'s surface, with each face once."""
        once = np.unique(self.index.first[sides], return_index=True)[1]
        return np.column_stack(np.divmod(np.sort(sides[once]), self.sides_per_cell))


@compiled
def _in_standard_order(cells: Indices, faces: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """Each ring from its least corner towards the lesser neighbour, and whether that turned it."""
    count, size = faces.shape
    corners = np.empty((len(cells) * count, size), np.int64)
    turned = np.empty(len(corners), np.bool_)
    ring = np.empty(2 * size, np.int64)  # twice round, so that no index wraps
    for cell in range(len(cells)):
        for face in range(count):
            least = 0
            for k in range(size):
                ring[k] = ring[size + k] = cells[cell, faces[face, k]]
                if ring[k] < ring[least]:
                    least = k
            side = cell * count + face
            turned[side] = ring[least + size - 1] < ring[least + 1]
            for k in range(size):
                corners[side, k] = ring[least + size - k if turned[side] else least + k]
    return corners, turned
