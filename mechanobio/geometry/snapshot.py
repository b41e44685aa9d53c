"""A whole body at one instant, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.named_mesh import FACES, X_FASTEST
from mechanobio.geometry.symmetry import Symmetry

_KINDS = {4: "quad", 8: "hexahedron"}


@dataclass(frozen=True)
class Snapshot:
    points: NDArray[np.float64]
    """At rest."""
    cells: NDArray[np.int64]
    """Quadrilaterals or hexahedra, with nodes listed x fastest."""
    displacement: NDArray[np.float64]
    in_cells: dict[str, NDArray[np.float64]]
    """Scalars, or 3 x 3 tensors."""

    @classmethod
    def joined(cls, parts: list["Snapshot"]) -> "Snapshot":
        """Without their cells' values."""
        firsts = np.cumsum([0, *(len(part.points) for part in parts[:-1])])
        cells = [part.cells + first for part, first in zip(parts, firsts, strict=True)]
        points, displacement = np.hstack([[part.points, part.displacement] for part in parts])
        return cls(points, np.concatenate(cells), displacement, {})

    @property
    def vtk_cells(self) -> Indices:
        """In VTK's order, which runs around a quadrilateral."""
        return self.cells[:, X_FASTEST[: self.cells.shape[1]]]

    def frame(self) -> MeshFrame:
        kind, moved = _KINDS[self.cells.shape[1]], {"displacement": self.displacement}
        return MeshFrame(self.points, kind, self.vtk_cells, moved, self.in_cells)

    def outer_faces(self, shown: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """Of these hexahedra alone: the points around each face, and its cell."""
        cells, faces = self.vtk_cells[shown], FACES["hexahedron"]
        owners, sides = FaceTable(cells, faces).outer_faces().T
        return cells[owners[:, None], faces[sides]], np.flatnonzero(shown)[owners]

    def unfolded(self, symmetry: Symmetry) -> "Snapshot":
        """This part with its mirror images, which share their nodes on the planes."""
        images = np.array(list(symmetry.images()))
        count = len(self.points)
        node_signs = np.where(symmetry.on_plane(self.points), 1.0, images[:, None])
        identities = (node_signs < 0) @ np.array([1, 2, 4]) * count + np.arange(count)
        _, first, numbers = np.unique(identities.ravel(), return_index=True, return_inverse=True)
        source, signs = first % count, node_signs.reshape(-1, 3)[first]

        turned_back = self.cells[:, np.arange(self.cells.shape[1]) ^ 1]  # a mirror inverts a cell
        cells = [
            nodes[self.cells if image.prod() > 0 else turned_back]
            for nodes, image in zip(numbers.reshape(-1, count), images, strict=True)
        ]
        in_cells = {
            name: np.concatenate(
                [values * (np.outer(s, s) if values.ndim == 3 else 1) for s in images]
            )
            for name, values in self.in_cells.items()
        }
        points = symmetry.mirror(self.points[source], signs)
        return Snapshot(points, np.concatenate(cells), self.displacement[source] * signs, in_cells)
