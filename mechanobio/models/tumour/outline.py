"""The tumour's centre and edge, as T cells know them: up to a day old."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.models.tumour.agents import Agents
from mechanobio.models.tumour.kernels import subroutine

_OUTER_PART = 0.75  # of the radius, beyond which a cell may be on the edge
_LOOK_OUT, _CLEARANCE = 40.0, 20.0
_PIXEL = 5.0


class Outline(NamedTuple):
    x: float
    y: float
    edge: Array
    """A row for each edge cell: its distance from the centre, and its direction's x and y."""
    nearest: float
    farthest: float
    local_radii: Array
    """A map of the nearest edge cell's distance from the centre. It is filled in as it is used."""


def outline_of(tumour: Agents) -> Outline:
    places = np.column_stack([tumour["x"], tumour["y"]])
    centre = places.mean(axis=0)
    places = places - centre
    radii, angles = np.hypot(*places.T), np.arctan2(places[:, 1], places[:, 0])
    outer = radii >= _OUTER_PART * radii.max()
    radii, outward = radii[outer], np.column_stack([np.cos(angles), np.sin(angles)])[outer]
    gaps, _ = KDTree(places[outer]).query(
        places[outer] + _LOOK_OUT * outward, distance_upper_bound=_CLEARANCE
    )
    edge = np.column_stack([radii, outward])[gaps >= _CLEARANCE]
    pixels = int(2 * radii.max() / _PIXEL) + 2
    return Outline(
        centre[0], centre[1], edge, edge[:, 0].min(), radii.max(), np.zeros((pixels, pixels))
    )


@compiled
def is_short_of_its_depth(
    outline: Outline, x: float, y: float, radius: float, depth: float
) -> bool:
    """Whether a T cell, at x and y from the centre, still has to go further in."""
    if radius > (1 - depth) * outline.farthest:
        return True
    if radius <= (1 - depth) * outline.nearest:
        return False
    row, column = int((x + outline.farthest) / _PIXEL), int((y + outline.farthest) / _PIXEL)
    if not outline.local_radii[row, column]:
        x, y = (row + 0.5) * _PIXEL - outline.farthest, (column + 0.5) * _PIXEL - outline.farthest
        outline.local_radii[row, column] = _nearest_edge(outline.edge, x, y)
    return radius > (1 - depth) * outline.local_radii[row, column]


@subroutine
def _nearest_edge(edge: Array, x: float, y: float) -> float:
    least, found = np.inf, 0.0
    for index in range(len(edge)):
        radius = edge[index, 0]
        gap = (radius * edge[index, 1] - x) ** 2 + (radius * edge[index, 2] - y) ** 2
        if gap < least:
            least, found = gap, radius
    return found
