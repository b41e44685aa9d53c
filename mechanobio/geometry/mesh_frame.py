"""Values on a mesh at one instant."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import meshio  # slow to import, and a run may write nothing

_SYMMETRIC_TENSOR = ([0, 1, 2, 0, 1, 0], [0, 1, 2, 1, 2, 2])  # XX, YY, ZZ, XY, YZ, XZ


@dataclass(frozen=True)
class MeshFrame:
    """For ParaView: `points`, `cells` of a meshio `cell_type`, and arrays by name on each."""

    suffix: ClassVar[str] = ".vtu"
    points: NDArray[np.float64]
    cell_type: str
    """As meshio names it."""
    cells: NDArray[np.int64]
    at_points: dict[str, NDArray[Any]]
    in_cells: dict[str, NDArray[Any]]
    """Scalars, vectors, or symmetric 3 x 3 tensors."""

    def as_meshio(self) -> "meshio.Mesh":
        import meshio

        in_cells = {
            name: [values[:, *_SYMMETRIC_TENSOR] if values.ndim == 3 else values]
            for name, values in self.in_cells.items()
        }
        cells = [(self.cell_type, self.cells.astype(np.int32))]
        return meshio.Mesh(self.points, cells, dict(self.at_points), in_cells)

    def write(self, path: Path) -> None:
        self.as_meshio().write(path, "vtu", compression=None)
