"""Polygons, as rows of their corners."""

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices


def encloses(polygon: Array, points: Array) -> NDArray[np.bool_]:
    from matplotlib.path import Path  # slow to import

    return Path(polygon).contains_points(points)


def spread_over(polygon: Array, across: int) -> Array:
    """Its corners, and the points within it of a grid with so many along each axis."""
    lines = np.linspace(polygon.min(axis=0), polygon.max(axis=0), across).T
    grid = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 2)
    return np.vstack([grid[encloses(polygon, grid)], polygon])


def vector_areas(corners: Array) -> Array:
    """Of triangles or quadrilaterals in space, towards where their corners run anticlockwise."""
    return np.cross(corners[:, 2] - corners[:, 0], corners[:, -1] - corners[:, 1]) / 2


def unshared_edges(faces: NDArray[np.int64]) -> NDArray[np.int64]:
    """Of faces that list their corners in order around them."""
    count = int(faces.max(initial=0)) + 1
    keys, uses = np.unique(edge_keys(faces, count), return_counts=True)
    return np.column_stack(np.divmod(keys[uses == 1], count))


def edge_keys(faces: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """For the edge that leaves each corner: its lower end times `count`, plus its higher."""
    ends = np.roll(faces, -1, axis=1)
    return np.minimum(faces, ends) * count + np.maximum(faces, ends)


def fans(polygons: Indices) -> Indices:
    """The triangles that fan out from each one's first corner."""
    triangles = [polygons[:, [0, at, at + 1]] for at in range(1, polygons.shape[1] - 1)]
    return np.vstack([np.empty((0, 3), np.int64), *triangles])
