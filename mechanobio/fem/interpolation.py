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


def as_expression(value: Any) -> Expr | None:
    """None unless it has something of UFL's that belongs to a mesh."""
    if isinstance(value, list | tuple) and any(as_expression(each) is not None for each in value):
        return ufl.as_tensor(list(value))
    is_symbolic = isinstance(value, ufl.core.expr.Expr) and ufl.domain.extract_domains(value)
    return value if is_symbolic else None


def interpolator(space: fem.FunctionSpace, value: Any) -> Evaluator:
    """`value` is a number, a list for a vector, anything in UFL, or a function of points `x`."""
    target, expression = fem.Function(space), as_expression(value)
    is_numeric = expression is None and not callable(value)
    shape = np.shape(value) if is_numeric else getattr(expression, "ufl_shape", target.ufl_shape)
    if shape != target.ufl_shape and (shape or not is_numeric):
        raise InputError(f"a value of shape {shape} is given for one of shape {target.ufl_shape}")
    if is_numeric:  # as a constant, so that another number compiles nothing
        expression = fem.Constant(space.mesh, np.full(target.ufl_shape, value, float))
    source = value
    if expression is not None and not isinstance(expression, fem.Function):
        source = compile_expression(expression, space.element.interpolation_points)

    def evaluate() -> fem.Function:
        target.interpolate(source)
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
