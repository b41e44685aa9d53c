"""Values on a mesh at one instant."""

from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from mechanobio.geometry.named_mesh import NamedMesh, shown

if TYPE_CHECKING:
    import meshio  # slow to import, and a run may write nothing

_MOST_NAMES = 100  # of each kind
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

    def with_names_of(self, mesh: NamedMesh) -> "MeshFrame":
        """With an array of 0 and 1 for each name of the mesh that has the same cells."""

        def marking(count: int, rows: NDArray[np.int64]) -> NDArray[np.uint8]:
            return np.bincount(rows.ravel(), minlength=count).astype(bool).view(np.uint8)

        own = np.empty(len(mesh.points), np.int64)
        own[mesh.cells] = self.cells[:, : mesh.cells.shape[1]]
        named = {
            "region": mesh.regions,
            "surface": {k: own[mesh.corners_of(faces)] for k, faces in mesh.surfaces.items()},
            "node set": {name: own[nodes] for name, nodes in mesh.node_sets.items()},
        }
        at_points, in_cells = dict(self.at_points), dict(self.in_cells)
        for kind, groups in named.items():
            arrays, rows = (in_cells, self.cells) if kind == "region" else (at_points, self.points)
            for name in shown(groups)[:_MOST_NAMES]:
                arrays[f"{kind}: {name}"] = marking(len(rows), groups[name])
        return replace(self, at_points=at_points, in_cells=in_cells)

    def as_meshio(self) -> "meshio.Mesh":
        import meshio

        in_cells = {
            name: [values[:, *_SYMMETRIC_TENSOR] if values.ndim == 3 else values]
            for name, values in self.in_cells.items()
        }
        cells = [(self.cell_type, self.cells.astype(np.int32))]
        return meshio.Mesh(self.points, cells, dict(self.at_points), in_cells)

    def write(self, path: Path) -> None:
        mesh = self.as_meshio()
        for arrays in (mesh.point_data, mesh.cell_data):  # meshio puts names into XML as they are
            for name in list(arrays):
                plain = escape(name).encode("ascii", "xmlcharrefreplace").decode()
                arrays[plain] = arrays.pop(name)
        mesh.write(path, "vtu", compression=None)
