"""Numbers, functions and UFL expressions, as functions of a space."""

from collections.abc import Callable
from typing import Any

import numpy as np
import ufl
from dolfinx import fem, mesh

from mechanobio.core.errors import InputError
from mechanobio.fem.jit import compile_expression, compile_form
from mechanobio.fem.symbols import Expr

type Evaluator = Callable[[], fem.Function]
"""Brings one function up to date with what it stands for, and returns it."""


def interpolator(space: fem.FunctionSpace, value: Any) -> Evaluator:
    """`value` is a number, a list of them for a vector, or anything in UFL."""
    target = fem.Function(space)
    expression = ufl.as_vector(list(value)) if isinstance(value, list | tuple) else value
    shape = np.shape(value) if isinstance(value, np.ndarray) else ufl.as_ufl(expression).ufl_shape
    if shape != target.ufl_shape:
        raise InputError(f"a value of shape {shape} is given for one of shape {target.ufl_shape}")
    if isinstance(value, np.ndarray) or not ufl.domain.extract_domains(ufl.as_ufl(expression)):
        # As a constant, so that another number compiles nothing.
        expression = fem.Constant(space.mesh, np.array(value, float))
    if not isinstance(expression, fem.Function):
        expression = compile_expression(expression, space.element.interpolation_points)

    def evaluate() -> fem.Function:
        target.interpolate(expression)
        target.x.scatter_forward()
        return target

    return evaluate


def cell_averager(domain: mesh.Mesh, expression: Expr) -> Evaluator:
    """By integration, which serves values that exist only at quadrature points too."""
    space = fem.functionspace(domain, ("DG", 0, expression.ufl_shape))
    target, test = fem.Function(space), ufl.TestFunction(space)
    integrals = compile_form(ufl.inner(expression, test) * ufl.dx(domain))
    volumes = fem.assemble_vector(
        compile_form(sum(test[index] for index in np.ndindex(test.ufl_shape)) * ufl.dx(domain))
    )

    def evaluate() -> fem.Function:
        sizes = np.where(volumes.array > 0, volumes.array, 1)  # a ghost cell has none
        target.x.array[:] = fem.assemble_vector(integrals).array / sizes
        target.x.scatter_forward()
        return target

    return evaluate
