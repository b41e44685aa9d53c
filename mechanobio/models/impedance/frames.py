"""Compressed `.vtu` files on one mesh.

The format repeats the mesh in every file, and the mesh is most of each. A library would compress
it anew every time, which takes longer than the solve.
"""

import zlib
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from mechanobio.geometry.named_mesh import NamedMesh

type Fields = dict[str, NDArray[Any]]

_VTK_CELL_TYPES = {"tetra": 10, "tetra10": 24, "hexahedron": 12, "hexahedron27": 29}
_FASTEST = 1


@dataclass(frozen=True)
class Encoded:
    suffix: ClassVar[str] = ".vtu"
    text: str

    def write(self, path: Path) -> None:
        path.write_text(self.text, encoding="ascii")


class Frames:
    def __init__(self, mesh: NamedMesh, in_cells: Fields) -> None:
        """`in_cells` are the same in every frame."""
        count, nodes = mesh.cells.shape
        cells = {
            "connectivity": mesh.cells.ravel().astype(np.int32),
            "offsets": nodes * np.arange(1, count + 1, dtype=np.int32),
            "types": np.full(count, _VTK_CELL_TYPES[mesh.cell_type], np.uint8),
        }
        self._in_cells = _arrays(in_cells)
        self._opening = (
            '<VTKFile type="UnstructuredGrid" version="0.1" byte_order="LittleEndian" '
            'header_type="UInt64" compressor="vtkZLibDataCompressor"><UnstructuredGrid>\n'
            f'<Piece NumberOfPoints="{len(mesh.points)}" NumberOfCells="{count}">\n'
            f"<Points>{_arrays({'Points': mesh.points})}</Points><Cells>{_arrays(cells)}</Cells>"
        )

    def encoded(self, at_points: Fields, in_cells: Fields) -> Encoded:
        return Encoded(
            f"{self._opening}<PointData>{_arrays(at_points)}</PointData>"
            f"<CellData>{_arrays(in_cells)}{self._in_cells}</CellData>"
            "</Piece></UnstructuredGrid></VTKFile>\n"
        )


def _arrays(fields: Fields) -> str:
    return "".join(map(_array, fields, fields.values()))


def _array(name: str, values: NDArray[Any]) -> str:
    """As one block, after a header with the count of blocks and their sizes."""
    packed = zlib.compress(values.tobytes(), _FASTEST)
    header = np.array([1, values.nbytes, values.nbytes, len(packed)], np.uint64).tobytes()
    kind = values.dtype.name.capitalize().replace("Uint", "UInt")
    components = f' NumberOfComponents="{values.shape[1]}"' if values.ndim > 1 else ""
    return (
        f'<DataArray type="{kind}" Name="{name}"{components} format="binary">'
        f"{(b64encode(header) + b64encode(packed)).decode()}</DataArray>\n"
    )
