"""A whole volume mesh with named parts, as plain arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.errors import suggest

type CellType = Literal["tetra", "tetra10", "hexahedron", "hexahedron27"]
type Meaning = Literal["surface", "node set", "unclear"]


@dataclass(frozen=True, eq=False)
class NamedMesh:
    """Every point belongs to a cell, and no cell is inverted. Names may overlap."""

    points: NDArray[np.float64]
    cell_type: CellType
    cells: Indices
    """With their nodes in VTK's order."""
    regions: dict[str, Indices]
    """Rows of `cells`."""
    surfaces: dict[str, Indices]
    """For each face, a row of its cell and its number in `FACES`. It may be inside the body."""
    node_sets: dict[str, Indices] = field(default_factory=dict)
    meanings: dict[str, Meaning] = field(default_factory=dict)
    """Which nodes a name stands for, where a surface and a node set share it."""

    @property
    def shape(self) -> Literal["tetrahedron", "hexahedron"]:
        return "tetrahedron" if self.cell_type.startswith("tetra") else "hexahedron"

    @property
    def degree(self) -> int:
        return 2 if self.cell_type[-1].isdigit() else 1

    def corners_of(self, faces: Indices) -> Indices:
        """The points around each of these rows of a surface."""
        return self.cells[faces[:, :1], FACES[self.shape][faces[:, 1]]]

    def nodes_of(self, name: str) -> Indices:
        """Those of a node set, or the corners of a surface's faces. Raises `ValueError`."""
        meaning = self.meanings.get(name, "surface" if name in self.surfaces else "node set")
        if meaning == "unclear":
            raise ValueError(
                f"{name!r} is both a surface and a node set, and their nodes differ; "
                "rename one of them in the mesh file"
            )
        if meaning == "surface":
            return np.unique(self.corners_of(self.surfaces[name]))
        if name not in self.node_sets:
            known = self.surfaces | self.node_sets
            raise ValueError(
                f"the mesh has no surface or node set {name!r}; {suggest(name, known)}"
            )
        if not len(self.node_sets[name]):
            raise ValueError(f"{name!r} holds no corner of a cell")
        return self.node_sets[name]


def shown(names: Iterable[str]) -> list[str]:
    """Without those that are for a program's own use, as Abaqus's "_top_S1"."""
    return [name for name in names if name.isprintable() and not name.startswith("_")]


X_FASTEST = [0, 1, 3, 2, 4, 5, 7, 6]
"""A hexahedron's nodes from VTK's order to DOLFINx's, and back."""

FACES = {  # anticlockwise when seen from outside
    "tetrahedron": np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]]),
    "hexahedron": np.array(
        [[0, 3, 2, 1], [0, 1, 5, 4], [0, 4, 7, 3], [1, 2, 6, 5], [2, 3, 7, 6], [4, 5, 6, 7]]
    ),
}
