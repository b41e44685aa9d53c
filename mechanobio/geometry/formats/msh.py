"""Gmsh's .msh files, versions 2.2 and 4.1, ASCII and binary.

Gmsh itself would run scripts in or beside the file, and meshio loses overlapping groups.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.cache import compiled
from mechanobio.geometry.formats.contents import (
    Block,
    Contents,
    Kind,
    Labels,
    joined,
    rows_by_value,
    windows,
)
from mechanobio.geometry.formats.text import as_text, numbers, read_bytes

_SIZES_BY_CODE = {
    "point": {15: 1},
    "line": {1: 2, 8: 3, 26: 4, 27: 5, 28: 6},
    "triangle": {2: 3, 9: 6, 20: 9, 21: 10, 22: 12, 23: 15, 24: 15, 25: 21},
    "quadrilateral": {3: 4, 16: 8, 10: 9, 36: 16, 37: 25},
    "tetrahedron": {4: 4, 11: 10, 29: 20, 30: 35, 31: 56},
    "pyramid": {7: 5, 19: 13, 14: 14},
    "wedge": {6: 6, 18: 15, 13: 18},
    "hexahedron": {5: 8, 17: 20, 12: 27, 92: 64, 93: 125},
}
_KINDS = {
    code: Kind(shape, size)
    for shape, sizes in _SIZES_BY_CODE.items()
    for code, size in sizes.items()
}
_HEXAHEDRON = [*range(8), 8, 11, 13, 9, 16, 18, 19, 17, 10, 12, 14, 15, 22, 23, 21, 24, 20, 25, 26]
_TO_VTK = {11: [*range(8), 9, 8], 17: _HEXAHEDRON[:20], 12: _HEXAHEDRON}

_INT, _REAL = np.dtype("<i4"), np.dtype("<f8")
_HEADING = re.compile(rb"\$(\w+)[ \t]*\r?\n")

type _Tag = tuple[int, int]
"""A dimension, and the number of an entity or a physical group."""


def read_msh(path: Path) -> Contents:
    file = _File()
    for section in _sections(read_bytes(path)):
        try:
            file.read(section)
        except ValueError as error:
            raise ValueError(f"in ${section.name}, {error}") from error
    return file.contents()


@dataclass(frozen=True)
class _Section:
    name: str
    body: bytes
    line: int


def _sections(data: bytes) -> Iterator[_Section]:
    if not re.match(rb"\s*\$(MeshFormat|Comments)", data):
        raise ValueError("it is not a Gmsh mesh, which starts with $MeshFormat")
    position, line = 0, 1
    while heading := _HEADING.search(data, position):
        name, start = heading[1].decode(), heading.end()
        end = data.find(b"$End" + heading[1], start)
        if end < 0:
            raise ValueError(f"it is cut short: $End{name} is missing")
        yield _Section(name, data[start:end], line + data.count(b"\n", position, start))
        line += data.count(b"\n", position, end + 1)
        position = end + 1


class _Stream:
    """The numbers of a section in turn, whether they are text or binary."""

    def __init__(self, data: NDArray[Any], size_type: np.dtype[Any]) -> None:
        self._data, self._size_type = data, size_type
        self._binary = data.dtype == np.uint8

    def take(self, count: int, stored_as: np.dtype[Any]) -> NDArray[Any]:
        length = count * stored_as.itemsize if self._binary else count
        if not 0 <= length <= len(self._data):
            raise ValueError("there are fewer numbers than its counts announce")
        taken, self._data = self._data[:length], self._data[length:]
        return taken.view(stored_as) if self._binary else taken

    def ints(self, count: int) -> list[int]:
        return self.take(count, _INT).astype(np.int64).tolist()

    def sizes(self, count: int) -> Indices:
        return self.take(count, self._size_type).astype(np.int64)

    def count(self) -> int:
        return int(self.sizes(1)[0])

    def rest(self) -> Indices:
        count = len(self._data) // _INT.itemsize if self._binary else len(self._data)
        return self.take(count, _INT).astype(np.int64, copy=False)

    def finish(self) -> None:
        if self._data.tobytes().strip() if self._binary else len(self._data):
            raise ValueError("there are more numbers than its counts announce")


@dataclass
class _File:
    version: int = 0
    binary: bool = False
    size_type: np.dtype[Any] = _INT
    names: dict[_Tag, str] = field(default_factory=dict)
    groups_of: dict[_Tag, list[int]] = field(default_factory=dict)
    node_labels: list[Indices] = field(default_factory=list)
    points: list[NDArray[np.float64]] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    members: dict[_Tag, list[Indices]] = field(default_factory=lambda: defaultdict(list))
    element_count: int = 0

    def read(self, section: _Section) -> None:
        match section.name, self.version:
            case "MeshFormat", _:
                self._read_format(section.body)
            case "PhysicalNames", _:
                listed = re.findall(rb'(\d)\s+(-?\d+)\s+"(.*)"', section.body)
                self.names |= {
                    (int(dim), abs(int(tag))): as_text(name) for dim, tag, name in listed
                }
            case "Entities" | "PartitionedEntities", 4:
                self._read_entities(self._stream(section, np.float64), section.name != "Entities")
            case "Nodes", 4:
                self._read_nodes(self._stream(section, np.float64))
            case "Elements", 4:
                self._read_elements(self._stream(section, np.int64))
            case "Nodes", 2:
                self._read_old_nodes(*self._counted(section, np.float64))
            case "Elements", 2:
                self._read_old_elements(*self._counted(section, np.int64))

    def contents(self) -> Contents:
        if not self.points or not self.blocks:
            raise ValueError(f"it has no {'$Elements' if self.points else '$Nodes'}")
        labels = Labels(joined(self.node_labels), "node")
        blocks = [replace(b, nodes=labels.rows(b.nodes, f"a {b.kind}")) for b in self.blocks]
        groups: dict[str, list[Any]] = defaultdict(list)
        for tag, members in sorted(self.members.items()):
            groups[self.names.get(tag) or str(tag[1])] += members
        named = {name: joined(members) for name, members in groups.items()}
        return Contents(np.concatenate(self.points), blocks, named)

    def _stream(self, section: _Section, text_as: type[np.number]) -> _Stream:
        if self.binary:
            return _Stream(np.frombuffer(section.body, np.uint8), self.size_type)
        return _Stream(numbers(section.body, text_as, section.line), self.size_type)

    def _counted(self, section: _Section, text_as: type[np.number]) -> tuple[int, _Stream]:
        """In version 2, a section's count is text even in a binary file."""
        count, _, body = section.body.lstrip().partition(b"\n")
        return int(count), self._stream(_Section(section.name, body, section.line + 1), text_as)

    def _read_format(self, body: bytes) -> None:
        stated = re.match(rb"\s*(2|2\.[012]|4\.1)\s+([01])\s+([48])\s+", body)
        if not stated:
            found = as_text(body[:20]).partition("\n")[0].strip()
            raise ValueError(f"{found!r} is not a format that can be read; save it as 4.1 or 2.2")
        self.version, self.binary = int(stated[1][:1]), stated[2] == b"1"
        self.size_type = np.dtype(f"<i{int(stated[3])}")
        if self.binary and not body.startswith(b"\1\0\0\0", stated.end()):
            raise ValueError("the binary data is not little-endian; save the mesh as ASCII")

    def _read_entities(self, stream: _Stream, partitioned: bool) -> None:
        if partitioned:
            stream.count()  # of partitions
            stream.ints(2 * stream.count())  # ghosts
        for dimension, count in enumerate(stream.sizes(4).tolist()):
            for _ in range(count):
                (entity,) = stream.ints(1)
                is_seam = False  # between partitions, where it borrows the groups of its parent
                if partitioned:
                    is_seam = stream.ints(2)[0] != dimension
                    stream.ints(stream.count())
                stream.take(6 if dimension else 3, _REAL)
                groups = stream.ints(stream.count())
                self.groups_of[dimension, entity] = [] if is_seam else groups
                if dimension:
                    stream.ints(stream.count())  # its boundary
        stream.finish()

    def _read_nodes(self, stream: _Stream) -> None:
        for _ in range(stream.sizes(4)[0]):
            dimension, _, parametric = stream.ints(3)
            count, width = stream.count(), 3 + dimension * parametric
            self.node_labels.append(stream.sizes(count))
            self.points.append(stream.take(count * width, _REAL).reshape(count, width)[:, :3])
        stream.finish()

    def _read_elements(self, stream: _Stream) -> None:
        for _ in range(stream.sizes(4)[0]):
            dimension, entity, code = stream.ints(3)
            count, width = stream.count(), 1 + _kind(code).size
            rows = stream.sizes(count * width).reshape(count, width)
            groups = self.groups_of.get((dimension, entity), [])
            self._add(code, rows[:, 0], rows[:, 1:], dict.fromkeys(groups, np.arange(count)))
        stream.finish()

    def _read_old_nodes(self, count: int, stream: _Stream) -> None:
        if self.binary:
            records = stream.take(count, np.dtype([("label", _INT), ("point", _REAL, 3)]))
            labels, points = records["label"], records["point"]
        else:
            rows = stream.take(4 * count, _REAL).reshape(count, 4)
            labels, points = rows[:, 0], rows[:, 1:]
        self.node_labels.append(labels.astype(np.int64))
        self.points.append(points)
        stream.finish()

    def _read_old_elements(self, count: int, stream: _Stream) -> None:
        data = stream.rest()
        sizes = np.array([_KINDS[c].size if c in _KINDS else 0 for c in range(max(_KINDS) + 1)])
        found, end = _walk(data, sizes, min(max(count, 0), len(data)), self.binary)
        codes, labels, groups, starts = found
        kinds = {code: (_kind(code), rows) for code, rows in rows_by_value(codes).items()}
        if len(codes) != count or end != len(data):
            raise ValueError(f"the numbers do not make up the {count:,} elements announced")
        for code, (kind, rows) in kinds.items():
            nodes = windows(data, starts[rows], kind.size)
            self._add(code, labels[rows], nodes, rows_by_value(groups[rows]))

    def _add(self, code: int, labels: Indices, nodes: Indices, groups: dict[int, Indices]) -> None:
        kind = _kind(code)
        for group, rows in groups.items():
            if group:  # 0 is no group, and a sign only turns the elements round
                self.members[kind.dimension, abs(group)].append(self.element_count + rows)
        self.blocks.append(Block(kind, nodes[:, _TO_VTK.get(code, slice(None))], labels))
        self.element_count += len(labels)


def _kind(code: int) -> Kind:
    if code not in _KINDS:
        raise ValueError(f"Gmsh's element type {code} is not supported")
    return _KINDS[code]


@compiled
def _walk(data: Indices, sizes: Indices, count: int, binary: bool) -> tuple[Indices, int]:
    """Each element's type, label, group and first node's place, as far as they make sense."""
    found = np.zeros((4, count), np.int64)
    at, left, code, tags = 0, 0, 0, 0
    for element in range(count):
        if binary and left == 0 and at + 3 <= len(data):  # the heading of a run of like elements
            code, left, tags = data[at], data[at + 1], data[at + 2]
            at += 3
        first_tag = at + (1 if binary else 3)
        if first_tag >= len(data):
            return found[:, :element], at
        if not binary:
            code, tags = data[at + 1], data[at + 2]
        found[0, element], found[1, element] = code, data[at]
        if not (0 <= code < len(sizes) and sizes[code] and 0 <= tags < len(data)):
            return found[:, : element + 1], at
        found[2, element] = data[first_tag] if tags else 0
        found[3, element] = first_tag + tags
        at = first_tag + tags + sizes[code]
        left -= 1
    return found, at
