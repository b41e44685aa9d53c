"""Where pieces of a mesh that share no face touch or overlap."""

from functools import lru_cache

import numpy as np

from mechanobio.core.arrays import Array
from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.geometry.polygons import vector_areas

_JUST_OUTSIDE = 1e-3  # of a face's width


@lru_cache(maxsize=2)  # a study validates its case for every run
def meeting_of_pieces(mesh: NamedMesh) -> Array | None:
    """A place that is just outside one piece and within another, of linear hexahedra."""
    table = FaceTable(mesh.cells, FACES[mesh.shape])
    if not (pieces := table.pieces()).any():
        return None
    import pyvista

    outer = table.outer_faces()
    corners = mesh.points[mesh.corners_of(outer)]
    areas = vector_areas(corners)
    probes = (
        corners.mean(axis=1) + _JUST_OUTSIDE * areas / np.linalg.norm(areas, axis=1)[:, None] ** 0.5
    )
    for piece in np.unique(pieces):
        cells = mesh.cells[pieces == piece]
        low, high = mesh.points[cells].min(axis=(0, 1)), mesh.points[cells].max(axis=(0, 1))
        near = probes[
            (pieces[outer[:, 0]] != piece) & ((low < probes) & (probes < high)).all(axis=1)
        ]
        if near.size:
            grid = pyvista.UnstructuredGrid({pyvista.CellType.HEXAHEDRON: cells}, mesh.points)
            if (inside := near[np.atleast_1d(grid.find_containing_cell(near)) >= 0]).size:
                return inside[0]
    return None
