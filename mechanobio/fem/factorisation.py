"""Sparse direct solvers, through PETSc."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from mpi4py import MPI
from petsc4py import PETSc

from mechanobio.core.arrays import Vector
from mechanobio.core.errors import ComputationError
from mechanobio.fem.krylov import solved
from mechanobio.fem.settings import LinearSolver

_MOST_FOR_EACH_RANK = 25_000  # unknowns; below, MUMPS's messages cost more than sharing saves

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

    CHOLMOD is the faster but is serial, so each rank factorises the whole of a small matrix.
    """

    def __init__(self, comm: MPI.Comm, choice: LinearSolver, symmetric: bool) -> None:
        self._comm, self._symmetric = comm, symmetric
        self._cholmod = symmetric and choice != "mumps" and PETSc.Sys.hasExternalPackage("cholmod")
        self._matrix: PETSc.Mat = None
        self._solver: _Cholmod | _Mumps

    def update(self, matrix: PETSc.Mat) -> bool:
        """Factorise. False if the matrix is singular or, for Cholesky, not positive definite."""
        matrix.setOption(PETSc.Mat.Option.SPD, self._symmetric)
        if matrix is not self._matrix:
            whole = self._cholmod and (
                self._comm.size == 1 or matrix.size[0] <= _MOST_FOR_EACH_RANK
            )
            self._matrix = matrix
            self._solver = _Cholmod(matrix) if whole else _Mumps(matrix, self._symmetric)
            PETSc.garbage_cleanup(self._comm)
        return self._solver.factorise()

    def solve(self, right_side: Vector) -> Vector:
        return self._solver.solve(right_side)


class _Cholmod:
    _triangle: PETSc.Mat
    _factors: PETSc.PC

    def __init__(self, matrix: PETSc.Mat) -> None:
        self._matrix, self._comm = matrix, matrix.comm.tompi4py()
        for name, value in _CHOLMOD_OPTIONS.items():
            PETSc.Options(_PREFIX)[name] = value
        self._start()

    def factorise(self) -> bool:
        whole = self._matrix
        if self._comm.size > 1:
            everything = PETSc.IS().createStride(whole.size[0], comm=PETSc.COMM_SELF)
            (whole,) = whole.createSubMatrices(everything)
            whole.setOption(PETSc.Mat.Option.SPD, True)
        # Given a whole matrix, PETSc copies the upper triangle and leaks that if CHOLMOD refuses.
        self._triangle = whole.convert("sbaij", self._triangle)
        self._factors.setOperators(self._triangle)
        try:
            self._factors.setUp()
        except PETSc.Error as error:
            if error.ierr != _ZERO_PIVOT:
                raise
            self._start()  # a solver that has failed at its first try cannot try again
            return False
        return True

    def solve(self, right_side: Vector) -> Vector:
        starts, rank = self._matrix.getOwnershipRanges(), self._comm.rank
        whole = np.empty(starts[-1])
        self._comm.Allgatherv(right_side, (whole, np.diff(starts)))
        return solved(self._factors.apply, self._triangle, whole)[starts[rank] : starts[rank + 1]]

    def _start(self) -> None:
        self._triangle, self._factors = PETSc.Mat(), PETSc.PC().create(PETSc.COMM_SELF)
        self._factors.setOptionsPrefix(_PREFIX)
        self._factors.setType("cholesky")
        self._factors.setFactorSolverType("cholmod")


class _Mumps:
    def __init__(self, matrix: PETSc.Mat, symmetric: bool) -> None:
        self._matrix, self._symmetric = matrix, symmetric
        self._factors = PETSc.PC()
        self._start()

    def factorise(self) -> bool:
        """MUMPS guesses its workspace, and on several ranks the guess can be short."""
        reasons, comm = PETSc.PC.FailedReason, self._matrix.comm.tompi4py()
        for percentage in _PERCENTAGES:
            mumps = self._factors.getFactorMatrix()
            mumps.setMumpsIcntl(_SPARE_WORKSPACE, percentage)
            self._factors.setUp()
            outcome = comm.allreduce(self._factors.getFailedReason(), MPI.MAX)
            if outcome == reasons.NOERROR:
                return not (self._symmetric and mumps.getMumpsInfog(_NEGATIVE_PIVOTS))
            self._start()
            if outcome != reasons.FACTOR_OUTMEMORY:
                return False
        raise ComputationError("the linear solver ran out of memory; use a coarser level")

    def solve(self, right_side: Vector) -> Vector:
        return solved(self._factors.apply, self._matrix, right_side)

    def _start(self) -> None:
        self._factors.destroy()
        self._factors.create(self._matrix.comm)
        self._factors.setOptionsPrefix(_PREFIX)
        self._factors.setOperators(self._matrix)
        self._factors.setType("cholesky" if self._symmetric else "lu")
        self._factors.setFactorSolverType("mumps")
        self._factors.setFactorSetUpSolverType()
        self._factors.getFactorMatrix().setMumpsIcntl(_ORDERING, _METIS)
