"""The solid that a closed surface encloses."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.errors import suggest
from mechanobio.core.reading import errors_named_after
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.geometry.polygons import fans
from mechanobio.geometry.refinement import refined
from mechanobio.geometry.surface import Surface, read_surface
from mechanobio.models.degradation.geometry import rays
from mechanobio.models.degradation.geometry.shells import Shells, closed_shells

_SAMPLES = 100_000
_FEW_CELLS = 20_000
_ASKEW = np.sqrt([2, 3, 5])  # a generic direction, parallel to no likely face
_EVEN_STEPS = 1.324717957244746 ** -np.array([1.0, 2.0])  # their multiples fill a square evenly


class EnclosedSolid:
    """The union of the shells, less those that are sealed inside another."""

    def __init__(self, shells: Shells) -> None:
        self._shells = shells
        self._signs = _signs(shells)
        self.bounds = shells.surface.bounds

    @cached_property
    def area(self) -> float:
        """Where shells overlap or touch, the share of a triangle that is covered is sampled."""
        shells = self._shells
        triangles, areas, sides = _samples(shells.surface)
        front, back = (rays.windings(shells, side).sum(axis=1) for side in sides)
        bare = (front == 0) != (back == 0)
        coincident = (front + back)[bare]
        return float(np.sum((areas * np.abs(shells.weights[triangles]))[bare] / coincident))

    def contains(self, lines: Sequence[Array]) -> NDArray[np.bool_]:
        """A node on a face, to within the file's rounding, belongs to what lies above it."""
        nudges = self._shells.surface.rounding * _ASKEW
        x, y, z = (line + nudge for line, nudge in zip(lines, nudges, strict=True))
        return rays.fill(self._shells, self._signs, x, y, z)


def read_solid(path: Path, millimetres_per_unit: float) -> EnclosedSolid:
    """Raises `ValueError`, starting with the path, for a file that is not a closed surface."""
    surface = read_surface(path, millimetres_per_unit)
    with errors_named_after(path):
        return EnclosedSolid(closed_shells(surface))


def solid_of_mesh(mesh: NamedMesh, region: str | None) -> EnclosedSolid:
    """Within the outer faces of a volume mesh, or of one region. Raises `ValueError`."""
    if region is not None and region not in mesh.regions:
        raise ValueError(f"the mesh has no region {region!r}; {suggest(region, mesh.regions)}")
    mesh = _outermost(mesh, mesh.regions[region] if region else np.arange(len(mesh.cells)))
    if mesh.degree > 1:  # whose flat pieces then follow the curved faces
        mesh = refined(mesh, 2 if len(mesh.cells) < _FEW_CELLS else 1)
    triangles = fans(mesh.corners_of(mesh.surfaces["outside"]))
    used, triangles = np.unique(triangles, return_inverse=True)
    return EnclosedSolid(closed_shells(Surface(mesh.points[used], triangles.reshape(-1, 3))))


def _outermost(mesh: NamedMesh, rows: Indices) -> NamedMesh:
    outside = FaceTable(mesh.cells[rows], FACES[mesh.shape]).outer_faces()
    cells, outside[:, 0] = np.unique(outside[:, 0], return_inverse=True)
    return NamedMesh(mesh.points, mesh.cell_type, mesh.cells[rows[cells]], {}, {"outside": outside})


def _signs(shells: Shells) -> Indices:
    """1 for a shell that adds metal. A cavity takes away all that the shells around it add."""
    surface, count = shells.surface, shells.bits.size
    signs = np.ones(count, np.int64)
    outermost = (surface.points == surface.bounds[:, None]).any(axis=(0, 2))
    inner = ~np.isin(shells.shell_of, shells.shell_of[outermost[surface.triangles].any(axis=1)])
    if not inner.any():
        return signs

    # Corners alone would miss a strut with both its ends buried, or a part that lies flush.
    candidates, shell_of = Surface(surface.points, surface.triangles[inner]), shells.shell_of[inner]
    corners, first = np.unique(candidates.triangles, return_index=True)
    triangles, _, sides = _samples(candidates)
    owners = shell_of[np.concatenate([first // 3, triangles, triangles])]
    probes, around = rays.windings(shells, np.vstack([surface.points[corners], *sides])).nonzero()
    pairs, hits = np.unique(owners[probes] * count + around, return_counts=True)
    held, holder = np.divmod(pairs, count)
    sealed = (hits == np.bincount(owners)[held]) & (held != holder)
    held, holder = held[sealed], holder[sealed]

    depths = np.bincount(held, minlength=count)
    for depth in np.unique(depths):
        metal = np.bincount(held, signs[holder], minlength=count)
        cavities = (depths == depth) & (metal > 0)
        signs[cavities] = -metal[cavities]
    return signs


def _samples(surface: Surface) -> tuple[Indices, Array, tuple[Array, Array]]:
    """Spots all over the surface: their triangles and areas, and the points just to either side."""
    areas = np.linalg.norm(surface.vector_areas, axis=1)
    counts = np.ceil(_SAMPLES * areas / areas.sum()).astype(np.int64)
    triangles = np.repeat(np.arange(areas.size), counts)
    steps = (1 / 3 + np.arange(triangles.size)[:, None] * _EVEN_STEPS) % 1
    steps = np.where(steps.sum(axis=1, keepdims=True) > 1, 1 - steps, steps)
    steps[counts[triangles] == 1] = 1 / 3
    a, b, c = surface.points[surface.triangles[triangles].T]
    spots = a + steps[:, :1] * (b - a) + steps[:, 1:] * (c - a)
    aside = surface.tolerance * surface.vector_areas[triangles] / areas[triangles, None]
    return triangles, areas[triangles] / counts[triangles], (spots + aside, spots - aside)
