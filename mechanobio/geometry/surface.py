"""Triangle surfaces, open or closed, from STL, PLY, OBJ and VTK files."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.reading import decoding, errors_named_after, report_reading
from mechanobio.core.rows import distinct_rows
from mechanobio.core.text import extents
from mechanobio.geometry.connectivity import connected_components
from mechanobio.geometry.polygons import edge_keys, fans

MOST_TRIANGLES = 5_000_000
MOST_BYTES = 10**9

_STL_HEADER = 84
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("colour", "<u2")])


@dataclass(frozen=True)
class Surface:
    points: Array
    triangles: Indices
    """They may repeat, and face either way."""

    @cached_property
    def bounds(self) -> Array:
        return np.array([self.points.min(axis=0), self.points.max(axis=0)])

    @property
    def rounding(self) -> float:
        """How far a file's seven digits can have moved a point."""
        return min(1e-6 * np.abs(self.bounds).max(), 1e-3 * self._size)

    @property
    def tolerance(self) -> float:
        """The distance within which two points are meant as one."""
        return max(1e-5 * self._size, self.rounding)

    @cached_property
    def vector_areas(self) -> Array:
        a, b, c = self.points[self.triangles.T]
        return np.cross(b - a, c - a) / 2

    @cached_property
    def edges(self) -> tuple[Indices, Indices]:
        """The two ends of each edge, lower first, and the edge that leaves each corner."""
        keys, edge_of = np.unique(edge_keys(self.triangles, len(self.points)), return_inverse=True)
        return np.column_stack(np.divmod(keys, len(self.points))), edge_of

    @property
    def _size(self) -> float:
        return float(np.ptp(self.bounds, axis=0).max())


def read_surface(path: Path, millimetres_per_unit: float) -> Surface:
    """In mm, with coincident points joined, and without triangles that collapse or stray."""
    with errors_named_after(path):
        corners = _read_corners(path)
        _check_count(len(corners))
        if (broken := ~np.isfinite(corners).all(axis=(1, 2))).any():
            raise ValueError(f"triangle {broken.argmax() + 1} has a coordinate that is not finite")
        points = corners.reshape(-1, 3)
        first, point_of = distinct_rows(points)
        points = points[first].astype(np.float64) * millimetres_per_unit
        surface = _without_slivers(_welded(_compact(points, point_of.reshape(-1, 3))))
    taken = f"{len(surface.triangles):,} triangles across {extents(surface.points)}"
    dropped = len(corners) - len(surface.triangles)
    report_reading(path, [taken], [f"{dropped:,} triangles with no area"] if dropped else [])
    return surface


def _read_corners(path: Path) -> NDArray[np.floating]:
    size = path.stat().st_size
    if path.suffix.lower() not in (".stl", ".ply", ".obj", ".vtp", ".vtk"):
        raise ValueError("a surface has to be an .stl, .ply, .obj, .vtp or .vtk file")
    if size == 0:
        raise ValueError("the file is empty")
    if size > MOST_BYTES:
        raise ValueError(f"the file is larger than the limit of {MOST_BYTES / 1e9:g} GB")
    if path.suffix.lower() == ".stl":
        return _stl_corners(path.read_bytes())
    from mechanobio.geometry.formats.libraries import read_with_library

    found = read_with_library(path, None)
    if (found.dimensions == 3).any():
        raise ValueError("it is a volume mesh, and not a surface")
    faces = [fans(block.nodes[:, : block.kind.corners]) for block in found.blocks]
    return found.points[np.vstack(faces)]


def _stl_corners(data: bytes) -> NDArray[np.floating]:
    """VTK and trimesh both take some files that are cut short for whole ones."""
    # Binary files may start with "solid" too, but their count of triangles has a zero byte.
    if b"\0" not in data[:_STL_HEADER]:
        return _ascii_stl_corners(data.lower())
    stated = int.from_bytes(data[_STL_HEADER - 4 : _STL_HEADER], "little")
    present = max(len(data) - _STL_HEADER, 0) // _STL_TRIANGLE.itemsize
    if present < stated:
        raise ValueError(f"it is cut short or not STL: it has {present:,} of {stated:,} triangles")
    _check_count(present)  # some writers leave the stated count at zero
    return np.frombuffer(data, _STL_TRIANGLE, present, _STL_HEADER)["corners"]


def _ascii_stl_corners(text: bytes) -> Array:
    if b"solid" not in text:
        raise ValueError("it is not an STL file")
    if text.rfind(b"endsolid") < text.rfind(b"facet normal") or b"endsolid" not in text:
        raise ValueError("it is cut short: 'endsolid' is missing")
    loops = re.findall(rb"outer\s+loop([^l]*)endloop", text)
    with decoding("a vertex"):
        numbers = np.fromstring(b" ".join(loops).replace(b"vertex", b""), sep=" ")
    if numbers.size != 9 * text.count(b"endloop"):
        raise ValueError("a facet does not have three vertices of three numbers")
    return numbers.reshape(-1, 3, 3)


def _check_count(triangles: int) -> None:
    if triangles == 0:
        raise ValueError("it has no triangles with any area")
    if triangles > MOST_TRIANGLES:
        raise ValueError(f"its {triangles:,} triangles are above the limit of {MOST_TRIANGLES:,}")


def _compact(points: Array, triangles: Indices) -> Surface:
    """Without triangles that use a point twice, and points that no triangle uses."""
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    _check_count(len(triangles))
    used = np.bincount(triangles.ravel(), minlength=len(points)) > 0
    return Surface(points[used], (np.cumsum(used) - 1)[triangles])


def _welded(surface: Surface) -> Surface:
    """Join the points that rounding has parted. Only rims move, so that fine detail survives."""
    ends, edge_of = surface.edges
    rim = np.unique(ends[np.bincount(edge_of.ravel()) == 1])
    if rim.size == 0:
        return surface

    from scipy.spatial import KDTree

    near = KDTree(surface.points[rim]).query_pairs(surface.tolerance, output_type="ndarray")
    labels = connected_components(len(surface.points), *rim[near.T])
    first = np.unique(labels, return_index=True)[1]
    return _compact(surface.points[first], labels[surface.triangles])


def _without_slivers(surface: Surface) -> Surface:
    """A triangle with no width stays only where it closes a seam."""
    edge_of = surface.edges[1]
    loose = np.flatnonzero((np.bincount(edge_of.ravel())[edge_of] == 1).any(axis=1))
    lengths = np.linalg.norm(np.ptp(surface.points[surface.triangles[loose]], axis=1), axis=1)
    needles = np.linalg.norm(surface.vector_areas[loose], axis=1) < surface.rounding * lengths / 2
    if not needles.any():
        return surface
    return _compact(surface.points, np.delete(surface.triangles, loose[needles], axis=0))
