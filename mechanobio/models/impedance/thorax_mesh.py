"""The thorax's mesh: a section by gmsh, drawn out into layers of curved tetrahedra.

Long cells let even a coarse mesh hold a lumen of 1 mm. Only the mediastinum's mesh changes with
the lumens' radii, so the error of the rest cancels between two of them.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from math import ceil, hypot, pi

import gmsh
import numpy as np
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.errors import ComputationError
from mechanobio.geometry.meshing import gmsh_model
from mechanobio.geometry.named_mesh import FACES, NamedMesh
from mechanobio.models.impedance.extrusion import extrude
from mechanobio.models.impedance.thorax import Ellipse, Organ, Pad, Thorax

_QUARTERS = np.arange(4) * pi / 2
_LAYER_OVER_SIZE = 1.3
_GROWTH = 0.8  # of the cells' size, with their distance from a lumen
_TRIANGLE_6 = 9  # gmsh's number for that element
_CLOSE = 1e-6
# Current crowds at a pad's edge, so cells there are this share of the size, and grow from it.
_AT_AN_EDGE = 0.07
_AROUND_AN_EDGE = _AT_AN_EDGE * np.array([-4, -1, 1, 4])
_FEWEST_IN_A_QUARTER, _MOST_ATTEMPTS = 4, 30
_LEAST_QUALITY = 0.25  # a triangle's least Jacobian, over that of its straight-sided twin


@lru_cache(maxsize=3)
def mesh_thorax(thorax: Thorax, size: float, driving: frozenset[str]) -> NamedMesh:
    """`size` is that of the section's triangles. `driving` names the pads that carry current."""
    points, by_part, heights = _plan(thorax, size, driving)
    solid = extrude(points, np.concatenate(by_part), heights)
    part = np.repeat(np.arange(len(by_part)), list(map(len, by_part)))[solid.triangle]
    corners = solid.points[solid.cells[:, :4]]
    height = corners[..., 2].mean(axis=1)

    names = np.where(part < len(thorax.organs), "muscle", "mediastinum")
    for index, (region, _, (low, high)) in enumerate([*thorax.organs, *_open(thorax)], 1):
        names[(part == index) & (low < height) & (height < high)] = region
    regions = {str(name): np.flatnonzero(names == name) for name in np.unique(names)}
    return NamedMesh(solid.points, "tetra10", solid.cells, regions, _electrodes(thorax, corners))


def survey_thorax(
    thorax: Thorax, size: float, driving: frozenset[str]
) -> tuple[int, int, NamedMesh]:
    """Without making the mesh: how many points and cells it has, and its most extreme layers."""
    points, by_part, heights = _plan(thorax, size, driving)
    triangles, layers = np.concatenate(by_part), np.diff(heights)
    extremes = extrude(points, triangles, np.cumsum([0, layers.min(), layers.max()]))
    return (
        len(points) * (2 * len(layers) + 1),
        len(extremes.cells) // 2 * len(layers),
        NamedMesh(extremes.points, "tetra10", extremes.cells, {}, {}),
    )


@lru_cache(maxsize=3)
def _plan(
    thorax: Thorax, size: float, driving: frozenset[str]
) -> tuple[Array, list[Indices], Array]:
    """The section, and the heights between its layers."""
    sharp = [pad for name, pad in thorax.pads.items() if name in driving]
    return *_section(thorax, _open(thorax), sharp, size), _heights(thorax, sharp, size)


def _open(thorax: Thorax) -> list[Organ]:
    return [lumen for lumen in thorax.lumens if lumen.section.half_width]


def _heights(thorax: Thorax, sharp: list[Pad], size: float) -> Array:
    parts: list[Organ | Pad] = [*thorax.organs, *thorax.lumens, *thorax.pads.values()]
    ends = np.unique(np.round([part.span for part in parts], 6))
    for extra in np.add.outer([pad.span for pad in sharp], _AROUND_AN_EDGE * size).ravel():
        if 0 < extra < ends[-1] and np.abs(ends - extra).min() > _AT_AN_EDGE * size / 2:
            ends = np.union1d(ends, [extra])
    layers = [
        np.linspace(low, high, ceil((high - low) / (_LAYER_OVER_SIZE * size)), endpoint=False)
        for low, high in pairwise(ends)
    ]
    return np.concatenate([*layers, ends[-1:]])


def _electrodes(thorax: Thorax, corners: Array) -> dict[str, Indices]:
    def faces_of(on_it: NDArray[np.bool_]) -> Indices:
        return np.argwhere(on_it[:, FACES["tetrahedron"]].all(axis=2))

    x, y = np.moveaxis(corners[..., :2] / thorax.outline[2:], -1, 0)
    z, on_skin, angle = corners[..., 2], np.hypot(x, y) > 1 - _CLOSE, np.arctan2(y, x)
    surfaces = {"top": faces_of(z > thorax.size[2] - _CLOSE), "bottom": faces_of(z < _CLOSE)}
    for name, pad in thorax.pads.items():
        (middle, half), (low, high) = thorax.arc_of(pad), pad.span
        within = np.abs((angle - middle + pi) % (2 * pi) - pi) < half + 10 * _CLOSE
        faces = faces_of(on_skin & within & (low - _CLOSE < z) & (z < high + _CLOSE))
        upright = np.ptp(z[faces[:, :1], FACES["tetrahedron"][faces[:, 1]]], axis=1) > 0
        surfaces[name] = faces[upright]
    return surfaces


