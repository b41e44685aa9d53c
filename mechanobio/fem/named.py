"""A mesh with named parts, spread over the ranks."""

from collections.abc import Iterable

import basix.ufl
import numpy as np
from dolfinx import fem
from dolfinx.io.utils import cell_perm_vtk
from dolfinx.mesh import to_type
from mpi4py import MPI

from mechanobio.core.arrays import Array, Indices, Mask
from mechanobio.core.parallel import on_root, shares_from_root, total
from mechanobio.fem.meshes import distribute
from mechanobio.fem.unknowns import marked
from mechanobio.geometry.named_mesh import FACES, NamedMesh

type Named = dict[str, Indices]


class Distributed:
    """Only rank 0 needs the whole mesh. It hands each rank its cells, and the names on them."""

    def __init__(self, whole: NamedMesh | None, comm: MPI.Comm) -> None:
        self._whole = whole
        self.shape, self.degree = on_root(comm, lambda: (self.whole.shape, self.whole.degree))
        points, cells = shares_from_root(comm, lambda: _in_dolfinx_order(self.whole))
        self.mesh = distribute(comm, points, cells, self.shape)
        self.cells = self.mesh.topology.original_cell_index
        """The row that each of this rank's cells has in the whole."""
        by_rank = comm.gather(self.cells)
        names = None if by_rank is None else _names_on(by_rank, self.whole)
        self.regions, self.surfaces = comm.scatter(names)
        """As in the whole, but by this rank's own numbers for its cells."""

    @property
    def whole(self) -> NamedMesh:
        """On the ranks that gave it."""
        assert self._whole
        return self._whole

    def space(self, degree: int) -> fem.FunctionSpace:
        """One of the mesh's own degree has a degree of freedom at each of its points."""
        element = basix.ufl.element(
            "Lagrange", self.shape, degree, lagrange_variant=basix.LagrangeVariant.equispaced
        )
        return fem.functionspace(self.mesh, element)

    def cells_in(self, regions: Iterable[str]) -> Mask:
        chosen = np.zeros(len(self.cells), bool)
        for name in regions:
            chosen[self.regions[name]] = True
        return chosen

    def extent_of(self, region: str) -> Array:
        """Along x, y and z, as the mesh stands."""
        geometry = self.mesh.geometry
        points = geometry.x[geometry.dofmaps[0][self.regions[region]].ravel()]
        farthest = [each.max(axis=0, initial=-np.inf) for each in (points, -points)]
        return total(self.mesh.comm, farthest, MPI.MAX).sum(axis=0)

    def dofs_on(self, space: fem.FunctionSpace, surface: str) -> Mask:
        cells, sides = self.surfaces[surface].T
        layout = space.dofmap.dof_layout
        on_side = np.array(
            [layout.entity_closure_dofs(2, side) for side in range(len(FACES[self.shape]))]
        )
        return marked(space, space.dofmap.list[cells[:, None], on_side[sides]])


def _in_dolfinx_order(whole: NamedMesh) -> tuple[Array, Indices]:
    order = cell_perm_vtk(to_type(whole.shape), whole.cells.shape[1])
    return whole.points, whole.cells.take(order, axis=1)


def _names_on(by_rank: list[Indices], whole: NamedMesh) -> list[tuple[Named, Named]]:
    """The regions and the surfaces on each rank's cells."""
    names: list[tuple[Named, Named]] = [({}, {}) for _ in by_rank]
    for name, rows in whole.regions.items():
        inside = np.zeros(len(whole.cells), bool)
        inside[rows] = True
        for (regions, _), cells in zip(names, by_rank, strict=True):
            regions[name] = np.flatnonzero(inside[cells])
    for name, faces in whole.surfaces.items():
        on_it = np.zeros((len(whole.cells), len(FACES[whole.shape])), bool)
        on_it[*faces.T] = True
        for (_, surfaces), cells in zip(names, by_rank, strict=True):
            surfaces[name] = np.argwhere(on_it[cells])
    return names
