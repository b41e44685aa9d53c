"""A whole volume mesh with named parts, as plain arrays."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Indices = NDArray[np.int64]
type CellType = Literal["tetra", "tetra10", "hexahedron", "hexahedron27"]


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

    @property
    def shape(self) -> Literal["tetrahedron", "hexahedron"]:
        return "tetrahedron" if self.cell_type.startswith("tetra") else "hexahedron"

    @property
    def degree(self) -> int:
        return 2 if self.cell_type[-1].isdigit() else 1

    def corners_of(self, faces: Indices) -> Indices:
        """The points around each of these rows of a surface."""
        return self.cells[faces[:, :1], FACES[self.shape][faces[:, 1]]]


X_FASTEST = [0, 1, 3, 2, 4, 5, 7, 6]
"""A hexahedron's nodes from VTK's order to DOLFINx's, and back."""

FACES = {  # anticlockwise when seen from outside
    "tetrahedron": np.array([[1, 2, 3], [0, 3, 2], [0, 1, 3], [0, 2, 1]]),
    "hexahedron": np.array(
        [[0, 3, 2, 1], [0, 1, 5, 4], [0, 4, 7, 3], [1, 2, 6, 5], [2, 3, 7, 6], [4, 5, 6, 7]]
    ),
}
