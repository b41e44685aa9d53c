"""Snapshots through time, as the `.pvd` and `.vtu` files that ParaView opens."""

from pathlib import Path
from xml.etree import ElementTree

import meshio
import numpy as np

from mechanobio.geometry.snapshot import Snapshot

_VTK_CELLS = {4: ("quad", [0, 1, 3, 2]), 8: ("hexahedron", [0, 1, 3, 2, 4, 5, 7, 6])}
_SYMMETRIC_TENSOR = ([0, 1, 2, 0, 1, 0], [0, 1, 2, 1, 2, 2])  # XX, YY, ZZ, XY, YZ, XZ


class VtkSeries:
    """`index` is the `.pvd` file. Frames are named `frames` with a number added."""

    def __init__(self, index: Path, frames: Path) -> None:
        self._index = index
        self._frames = frames
        self._times: list[float] = []

    def add(self, time: float, snapshot: Snapshot) -> None:
        self.write_apart(f"{len(self._times):04}", snapshot)
        self._times.append(time)

    def write_apart(self, label: str, snapshot: Snapshot) -> None:
        """Write a frame that the index does not list."""
        kind, order = _VTK_CELLS[snapshot.cells.shape[1]]
        in_cells = {
            name: [values[:, *_SYMMETRIC_TENSOR] if values.ndim == 3 else values]
            for name, values in snapshot.in_cells.items()
        }
        cells = [(kind, snapshot.cells[:, order].astype(np.int32))]
        mesh = meshio.Mesh(
            snapshot.points, cells, {"displacement": snapshot.displacement}, in_cells
        )
        self._frames.parent.mkdir(exist_ok=True)
        meshio.vtu.write(self._frame(label), mesh, compression=None)

    def finish(self) -> None:
        root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
        collection = ElementTree.SubElement(root, "Collection")
        for number, time in enumerate(self._times):
            file = self._frame(f"{number:04}").relative_to(self._index.parent).as_posix()
            ElementTree.SubElement(collection, "DataSet", timestep=repr(time), part="0", file=file)
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(self._index, encoding="utf-8", xml_declaration=True)

    def _frame(self, label: str) -> Path:
        return self._frames.with_name(f"{self._frames.name}-{label}.vtu")
