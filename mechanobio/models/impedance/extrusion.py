"""Quadratic tetrahedra from a section of quadratic triangles, drawn out along z."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Indices

_EDGES = np.array([[0, 0], [1, 1], [2, 2], [3, 3], [0, 1], [1, 2], [0, 2], [0, 3], [1, 3], [2, 3]])
_BETWEEN = np.array([[0, 3, 5], [3, 1, 4], [5, 4, 2]])  # a triangle's node between two corners
# A prism's three tetrahedra, as the rank of each corner in its triangle and whether it is above.
# Going by rank gives two prisms the same diagonal on the side that they share.
_RANKS = np.array([[0, 1, 2, 2], [0, 1, 1, 2], [0, 0, 1, 2]])
_ABOVE = np.array([[0, 0, 0, 1], [0, 0, 1, 1], [0, 1, 1, 1]])


@dataclass(frozen=True)
class Extrusion:
    points: NDArray[np.float64]
    cells: Indices
    """In VTK's order."""
    triangle: Indices
    """The one that each cell stands over."""


def extrude(
    points: NDArray[np.float64], triangles: Indices, heights: NDArray[np.float64]
) -> Extrusion:
    """`triangles` have three corners and then their edges' middles. `heights` bound the layers."""
    halves = np.interp(np.arange(2 * len(heights) - 1) / 2, np.arange(len(heights)), heights)
    in_space = np.column_stack([np.tile(points, (len(halves), 1)), halves.repeat(len(points))])

    corners = np.argsort(triangles[:, :3], axis=1)[:, _RANKS]
    above = np.broadcast_to(_ABOVE, corners.shape).copy()
    rows = np.arange(len(triangles))[:, None, None]
    places = np.concatenate([points[triangles[rows, corners]], above[..., None]], axis=-1)
    inverted = np.linalg.det(places[..., 1:, :] - places[..., :1, :]) < 0
    for each in (corners, above):
        each[inverted] = each[inverted][:, [1, 0, 2, 3]]

    one, other = _EDGES.T
    in_plan = triangles[rows, _BETWEEN[corners[..., one], corners[..., other]]]
    layer = (in_plan + len(points) * (above[..., one] + above[..., other])).reshape(-1, 10)
    starts = 2 * len(points) * np.arange(len(heights) - 1)
    cells = (starts[:, None, None] + layer).reshape(-1, 10)
    return Extrusion(in_space, cells, np.tile(rows.ravel().repeat(3), len(starts)))
