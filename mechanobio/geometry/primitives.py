"""Bodies that need no mesh file. Each level is meshed afresh, so that a sphere stays exact."""

from collections.abc import Iterator
from itertools import pairwise
from math import prod
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from mechanobio.core.arrays import Indices
from mechanobio.core.rows import distinct_rows
from mechanobio.core.tables import Count, Fault, Table
from mechanobio.core.units import Extent
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.geometry.reference_cells import NODES


class Box(Table):
    """From the origin."""

    size: tuple[Extent, Extent, Extent]
    cells: tuple[Count, Count, Count] = (4, 4, 4)

    @property
    def cell_count(self) -> int:
        return prod(self.cells)

    def meshed(self, refinements: int) -> NamedMesh:
        counts = np.array(self.cells) << refinements
        nodes, cells = _merged(_lattice(*counts))
        on = {
            f"{axis}{end}": nodes[:, index] == end * counts[index]
            for index, axis in enumerate("xyz")
            for end in (0, 1)
        }
        regions = {"box": np.arange(len(cells))}
        return NamedMesh(
            nodes / counts * self.size, "hexahedron", cells, regions, _faces(cells, on)
        )


class Shell(Table):
    """The octant x, y, z >= 0 of a hollow sphere, with a layer between each two `radii`."""

    radii: Annotated[tuple[Extent, ...], Field(min_length=2, max_length=1000)]
    cells: tuple[Count, Count] = (4, 2)
    """Along 45 degrees of arc, and through each layer."""

    @property
    def cell_count(self) -> int:
        return 3 * self.cells[0] ** 2 * self.cells[1] * (len(self.radii) - 1)

    def meshed(self, refinements: int) -> NamedMesh:
        """Three faces of a cube, seen from its opposite corner."""
        around, through = np.array(self.cells) << refinements
        layers = len(self.radii) - 1
        u, v, depth = np.moveaxis(_lattice(around, around, through * layers), -1, 0)
        face = np.stack([u, v, np.full_like(u, around)], axis=-1)
        nodes, cells = _merged(
            np.vstack([np.dstack([np.roll(face, turn, axis=-1), depth]) for turn in range(3)])
        )
        rays, steps = np.tan(np.pi / 4 * nodes[:, :3] / around), nodes[:, 3]
        radii = np.interp(steps / through, range(layers + 1), self.radii)
        points = rays * (radii / np.linalg.norm(rays, axis=1))[:, None]

        layer = steps[cells[:, 0]] // through
        regions = {f"layer-{index + 1}": np.flatnonzero(layer == index) for index in range(layers)}
        on = {f"{axis}0": nodes[:, index] == 0 for index, axis in enumerate("xyz")}
        on |= {"inner": steps == 0, "outer": steps == through * layers}
        return NamedMesh(points, "hexahedron", cells, regions, _faces(cells, on))

    def faults(self) -> Iterator[Fault]:
        for index, (inner, outer) in enumerate(pairwise(self.radii), start=1):
            if outer <= inner:
                yield ("radii", index), f"should be more than the one before it, {inner:g} mm"


def _lattice(*counts: int) -> Indices:
    """The three indices of each corner of each cell of a block."""
    return np.indices(counts).reshape(3, -1).T[:, None] + NODES["hexahedron"].astype(np.int64)


def _merged(corners: Indices) -> tuple[Indices, Indices]:
    """The distinct corners, and the cells in their numbers."""
    rows = corners.reshape(-1, corners.shape[-1])
    distinct, numbers = distinct_rows(rows)
    return rows[distinct], numbers.reshape(-1, 8)


def _faces(cells: Indices, on: dict[str, NDArray[np.bool_]]) -> dict[str, Indices]:
    """Surfaces, from the nodes that are on each."""
    return {
        name: np.argwhere(nodes[cells][:, FACES["hexahedron"]].all(axis=2))
        for name, nodes in on.items()
    }
