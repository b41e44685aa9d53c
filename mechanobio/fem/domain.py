"""A mesh with named parts, spread over the ranks."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from weakref import WeakKeyDictionary

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, la
from dolfinx.io.utils import cell_perm_vtk
from dolfinx.mesh import to_type
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.core.arrays import Array, Indices, Mask
from mechanobio.core.errors import InputError, suggest
from mechanobio.core.parallel import on_root, root_only, shares_from_root, total
from mechanobio.fem.meshes import distribute
from mechanobio.geometry.named_mesh import FACES, NamedMesh

type Named = dict[str, Indices]

WHOLE_MESHES: WeakKeyDictionary[object, NamedMesh] = WeakKeyDictionary()
"""On rank 0, the named mesh behind each domain's DOLFINx mesh, for the names in its fields."""


class Domain:
    """A named mesh as the DOLFINx `mesh` of the ranks of `comm`.

    `make` gives the whole mesh, and is called on rank 0 alone.
    """

    def __init__(self, make: Callable[[], NamedMesh], comm: MPI.Comm) -> None:
        self._whole = root_only(comm, make)
        self.shape, self.degree = on_root(comm, lambda: (self.whole.shape, self.whole.degree))
        points, cells = shares_from_root(comm, lambda: _in_dolfinx_order(self.whole))
        self.mesh = distribute(comm, points, cells, self.shape)
        if self._whole:
            WHOLE_MESHES[self.mesh] = self._whole
        self.cells = self.mesh.topology.original_cell_index
        """The row that each of this rank's cells has in the whole."""
        by_rank = comm.gather(self.cells)
        names = None if by_rank is None else _names_on(by_rank, self.whole)
        self.regions, self.surfaces = comm.scatter(names)
        """As in the whole, but by this rank's own numbers for its cells."""

    @property
    def whole(self) -> NamedMesh:
        """On rank 0."""
        assert self._whole
        return self._whole

    def dx(self, region: str | None = None, **options: object) -> ufl.Measure:
        """Integration over a region, by default all cells. `options` are UFL's, as `degree`."""
        number = "everywhere" if region is None else _number_of(region, self.regions, "region")
        return ufl.dx(number, domain=self.mesh, subdomain_data=self._cell_tags, **options)

    def ds(self, surface: str | None = None, **options: object) -> ufl.Measure:
        """Integration over a surface, by default the whole boundary."""
        number = "everywhere" if surface is None else _number_of(surface, self.surfaces, "surface")
        return ufl.ds(number, domain=self.mesh, subdomain_data=self._facet_tags, **options)

    def facets(self, surface: str) -> NDArray[np.int32]:
        """This rank's facets of a surface, by DOLFINx's numbers."""
        _number_of(surface, self.surfaces, "surface")
        self.mesh.topology.create_connectivity(3, 2)
        of_cells = self.mesh.topology.connectivity(3, 2).array.reshape(-1, len(FACES[self.shape]))
        return np.unique(of_cells[*self.surfaces[surface].T])

    def space(self, degree: int) -> fem.FunctionSpace:
        """Scalar Lagrange elements. At the mesh's own degree, their nodes are its points."""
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

    # All integrals of one form have to share one list of tags. Names may overlap in it.

    @cached_property
    def _cell_tags(self) -> list[tuple[int, NDArray[np.int32]]]:
        return _tags(self.regions)

    @cached_property
    def _facet_tags(self) -> list[tuple[int, NDArray[np.int32]]]:
        return _tags(self.surfaces)


def marked(space: fem.FunctionSpace, dofs: NDArray[np.integer]) -> Mask:
    """The degrees of freedom, own and ghost, that any rank has listed."""
    marks = la.vector(space.dofmap.index_map)
    marks.array[dofs] = 1
    marks.scatter_reverse(la.InsertMode.add)
    marks.scatter_forward()
    return marks.array > 0


def _tags(named: Named) -> list[tuple[int, NDArray[np.int32]]]:
    return [(number, each.astype(np.int32).ravel()) for number, each in enumerate(named.values())]


def _number_of(name: str, named: Mapping[str, Indices], kind: str) -> int:
    if name not in named:
        raise InputError(f"the mesh has no {kind} {name!r}; {suggest(name, named)}")
    return list(named).index(name)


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
