"""A part of a scanned surface, smoothed, in a frame whose z axis points out of the body."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, KDTree

from mechanobio.core.arrays import Array
from mechanobio.core.text import written
from mechanobio.geometry.connectivity import connected_components
from mechanobio.geometry.frame import CoordinateFrame
from mechanobio.geometry.polygons import encloses, spread_over, unshared_edges
from mechanobio.geometry.surface import Surface
from mechanobio.models.expansion.geometry.heights import HeightField

_SAMPLES = 30_000
_AROUND = 1.12  # radii, out to which the scan shapes a patch
_RIM_POINTS = 360
_LARGEST_HOLE = 0.2  # its radius over the patch's
_STEEPEST = 0.3  # the least z of a unit normal
_ROUGHEST = 0.5  # the scan's distance from its smooth surface, in spans


@dataclass(frozen=True, eq=False)
class Patch:
    frame: CoordinateFrame
    heights: HeightField
    rim: Array
    """A polygon in plan, anticlockwise."""

    def below(self, plan: Array, depth: Array | float) -> Array:
        """The points that far inside, along the normals at these places in plan."""
        inward = np.reshape(depth, (-1, 1)) * self.heights.normals(plan)
        return self.frame.world(self.heights.points(plan) - inward)

    def normals(self, plan: Array) -> Array:
        return self.heights.normals(plan) @ self.frame.axes


def round_patch(surface: Surface, centre: Array, radius: float, span: float) -> Patch:
    """What is within `radius` of the surface's point that is nearest to `centre`.

    Holes are bridged, and the way that triangles face does not matter. Raises `ValueError`.
    """
    import trimesh

    candidates = _perhaps_within(surface, centre, _AROUND * radius)
    corners = surface.points[surface.triangles[candidates]]
    nearest = trimesh.triangles.closest_point(corners, np.tile(centre, (len(corners), 1)))
    distances = np.linalg.norm(nearest - centre, axis=1)
    middle = nearest[distances.argmin()]
    if distances.min() > radius / 3:
        raise ValueError(
            f"its centre is {distances.min():.3g} mm from the surface, which spans "
            f"{written(surface.bounds[0])} to {written(surface.bounds[1])}; check the file's unit"
        )
    near = distances < _AROUND * radius + distances.min()
    triangles = _joined_to(surface, candidates[near], distances[near].argmin())
    points, facing = _samples(surface, triangles)
    points = points[np.linalg.norm(points - middle, axis=1) < _AROUND * radius]
    frame = _frame(surface, points, facing, middle)
    heights = HeightField(frame.local(points), span)

    angles = np.linspace(0, 2 * np.pi, _RIM_POINTS, endpoint=False)
    outward, reach = (
        np.column_stack([np.cos(angles), np.sin(angles)]),
        np.full(_RIM_POINTS, radius / 2),
    )
    for _ in range(40):
        reach *= np.sqrt(radius / np.linalg.norm(heights.points(reach[:, None] * outward), axis=1))
    return _checked(Patch(frame, heights, reach[:, None] * outward), points, span)


def whole_patch(surface: Surface, span: float) -> Patch:
    """All of an open surface. Its x axis runs along the least rectangle around it."""
    points, facing = _samples(surface, np.arange(len(surface.triangles)))
    frame = _frame(surface, points, facing, points.mean(axis=0))
    return patch_over(surface, _along_least_rectangle(frame, _rim_of(surface)), span)


def patch_over(surface: Surface, frame: CoordinateFrame, span: float) -> Patch:
    """All of an open surface, in a frame that is given."""
    points, _ = _samples(surface, np.arange(len(surface.triangles)))
    plan = frame.local(_rim_of(surface))[:, :2]
    if (plan[:, 0] * np.roll(plan[:, 1], -1) - plan[:, 1] * np.roll(plan[:, 0], -1)).sum() < 0:
        plan = plan[::-1]
    return _checked(Patch(frame, HeightField(frame.local(points), span), plan), points, span)


def _perhaps_within(surface: Surface, centre: Array, reach: float) -> NDArray[np.intp]:
    """All triangles that are no more than `reach` farther than the nearest, and a few others."""
    distances = np.linalg.norm(surface.points - centre, axis=1)
    sizes = np.linalg.norm(np.ptp(surface.points[surface.triangles.T], axis=0), axis=1)
    return np.flatnonzero(distances[surface.triangles[:, 0]] - sizes <= distances.min() + reach)


def _rim_of(surface: Surface) -> Array:
    loops = _loops(unshared_edges(surface.triangles))
    if not loops:
        raise ValueError("missing; the surface is closed, so give a centre and a radius on it")
    return max((surface.points[loop] for loop in loops), key=lambda rim: np.ptp(rim, axis=0).max())


def _joined_to(surface: Surface, triangles: NDArray[np.intp], first: np.intp) -> NDArray[np.intp]:
    corners = surface.triangles[triangles]
    piece = connected_components(
        len(surface.points), corners[:, :2].ravel(), corners[:, 1:].ravel()
    )[corners[:, 0]]
    return triangles[piece == piece[first]]


def _samples(surface: Surface, triangles: NDArray[np.intp]) -> tuple[Array, Array]:
    """Points spread evenly over the triangles, and the way that most of their area faces."""
    vector_areas = surface.vector_areas[triangles]
    reached = np.cumsum(np.linalg.norm(vector_areas, axis=1))
    chosen = np.searchsorted(reached, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * reached[-1])
    weights = np.random.default_rng(0).dirichlet(np.ones(3), _SAMPLES)
    corners = surface.points[surface.triangles[triangles[chosen]]]
    return np.einsum("pc,pck->pk", weights, corners), vector_areas.sum(axis=0)


def _frame(surface: Surface, points: Array, facing: Array, origin: Array) -> CoordinateFrame:
    """Outward is away from the middle of the scan's rim or bulk, or else as the triangles face."""
    normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
    from_middle = points[np.linalg.norm(points - origin, axis=1).argmin()] - surface.bounds.mean(
        axis=0
    )
    curved = abs(from_middle @ normal) > 0.02 * np.ptp(points, axis=0).max()
    normal *= 1 if (from_middle if curved else facing) @ normal >= 0 else -1
    return CoordinateFrame.facing(origin, normal)


