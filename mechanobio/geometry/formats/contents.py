"""What a mesh file holds, whatever its format, before any check of its geometry."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.rows import ABSENT

MOST_CELLS = 10_000_000
MOST_BYTES = 2 * 10**9
TOUCHING = 1e-6
"""Of the size of a mesh, whose file may have only seven digits."""

NOTHING: Indices = np.empty(0, np.int64)

_DIMENSIONS_AND_CORNERS = {
    "point": (0, 1),
    "line": (1, 2),
    "triangle": (2, 3),
    "quadrilateral": (2, 4),
    "tetrahedron": (3, 4),
    "pyramid": (3, 5),
    "wedge": (3, 6),
    "hexahedron": (3, 8),
}
_SYNONYMS = {
    "ver": "point",
    "edg": "line",
    "cur": "line",
    "pix": "quadrilateral",
    "pri": "wedge",
    "vox": "hexahedron",
}


class Kind(NamedTuple):
    shape: str
    size: int
    """Its number of nodes."""

    @classmethod
    def named(cls, name: str, size: int) -> "Kind":
        """From any library's name for it, such as "Prism 6" or "QUADRATIC_TETRA"."""
        start = name.lower().rpartition("_")[2][:3]
        shape = ({shape[:3]: shape for shape in _DIMENSIONS_AND_CORNERS} | _SYNONYMS).get(start)
        if shape is None or "AGONAL" in name or "BEZIER" in name:
            raise ValueError(f"it has cells of the type {name}, which is not supported")
        return cls(shape, size)

    @property
    def dimension(self) -> int:
        return _DIMENSIONS_AND_CORNERS[self.shape][0]

    @property
    def corners(self) -> int:
        return _DIMENSIONS_AND_CORNERS[self.shape][1]

    def __str__(self) -> str:
        return f"{self.size}-node {self.shape}"


@dataclass(frozen=True)
class Block:
    """Elements of one kind."""

    kind: Kind
    nodes: Indices
    """Rows of the points, in VTK's order."""
    labels: Indices
    """The numbers by which the file knows the elements."""


class Tags(NamedTuple):
    """An array of values on some elements, which may sort them into groups."""

    array: str
    elements: Indices
    values: NDArray[Any]


@dataclass
class Contents:
    """Elements are counted through all the blocks in turn, and may repeat."""

    points: Array
    blocks: list[Block]
    groups: dict[str, Indices] = field(default_factory=dict)
    """Of elements, of any dimensions."""
    node_sets: dict[str, Indices] = field(default_factory=dict)
    tags: list[Tags] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    """What else the file has, in words."""

    def __post_init__(self) -> None:
        count = len(self.points)
        for block in self.blocks:
            if block.nodes.size and not 0 <= block.nodes.min() <= block.nodes.max() < count:
                row = ((block.nodes < 0) | (block.nodes >= count)).any(axis=1).argmax()
                raise ValueError(f"element {block.labels[row]} uses a node that is not defined")

    @property
    def dimensions(self) -> Indices:
        """Of each element."""
        return dimensions_in(self.blocks)

    def add(self, other: "Contents") -> None:
        """Its points become those of ours that they lie on."""
        ours, count = self._rows_of(other.points), len(self.dimensions)
        self.blocks += [replace(block, nodes=ours[block.nodes]) for block in other.blocks]
        self.groups = united(self.groups, {k: count + rows for k, rows in other.groups.items()})
        self.node_sets = united(self.node_sets, {k: ours[n] for k, n in other.node_sets.items()})
        self.tags += [tags._replace(elements=count + tags.elements) for tags in other.tags]
        self.left += other.left

    def _rows_of(self, points: Array) -> Indices:
        if np.array_equal(points, self.points):  # which keeps the two sides of a crack apart
            return np.arange(len(points))
        from scipy.spatial import KDTree

        tree = KDTree(np.nan_to_num(self.points), balanced_tree=False)
        distance, rows = tree.query(points)
        new = distance > TOUCHING * np.abs([tree.mins, tree.maxes]).max()
        rows[new] = len(self.points) + np.arange(new.sum())
        self.points = np.vstack([self.points, points[new]])
        return rows


class Elements:
    """Those of one shape, with as many nodes as the simplest of them has."""

    def __init__(self, blocks: list[Block], shape: str) -> None:
        chosen = [block for block in blocks if block.kind.shape == shape and block.labels.size]
        width = min((block.kind.size for block in chosen), default=0)
        nodes = [block.nodes[:, :width] for block in chosen]
        self.nodes = np.concatenate([np.empty((0, width), np.int64), *nodes])
        self.labels = joined([block.labels for block in chosen])
        counts = [len(block.labels) for block in blocks]
        self._wanted = np.repeat([block.kind.shape == shape for block in blocks], counts)

    def among(self, elements: Indices) -> Indices:
        """The rows of those that are of this shape."""
        wanted = elements[self._wanted[elements]]
        return self._row_of[wanted] if wanted.size else wanted

    @cached_property
    def _row_of(self) -> Indices:
        return np.cumsum(self._wanted) - 1


class Labels:
    """The numbers that a file gives to its nodes or elements, in any order and with any gaps."""

    def __init__(self, labels: Indices, what: str) -> None:
        self.numbers, self._what, self._index = labels, what, pd.Index(labels)
        if labels.size and (np.diff(labels) == 1).all():  # as usual, and then it needs no hashing
            self._index = pd.RangeIndex(labels[0], labels[-1] + 1)
        if not self._index.is_unique:
            raise ValueError(f"{what} {labels[self._index.duplicated()][0]} is defined twice")

    def rows(self, labels: Indices, user: str) -> Indices:
        rows = self._index.get_indexer(labels.ravel()).reshape(labels.shape)
        if (missing := labels[rows == ABSENT]).size:
            raise ValueError(f"{user} uses {self._what} {missing[0]}, which is not defined")
        return rows


def joined(arrays: list[Indices]) -> Indices:
    return np.concatenate([NOTHING, *arrays])


def dimensions_in(blocks: list[Block]) -> Indices:
    return joined([np.full(len(block.labels), block.kind.dimension) for block in blocks])


def united(one: dict[str, Indices], other: dict[str, Indices]) -> dict[str, Indices]:
    return {key: joined([one.get(key, NOTHING), other.get(key, NOTHING)]) for key in one | other}


def rows_by_value(values: NDArray[Any]) -> dict[Any, Indices]:
    return pd.Series(values).groupby(values).indices


def check_file(path: Path, bytes_so_far: int = 0) -> None:
    size = path.stat().st_size
    if not path.is_file():  # a pipe or a device might never end
        raise ValueError("it is not a file")
    if bytes_so_far + size > MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_BYTES / 1e9:g} GB")


def check_count(cells: int) -> None:
    if cells > MOST_CELLS:
        raise ValueError(f"its {cells:,} elements are above the limit of {MOST_CELLS:,}")
