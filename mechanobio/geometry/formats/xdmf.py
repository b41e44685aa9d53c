"""XDMF files of unstructured grids. meshio reads only one grid, and DOLFINx writes several."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.cache import compiled
from mechanobio.core.errors import suggest
from mechanobio.geometry.formats.contents import (
    Block,
    Contents,
    Kind,
    check_bytes,
    joined,
    rows_by_value,
    windows,
)
from mechanobio.geometry.formats.tags import Tags, groups_from
from mechanobio.geometry.formats.text import numbers

_SHAPES = {  # by the start of a topology's name, such as Tet_10 or Tetrahedron_10
    "polyvertex": "point",
    "polyline": "line",
    "edge": "line",
    "tri": "triangle",
    "quad": "quadrilateral",
    "tet": "tetrahedron",
    "pyr": "pyramid",
    "wedge": "wedge",
    "hex": "hexahedron",
}
_MIXED_SIZES = {  # by the codes of a mixed topology
    "point": {1: 1},
    "line": {2: 2, 34: 3},
    "triangle": {4: 3, 36: 6},
    "quadrilateral": {5: 4, 37: 8, 35: 9},
    "tetrahedron": {6: 4, 38: 10},
    "pyramid": {7: 5, 39: 13},
    "wedge": {8: 6, 40: 15, 41: 18},
    "hexahedron": {9: 8, 48: 20, 49: 24, 50: 27},
}
_MIXED = {
    code: Kind(shape, size) for shape, sizes in _MIXED_SIZES.items() for code, size in sizes.items()
}


def read_xdmf(path: Path, part: str | None) -> Contents:
    document = _Document(path)
    points, grids = _chosen_mesh(document, part)
    blocks: list[Block] = []
    arrays = []
    for grid in grids:
        start = sum(len(block.labels) for block in blocks)
        new = _blocks(document, document.child(grid, "Topology"))
        blocks += new
        order = joined([block.labels for block in new])
        for attribute in grid.findall("Attribute"):
            name = attribute.get("Name", "")
            if attribute.get("Center", "").lower() == "cell":
                values = document.values(attribute)
                if len(values) != len(order):
                    raise ValueError(
                        f"{name!r} has {len(values)} values for {len(order)} cells; "
                        "were two sets of tags written under one name?"
                    )
                if values.size == len(order):
                    arrays.append(Tags(name, start + np.arange(len(order)), values.ravel()[order]))
    return Contents(points, blocks, groups_from(arrays, blocks, document.names()))


class _Document:
    """References are followed within it, and to local files of arrays, but no further."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        try:
            self._root = ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise ValueError(f"it is cut short or not XML ({error})") from error

    def grids(self) -> list[Element]:
        """Of a series in time, only the first."""
        later = {
            grid
            for series in self._root.iterfind(".//Grid[@CollectionType='Temporal']")
            for step in series.findall("Grid")[1:]
            for grid in step.iter("Grid")
        }
        return [grid for grid in self._root.iterfind(".//Grid[Topology]") if grid not in later]

    def child(self, grid: Element, tag: str) -> Element:
        if (own := grid.find(tag)) is not None:
            return own
        for include in grid.findall("{*}include"):
            if include.get("href"):
                raise ValueError(f"it includes {include.get('href')!r}, which is not followed")
            if (target := self._pointed_at(include.get("xpointer", ""))).tag == tag:
                return target
        raise ValueError(f"the grid {grid.get('Name')!r} has no {tag}")

    def values(self, holder: Element) -> NDArray[Any]:
        item = holder.find("DataItem")
        if item is None:
            raise ValueError(f"a {holder.tag} has no DataItem, as in a structured grid")
        if reference := item.get("Reference"):
            item = self._pointed_at(item.text or "" if reference == "XML" else reference)
        text, stored_as = (item.text or "").strip(), item.get("Format", "XML")
        number_type = item.get("NumberType") or item.get("DataType") or "Float"
        if stored_as == "HDF":
            return self._dataset(*text.rsplit(":", 1))
        if stored_as == "XML":
            values = numbers(text.encode(), np.float64)
            values = values if number_type == "Float" else values.astype(np.int64)
        else:
            order = ">" if item.get("Endian") == "Big" else "<"
            size = 1 if number_type.endswith("Char") else item.get("Precision", "4")
            letter = {"F": "f", "U": "u"}.get(number_type[0], "i")
            file, start = self._local(text), int(item.get("Seek", 0))
            values = np.fromfile(file, f"{order}{letter}{size}", offset=start)
        shape = [int(length) for length in item.get("Dimensions", "").split()]
        if values.size != np.prod(shape):
            raise ValueError(f"a {holder.tag} has {values.size} numbers for the shape {shape}")
        return values.reshape(shape)

    def names(self) -> dict[tuple[int, int], str]:
        """Those of physical groups, in meshio's form."""
        return {
            (int(entry.attrib["dim"]), int(entry.text or "")): entry.attrib["key"]
            for information in self._root.iter("Information")
            if "<map " in (information.text or "")
            for entry in ElementTree.fromstring(information.text or "").iter("map")
        }

    def _pointed_at(self, pointer: str) -> Element:
        inside = re.fullmatch(r"(?:xpointer\()?(?:/Xdmf)?(/.*?)\)?", pointer.strip())
        if not inside or (target := self._root.find("." + inside[1])) is None:
            raise ValueError(f"the reference {pointer!r} leads nowhere")
        return target

    def _local(self, name: str) -> Path:
        file = self._folder / name
        if not file.is_file():
            raise ValueError(f"its arrays are in {name!r}, which is not a file beside it")
        return file

    def _dataset(self, name: str, inner: str = "") -> NDArray[Any]:
        import h5py

        try:
            with h5py.File(self._local(name), locking=False) as file:
                check_bytes(file[inner].nbytes)
                return file[inner][()]
        except (OSError, KeyError) as error:
            raise ValueError(f"{inner!r} cannot be read from {name!r} ({error})") from error


