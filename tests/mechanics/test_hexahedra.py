from itertools import permutations

import numpy as np
import pytest

from mechanobio.geometry.face_table import FaceTable
from mechanobio.geometry.jacobians import quality
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.geometry.reference_cells import NODES
from mechanobio.geometry.refinement import as_hexahedra, splits


def bent(points):
    """Quadratic, so that quadratic cells hold it exactly. It keeps x and y."""
    return points + np.outer(0.1 * points[:, 0] ** 2 + 0.2 * points[:, :2].prod(axis=1), [0, 0, 1])


def two_cubes(kind):
    frames = [np.eye(3)]
    if kind.startswith("tetra"):
        paths = [np.eye(3)[list(order)].cumsum(axis=0) for order in permutations(range(3))]
        frames = [path if np.linalg.det(path) > 0 else path[::-1] for path in paths]
    places = np.array([NODES[kind] @ frame + [x, 0, 0] for x in (0, 1) for frame in frames])
    points, cells = np.unique(places.reshape(-1, 3), axis=0, return_inverse=True)
    mesh = NamedMesh(points, kind, cells.reshape(len(places), -1), {}, {})
    on_top = (points[mesh.cells[:, FACES[mesh.shape]], 2] == 1).all(axis=2)
    return NamedMesh(
        bent(points) if mesh.degree == 2 else points,
        kind,
        mesh.cells,
        {"right": np.arange(len(frames), 2 * len(frames))},
        {"top": np.argwhere(on_top)},
        {"end": np.flatnonzero(points[:, 0] == 2), "origin": np.array([0])},
    )


@pytest.mark.parametrize("kind", list(NODES))
@pytest.mark.parametrize("refinements", [0, 1, 2])
def test_shape_and_names_survive(kind, refinements):
    coarse = two_cubes(kind)
    mesh = as_hexahedra(coarse, refinements)
    points = 2 * mesh.points - bent(mesh.points) if coarse.degree == 2 else mesh.points
    assert mesh.cells.shape == (len(coarse.cells) * splits(coarse, refinements), 8)
    assert quality(mesh).min() > 0.05
    assert len(np.unique(points.round(9), axis=0)) == len(points) == len(np.unique(mesh.cells))

    table = FaceTable(mesh.cells, FACES["hexahedron"])
    outer = table.as_surface(table.outer_sides())
    corners = points[mesh.corners_of(outer)]
    on_walls = np.isclose(corners, 0).all(axis=1) | np.isclose(corners, [2, 1, 1]).all(axis=1)
    assert on_walls.any(axis=1).all()
    top = outer[np.isclose(corners[..., 2], 1).all(axis=1)]
    assert sorted(mesh.surfaces["top"].tolist()) == top.tolist()
    right = np.flatnonzero(points[mesh.cells, 0].mean(axis=1) > 1)
    assert mesh.regions["right"].tolist() == right.tolist()
    assert mesh.node_sets["end"].tolist() == np.flatnonzero(np.isclose(points[:, 0], 2)).tolist()
    assert points[mesh.node_sets["origin"]] == pytest.approx(np.zeros((1, 3)))
