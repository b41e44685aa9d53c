"""A volume mesh as a sheet: its underside, its top and its sides."""

from dataclasses import dataclass, replace

import numpy as np

from mechanobio.core.arrays import Array
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.frame import CoordinateFrame
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.geometry.polygons import fans, vector_areas
from mechanobio.geometry.surface import Surface
from mechanobio.models.expansion.geometry.heights import HeightField
from mechanobio.models.expansion.geometry.patch import Patch, patch_over

# Surfaces that are added to the mesh. No file's names have a line break.
UNDERSIDE, SIDES = "\nunderside", "\nsides"
_SPANS = 14
_BROAD = 0.7  # the cosine between a face's normal and the sheet's, above which it is no side


@dataclass(frozen=True, eq=False)
class Sheet:
    mesh: NamedMesh
    underside: Patch
    top: HeightField
    thickness: float
    """The mean."""


def sheet_of(mesh: NamedMesh, underside: str | None) -> Sheet:
    """If none is named, the underside is the hollow face, or of a flat sheet the lower one.

    Raises `ValueError`.
    """
    outer = FaceTable(mesh.cells, FACES[mesh.shape]).outer_faces()
    corners = mesh.points[mesh.corners_of(outer)]
    middles, areas = corners.mean(axis=1), vector_areas(corners)
    span = np.ptp(mesh.points, axis=0).max() / _SPANS
    if underside:
        up = -vector_areas(mesh.points[mesh.corners_of(mesh.surfaces[underside])]).sum(axis=0)
    else:
        up = _convex_side(mesh.points)
    frame = CoordinateFrame.facing(np.zeros(3), up / np.linalg.norm(up))
    upward = (
        HeightField(frame.local(middles), 2 * span).normals(frame.local(middles)[:, :2])
        @ frame.axes
    )
    facing = np.sum(upward * areas, axis=1) / np.linalg.norm(areas, axis=1)

    below = mesh.surfaces[underside] if underside else outer[facing < -_BROAD]
    if not len(below) or not (facing > _BROAD).any():
        raise ValueError("it is not a sheet with a top and an underside")
    patch = patch_over(Surface(mesh.points, fans(mesh.corners_of(below))), frame, span)
    top = frame.local(middles[facing > _BROAD])
    top = np.vstack([top, frame.local(corners[facing > _BROAD].reshape(-1, 3))])
    volume = np.sum(middles * areas) / 3
    broad = np.linalg.norm(areas[np.abs(facing) > _BROAD], axis=1).sum() / 2
    surfaces = mesh.surfaces | {UNDERSIDE: below, SIDES: outer[np.abs(facing) <= _BROAD]}
    return Sheet(
        replace(mesh, surfaces=surfaces), patch, HeightField(top, span), float(volume / broad)
    )


def _convex_side(points: Array) -> Array:
    offsets = points - points.mean(axis=0)
    normal = np.linalg.eigh(offsets.T @ offsets)[1][:, 0]
    heights = offsets @ normal
    bulge = -np.corrcoef(heights, np.sum(offsets**2, axis=1) - heights**2)[0, 1]
    return normal * np.sign(bulge if abs(bulge) > 0.3 else normal[np.abs(normal).argmax()])
