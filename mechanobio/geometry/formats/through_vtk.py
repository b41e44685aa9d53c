"""Meshes from VTK, through pyvista: its own formats, XDMF, Exodus, OBJ and PLY."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyvista as pv
from vtkmodules.vtkIOLegacy import vtkGenericDataObjectReader

from mechanobio.core.errors import suggest
from mechanobio.core.rows import first_equal
from mechanobio.core.text import listing
from mechanobio.geometry.formats.contents import (
    Block,
    Contents,
    Kind,
    Tags,
    check_count,
    joined,
    rows_by_value,
)
from mechanobio.geometry.formats.tags import with_groups
from mechanobio.geometry.named_mesh import X_FASTEST

_COUNTS = re.compile(rb"(?:NumberOf(?:Cells|Elements)=\"|element face )(\d+)")
_HEAD = 2**16  # bytes
# In a new interpreter: VTK's copy of libxml2 would call into the one that PETSc loads, and crash.
_CONVERT_XDMF = """
import sys
from vtkmodules import vtkIOLegacy, vtkIOXdmf2
reader = vtkIOXdmf2.vtkXdmfReader(read_from_input_string=True)
reader.SetInputString(sys.stdin.read())
writer = vtkIOLegacy.vtkGenericDataObjectWriter(file_name=sys.argv[1], file_type=2)  # binary
(reader >> writer).update()
"""


def read_with_vtk(path: Path, part: str | None) -> Contents:
    suffix = path.suffix.lower().replace(".xmf", ".xdmf")
    with path.open("rb") as file:
        stated = max(map(int, _COUNTS.findall(file.read(_HEAD))), default=0)
    check_count(stated)
    with pv.VtkErrorCatcher() as caught:  # VTK reports its errors, and goes on with what it has
        data, in_pieces = (_xdmf(path), False) if suffix == ".xdmf" else _read(path, suffix)
    faults = [event.alert.splitlines()[-1] for event in caught.events]
    grids = [(name, grid) for name, grid in _leaves(data) if grid.n_cells]
    # Those that a PLY file lacks arrive as polygons with no corners.
    count = sum(grid.n_cells - np.sum(_sizes_of_faces(grid) == 0) for _, grid in grids)
    if caught.error_events or count < max(stated, 1):
        raise ValueError(
            f"it is damaged, cut short or empty{''.join(f' ({f})' for f in faults[:1])}"
        )

    check_count(max(grid.n_cells for _, grid in grids))
    parts = [(name, _contents(grid, in_pieces)) for name, grid in grids]
    if suffix == ".xdmf":  # its grids are meshes, and sets of tags on them
        parts = _one_mesh(parts, part)
    elif part is not None:
        raise ValueError(f"it has no part {part!r}; {suggest(part, [])}")
    elif isinstance(data, pv.MultiBlock) and suffix != ".pvd":
        for name, each in parts:
            each.groups[re.sub(r"^Unnamed \w+ ID: (\d+).*", r"\1", name)] = np.arange(
                len(each.dimensions)
            )
    whole, *others = (each for _, each in parts)
    for other in others:
        whole.add(other)
    return with_groups(whole, dict(data.field_data) | dict(grids[0][1].field_data))


def _read(path: Path, suffix: str) -> tuple[Any, bool]:
    """And whether it was written in pieces, as by several ranks."""
    reader = pv.get_reader(path, suffix)
    if isinstance(reader, pv.ExodusIIReader):
        reader.reader.SetSqueezePoints(False)  # all blocks then share their points
        reader.side_sets.enable_all()
        reader.node_sets.enable_all()
    data = reader.read()
    pieces = reader.reader.GetNumberOfPieces() if suffix == ".vtu" else 1
    return data, pieces > 1 or suffix in (".pvtu", ".pvd", ".vtkhdf")


def _leaves(data: Any) -> list[tuple[str, Any]]:
    if isinstance(data, pv.PartitionedDataSet):
        data = data.cast_to_multiblock()
    if not isinstance(data, pv.MultiBlock):
        return [("", data)]
    return list(data.recursive_iterator("items", skip_none=True))


def _sizes_of_faces(data: Any) -> Any:
    is_surface = isinstance(data, pv.PolyData)
    return (
        np.diff(pv.convert_array(data.GetPolys().GetOffsetsArray())) if is_surface else np.empty(0)
    )


def _contents(data: Any, in_pieces: bool) -> Contents:
    if isinstance(data, pv.PolyData) and (data.n_strips or (_sizes_of_faces(data) > 4).any()):
        data = data.triangulate()
    grid = data if isinstance(data, pv.UnstructuredGrid) else data.cast_to_unstructured_grid()
    points, nodes = np.asarray(grid.points, float), np.asarray(grid.cell_connectivity, np.int64)
    if in_pieces:  # each has its own copy of the points where they meet
        nodes = first_equal(points)[nodes]
    offsets, blocks = grid.cell_offsets, []
    for key, rows in rows_by_value(np.diff(offsets) << 8 | grid.celltypes).items():
        name, size = pv.CellType(key & 255).name, int(key >> 8)
        cells = np.lib.stride_tricks.sliding_window_view(nodes, size)[offsets[rows]]
        cells = cells[:, X_FASTEST[:size]] if name in ("PIXEL", "VOXEL") else cells
        blocks.append(Block(Kind.named(name, size), cells, rows))
    order = joined([block.labels for block in blocks])
    tags = [Tags(k, np.arange(len(order)), np.asarray(v)[order]) for k, v in grid.cell_data.items()]
    return Contents(points, blocks, tags=tags, left=[listing(grid.point_data, "arrays on points")])


def _one_mesh(grids: list[tuple[str, Contents]], part: str | None) -> list[tuple[str, Contents]]:
    """Grids with the same points are one mesh, which has the name of the first."""
    meshes: dict[bytes, list[tuple[str, Contents]]] = {}
    for name, grid in grids:
        meshes.setdefault(grid.points.tobytes(), []).append((name, grid))
    names = [mesh[0][0] for mesh in meshes.values()]
    chosen = [mesh for mesh in meshes.values() if part in (None, mesh[0][0])]
    if part is not None and not chosen:
        raise ValueError(f"it has no grid {part!r}; {suggest(part, names)}")
    if len(chosen) > 1:
        raise ValueError(f"it has several meshes; choose a part from {listing(names)}")
    return chosen[0]


def _xdmf(path: Path) -> Any:
    """pyvista's own reader needs a series in time, and VTK cannot follow DOLFINx's pointers."""
    root = ElementTree.parse(path).getroot()
    for grid in root.iter("Grid"):
        for include in grid.findall("{*}include"):
            grid.remove(include)
            pointer = re.sub(r"^xpointer\((?:/Xdmf)?(.*)\)$", r".\1", include.get("xpointer", "."))
            if include.get("href"):
                raise ValueError(f"it includes {include.get('href')!r}, which is not followed")
            tags = re.findall(r"self::(\w+)", pointer)  # as in /*[self::Topology or self::Geometry]
            targets = root.findall(re.sub(r"\[self::.*", "", pointer))
            grid.extend(each for each in targets if not tags or each.tag in tags)
    for item in root.iter("DataItem"):
        if item.get("Format") != "Binary":
            item.set("Precision", "8")  # DOLFINx states none, and VTK would round to 4 bytes
        name = (item.text or "").strip().rpartition(":")[0]
        if item.get("Format") == "HDF" and not (path.parent / name).is_file():
            raise ValueError(f"its arrays are in {name!r}, which is not a file beside it")
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-c", _CONVERT_XDMF, converted := f"{folder}/mesh.vtk"]
        done = subprocess.run(
            command, input=ElementTree.tostring(root), cwd=path.parent, capture_output=True
        )
        if done.returncode or re.search(rb"ERR\||XDMF Error", done.stdout + done.stderr):
            raise ValueError("it is damaged or cut short, or its arrays are not as it states")
        data = pv.wrap(vtkGenericDataObjectReader(file_name=converted).update().output)
    for information in root.iter("Information"):  # meshio's names of physical groups
        if "<map " in (text := information.text or ""):
            for entry in ElementTree.fromstring(text).iter("map"):
                data.field_data[entry.attrib["key"]] = [
                    int(entry.text or 0),
                    int(entry.attrib["dim"]),
                ]
    return data
