"""The multiplicative split F = Fe Fg, with area growth about a unit normal N."""

import ufl

from mechanobio.fem.symbols import Expr


def deformation_gradient(displacement: Expr) -> Expr:
    return ufl.Identity(3) + ufl.grad(displacement)


def area_stretch(F: Expr, N: Expr) -> Expr:
    """The area change of a surface with normal N: |cof(F) N|."""
    area_vector = ufl.cofac(F) * N
    return ufl.sqrt(ufl.inner(area_vector, area_vector))


def elastic_part(F: Expr, growth: Expr, N: Expr) -> Expr:
    """F Fg^-1, where Fg = sqrt(growth) (I - N N) + N N is equation 2 of the skin-growth paper."""
    across = ufl.outer(N, N)
    return F * ((ufl.Identity(3) - across) / ufl.sqrt(growth) + across)
