"""Multigrid in place of a factorisation, with as many cycles as the matrix needs."""

from math import acosh, ceil, inf

import numpy as np
from mpi4py import MPI
from petsc4py import PETSc

from mechanobio.core.arrays import Vector
from mechanobio.fem.grid_coordinates import GridCoordinates
from mechanobio.fem.hierarchy import Hierarchy
from mechanobio.fem.krylov import krylov, solved

ERROR_LEFT = 0.45  # by one rough solve, which the iteration around it makes up for
_TRIAL_TOLERANCE = 1e-3
_CLOSE_TOLERANCE = 1e-8
_MOST_CYCLES = 300


class Multigrid:
    """A positive definite system is solved roughly, by a fixed polynomial of the cycle.

    That is linear and symmetric, as Anderson acceleration needs. Any other is solved by GMRES.
    """

    def __init__(self, comm: MPI.Intracomm, lattice: GridCoordinates, symmetric: bool) -> None:
        self.cycles: float | None = None
        """How many one rough solve takes, if the last update could tell."""
        self._comm, self._symmetric = comm, symmetric
        self._hierarchy = Hierarchy(comm, lattice, symmetric)

    def update(self, matrix: PETSc.Mat) -> bool:
        """False if the matrix is singular or, if symmetric, not positive definite."""
        self._matrix, self._solver, self.cycles = matrix, PETSc.KSP(), None
        matrix.setOption(PETSc.Mat.Option.SPD, self._symmetric)
        PETSc.garbage_cleanup(self._comm)
        if not (cycle := self._hierarchy.preconditioner(matrix)):
            return False
        if not self._symmetric:
            self._solver = krylov(
                matrix, cycle, ksp_type="gmres", ksp_rtol=_CLOSE_TOLERANCE, ksp_max_it=_MOST_CYCLES
            )
            return True

        # Conjugate gradients find the spectrum, and stop if the matrix or the cycle is indefinite.
        trial = krylov(
            matrix,
            cycle,
            ksp_type="cg",
            ksp_norm_type="natural",
            ksp_rtol=_TRIAL_TOLERANCE,
            ksp_max_it=_MOST_CYCLES,
        )
        trial.setComputeSingularValues(True)
        noise = np.random.default_rng(self._comm.rank).normal(size=matrix.local_size[0])
        solved(trial.solve, matrix, noise)
        if not trial.is_converged:
            self.cycles = inf if trial.its >= _MOST_CYCLES else None
            return False
        greatest, least = trial.computeExtremeSingularValues()
        greatest = max(greatest, 1.0, 1.01 * least)
        self.cycles = ceil(acosh(1 / ERROR_LEFT) / acosh((greatest + least) / (greatest - least)))
        self._solver = krylov(
            matrix,
            cycle,
            ksp_type="chebyshev",
            ksp_chebyshev_eigenvalues=f"{least},{greatest}",
            ksp_max_it=self.cycles,
            ksp_norm_type="none",
        )
        return True

    def solve(self, right_side: Vector) -> Vector:
        return solved(self._solver.solve, self._matrix, right_side)
