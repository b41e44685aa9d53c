"""Which shells a point is in, from where a ray along z crosses them.

No crossing is lost or counted twice at an edge or a vertex. The plane of a ray's x cuts each edge
at a point that all its triangles compute alike, so the section is closed whatever the rounding.
"""

from math import isqrt

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.cache import compiled
from mechanobio.models.degradation.geometry.shells import Shells

_RAYS_AT_ONCE = 1 << 15


def windings(shells: Shells, points: Array) -> sparse.csr_array:
    """How many times each shell (column) wraps each point (row)."""
    width = isqrt(len(points)) + 1
    strips = np.pad(np.argsort(points[:, 0]), (0, -len(points) % width), "edge").reshape(-1, width)
    strips = np.take_along_axis(strips, np.argsort(points[strips, 1]), axis=1)
    rays, heights, shell, steps = _crossings(shells, points[strips, 0], points[strips, 1])
    below = heights <= points[strips.ravel()[rays], 2]
    by_ray = sparse.csr_array(
        (steps[below], (rays[below], shell[below])), shape=(strips.size, shells.bits.size)
    )
    ray_of = np.empty(len(points), np.int64)
    ray_of[strips.ravel()] = np.arange(strips.size)
    wraps = by_ray[ray_of]
    wraps.data = np.abs(wraps.data & shells.bits[wraps.indices])
    wraps.eliminate_zeros()
    return wraps


def fill(shells: Shells, signs: Indices, x: Array, y: Array, z: Array) -> NDArray[np.bool_]:
    """The nodes of a grid at which the `signs` of the shells that they are in add up above zero."""
    solid = np.zeros((x.size, y.size, z.size), bool)
    if solid.size == 0:
        return solid
    planes = -(-_RAYS_AT_ONCE // y.size)
    for start in range(0, x.size, planes):
        slab = slice(start, start + planes)
        rays, heights, shell, steps = _crossings(shells, *np.meshgrid(x[slab], y, indexing="ij"))
        nodes = rays * z.size + np.searchsorted(z, heights)
        order = np.argsort(nodes)
        _sweep(nodes[order], shell[order], steps[order], shells.bits, signs, solid[slab].ravel())
    return solid


@compiled
def _sweep(
    nodes: Indices,
    shell_of: Indices,
    steps: Indices,
    bits: Indices,
    signs: Indices,
    solid: NDArray[np.bool_],
) -> None:
    """Each ray's crossings sum to zero winding, so one running sum serves all rays."""
    winding = np.zeros_like(bits)
    depth = 0
    for n in range(nodes.size - 1):
        shell = shell_of[n]
        depth -= signs[shell] * (winding[shell] & bits[shell] != 0)
        winding[shell] += steps[n]
        depth += signs[shell] * (winding[shell] & bits[shell] != 0)
        if depth > 0:
            for node in range(nodes[n], nodes[n + 1]):
                solid[node] = True


def _crossings(shells: Shells, x: Array, y: Array) -> tuple[Indices, Array, Indices, Indices]:
    """The ray, the height, the shell and the change in winding of every crossing.

    The rays come in strips, which are the rows of `x` and `y`: y rises along each, and x across.
    """
    surface = shells.surface
    found = _cross(surface.points, surface.triangles, x, y, x.min(axis=1), x.max(axis=1))
    rays, triangles, senses = found[:, :3].T.astype(np.int64)
    return rays, found[:, 3], shells.shell_of[triangles], senses * shells.weights[triangles]


@compiled
def _cross(
    points: Array, triangles: Indices, x: Array, y: Array, lefts: Array, rights: Array
) -> Array:
    found = []
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        sense = 1  # with the corners in order of x, whether they still go round the same way
        if points[a, 0] > points[b, 0]:
            a, b, sense = b, a, -sense
        if points[b, 0] > points[c, 0]:
            b, c, sense = c, b, -sense
        if points[a, 0] > points[b, 0]:
            a, b, sense = b, a, -sense

        for start, end in ((a, b), (b, c)):  # each shorter edge, opposite the longest
            x0, x1 = points[start, 0], points[end, 0]
            if x0 == x1 or x1 <= lefts[0] or x0 > rights[-1]:
                continue
            for strip in range(_first_from(rights, x0), _first_from(lefts, x1)):
                low, high = np.inf, -np.inf
                for side in (max(x0, lefts[strip]), min(x1, rights[strip])):
                    y0, y1 = _cut(points, a, c, side)[0], _cut(points, start, end, side)[0]
                    low, high = min(low, y0, y1), max(high, y0, y1)
                for ray in range(_first_from(y[strip], low), y.shape[1]):
                    ray_x, ray_y = x[strip, ray], y[strip, ray]
                    if ray_y >= high:
                        break
                    y0, z0 = _cut(points, a, c, ray_x)
                    y1, z1 = _cut(points, start, end, ray_x)
                    if x0 <= ray_x < x1 and (y0 <= ray_y) != (y1 <= ray_y):
                        height = z0 + (ray_y - y0) / (y1 - y0) * (z1 - z0)
                        entry = sense if y0 < y1 else -sense
                        found.append((strip * y.shape[1] + ray, triangle, entry, height))

    table = np.empty((len(found), 4))
    for n, crossing in enumerate(found):
        table[n, 0], table[n, 1], table[n, 2], table[n, 3] = crossing
    return table


@compiled
def _first_from(rising: Array, value: float) -> int:
    return int(np.searchsorted(rising, value))


@compiled
def _cut(points: Array, left: int, right: int, x: float) -> tuple[float, float]:
    """The y and z of an edge at x."""
    along = (x - points[left, 0]) / (points[right, 0] - points[left, 0])
    return (
        points[left, 1] + along * (points[right, 1] - points[left, 1]),
        points[left, 2] + along * (points[right, 2] - points[left, 2]),
    )
