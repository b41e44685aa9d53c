"""The small-strain stiffness of one rectangle or box, free of shear locking."""

from functools import lru_cache

import numpy as np
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI
from numpy.typing import NDArray

from mechanobio.fem.jit import compile_form
from mechanobio.fem.parameters import Parameters
from mechanobio.mechanics.materials.energies import NeoHookean


@lru_cache(maxsize=8)
def box_element(sides: tuple[float, ...], poisson_ratio: float) -> NDArray[np.float64]:
    """The matrix for a unit Young's modulus. A rectangle has unit thickness and plane stress.

    Rows run over the corners, last axis fastest, and over the components at each. Wilson's
    incompatible modes, a parabola along each axis, are condensed out: they make bending exact.
    """
    dimension = len(sides)
    points, quadratic = _quadratic_element(sides, poisson_ratio)
    local = points / sides
    at_corners = [np.where(c, local, 1 - local).prod(axis=1) for c in np.ndindex((2,) * dimension)]
    modes = np.kron(np.column_stack([*at_corners, local * (1 - local)]), np.eye(dimension))
    matrix = modes.T @ quadratic @ modes
    n = dimension * len(at_corners)
    return matrix[:n, :n] - matrix[:n, n:] @ np.linalg.solve(matrix[n:, n:], matrix[n:, :n])


def _quadratic_element(
    sides: tuple[float, ...], poisson_ratio: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The nodes and the matrix of a quadratic Lagrange element, which contains all the modes."""
    dimension = len(sides)
    corners, one_cell = np.array([np.zeros(dimension), sides]), [1] * dimension
    if dimension == 3:
        box = mesh.create_box(MPI.COMM_SELF, corners, one_cell, mesh.CellType.hexahedron)
    else:
        box = mesh.create_rectangle(MPI.COMM_SELF, corners, one_cell, mesh.CellType.quadrilateral)
    space = fem.functionspace(box, ("Lagrange", 2, (dimension,)))

    shear_modulus = 1 / (2 * (1 + poisson_ratio))
    # With one lateral axis in place of two, this is the Lamé parameter of plane stress.
    lame_lambda = 2 * shear_modulus * poisson_ratio / (1 - (dimension - 1) * poisson_ratio)
    moduli = Parameters(box, {"shear_modulus": shear_modulus, "lame_lambda": lame_lambda})
    material = NeoHookean.model_construct(
        shear_modulus=moduli["shear_modulus"], lame_lambda=moduli["lame_lambda"]
    )
    # The tangent of the undeformed material is Hooke's law.
    at_rest = fem.Function(space)
    F = ufl.Identity(dimension) + ufl.grad(at_rest)
    energy = material.strain_energy(F) * ufl.dx(degree=4)
    tangent = ufl.derivative(ufl.derivative(energy, at_rest), at_rest)
    matrix = fem.assemble_matrix(compile_form(tangent)).to_dense()
    return space.tabulate_dof_coordinates()[:, :dimension], matrix
