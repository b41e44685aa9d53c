"""UFL symbols that need no mesh, and so no DOLFINx."""

from functools import cache
from typing import Any

import basix.ufl
import ufl

type Expr = Any
"""A UFL expression. UFL's operators carry no types."""


def abstract_constant(size: int) -> Expr:
    """A vector of at least `size` numbers that a pointwise kernel is given when called."""
    return ufl.Constant(_any_domain(), shape=(max(size, 1),))


def variable(expression: Expr, label: int = 0) -> Expr:
    """Something to differentiate by. Variables that meet in one expression need different labels.

    `ufl.variable` takes a new label each time, and FFCx would compile the expression again.
    """
    return ufl.classes.Variable(expression, ufl.classes.Label(label))


def scalar(expression: Expr) -> Expr:
    """`expression` in UFL, checked to be one number."""
    expression = ufl.as_ufl(expression)
    if expression.ufl_shape:
        raise TypeError(f"it gives a tensor of shape {expression.ufl_shape}, not a scalar")
    return expression


@cache
def _any_domain() -> ufl.Mesh:
    return ufl.Mesh(basix.ufl.element("Lagrange", "interval", 1, shape=(1,)))
