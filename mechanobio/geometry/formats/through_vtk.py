"""Meshes from VTK, through pyvista: its own formats, XDMF, Exodus, OBJ and PLY."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyvista as pv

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
from mechanobio.geometry.formats.xdmf import one_mesh, read_xdmf
from mechanobio.geometry.named_mesh import X_FASTEST

_COUNTS = re.compile(rb"(?:NumberOf(?:Cells|Elements)=\"|element face )(\d+)")
_HEAD = 2**16  # bytes


def read_with_vtk(path: Path, part: str | None) -> Contents:
    suffix = path.suffix.lower().replace(".xmf", ".xdmf")
    with path.open("rb") as file:
        stated = max(map(int, _COUNTS.findall(file.read(_HEAD))), default=0)
    check_count(stated)
    with pv.VtkErrorCatcher() as caught:  # VTK reports its errors, and goes on with what it has
        data, in_pieces = (read_xdmf(path), False) if suffix == ".xdmf" else _read(path, suffix)
    grids = [(name, grid) for name, grid in _leaves(data) if grid.n_cells]
    # Those that a PLY file lacks arrive as polygons with no corners.
    count = sum(grid.n_cells - np.sum(_sizes_of_faces(grid) == 0) for _, grid in grids)
    if caught.error_events or count < max(stated, 1):
        cause = "".join(f" ({event.alert.splitlines()[-1]})" for event in caught.events[:1])
        raise ValueError(f"it is damaged, cut short or empty{cause}")

    check_count(max(grid.n_cells for _, grid in grids))
    parts = [(name, _contents(grid, in_pieces)) for name, grid in grids]
    if suffix == ".xdmf":  # its grids are meshes, and sets of tags on them
        parts = one_mesh(parts, part)
    elif isinstance(data, pv.MultiBlock) and suffix != ".pvd":
        for name, each in parts:
            number_or_name = re.sub(r"^Unnamed \w+ ID: (\d+).*", r"\1", name)  # in Exodus
            each.groups[number_or_name] = np.arange(len(each.dimensions))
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
    if not isinstance(data, pv.PolyData):
        return np.empty(0)
    return np.diff(pv.convert_array(data.GetPolys().GetOffsetsArray()))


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
