"""Where the nodes of each kind of cell lie in the unit cell, in VTK's order."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.geometry.named_mesh import FACES, CellType

_TETRAHEDRON = "000 200 020 002  100 110 010 001 101 011"
_HEXAHEDRON = """
    000 200 220 020 002 202 222 022
    100 210 120 010 102 212 122 012 001 201 221 021
    011 211 101 121 110 112  111"""


def _halves(digits: str) -> NDArray[np.float64]:
    return np.array([list(node) for node in digits.split()], dtype=float) / 2


NODES: dict[CellType, NDArray[np.float64]] = {
    "tetra": _halves(_TETRAHEDRON)[:4],
    "tetra10": _halves(_TETRAHEDRON),
    "hexahedron": _halves(_HEXAHEDRON)[:8],
    "hexahedron27": _halves(_HEXAHEDRON),
}


def shape_functions(cell_type: CellType, points: Array, along: int | None = None) -> Array:
    """Or their slopes `along` an axis: a row for each point of the unit cell, a column a node."""
    degree = 2 if cell_type[-1].isdigit() else 1
    powers = np.array(list(product(range(degree + 1), repeat=3)))
    if cell_type.startswith("tetra"):
        powers = powers[powers.sum(axis=1) <= degree]

    def monomials(at: Array, powers: Indices) -> Array:
        return (at ** powers[:, None]).prod(axis=2)

    if along is None:
        wanted = monomials(points, powers)
    else:
        lowered = np.maximum(powers - (np.arange(3) == along), 0)
        wanted = powers[:, [along]] * monomials(points, lowered)
    return np.linalg.solve(monomials(NODES[cell_type], powers), wanted).T


def mirror_order(cell_type: CellType) -> Indices:
    """The order of nodes that turns a cell inside out, by exchanging two of its axes."""
    nodes = NODES[cell_type]
    return (nodes[:, None, [1, 0, 2]] == nodes).all(axis=2).argmax(axis=1)


def nodes_on_faces(shape: str) -> NDArray[np.bool_]:
    """For each of `FACES`, which nodes of the quadratic cell lie on it."""
    nodes = NODES["tetra10" if shape == "tetrahedron" else "hexahedron27"]
    a, b, c = nodes[FACES[shape][:, :3].T]
    return np.einsum("fi,fni->fn", np.cross(b - a, c - a), nodes - a[:, None]) == 0
