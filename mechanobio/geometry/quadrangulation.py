"""Quadrilaterals over a polygon in the plane, by gmsh."""

from itertools import pairwise

import gmsh
import numpy as np
from numpy.typing import NDArray

from mechanobio.geometry.meshing import gmsh_model

type Array = NDArray[np.float64]
type Indices = NDArray[np.int64]

_CORNER = np.radians(50)  # a turn of the outline that the mesh has to keep
_QUADRILATERAL = 3  # gmsh's number for that element
_OPTIONS = {
    "Mesh.Algorithm": 8,  # frontal, for right angles
    "Mesh.RecombineAll": 1,
    "Mesh.RecombinationAlgorithm": 1,
    "Mesh.SubdivisionAlgorithm": 1,  # which leaves no triangle
    "Mesh.Smoothing": 10,
}


def quadrangulate(
    rim: Array, inner: Array | None, spacing: float
) -> tuple[Array, Indices, Indices]:
    """The points, the quadrilaterals with x fastest, and which of those lie within `inner`.

    Outlines are anticlockwise. Edges follow both, and a rectangle alone gets a regular grid.
    """
    with gmsh_model(_OPTIONS | {"Mesh.MeshSizeMax": 2 * spacing}):
        geo = gmsh.model.geo
        outer, *others = (_curves(each, 2 * spacing) for each in (rim, inner) if each is not None)
        loops = [geo.addCurveLoop(curves) for curves in (outer, *others)]
        parts = [geo.addPlaneSurface(loops), *(geo.addPlaneSurface([loop]) for loop in loops[1:])]
        if inner is None and _is_rectangle(rim):
            geo.mesh.setTransfiniteSurface(parts[0])
        geo.synchronize()
        gmsh.model.mesh.generate(2)
        tags, places, _ = gmsh.model.mesh.getNodes()
        by_part = [gmsh.model.mesh.getElementsByType(_QUADRILATERAL, part)[1] for part in parts]
    used, quads = np.unique(np.concatenate(by_part), return_inverse=True)
    points = places.reshape(-1, 3)[np.argsort(tags)][np.searchsorted(np.sort(tags), used), :2]
    quads = quads.reshape(-1, 4)[:, [0, 1, 3, 2]]
    return points, quads, np.arange(len(by_part[0]) // 4, len(quads))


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
        geo.mesh.setTransfiniteCurve(curves[-1], max(round(length / spacing + 0.01), 2) + 1)
    return curves