def _along_least_rectangle(frame: CoordinateFrame, rim: Array) -> CoordinateFrame:
    plan = frame.local(rim)[:, :2] @ [1, 1j]
    hull = plan[ConvexHull(frame.local(rim)[:, :2]).vertices]
    turns = (np.angle(hull - np.roll(hull, 1)) + np.pi / 4) % (np.pi / 2) - np.pi / 4
    turned = hull * np.exp(-1j * turns)[:, None]
    best = (np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).argmin()
    cos, sin = np.cos(turns[best]), np.sin(turns[best])
    axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ frame.axes
    middle = [(part.min() + part.max()) / 2 for part in (turned[best].real, turned[best].imag)]
    return CoordinateFrame(frame.origin + middle @ axes[:2], axes)


def _loops(edges: NDArray[np.int64]) -> list[list[int]]:
    neighbours: dict[int, list[int]] = {}
    for one, other in edges.tolist():
        neighbours.setdefault(one, []).append(other)
        neighbours.setdefault(other, []).append(one)
    loops = []
    for start in neighbours:
        loop = [start]
        while neighbours[loop[-1]]:
            loop.append(neighbours[loop[-1]].pop())
            neighbours[loop[-1]].remove(loop[-2])
        loops += [loop[:-1]] * (len(loop) > 3)
    return loops


def _checked(patch: Patch, points: Array, span: float) -> Patch:
    local, inside = patch.frame.local(points), spread_over(patch.rim, 80)
    bare = KDTree(local[:, :2]).query(inside)[0]
    if bare.max() > _LARGEST_HOLE * np.ptp(patch.rim, axis=0).min() / 2:
        place = written(patch.below(inside[[bare.argmax()]], 0)[0])
        raise ValueError(f"the scan ends, or has a hole that is too large to bridge, at {place}")
    gaps, normals = patch.heights.gaps(local)
    badness = np.maximum(np.abs(gaps) / (_ROUGHEST * span), _STEEPEST / normals[:, 2])
    badness *= encloses(patch.rim, local[:, :2])
    if badness.max() > 1:
        raise ValueError(
            f"the scan folds or turns too sharply at {written(points[badness.argmax()])}; "
            "move the patch, or make it smaller"
        )
    return patch