def _chosen_mesh(document: _Document, part: str | None) -> tuple[NDArray[Any], list[Element]]:
    """Grids with the same points are one mesh, which has the name of the first."""
    meshes: list[tuple[NDArray[Any], list[Element]]] = []
    for grid in document.grids():
        points = _points(document, document.child(grid, "Geometry"))
        known = [grids for others, grids in meshes if np.array_equal(points, others, True)]
        if known:
            known[0].append(grid)
        else:
            meshes.append((points, [grid]))
    if not meshes:
        raise ValueError("it has no Grid with a Topology")
    names = [grids[0].get("Name", "") for _, grids in meshes]
    chosen = [mesh for mesh, name in zip(meshes, names, strict=True) if part in (None, name)]
    if part is not None and not chosen:
        raise ValueError(f"it has no grid {part!r}; {suggest(part, names)}")
    if len(chosen) > 1:
        raise ValueError(f"it has several meshes; choose a part from {', '.join(names)}")
    return chosen[0]


def _points(document: _Document, geometry: Element) -> NDArray[np.float64]:
    layout = (geometry.get("GeometryType") or geometry.get("Type") or "XYZ").upper()
    if layout not in ("XYZ", "XY"):
        raise ValueError(f"the geometry type {layout} is not supported")
    points = document.values(geometry).astype(np.float64).reshape(-1, len(layout))
    return np.pad(points, [(0, 0), (0, 3 - len(layout))])


def _blocks(document: _Document, topology: Element) -> list[Block]:
    name = topology.get("TopologyType") or topology.get("Type") or ""
    shape = next((s for start, s in _SHAPES.items() if name.lower().startswith(start)), None)
    if shape is None and name.lower() != "mixed":
        raise ValueError(f"the topology {name!r} is not supported")
    nodes, base = document.values(topology).astype(np.int64), int(topology.get("BaseOffset", 0))
    if shape is None:
        return list(_mixed_blocks(nodes.ravel(), base))
    size = name.partition("_")[2] or topology.get("NodesPerElement") or Kind(shape, 0).corners
    nodes = nodes.reshape(-1, int(size))
    return [Block(Kind(shape, int(size)), nodes - base, np.arange(len(nodes)))]


def _mixed_blocks(data: Indices, base: int) -> Iterator[Block]:
    sizes = np.array([_MIXED[c].size if c in _MIXED else 0 for c in range(max(_MIXED) + 1)])
    codes, starts, end = _walk(data, sizes)
    if end < len(data):
        raise ValueError(f"cell {len(codes)} has the type {data[end]}, which is not supported")
    if end > len(data):
        raise ValueError("the mixed topology is cut short")
    for code, rows in rows_by_value(codes).items():
        yield Block(_MIXED[code], windows(data, starts[rows], _MIXED[code].size) - base, rows)


@compiled
def _walk(data: Indices, sizes: Indices) -> tuple[Indices, Indices, int]:
    """Each cell's type and first node's place, up to one of an unknown type."""
    codes, starts = np.empty(len(data), np.int64), np.empty(len(data), np.int64)
    at, count = 0, 0
    while at < len(data) and 0 <= data[at] < len(sizes) and sizes[data[at]]:
        counted = data[at] <= 2  # points and lines state their number of nodes
        if counted and at + 1 < len(data) and data[at + 1] != sizes[data[at]]:
            break
        codes[count], starts[count] = data[at], at + 1 + counted
        at = starts[count] + sizes[data[at]]
        count += 1
    return codes[:count], starts[:count], at
