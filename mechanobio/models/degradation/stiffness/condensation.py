"""The stiffness with which a body on a regular grid resists a few prescribed motions."""

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc

from mechanobio.core.errors import ComputationError
from mechanobio.fem.factorisation import Factorisation
from mechanobio.fem.grid_coordinates import GridCoordinates
from mechanobio.fem.hierarchy import Hierarchy
from mechanobio.fem.krylov import Solve, krylov, on_vectors

# Springs to the ground, as a share of the diagonal, hold the rigid motions that are left free.
# Their energy is not counted, so they change the result only by its square.
_SPRINGS = 1e-13
_TOLERANCE = 1e-7  # the energy of the error, as a share of the body's
_MOST_ITERATIONS = 10_000
_MOST_TO_FACTORISE = 3000  # unknowns


def condense(
    matrix: PETSc.Mat,
    nodes: NDArray[np.intp],
    spacing: NDArray[np.float64],
    held: NDArray[np.bool_],
    motions: NDArray[np.float64],
) -> NDArray[np.float64]:
    """The stiffness matrix of `motions[motion, node, component]`, of which only `held` is imposed.

    The other components take the values of least energy.
    """
    displacements = (motions * held).reshape(len(motions), -1)
    free = np.flatnonzero(~held).astype(PETSc.IntType)
    indices = PETSc.IS().createGeneral(free, MPI.COMM_SELF)
    grounded = matrix.createSubMatrix(indices, indices)
    grounded.setDiagonal(grounded.getDiagonal() * (1 + _SPRINGS))

    grounded.setOption(PETSc.Mat.Option.SPD, True)
    if not (inverse := _inverse(grounded, nodes, spacing, held)):
        raise ComputationError("the stiffness matrix is not positive definite")
    solver = krylov(
        grounded, inverse, ksp_type="cg", ksp_norm_type="natural", ksp_max_it=_MOST_ITERATIONS
    )
    solution, load = grounded.createVecs()
    for displacement in displacements:
        forces = _forces(matrix, displacement)
        load.array[:] = -forces[free]
        solver.setConvergenceTest(_energy_has_converged, args=(displacement @ forces,))
        solver.solve(load, solution)
        if not solver.is_converged:
            raise ComputationError("the linear solver did not converge on the stiffness")
        displacement[free] = solution.array_r
    return displacements @ np.array([_forces(matrix, each) for each in displacements]).T


def _inverse(
    matrix: PETSc.Mat,
    nodes: NDArray[np.intp],
    spacing: NDArray[np.float64],
    held: NDArray[np.bool_],
) -> PETSc.PC | Solve | None:
    at, components = np.nonzero(~held)
    if len(at) <= _MOST_TO_FACTORISE:
        factors = Factorisation(MPI.COMM_SELF, "auto", symmetric=True)
        return on_vectors(factors.solve) if factors.update(matrix) else None
    lattice = GridCoordinates(nodes[at].astype(float), components, spacing)
    return Hierarchy(MPI.COMM_SELF, lattice, symmetric=True).preconditioner(matrix)


def _energy_has_converged(solver: PETSc.KSP, _: int, error: float, unrelaxed: float) -> bool:
    """Relative to the present energy: that of a nearly severed body is far below the first."""
    energy = unrelaxed - solver.getRhs().dot(solver.getSolution())
    return error**2 <= _TOLERANCE * max(energy, _SPRINGS * unrelaxed)


def _forces(matrix: PETSc.Mat, displacement: NDArray[np.float64]) -> NDArray[np.float64]:
    return (matrix @ PETSc.Vec().createWithArray(displacement, comm=MPI.COMM_SELF)).array_r.copy()
