"""What a finite-element problem records at each output time: probes and integrals."""

from collections.abc import Callable
from typing import Any

import numpy as np
import ufl
import xarray as xr
from dolfinx import fem, mesh
from numpy.typing import ArrayLike

from mechanobio.core.arrays import Array
from mechanobio.core.errors import InputError
from mechanobio.core.parallel import total
from mechanobio.fem.interpolation import interpolator
from mechanobio.fem.jit import compile_form
from mechanobio.fem.probes import Probes
from mechanobio.fem.symbols import Expr


class Outputs:
    """`degree` is that to which an expression is interpolated, to probe it."""

    def __init__(self, domain: mesh.Mesh, degree: int) -> None:
        self._mesh, self._degree = domain, degree
        self._evaluators: dict[str, Callable[[], Any]] = {}
        self._first_points: Array | None = None

    def add_probes(self, name: str, expression: Expr, points: ArrayLike, units: str) -> None:
        """Points other than the first output's get a dimension and coordinates of their own."""
        probes, points = Probes(self._mesh, points), np.array(points, float, ndmin=2)
        if self._first_points is None:
            self._first_points = points
        prefix = "" if np.array_equal(points, self._first_points) else f"{name}_"
        coordinates, shape = Probes.coordinates(points, prefix), expression.ufl_shape
        dimensions = [f"{prefix}probe", *(f"{name}_{axis}" for axis in range(len(shape)))]
        evaluate = None
        if not isinstance(expression, fem.Function):
            space = fem.functionspace(self._mesh, ("DG", self._degree, shape))
            evaluate = interpolator(space, expression)
        self._evaluators[name] = lambda: xr.DataArray(
            probes(evaluate() if evaluate else expression),
            coordinates,
            dimensions,
            attrs={"units": units},
        )

    def add_integral(self, name: str, form: ufl.Form, units: str) -> None:
        if not isinstance(form, ufl.Form) or form.arguments():
            raise InputError(
                f"{name} should be an integral with no test or trial function, such as u * ufl.dx"
            )
        compiled, comm = compile_form(form), self._mesh.comm
        self._evaluators[name] = lambda: xr.Variable(
            (), total(comm, fem.assemble_scalar(compiled)), {"units": units}
        )

    def __call__(self) -> dict[str, Any]:
        return {name: evaluate() for name, evaluate in self._evaluators.items()}
