"""Functions of any space on any mesh, as a frame for ParaView."""

from collections.abc import Mapping

import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.io.utils import cell_perm_vtk

from mechanobio.core.arrays import Array
from mechanobio.fem.domain import WHOLE_MESHES
from mechanobio.fem.gather import collect
from mechanobio.fem.interpolation import cell_averager, interpolator
from mechanobio.fem.symbols import Expr
from mechanobio.geometry.mesh_frame import MeshFrame

_MESHIO_CELLS = {  # linear and quadratic
    "interval": ("line", "line3"),
    "triangle": ("triangle", "triangle6"),
    "quadrilateral": ("quad", "quad9"),
    "tetrahedron": ("tetra", "tetra10"),
    "hexahedron": ("hexahedron", "hexahedron27"),
}


class FieldOutput:
    """A continuous function is written at nodes, up to degree 2, and all else as cell averages."""

    def __init__(self, domain: mesh.Mesh, fields: Mapping[str, Expr]) -> None:
        continuous = {name: each for name, each in fields.items() if _is_continuous(each)}
        degrees = [each.ufl_element().embedded_superdegree for each in continuous.values()]
        self._domain, self._degree = (
            domain,
            min(max([domain.geometry.cmaps[0].degree, *degrees]), 2),
        )
        self._nodes = self._nodal_space(())
        self._at_nodes = {
            name: interpolator(self._nodal_space(each.ufl_shape), each)
            for name, each in continuous.items()
        }
        self._in_cells = {
            name: cell_averager(domain, each)
            for name, each in fields.items()
            if name not in continuous
        }

    def frame(self) -> MeshFrame | None:
        """On rank 0."""
        domain, dofmap = self._domain, self._nodes.dofmap
        local = np.arange(dofmap.index_map.size_local + dofmap.index_map.num_ghosts, dtype=np.int32)
        numbers = dofmap.index_map.local_to_global(local)
        nodal = [self._by_node(each()) for each in self._at_nodes.values()]
        of_nodes = collect(domain.comm, numbers, self._nodes.tabulate_dof_coordinates(), *nodal)
        averages = [_by_cell(each()) for each in self._in_cells.values()]
        of_cells = collect(
            domain.comm, domain.topology.original_cell_index, numbers[dofmap.list], *averages
        )
        if of_nodes is None or of_cells is None:
            return None
        (points, *nodal), (cells, *averages) = of_nodes, of_cells
        order = np.argsort(cell_perm_vtk(domain.topology.cell_type, cells.shape[1]))
        frame = MeshFrame(
            points,
            _MESHIO_CELLS[domain.topology.cell_name()][self._degree - 1],
            cells[:, order],
            dict(zip(self._at_nodes, nodal, strict=True)),
            dict(zip(self._in_cells, averages, strict=True)),
        )
        return frame.with_names_of(WHOLE_MESHES[domain]) if domain in WHOLE_MESHES else frame

    def _nodal_space(self, shape: tuple[int, ...]) -> fem.FunctionSpace:
        return fem.functionspace(self._domain, ("Lagrange", self._degree, shape))

    def _by_node(self, function: fem.Function) -> Array:
        own, dofmap = _for_paraview(function), function.function_space.dofmap
        values = np.empty_like(own)
        values[self._nodes.dofmap.list] = own[dofmap.list]
        return values


def _is_continuous(field: Expr) -> bool:
    return isinstance(field, fem.Function) and field.ufl_element().sobolev_space <= ufl.H1


def _by_cell(function: fem.Function) -> Array:
    return _for_paraview(function)[function.function_space.dofmap.list[:, 0]]


def _for_paraview(function: fem.Function) -> Array:
    """A row for each node. ParaView takes only three components for a vector."""
    shape = function.ufl_shape
    if not shape:
        return function.x.array
    values = function.x.array.reshape(-1, int(np.prod(shape)))
    return np.pad(values, ((0, 0), (0, 1))) if shape == (2,) else values
