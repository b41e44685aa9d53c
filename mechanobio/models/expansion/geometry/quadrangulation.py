"""Quadrilaterals over a polygon in the plane, by gmsh."""

from itertools import pairwise, product

import gmsh
import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.errors import ComputationError
from mechanobio.geometry.meshing import gmsh_model

_CORNER = np.radians(50)  # a turn of the outline that the mesh has to keep
_QUADRILATERAL = 3  # gmsh's number for that element
# gmsh now and then leaves a nearly flat corner, which another method or spacing avoids.
_ALGORITHMS = (8, 6, 5)  # frontal for right angles, frontal, and Delaunay
_NEARBY_SPACINGS = (1, 0.96, 1.04, 0.9, 0.8)
_LEAST_QUALITY = 0.3
_OPTIONS = {
    "Mesh.RecombineAll": 1,
    # Simple and all quadrilaterals, given even curves. Blossom leaves flat corners on a round rim.
    "Mesh.RecombinationAlgorithm": 2,
    "Mesh.Smoothing": 10,
}


def quadrangulate(
    rim: Array, inner: list[Array], spacing: float
) -> tuple[Array, Indices, NDArray[np.bool_]]:
    """The points, anticlockwise quadrilaterals, and which of those lie within an inner outline.

    Outlines are anticlockwise. Edges follow them all, and a rectangle alone gets a regular grid.
    """
    for factor, algorithm in product(_NEARBY_SPACINGS, _ALGORITHMS):
        attempt = {"Mesh.Algorithm": algorithm, "Mesh.MeshSizeMax": factor * spacing}
        with gmsh_model(_OPTIONS | attempt):
            parts = _generate(rim, inner, factor * spacing)
            kinds, (cells, *_), _ = gmsh.model.mesh.getElements(2)
            if (
                list(kinds) != [_QUADRILATERAL]
                or gmsh.model.mesh.getElementQualities(cells, "minSICN").min() < _LEAST_QUALITY
            ):
                continue
            tags, places, _ = gmsh.model.mesh.getNodes()
            by_part = [gmsh.model.mesh.getElementsByType(_QUADRILATERAL, part)[1] for part in parts]
        used, quads = np.unique(np.concatenate(by_part), return_inverse=True)
        points = places.reshape(-1, 3)[np.argsort(tags)][np.searchsorted(np.sort(tags), used), :2]
        return points, quads.reshape(-1, 4), np.arange(len(quads) // 4) >= len(by_part[0]) // 4
    raise ComputationError("gmsh found no good mesh of the patch; try a smaller spacing")


def _generate(rim: Array, inner: list[Array], spacing: float) -> list[int]:
    geo = gmsh.model.geo
    loops = [geo.addCurveLoop(_curves(outline, spacing)) for outline in (rim, *inner)]
    parts = [geo.addPlaneSurface(loops), *(geo.addPlaneSurface([loop]) for loop in loops[1:])]
    if not inner and _is_rectangle(rim):
        geo.mesh.setTransfiniteSurface(parts[0])
    geo.synchronize()
    gmsh.model.mesh.generate(2)
    return parts


def _corners(outline: Array) -> Indices:
    sides = (outline - np.roll(outline, 1, axis=0)) @ [1, 1j]
    return np.flatnonzero(np.abs(np.angle(np.roll(sides, -1) / sides)) > _CORNER)


def _is_rectangle(outline: Array) -> bool:
    low, high = outline.min(axis=0), outline.max(axis=0)
    return (
        len(_corners(outline)) == 4
        and np.minimum(outline - low, high - outline).min(axis=1).max() < 1e-3 * (high - low).max()
    )


def _curves(outline: Array, spacing: float) -> list[int]:
    """One for each side between two corners, or two halves if there are too few of those."""
    geo, count, corners = gmsh.model.geo, len(outline), _corners(outline).tolist()
    if len(corners) < 2:
        corners = [*(corners or [0]), (sum(corners) + count // 2) % count]
    points, curves = [geo.addPoint(*place, 0) for place in outline], []
    for start, stop in pairwise([*sorted(corners), min(corners) + count]):
        along = np.arange(start, stop + 1) % count
        curves.append(geo.addPolyline([points[index] for index in along]))
        length = np.linalg.norm(np.diff(outline[along], axis=0), axis=1).sum()
        geo.mesh.setTransfiniteCurve(curves[-1], 2 * max(round(length / spacing / 2 + 0.01), 1) + 1)
    return curves
