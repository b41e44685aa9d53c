"""Values at points of a mesh, the same on every rank and on any number of ranks."""

from typing import Any

import basix
import numpy as np
import xarray as xr
from dolfinx import fem, geometry, mesh
from numpy.typing import ArrayLike

from mechanobio.core.arrays import Array, Mask
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import total
from mechanobio.fem.quadrature import GaussPoints, PointValues

_TOUCHING = 1e-8  # how far outside the reference cell a point still counts as in it


class Probes:
    """Called with a DOLFINx function, it gives a row of values for each of the `points`.

    A point on a face between cells takes the mean of those cells, so that it does not depend on
    how they are numbered or partitioned. A point outside the mesh is an `InputError`.
    """

    def __init__(self, domain: mesh.Mesh, points: ArrayLike) -> None:
        given, dimension = np.array(points, float, ndmin=2), domain.geometry.dim
        if given.ndim != 2 or given.shape[1] != dimension:
            raise InputError(f"probes should be a list of points with {dimension} coordinates each")
        self._comm, self._points = domain.comm, np.pad(given, ((0, 0), (0, 3 - dimension)))
        size = np.ptp(domain.geometry.x, axis=0).max() if len(domain.geometry.x) else 0.0
        tree = geometry.bb_tree(domain, domain.topology.dim, padding=_TOUCHING * size)
        near = geometry.compute_collisions_points(tree, self._points)
        probes = np.repeat(np.arange(len(given)), np.diff(near.offsets))
        nodes = domain.geometry.x[domain.geometry.dofmaps[0][near.array], :dimension]
        local = np.array(
            [
                _pulled_back(domain, given[[probe]], cell)
                for probe, cell in zip(probes, nodes, strict=True)
            ]
        ).reshape(-1, domain.topology.dim)
        owned = near.array < domain.topology.index_map(domain.topology.dim).size_local
        inside = owned & _in_reference_cell(domain.basix_cell(), local)
        self._probes, self._cells, self._local = probes[inside], near.array[inside], local[inside]

        self._counts = total(self._comm, np.bincount(self._probes, minlength=len(given)))
        if not self._counts.all():
            raise InputError(
                f"the probe at {given[self._counts.argmin()]} mm is outside the body; "
                "flat faces cut inside a curved surface, so move a probe that is on one inward"
            )

    def __call__(self, function: fem.Function) -> Array:
        values = function.eval(self._points[self._probes], self._cells)
        return self._mean(values.reshape(len(self._cells), *function.ufl_shape))

    @staticmethod
    def coordinates(points: Array, prefix: str = "") -> dict[str, Any]:
        """Those of a result's dimension `probe`."""
        probe = f"{prefix}probe"
        return {probe: xr.Variable(probe, np.arange(len(points)))} | {
            prefix + axis: xr.Variable(
                probe, values, {"units": "mm", "long_name": f"the probe's {axis} at rest"}
            )
            for axis, values in zip("xyz", points.T, strict=False)
        }

    def _mean(self, in_cells: Array) -> Array:
        sums = np.zeros((self._counts.size, *in_cells.shape[1:]))
        np.add.at(sums, self._probes, in_cells)
        return (total(self._comm, sums).T / self._counts).T


class GaussProbes(Probes):
    """For values at a hexahedron's Gauss points, extrapolated as in Abaqus's unaveraged output."""

    def __init__(self, gauss: GaussPoints, points: Array) -> None:
        super().__init__(gauss.mesh, points)
        self._weights = _trilinear(self._local) @ np.linalg.inv(_trilinear(gauss.points))

    def extrapolate(self, values: PointValues) -> Array:
        return self._mean(np.einsum("cp,cp...->c...", self._weights, values[self._cells]))


def _pulled_back(domain: mesh.Mesh, point: Array, nodes: Array) -> Array:
    try:
        return domain.geometry.cmaps[0].pull_back(point, np.ascontiguousarray(nodes))
    except RuntimeError:  # a skewed cell's map has no inverse well outside it
        return np.full((1, domain.topology.dim), np.nan)


def _in_reference_cell(cell: basix.CellType, points: Array) -> Mask:
    normals = basix.cell.facet_outward_normals(cell)
    on_facets = basix.geometry(cell)[[facet[0] for facet in basix.topology(cell)[-2]]]
    return (points @ normals.T - (on_facets * normals).sum(axis=1) <= _TOUCHING).all(axis=1)


def _trilinear(points: Array) -> Array:
    x, y, z = points.T
    return np.column_stack([np.ones_like(x), x, y, z, x * y, y * z, z * x, x * y * z])
