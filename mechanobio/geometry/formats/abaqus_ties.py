"""The nodes that a *Tie makes one. A mesh has no other way to hold two bodies together."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.rows import ABSENT, find_rows
from mechanobio.geometry.formats.abaqus_sets import Scope, elements_and_faces
from mechanobio.geometry.formats.contents import NOTHING, joined
from mechanobio.geometry.named_mesh import FACES
from mechanobio.geometry.reference_cells import nodes_on_faces


class _Side(NamedTuple):
    nodes: Indices
    faces: Indices
    """Their corners. A surface of nodes has none."""


def tied_nodes(
    scope: Scope, names: list[str], points: NDArray[np.float64], tolerance: float
) -> Indices:
    """Pairs, as columns. One of the two surfaces has to lie wholly on the other."""
    from scipy.spatial import KDTree

    if len(names) < 2:
        raise ValueError("each line should name two surfaces")
    one, other = (_side(scope, name) for name in names[:2])
    if not (one.nodes.size and other.nodes.size):  # a shell, or a part that is not read
        return np.empty((2, 0), np.int64)
    distance, nearest = KDTree(points[other.nodes]).query(points[one.nodes])
    pairs = np.array([one.nodes, other.nodes[nearest]])[:, distance <= tolerance]
    if one.faces.size and other.faces.size:
        partner = np.arange(len(points))
        partner[pairs[0]] = pairs[1]
        found = find_rows(np.sort(partner[one.faces]), np.sort(other.faces))
        match = int(np.count_nonzero(found != ABSENT)) >= min(len(one.faces), len(other.faces))
    else:
        match = pairs.shape[1] == len(one.nodes) == len(other.nodes)
    if not match:
        raise ValueError(
            f"the meshes of {names[0]!r} and {names[1]!r} do not match; "
            "merge them, or choose one part"
        )
    return pairs


def _side(scope: Scope, name: str) -> _Side:
    sides = elements_and_faces(np.unique(scope.members("surface", [name])))
    if not sides.size:
        listed = scope.members("surface nodes", [name])
        return _Side(np.unique(listed), NOTHING)
    nodes, faces = [], []
    for number in np.unique(sides[:, 1]):
        for block, _, rows in scope.by_block(sides[sides[:, 1] == number, 0]):
            if block.kind.shape not in FACES:
                continue
            cells = block.nodes[rows]
            on_face = nodes_on_faces(block.kind.shape)[number, : block.kind.size]
            nodes.append(cells[:, on_face].ravel())
            faces.append(cells[:, FACES[block.kind.shape][number]])
    return _Side(np.unique(joined(nodes)), np.vstack(faces) if faces else NOTHING)
