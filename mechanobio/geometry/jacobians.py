"""How well the cells of a mesh are shaped."""

from functools import cache
from itertools import product

import numpy as np

from mechanobio.core.arrays import Array, Indices
from mechanobio.core.cache import compiled
from mechanobio.geometry.named_mesh import CellType, NamedMesh
from mechanobio.geometry.reference_cells import shape_functions

# A hexahedron of eight nodes can be warped, and so can fold between its corners.
_SAMPLES_ALONG_AN_EDGE = {"tetra": 1, "tetra10": 5, "hexahedron": 3, "hexahedron27": 5}


def quality(mesh: NamedMesh) -> Array:
    """Each cell's least scaled Jacobian, on a lattice of points that includes its nodes.

    It is 1 for a cube or a regular tetrahedron, 0 if flat, and negative if inverted.
    """
    return _least_scaled_jacobians(
        np.ascontiguousarray(mesh.points, np.float64),
        np.ascontiguousarray(mesh.cells, np.int64),
        _shape_gradients(mesh.cell_type),
        mesh.shape == "tetrahedron",
    )


@cache
def _shape_gradients(cell_type: CellType) -> Array:
    """For each node, along each axis at each sample in turn."""
    ticks = np.linspace(0, 1, _SAMPLES_ALONG_AN_EDGE[cell_type])
    samples = np.array(list(product(ticks, repeat=3)))
    if cell_type.startswith("tetra"):
        samples = samples[samples.sum(axis=1) <= 1]
    slopes = [shape_functions(cell_type, samples, along) for along in range(3)]
    return np.ascontiguousarray(np.vstack(slopes).T)


@compiled
def _least_scaled_jacobians(points: Array, cells: Indices, gradients: Array, tetra: bool) -> Array:
    n = gradients.shape[1] // 3
    least = np.empty(len(cells))
    x, y, z, squares = np.empty(3 * n), np.empty(3 * n), np.empty(3 * n), np.empty(n)
    for cell in range(len(cells)):
        x[:], y[:], z[:] = 0.0, 0.0, 0.0
        origin = cells[cell, 0]  # differences keep their digits far from the origin
        for node in range(1, cells.shape[1]):
            point = cells[cell, node]
            dx = points[point, 0] - points[origin, 0]
            dy = points[point, 1] - points[origin, 1]
            dz = points[point, 2] - points[origin, 2]
            for k in range(3 * n):
                x[k] += dx * gradients[node, k]
                y[k] += dy * gradients[node, k]
                z[k] += dz * gradients[node, k]
        for k in range(n):
            ax, ay, az = x[k], y[k], z[k]
            bx, by, bz = x[n + k], y[n + k], z[n + k]
            cx, cy, cz = x[2 * n + k], y[2 * n + k], z[2 * n + k]
            volume = ax * (by * cz - bz * cy) + ay * (bz * cx - bx * cz) + az * (bx * cy - by * cx)
            a, b, c = ax**2 + ay**2 + az**2, bx**2 + by**2 + bz**2, cx**2 + cy**2 + cz**2
            scale = a * b * c
            if tetra:  # the worst of its corners, against those of a regular one
                ab = (ax - bx) ** 2 + (ay - by) ** 2 + (az - bz) ** 2
                bc = (bx - cx) ** 2 + (by - cy) ** 2 + (bz - cz) ** 2
                ca = (cx - ax) ** 2 + (cy - ay) ** 2 + (cz - az) ** 2
                scale = max(scale, a * ab * ca, b * ab * bc, c * bc * ca) / 2
            squares[k] = volume * abs(volume) / scale if scale > 0 else 0.0
        worst = 1.0
        for k in range(n):
            worst = min(worst, squares[k])
        least[cell] = np.copysign(np.sqrt(abs(worst)), worst)
    return least
