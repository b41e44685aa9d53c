"""Hexahedra of 20 nodes as hexahedra of 27, with exactly the same shape."""

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.rows import distinct_rows
from mechanobio.geometry.reference_cells import NODES

_GIVEN, _FACE_CENTRES = NODES["hexahedron27"][:20], NODES["hexahedron27"][20:26]
# The four corners and then the four mid-edge nodes around the centre of each face.
_AROUND = np.array(
    [np.flatnonzero((centre == _GIVEN)[:, centre != 0.5]) for centre in _FACE_CENTRES]
)
# The serendipity shape functions at those centres, and at the cell's.
_FACE_WEIGHTS = np.repeat([-1 / 4, 1 / 2], [4, 4])
_CELL_WEIGHTS = np.repeat([-1 / 4, 1 / 4], [8, 12])


def completed(points: NDArray[np.float64], cells: Indices) -> tuple[NDArray[np.float64], Indices]:
    """Neighbours share the new point of the face between them."""
    faces = cells[:, _AROUND].reshape(-1, 8)
    first, face_of = distinct_rows(np.sort(faces[:, :4], axis=1))
    new_points = [_FACE_WEIGHTS @ points[faces[first]], _CELL_WEIGHTS @ points[cells]]
    new_nodes = np.column_stack([face_of.reshape(-1, 6), len(first) + np.arange(len(cells))])
    return np.vstack([points, *new_points]), np.hstack([cells, len(points) + new_nodes])


def with_centres(nodes: Indices, cells: Indices) -> Indices:
    """A node set, with each new point that its nodes surround."""
    inside = np.isin(cells[:, :20], nodes, kind="table")
    surrounded = np.column_stack([inside[:, _AROUND].all(axis=2), inside.all(axis=1)])
    return np.concatenate([nodes, cells[:, 20:][surrounded]])
