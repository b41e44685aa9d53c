"""Sparse direct solvers, through PETSc."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc

from mechanobio.core.errors import ComputationError
from mechanobio.fem.settings import LinearSolver

_PREFIX = "mechanobio_"
_CHOLMOD_OPTIONS = {
    "mat_cholmod_factor": "supernodal",  # the simplicial form would accept an indefinite matrix
    "mat_cholmod_print": 0,
}
_ZERO_PIVOT = 81  # PETSC_ERR_MAT_CH_ZRPVT, which is how CHOLMOD refuses an indefinite matrix

# Indices into MUMPS's ICNTL and INFOG.
_ORDERING, _METIS = 7, 5
_SPARE_WORKSPACE, _PERCENTAGES = 14, (60, 200, 600)
_NEGATIVE_PIVOTS = 12


@contextmanager
def freeing_solvers(comm: MPI.Comm) -> Iterator[None]:
    """Free the matrices that were dropped inside. In parallel, petsc4py only queues them."""
    yield
    PETSc.garbage_cleanup(comm)


class Factorisation:
    """A Cholesky factorisation, or LU if not `symmetric`, that is kept for many solves.

    CHOLMOD is the faster, but works on one rank only.
    """

    def __init__(self, comm: MPI.Comm, choice: LinearSolver, symmetric: bool) -> None:
        self._comm = comm
        self._symmetric = symmetric
        serial = comm.size == 1 and PETSc.Sys.hasExternalPackage("cholmod")
        self._mumps = not (symmetric and serial and choice != "mumps")
        self._matrix: PETSc.Mat | None = None
        self._triangle = PETSc.Mat()
        self._solver = PETSc.PC()

    def update(self, matrix: PETSc.Mat) -> bool:
        """Factorise. False if the matrix is singular or, for Cholesky, not positive definite."""
        matrix.setOption(PETSc.Mat.Option.SPD, self._symmetric)
        if matrix is not self._matrix:
            self._start(matrix)
        return self._update_mumps(matrix) if self._mumps else self._update_cholmod(matrix)

    def solve(self, right_side: NDArray[np.float64]) -> NDArray[np.float64]:
        self._right_side.array[:] = right_side
        self._solver.apply(self._right_side, self._solution)
        return self._solution.array_r.copy()

    def _update_cholmod(self, matrix: PETSc.Mat) -> bool:
        # Given a whole matrix, PETSc copies the upper triangle and leaks that if CHOLMOD refuses.
        self._triangle = matrix.convert("sbaij", self._triangle)
        self._solver.setOperators(self._triangle)
        try:
            self._solver.setUp()
        except PETSc.Error as error:
            if error.ierr != _ZERO_PIVOT:
                raise
            self._start(matrix)  # a solver that has failed at its first try cannot try again
            return False
        return True

    def _update_mumps(self, matrix: PETSc.Mat) -> bool:
        """MUMPS guesses its workspace, and on several ranks the guess can be short."""
        reasons = PETSc.PC.FailedReason
        for percentage in _PERCENTAGES:
            factors = self._solver.getFactorMatrix()
            factors.setMumpsIcntl(_SPARE_WORKSPACE, percentage)
            self._solver.setUp()
            outcome = self._comm.allreduce(self._solver.getFailedReason(), MPI.MAX)
            if outcome == reasons.NOERROR:
                return not (self._symmetric and factors.getMumpsInfog(_NEGATIVE_PIVOTS))
            self._start(matrix)
            if outcome != reasons.FACTOR_OUTMEMORY:
                return False
        raise ComputationError("the linear solver ran out of memory; use a coarser level")

    def _start(self, matrix: PETSc.Mat) -> None:
        self._solver.destroy()
        self._matrix, self._triangle = matrix, PETSc.Mat()
        self._solution, self._right_side = matrix.createVecs()
        PETSc.garbage_cleanup(self._comm)
        self._solver.create(self._comm)
        self._solver.setOptionsPrefix(_PREFIX)
        self._solver.setOperators(matrix)
        self._solver.setType("cholesky" if self._symmetric else "lu")
        self._solver.setFactorSolverType("mumps" if self._mumps else "cholmod")
        if self._mumps:
            self._solver.setFactorSetUpSolverType()
            self._solver.getFactorMatrix().setMumpsIcntl(_ORDERING, _METIS)
        else:
            for name, value in _CHOLMOD_OPTIONS.items():
                PETSc.Options(_PREFIX)[name] = value
