"""A mesh with named parts, spread over the ranks."""

from collections.abc import Iterable

import basix.ufl
import numpy as np
from dolfinx import fem
from dolfinx.io.utils import cell_perm_vtk
from dolfinx.mesh import to_type
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.fem.meshes import distribute, share_of
from mechanobio.fem.unknowns import Mask, marked
from mechanobio.geometry.named_mesh import NamedMesh


class Distributed:
    def __init__(self, whole: NamedMesh, comm: MPI.Comm) -> None:
        self.whole = whole
        order = cell_perm_vtk(to_type(whole.shape), whole.cells.shape[1])
        cells = whole.cells[share_of(len(whole.cells), comm)][:, order]
        points = whole.points[share_of(len(whole.points), comm)]
        self.mesh = distribute(comm, points, np.ascontiguousarray(cells), whole.shape)
        self.cells = self.mesh.topology.original_cell_index
        """The row that each of this rank's cells has in the whole."""

    def space(self, degree: int) -> fem.FunctionSpace:
        """One of the mesh's own degree has a degree of freedom at each of its points."""
        element = basix.ufl.element(
            "Lagrange", self.whole.shape, degree, lagrange_variant=basix.LagrangeVariant.equispaced
        )
        return fem.functionspace(self.mesh, element)

    def cells_in(self, regions: Iterable[str]) -> Mask:
        chosen = np.zeros(len(self.whole.cells), bool)
        for name in regions:
            chosen[self.whole.regions[name]] = True
        return chosen[self.cells]

    def dofs_on(self, space: fem.FunctionSpace, faces: NDArray[np.int64]) -> Mask:
        """`faces` are as in a surface of the whole mesh."""
        local = np.full(len(self.whole.cells), -1)
        local[self.cells] = np.arange(len(self.cells))
        cells, sides = faces[local[faces[:, 0]] >= 0].T
        layout = space.dofmap.dof_layout
        on_side = np.array(
            [layout.entity_closure_dofs(2, side) for side in range(self.mesh.ufl_cell().num_facets)]
        )
        return marked(space, space.dofmap.list[local[cells, None], on_side[sides]])
