"""What a mesh file holds, whatever its format, before any check of its geometry."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices
from mechanobio.core.rows import ABSENT

MOST_CELLS = 10_000_000
MOST_BYTES = 2 * 10**9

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


class Kind(NamedTuple):
    shape: str
    size: int
    """Its number of nodes."""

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
    code: str = ""
    """The format's own word for the kind."""

    def __str__(self) -> str:
        return f"{self.code} ({self.kind})" if self.code else str(self.kind)


@dataclass
class Contents:
    """Elements are counted through all the blocks in turn, and may repeat."""

    points: NDArray[np.float64]
    blocks: list[Block]
    groups: dict[str, Indices]
    """Of elements, of any dimensions."""
    node_sets: dict[str, Indices] = field(default_factory=dict)
    sides: dict[str, Indices] = field(default_factory=dict)
    """Rows of a solid element and its number in `FACES`."""


class Elements:
    """Those of one shape, with as many nodes as the simplest of them has."""

    def __init__(self, blocks: list[Block], shape: str) -> None:
        chosen = [block for block in blocks if block.kind.shape == shape and block.labels.size]
        width = min((block.kind.size for block in chosen), default=0)
        nodes = [block.nodes[:, :width] for block in chosen]
        self.nodes = np.concatenate([np.empty((0, width), np.int64), *nodes])
        self.labels = joined([block.labels for block in chosen])
        counts = [len(block.labels) for block in blocks]
        wanted = np.repeat([block.kind.shape == shape for block in blocks], counts)
        self.row_of = np.where(wanted, np.cumsum(wanted) - 1, ABSENT)

    def among(self, elements: Indices) -> Indices:
        rows = self.row_of[elements]
        return rows[rows != ABSENT]


class Labels:
    """The numbers that a file gives to its nodes or elements, in any order and with any gaps."""

    def __init__(self, labels: Indices, what: str) -> None:
        self.numbers, self._what = labels, what
        self._order = np.argsort(labels, kind="stable")
        self._sorted = labels[self._order]
        if (repeated := self._sorted[1:][np.diff(self._sorted) == 0]).size:
            raise ValueError(f"{what} {repeated[0]} is defined twice")

    def rows(self, labels: Indices, user: str) -> Indices:
        places = np.searchsorted(self._sorted, labels)
        defined = places < len(self._sorted)
        defined[defined] = self._sorted[places[defined]] == labels[defined]
        if not defined.all():
            raise ValueError(
                f"{user} uses {self._what} {labels[~defined][0]}, which is not defined"
            )
        return self._order[places]


def joined(arrays: list[Indices]) -> Indices:
    return np.concatenate([NOTHING, *arrays])


def rows_by_value(values: NDArray[np.generic]) -> dict[int, Indices]:
    order = np.argsort(values, kind="stable")
    ranked = values[order]
    runs = np.split(order, np.flatnonzero(ranked[1:] != ranked[:-1]) + 1)
    return {values[run[0]].item(): run for run in runs if run.size}


def windows(numbers: Indices, starts: Indices, size: int) -> Indices:
    """The `size` numbers from each start."""
    return np.lib.stride_tricks.sliding_window_view(numbers, size)[starts].astype(np.int64)


def check_file(path: Path, bytes_so_far: int = 0) -> None:
    size = path.stat().st_size
    if not path.is_file():  # a pipe or a device might never end
        raise ValueError("it is not a file")
    check_bytes(bytes_so_far + size)


def check_bytes(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_BYTES / 1e9:g} GB")


def check_count(cells: int) -> None:
    if cells > MOST_CELLS:
        raise ValueError(f"its {cells:,} elements are above the limit of {MOST_CELLS:,}")
