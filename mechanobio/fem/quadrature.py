"""Gauss points, and values that live on them."""

from collections.abc import Callable
from functools import cache
from math import sqrt

import basix.ufl
import numpy as np
import ufl
from dolfinx import fem, mesh
from numpy.typing import NDArray

from mechanobio.core.parallel import total
from mechanobio.fem.jit import compile_expression
from mechanobio.fem.symbols import Expr

type PointValues = NDArray[np.float64]
"""An array with a row for each cell and a column for each of its points."""

_DEGREE = 3


class GaussPoints:
    """Two points along each axis of every cell of this rank."""

    def __init__(self, domain: mesh.Mesh) -> None:
        self.mesh = domain
        self.points, weights = basix.make_quadrature(domain.basix_cell(), _DEGREE)
        self.dx = ufl.dx(domain=domain, degree=_DEGREE)
        self.volumes: PointValues = self.compile(abs(ufl.JacobianDeterminant(domain)))() * weights
        """The reference volume that each point stands for."""
        self.cell_volumes = self.volumes.sum(axis=1)
        self._shares = self.volumes / self.cell_volumes[:, None]
        self._mesh_volume = self.integral(np.ones_like(self.volumes))
        self._cell_space = fem.functionspace(domain, ("DG", 0))

    def point_coefficient(self, shape: tuple[int, ...] = ()) -> tuple[fem.Function, PointValues]:
        """A symbol for forms, and a view through which to write its values."""
        element = basix.ufl.quadrature_element(self.mesh.basix_cell(), shape, degree=_DEGREE)
        function, values = _coefficient(fem.functionspace(self.mesh, element))
        return function, values.reshape(*self.volumes.shape, *shape)

    def cell_coefficient(self) -> tuple[fem.Function, NDArray[np.float64]]:
        """Likewise with one value for each cell."""
        return _coefficient(self._cell_space)

    def cell_function(self, values: NDArray[np.float64]) -> fem.Function:
        """A piecewise constant function, from a row for each cell."""
        function, own = _coefficient(fem.functionspace(self.mesh, ("DG", 0, values.shape[1:])))
        own[:] = values.ravel()
        return function

    def compile(self, expression: Expr) -> Callable[[], PointValues]:
        """A function that evaluates the expression, and compiles it when first called.

        With a test function in it, the values gain a last axis for the cell's degrees of freedom.
        """
        domain, points = self.mesh, self.points
        cells = np.arange(len(domain.geometry.dofmaps[0]), dtype=np.int32)
        compiled = cache(lambda: compile_expression(expression, points))
        return lambda: compiled().eval(domain, cells)

    def integral(self, values: PointValues) -> float:
        """Over the whole mesh, on all ranks."""
        return float(total(self.mesh.comm, (self.volumes * values).sum()))

    def root_mean_square(self, values: PointValues) -> float:
        return sqrt(self.integral(values**2) / self._mesh_volume)

    def mean(self, values: PointValues) -> NDArray[np.float64]:
        """The volume average in each cell."""
        return np.einsum("cp,cp...->c...", self._shares, values)


def _coefficient(space: fem.FunctionSpace) -> tuple[fem.Function, NDArray[np.float64]]:
    # DOLFINx numbers the degrees of freedom inside cells in the order of the cells.
    assert (np.diff(space.dofmap.list.ravel()) == 1).all()
    function = fem.Function(space)
    return function, function.x.array
