"""Values at points in a body, extrapolated from the Gauss points of the cell around each."""

import numpy as np
from dolfinx import fem, geometry
from numpy.typing import NDArray

from mechanobio.core.errors import InputError
from mechanobio.core.parallel import total
from mechanobio.fem.quadrature import GaussPoints, PointValues

_TOUCHING = 1e-8  # how far outside the reference cell a point still counts as in it


class Probes:
    """Nothing is averaged at nodes, as in Abaqus's unaveraged output.

    A point on a face between cells takes the mean of those cells, so that it does not
    depend on how they are numbered, partitioned or mirrored.
    """

    def __init__(self, gauss: GaussPoints, points: NDArray[np.float64]) -> None:
        domain = gauss.mesh
        self._comm = domain.comm
        size = np.ptp(domain.geometry.x, axis=0).max() if len(domain.geometry.x) else 0.0
        tree = geometry.bb_tree(domain, domain.topology.dim, padding=_TOUCHING * size)
        near = geometry.compute_collisions_points(tree, points)
        probes = np.repeat(np.arange(len(points)), np.diff(near.offsets))
        corners = domain.geometry.x[domain.geometry.dofmaps[0][near.array]]
        mapping = domain.geometry.cmaps[0]
        local = np.array(
            [
                _pulled_back(mapping, points[[p]], cell)
                for p, cell in zip(probes, corners, strict=True)
            ]
        ).reshape(-1, 3)
        inside = (np.abs(local - 0.5) <= 0.5 + _TOUCHING).all(axis=1)
        self._probes, self._cells = probes[inside], near.array[inside]

        self._counts = total(self._comm, np.bincount(self._probes, minlength=len(points)))
        if not self._counts.all():
            raise InputError(f"the probe at {points[self._counts.argmin()]} mm is outside the body")
        self._weights = _trilinear(local[inside]) @ np.linalg.inv(_trilinear(gauss.points))

    def __call__(self, values: PointValues) -> NDArray[np.float64]:
        in_cells = (self._weights * values[self._cells]).sum(axis=1)
        sums = np.bincount(self._probes, in_cells, minlength=self._counts.size)
        return total(self._comm, sums) / self._counts


def _pulled_back(
    mapping: fem.CoordinateElement, point: NDArray[np.float64], corners: NDArray[np.float64]
) -> NDArray[np.float64]:
    try:
        return mapping.pull_back(point, corners)
    except RuntimeError:  # a skewed cell's map has no inverse well outside it
        return np.full((1, 3), np.inf)


def _trilinear(points: NDArray[np.float64]) -> NDArray[np.float64]:
    x, y, z = points.T
    return np.column_stack([np.ones_like(x), x, y, z, x * y, y * z, z * x, x * y * z])
