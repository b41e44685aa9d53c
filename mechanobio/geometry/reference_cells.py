"""Where the nodes of each kind of cell lie in the unit cell, in VTK's order."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.geometry.named_mesh import FACES, CellType

_HALVES = {
    "tetrahedron": "000 200 020 002  100 110 010 001 101 011",
    "wedge": "000 200 020 002 202 022  100 110 010 102 112 012 001 201 021  101 111 011",
    "hexahedron": """
        000 200 220 020 002 202 222 022
        100 210 120 010 102 212 122 012 001 201 221 021
        011 211 101 121 110 112  111""",
}
QUADRATIC_NODES = {
    shape: np.array([list(node) for node in digits.split()], dtype=float) / 2
    for shape, digits in _HALVES.items()
}
"""A linear or a serendipity cell has the first so many."""

NODES: dict[CellType, NDArray[np.float64]] = {
    "tetra": QUADRATIC_NODES["tetrahedron"][:4],
    "tetra10": QUADRATIC_NODES["tetrahedron"],
    "hexahedron": QUADRATIC_NODES["hexahedron"][:8],
    "hexahedron27": QUADRATIC_NODES["hexahedron"],
}

RINGS: dict[str, list[list[int]]] = {shape: faces.tolist() for shape, faces in FACES.items()} | {
    "wedge": [[0, 2, 1], [3, 4, 5], [0, 1, 4, 3], [1, 2, 5, 4], [2, 0, 3, 5]],
    "pyramid": [[0, 3, 2, 1], [0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]],
}
"""The corners around each face of any solid that a file may have."""

# Each shape is a product of simplices, and a row has the axes of one.
_SIMPLICES = {
    "tetrahedron": [[1, 1, 1]],
    "wedge": [[1, 1, 0], [0, 0, 1]],
    "hexahedron": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
}


def shape_functions(cell_type: CellType, points: Array, along: int | None = None) -> Array:
    """Or their slopes `along` an axis: a row for each point of the unit cell, a column a node."""
    shape = "tetrahedron" if cell_type.startswith("tetra") else "hexahedron"
    return lagrange_basis(shape, len(NODES[cell_type]), points, along)


def lagrange_basis(shape: str, size: int, points: Array, along: int | None = None) -> Array:
    """Likewise, for any cell with `size` of its shape's `QUADRATIC_NODES`."""
    powers = np.array(list(product(range(3), repeat=3)))
    degrees = powers @ np.transpose(_SIMPLICES[shape])
    rank = np.where(degrees.max(axis=1) > 2, np.inf, (degrees == 2).sum(axis=1))
    powers = powers[np.sort(np.argsort(rank, kind="stable")[:size])]

    def monomials(at: Array, powers: Indices) -> Array:
        return (at ** powers[:, None]).prod(axis=2)

    if along is None:
        wanted = monomials(points, powers)
    else:
        lowered = np.maximum(powers - (np.arange(3) == along), 0)
        wanted = powers[:, [along]] * monomials(points, lowered)
    return np.linalg.solve(monomials(QUADRATIC_NODES[shape][:size], powers), wanted).T


def mirror_order(cell_type: CellType) -> Indices:
    """The order of nodes that turns a cell inside out, by exchanging two of its axes."""
    nodes = NODES[cell_type]
    return (nodes[:, None, [1, 0, 2]] == nodes).all(axis=2).argmax(axis=1)


def nodes_on_face(shape: str, size: int, face: int) -> Indices:
    """Of a cell with `size` nodes, those on one of its `RINGS`."""
    if shape not in QUADRATIC_NODES:
        return np.array(RINGS[shape][face])
    nodes = QUADRATIC_NODES[shape]
    a, b, c = nodes[RINGS[shape][face][:3]]
    return np.flatnonzero((nodes[:size] - a) @ np.cross(b - a, c - a) == 0)
