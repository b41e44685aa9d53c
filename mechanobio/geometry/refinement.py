"""Uniform refinement of a volume mesh, into linear cells of its own shape or into hexahedra."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.rows import distinct_rows
from mechanobio.geometry.named_mesh import FACES, CellType, NamedMesh
from mechanobio.geometry.reference_cells import NODES, shape_functions

_CORNERS = NODES["hexahedron"]
_FROM_EACH_CORNER = [[0, 1, 2, 3], [1, 2, 0, 3], [2, 0, 1, 3], [3, 0, 2, 1]]  # all right-handed
# Bey's, in the nodes of a quadratic cell, and right-handed. Repeating it gives only three shapes.
_EIGHT_TETRAHEDRA = [
    [0, 4, 6, 7], [4, 1, 5, 8], [6, 5, 2, 9], [7, 8, 9, 3],
    [4, 6, 7, 8], [4, 8, 5, 6], [6, 7, 8, 9], [6, 9, 8, 5],
]  # fmt: skip
_SHAPES = {"tetra": "tetrahedron", "hexahedron": "hexahedron"}


def splits(mesh: NamedMesh, refinements: int) -> int:
    """How many hexahedra each cell becomes."""
    return (4 if mesh.shape == "tetrahedron" else 1) << 3 * refinements


def as_hexahedra(mesh: NamedMesh, refinements: int) -> NamedMesh:
    """Tetrahedra are split into four, and then each refinement splits every cell into eight.

    New points follow curved cells. One joins a node set if all that it lies between are in it.
    """
    return _in_rounds(mesh, refinements + (mesh.shape == "tetrahedron"), "hexahedron")


def refined(mesh: NamedMesh, refinements: int) -> NamedMesh:
    """Likewise, but tetrahedra stay tetrahedra."""
    return _in_rounds(mesh, refinements, _linear(mesh.cell_type))


def _in_rounds(mesh: NamedMesh, rounds: int, into: CellType) -> NamedMesh:
    kind = mesh.cell_type
    if not rounds:
        return _without_midside_nodes(mesh)
    # The reference cell, split in the same way, says where in its parent each new point lies.
    fine, unit = mesh, NamedMesh(NODES[kind], kind, np.arange(len(NODES[kind]))[None], {}, {})
    for _ in range(rounds):
        fine, unit = _split(fine, into), _split(unit, into)
    if mesh.degree > 1:
        nodes = np.empty((len(mesh.cells), len(unit.points)), np.int64)
        nodes[:, unit.cells.ravel()] = fine.cells.reshape(len(nodes), -1)
        fine.points[nodes] = shape_functions(kind, unit.points) @ mesh.points[mesh.cells]
    return fine


@dataclass(frozen=True)
class _Pattern:
    """How one kind of cell is split. Its own nodes are numbered first, and then the new ones."""

    between: list[Indices]
    """For each kind of new node (on an edge, a face or inside), the nodes around each."""
    children: Indices
    sides: Indices
    """For each of the cell's faces, the children on it and their own faces there."""


def _split(mesh: NamedMesh, into: CellType) -> NamedMesh:
    pattern = _pattern(mesh.cell_type, into)
    nodes, parents, count = [mesh.cells], [], len(mesh.points)
    for between in pattern.between:
        around = np.sort(mesh.cells[:, between].reshape(-1, between.shape[1]))
        distinct, numbers = distinct_rows(around)
        nodes.append(count + numbers.reshape(len(mesh.cells), -1))
        parents.append(around[distinct].T)
        count += len(distinct)
    middles = [sum(mesh.points[column] for column in each) / len(each) for each in parents]

    def with_new_nodes(members: Indices) -> Indices:
        inside = np.zeros(len(mesh.points), bool)
        inside[members] = True
        return np.flatnonzero(np.hstack([inside, *(inside[each].all(axis=0) for each in parents)]))

    size = len(pattern.children)
    children = np.arange(size * len(mesh.cells)).reshape(-1, size)
    return NamedMesh(
        np.vstack([mesh.points, *middles]),
        into,
        np.hstack(nodes)[:, pattern.children].reshape(-1, len(NODES[into])),
        {name: children[rows].ravel() for name, rows in mesh.regions.items()},
        {
            name: (pattern.sides[faces[:, 1]] + faces[:, None] * np.array([size, 0])).reshape(-1, 2)
            for name, faces in mesh.surfaces.items()
        },
        {name: with_new_nodes(members) for name, members in mesh.node_sets.items()},
        mesh.meanings,
    )


@cache
def _pattern(kind: CellType, into: CellType) -> _Pattern:
    own, linear = NODES[kind], _linear(kind)
    if into == "tetra":
        places = NODES["tetra10"][_EIGHT_TETRAHEDRA]
    elif linear == "tetra":  # each node is the middle of a corner and some of the other three
        shares = np.column_stack([np.ones(8), _CORNERS])
        places = shares @ own[_FROM_EACH_CORNER] / shares.sum(axis=1, keepdims=True)
    else:
        places = (_CORNERS[:, None] + _CORNERS) / 2

    def corners_around(points: Array) -> NDArray[np.bool_]:
        return shape_functions(linear, points) > 1e-9

    new = np.unique(places.reshape(-1, 3), axis=0)
    new = new[~(new[:, None] == own).all(axis=2).any(axis=1)]
    around = (corners_around(own) <= corners_around(new)[:, None]).all(axis=2)
    sizes = around.sum(axis=1)
    between = [around[sizes == size].nonzero()[1].reshape(-1, size) for size in np.unique(sizes)]
    lattice = np.vstack([own, new[np.argsort(sizes, kind="stable")]])
    children = (places[:, :, None] == lattice).all(axis=3).argmax(axis=2)

    touched = corners_around(lattice)[children[:, FACES[_SHAPES[into]]]].any(axis=2)
    sides = [
        np.argwhere(~np.delete(touched, face, axis=2).any(axis=2))
        for face in FACES[_SHAPES[linear]]
    ]
    return _Pattern(between, children, np.array(sides))


def _linear(kind: CellType) -> CellType:
    return "tetra" if kind.startswith("tetra") else "hexahedron"


def _without_midside_nodes(mesh: NamedMesh) -> NamedMesh:
    if mesh.degree == 1:
        return mesh
    linear = _linear(mesh.cell_type)
    kept, cells = np.unique(mesh.cells[:, : len(NODES[linear])], return_inverse=True)
    return replace(
        mesh,
        points=mesh.points[kept],
        cell_type=linear,
        cells=cells.reshape(len(mesh.cells), -1),
        node_sets={
            name: np.flatnonzero(np.isin(kept, members)) for name, members in mesh.node_sets.items()
        },
    )
