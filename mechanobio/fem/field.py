"""The displacement of one body, and its place among the unknowns of a system."""

from functools import cached_property

import numpy as np
import ufl
from dolfinx import fem, la, mesh
from numpy.typing import NDArray


class DisplacementField:
    """A nodal displacement. Arrays over it have a row for each local node, ghosts last."""

    def __init__(self, domain: mesh.Mesh) -> None:
        self.mesh = domain
        self.space = fem.functionspace(domain, ("Lagrange", 1, (3,)))
        self.function = fem.Function(self.space)
        self.test = ufl.TestFunction(self.space)
        self.trial = ufl.TrialFunction(self.space)
        self.owned_nodes: int = self.space.dofmap.index_map.size_local

        self.displacement: NDArray[np.float64] = self.function.x.array.reshape(-1, 3)
        self.reference = self._from_geometry(domain.geometry.x)
        self.node_numbers = self._from_geometry(domain.geometry.input_global_indices)
        """Each node's index in the mesh as it was given, the same on any number of ranks."""
        self.fixed = np.zeros(self.displacement.shape, dtype=bool)
        """The components that keep their value. Set them before a system is made."""
        self.rows = np.full(self.displacement.shape, -1, dtype=np.int64)
        """Each component's global unknown, or -1 if it is fixed. A system fills this in."""
        self.places = np.full(self.displacement.shape, np.nan)
        self.spacing: NDArray[np.float64] | None = None
        """With `places`, as in a `Lattice`. Multigrid does not coarsen a field without them."""

    @property
    def positions(self) -> NDArray[np.float64]:
        return self.reference + self.displacement

    @cached_property
    def free(self) -> NDArray[np.intp]:
        """Flat indices of the unknown components that this rank owns."""
        return np.flatnonzero(~self.fixed[: self.owned_nodes])

    def new_vector(self) -> la.Vector:
        return la.vector(self.space.dofmap.index_map, 3)

    def number_from(self, first: int) -> None:
        """Give this rank's free components consecutive global rows."""
        rows = la.vector(self.space.dofmap.index_map, 3, dtype=np.int64)
        rows.array[:] = -1
        rows.array[self.free] = first + np.arange(self.free.size)
        rows.scatter_forward()
        self.rows[:] = rows.array.reshape(-1, 3)

    def nodes_of_facets(self, facets: NDArray[np.int32]) -> NDArray[np.int64]:
        """The local nodes of each facet, x fastest."""
        self.mesh.topology.create_connectivity(2, 3)
        nodes = np.zeros(len(self.mesh.geometry.x), dtype=np.int64)
        nodes[self.mesh.geometry.dofmaps[0]] = self.space.dofmap.list
        return nodes[mesh.entities_to_geometry(self.mesh, 2, facets)]

    def _from_geometry[T: np.generic](self, values: NDArray[T]) -> NDArray[T]:
        index_map = self.space.dofmap.index_map
        count = index_map.size_local + index_map.num_ghosts
        nodal = np.zeros((count, *values.shape[1:]), dtype=values.dtype)
        nodal[self.space.dofmap.list] = values[self.mesh.geometry.dofmaps[0]]
        return nodal
