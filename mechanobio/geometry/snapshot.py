"""A whole body at one instant, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mechanobio.geometry.mesh_frame import MeshFrame
from mechanobio.geometry.named_mesh import X_FASTEST
from mechanobio.geometry.symmetry import Symmetry

_VTK_CELLS = {4: ("quad", [0, 1, 3, 2]), 8: ("hexahedron", X_FASTEST)}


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

    def frame(self) -> MeshFrame:
        kind, order = _VTK_CELLS[self.cells.shape[1]]
        moved = {"displacement": self.displacement}
        return MeshFrame(self.points, kind, self.cells[:, order], moved, self.in_cells)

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
