"""The matrix of ∫ c ∇u · T ∇v over some of this rank's cells, as the mesh stands."""

import numpy as np
import ufl
from dolfinx import fem
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from mechanobio.fem.jit import compile_form


def over(space: fem.FunctionSpace, cells: NDArray[np.bool_], degree: int) -> ufl.Measure:
    """Integration over the cells in a mask."""
    chosen = [(1, np.flatnonzero(cells).astype(np.int32))]
    return ufl.dx(1, domain=space.mesh, subdomain_data=chosen, degree=degree)


class DiffusionMatrix:
    def __init__(self, space: fem.FunctionSpace, cells: NDArray[np.bool_]) -> None:
        mesh, degree = space.mesh, space.element.basix_element.degree
        self._scale = fem.Function(fem.functionspace(mesh, ("DG", 0)))
        self._tensor = fem.Constant(mesh, np.eye(3))
        affine = mesh.ufl_domain().is_piecewise_linear_simplex_domain()
        trial, test = ufl.TrialFunction(space), ufl.TestFunction(space)
        flux = self._scale * self._tensor * ufl.grad(trial)
        measure = over(space, cells, 2 * degree - 2 * affine)
        self._form = compile_form(ufl.inner(flux, ufl.grad(test)) * measure)
        self._matrix = fem.create_matrix(self._form)
        self._size = space.dofmap.index_map.size_local + space.dofmap.index_map.num_ghosts

    def assemble(self, scale: ArrayLike = 1.0, tensor: ArrayLike | None = None) -> sparse.csr_array:
        """`scale` is c, in each cell. Ghost rows keep their entries."""
        self._scale.x.array[self._scale.function_space.dofmap.list.ravel()] = scale
        self._tensor.value[:] = np.eye(3) if tensor is None else tensor
        self._matrix.set_value(0)
        fem.assemble_matrix(self._matrix, self._form)
        matrix = sparse.csr_array(self._matrix.to_scipy(ghosted=True), copy=True)
        matrix.eliminate_zeros()  # among them, every column that is another rank's alone
        return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), (self._size,) * 2)
