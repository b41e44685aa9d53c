"""Polygons in a plane, as rows of their corners."""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]


def encloses(polygon: Array, points: Array) -> NDArray[np.bool_]:
    from matplotlib.path import Path  # slow to import

    return Path(polygon).contains_points(points)


def spread_over(polygon: Array, across: int) -> Array:
    """Its corners, and the points within it of a grid with so many along each axis."""
    lines = np.linspace(polygon.min(axis=0), polygon.max(axis=0), across).T
    grid = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 2)
    return np.vstack([grid[encloses(polygon, grid)], polygon])


def unshared_edges(faces: NDArray[np.int64]) -> NDArray[np.int64]:
    """Of faces that list their corners in order around them."""
    edges = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=-1).reshape(-1, 2))
    edges, uses = np.unique(edges, axis=0, return_counts=True)
    return edges[uses == 1]
