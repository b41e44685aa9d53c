"""Which cells of a mesh meet at each face."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mechanobio.core.arrays import Indices
from mechanobio.core.cache import compiled
from mechanobio.core.rows import ABSENT, find_rows, first_equal
from mechanobio.geometry.connectivity import connected_components

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


class FaceTable:
    """A side is a face as one cell sees it. Sides are numbered cell by cell."""

    def __init__(self, cells: Indices, faces_of_a_cell: Indices) -> None:
        self.sides_per_cell = len(faces_of_a_cell)
        self._corners, flipped = _in_standard_order(np.ascontiguousarray(cells), faces_of_a_cell)
        self._face = first_equal(self._corners)
        """For each side, the first side of its face."""
        self._half_face = 2 * self._face + flipped  # a face has one for each orientation
        self._side_of_half_face = np.full(2 * len(self._face), ABSENT)
        self._side_of_half_face[self._half_face] = np.arange(len(self._face))

    def overlapping_cells(self) -> Indices:
        """Pairs of cells on the same side of a shared face, which therefore overlap."""
        other = self._side_of_half_face[self._half_face]
        sides = np.flatnonzero(other != np.arange(len(other)))
        return np.column_stack([sides, other[sides]]) // self.sides_per_cell

    def outer_sides(self) -> Indices:
        return np.flatnonzero(np.bincount(self._face) == 1)

    def outer_faces(self) -> Indices:
        """The same, as the rows of a `NamedMesh`'s surface."""
        return np.column_stack(np.divmod(self.outer_sides(), self.sides_per_cell))

    def pieces(self) -> Indices:
        """A label for each cell, shared by those that faces join. An edge or a corner does not."""
        cells = np.arange(len(self._face)) // self.sides_per_cell
        count = len(cells) // self.sides_per_cell
        return connected_components(count, cells, cells[self._face])

    def find(self, faces: Indices) -> Indices:
        """A side for each ring of corners, or `ABSENT`. Of two, the one that faces the same way."""
        whole = np.arange(faces.shape[1])[None]
        corners, flipped = _in_standard_order(np.ascontiguousarray(faces), whole)
        starts = np.unique(corners[:, 0])
        starts = starts[(starts >= 0) & (starts < self._sides_by_start.shape[0])]
        near = self._sides_by_start[starts].indices
        found = find_rows(corners, self._corners[near])
        first = np.append(self._face[near], ABSENT)[found]
        alike = self._side_of_half_face[2 * first + flipped]
        return np.where((first == ABSENT) | (alike == ABSENT), first, alike)

    def as_surface(self, sides: Indices) -> Indices:
        """The rows of a `NamedMesh`'s surface, with each face once."""
        once = np.unique(self._face[sides], return_index=True)[1]
        return np.column_stack(np.divmod(np.sort(sides[once]), self.sides_per_cell))

    @cached_property
    def _sides_by_start(self) -> sparse.csr_array:
        """A row for each node, with the sides whose least corner it is."""
        sides = np.arange(len(self._face))
        return sparse.csr_array((np.ones(sides.size, bool), (self._corners[:, 0], sides)))


def may_overlap(cells: Indices, faces_of_a_cell: Indices) -> bool:
    """False only if no two cells have a face the same way round. Far faster than a table."""
    keys = np.sort(_oriented_keys(np.ascontiguousarray(cells), faces_of_a_cell))
    return bool((keys[1:] == keys[:-1]).any())


@compiled
def _oriented_keys(cells: Indices, faces: Indices) -> NDArray[np.uint64]:
    """A hash of each side that is the same from whichever corner its ring starts."""
    keys = np.zeros((len(cells), len(faces)), np.uint64)
    for cell in range(len(cells)):
        for face in range(len(faces)):
            for k in range(faces.shape[1]):
                edge = np.uint64(
                    cells[cell, faces[face, k - 1]] << 32 | cells[cell, faces[face, k]]
                )
                edge *= _SCRAMBLE
                keys[cell, face] += (edge ^ edge >> np.uint64(29)) * _SCRAMBLE
    return keys.ravel()


@compiled
def _in_standard_order(cells: Indices, faces: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """Each face from its least corner towards the lesser neighbour, and whether it flipped."""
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
