"""Sparse direct solvers, through PETSc."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc

type Library = Literal["auto", "cholmod", "mumps"]

_PREFIX = "mechanobio_"
_MUMPS_NEGATIVE_PIVOTS = 12  # an index into its INFOG
_ZERO_PIVOT = 81  # PETSC_ERR_MAT_CH_ZRPVT, which is how CHOLMOD refuses an indefinite matrix
_OPTIONS = {
    "mat_cholmod_factor": "supernodal",  # the simplicial form would accept an indefinite matrix
    "mat_cholmod_print": 0,
}


@contextmanager
def freeing_solvers(comm: MPI.Comm) -> Iterator[None]:
    """Free the matrices that were dropped inside. In parallel, petsc4py only queues them."""
    yield
    PETSc.garbage_cleanup(comm)


class Factorisation:
    """A Cholesky factorisation, or LU if not `symmetric`, that is kept for many solves."""

    def __init__(self, comm: MPI.Comm, library: Library, symmetric: bool) -> None:
        self._comm = comm
        self._symmetric = symmetric
        serial = comm.size == 1 and PETSc.Sys.hasExternalPackage("cholmod")
        self._library = "cholmod" if symmetric and serial and library != "mumps" else "mumps"
        self._matrix: PETSc.Mat | None = None

    def update(self, matrix: PETSc.Mat) -> bool:
        """Factorise. False if the matrix is singular or, for Cholesky, not positive definite."""
        if matrix is not self._matrix:
            self._start(matrix)
        try:
            self._solver.setUp()
        except PETSc.Error as error:
            if error.ierr != _ZERO_PIVOT:
                raise
            return False
        failed = self._solver.getFailedReason() != PETSc.PC.FailedReason.NOERROR
        if self._symmetric and self._library == "mumps" and not failed:
            failed = self._solver.getFactorMatrix().getMumpsInfog(_MUMPS_NEGATIVE_PIVOTS) > 0
        return not self._comm.allreduce(failed, MPI.LOR)

    def solve(self, right_side: NDArray[np.float64]) -> NDArray[np.float64]:
        self._right_side.array[:] = right_side
        self._solver.apply(self._right_side, self._solution)
        return self._solution.array_r.copy()

    def _start(self, matrix: PETSc.Mat) -> None:
        if self._matrix is not None:
            self._solver.destroy()
            PETSc.garbage_cleanup(self._comm)
        self._matrix = matrix
        self._solution, self._right_side = matrix.createVecs()
        matrix.setOption(PETSc.Mat.Option.SPD, self._symmetric)
        options = PETSc.Options(_PREFIX)
        for name, value in _OPTIONS.items():
            options[name] = value
        self._solver = PETSc.PC().create(self._comm)
        self._solver.setOptionsPrefix(_PREFIX)
        self._solver.setOperators(matrix)
        self._solver.setType("cholesky" if self._symmetric else "lu")
        self._solver.setFactorSolverType(self._library)