def _section(
    thorax: Thorax, lumens: list[Organ], sharp: list[Pad], size: float
) -> tuple[Array, list[Indices]]:
    """The points, and the triangles of the muscle, of each organ and of each lumen."""
    in_a_quarter = max(_FEWEST_IN_A_QUARTER, round(thorax.size[0] / (4 * size)))
    around = {"organs": in_a_quarter - 1, "lumens": in_a_quarter}
    for _ in range(_MOST_ATTEMPTS):
        with gmsh_model({"Mesh.MeshSizeExtendFromBoundary": 0, "Mesh.ElementOrder": 2}):
            parts = _triangulate(thorax, lumens, sharp, size, around["organs"], around["lumens"])
            elements = [gmsh.model.mesh.getElementsByType(_TRIANGLE_6, part) for part in parts]
            worst = [
                gmsh.model.mesh.getElementQualities(tags, "minSJ").min() for tags, _ in elements
            ]
            tags, places, _ = gmsh.model.mesh.getNodes()
        if min(worst) >= _LEAST_QUALITY:
            return _renumbered(tags, places, [nodes for _, nodes in elements])
        # A curved edge bulges too far into a thin triangle, so that curve gets more edges.
        around["organs" if np.argmin(worst) < len(thorax.organs) else "lumens"] += 1
    raise ComputationError("gmsh could not mesh this thorax; try another size of cell")


def _triangulate(
    thorax: Thorax,
    lumens: list[Organ],
    sharp: list[Pad],
    size: float,
    around_organs: int,
    around_lumens: int,
) -> list[int]:
    """Returns the surfaces. Each curve has at least so many edges in a quarter."""
    geo = gmsh.model.geo
    edges, crowded = _edges_of(thorax, thorax.pads.values()), _edges_of(thorax, sharp)
    speeds = np.hypot(*(np.column_stack([np.sin(crowded), np.cos(crowded)]) * thorax.outline[2:]).T)
    beside = crowded[:, None] + size * _AROUND_AN_EDGE / speeds[:, None]
    outline = _loop(thorax.outline, np.r_[_QUARTERS, edges, beside.ravel()], size, around_organs)
    crowded_places = thorax.outline.at(crowded)
    organs = [_loop(each.section, _QUARTERS, size, around_organs) for each in thorax.organs]
    tubes = [_loop(each.section, _QUARTERS, np.inf, around_lumens) for each in lumens]
    holes = {outline: organs, organs[-1]: tubes}
    parts = [
        geo.addPlaneSurface([loop, *holes.get(loop, [])]) for loop in [outline, *organs, *tubes]
    ]
    geo.synchronize()

    def size_at(dimension: int, tag: int, x: float, y: float, *_: float) -> float:
        if dimension < 2 or tag not in parts[len(organs) :]:
            gap = np.hypot(*(crowded_places - (x, y)).T).min(initial=np.inf)
            return min(size, _AT_AN_EDGE * size + _GROWTH * gap)
        return min(
            size,
            *(
                pi / 2 * radius / around_lumens + _GROWTH * abs(hypot(x - cx, y - cy) - radius)
                for _, (cx, cy, radius, _), _ in lumens
            ),
        )

    gmsh.model.mesh.setSizeCallback(size_at)
    gmsh.model.mesh.generate(2)
    return parts


def _edges_of(thorax: Thorax, pads: Iterable[Pad]) -> Array:
    """The angles of their upright edges."""
    arcs = [thorax.arc_of(pad) for pad in pads if pad.angle is not None]
    return np.array([middle + side * half for middle, half in arcs for side in (-1, 1)])


def _renumbered(
    tags: Indices, places: Array, by_part: list[Indices]
) -> tuple[Array, list[Indices]]:
    """In order of first use, so that what is outside the mediastinum keeps its numbers."""
    used, first = np.unique(np.concatenate(by_part), return_index=True)
    used = used[np.argsort(first)]
    number, points = np.empty(tags.max() + 1, np.int64), np.empty((tags.max() + 1, 2))
    number[used], points[tags] = np.arange(len(used)), places.reshape(-1, 3)[:, :2]
    return points[used], [number[each].reshape(-1, 6) for each in by_part]


def _loop(ellipse: Ellipse, angles: Array, size: float, least_in_a_quarter: int) -> int:
    geo = gmsh.model.geo
    angles = np.unique((angles % (2 * pi)).round(6) % round(2 * pi, 6))
    centre = geo.addPoint(ellipse.x, ellipse.y, 0)
    on_major_axis = ellipse.at(_QUARTERS[:2])[int(ellipse.half_depth > ellipse.half_width)]
    major, places = geo.addPoint(*on_major_axis, 0), ellipse.at(angles)
    points, arcs = [geo.addPoint(*place, 0) for place in places], []
    for index, turn in enumerate(np.diff(angles, append=2 * pi)):
        following = (index + 1) % len(points)
        arcs.append(geo.addEllipseArc(points[index], centre, major, points[following]))
        chord = np.linalg.norm(places[following] - places[index])
        edges = max(chord / size, least_in_a_quarter * turn / (pi / 2))
        geo.mesh.setTransfiniteCurve(arcs[-1], ceil(edges - 0.01) + 1 + (edges <= 0.01))
    return geo.addCurveLoop(arcs)
