"""Sparse direct solvers, through PETSc."""

from collections.abc import Callable
from typing import Protocol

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


class Factorisation:
    """A Cholesky factorisation, or LU if not `symmetric`, that is kept for many solves.

    CHOLMOD is the faster but is serial. Each rank factorises the whole of a small matrix.
    """

    def __init__(self, comm: MPI.Comm, choice: LinearSolver, symmetric: bool) -> None:
        self._comm, self._symmetric = comm, symmetric
        self._cholmod = symmetric and choice != "mumps" and PETSc.Sys.hasExternalPackage("cholmod")
        self._matrix: PETSc.Mat = None
        self._solver: _Solver

    def update(self, matrix: PETSc.Mat) -> bool:
        """Factorise. False if the matrix is singular or, for Cholesky, not positive definite."""
        matrix.setOption(PETSc.Mat.Option.SPD, self._symmetric)
        if matrix is not self._matrix:
            self._matrix, self._solver = matrix, self._solver_for(matrix)
            PETSc.garbage_cleanup(self._comm)
        return self._solver.factorise()

    def solve(self, right_side: Vector) -> Vector:
        return self._solver.solve(right_side)

    def _solver_for(self, matrix: PETSc.Mat) -> "_Solver":
        is_shared = matrix.comm.size > 1
        if is_shared and matrix.size[0] <= _MOST_FOR_EACH_RANK:
            return _Redundant(matrix, self._symmetric, self._solver_for)
        return (
            _Cholmod(matrix) if self._cholmod and not is_shared else _Mumps(matrix, self._symmetric)
        )


class _Solver(Protocol):
    def factorise(self) -> bool: ...

    def solve(self, right_side: Vector) -> Vector: ...


class _Redundant:
    """A serial solver on a copy of the whole matrix, on each rank."""

    def __init__(
        self, matrix: PETSc.Mat, symmetric: bool, serial: Callable[[PETSc.Mat], _Solver]
    ) -> None:
        self._matrix, self._symmetric, self._comm = matrix, symmetric, matrix.comm.tompi4py()
        self._everything = PETSc.IS().createStride(matrix.size[0], comm=PETSc.COMM_SELF)
        self._copies = matrix.createSubMatrices(self._everything)
        self._serial = serial(self._copies[0])

    def factorise(self) -> bool:
        self._matrix.createSubMatrices(self._everything, submats=self._copies)
        self._copies[0].assemble()  # or PETSc would not notice the new values, and keep old factors
        self._copies[0].setOption(PETSc.Mat.Option.SPD, self._symmetric)
        return self._serial.factorise()

    def solve(self, right_side: Vector) -> Vector:
        starts, rank = self._matrix.getOwnershipRanges(), self._comm.rank
        whole = np.empty(starts[-1])
        self._comm.Allgatherv(right_side, (whole, np.diff(starts)))
        return self._serial.solve(whole)[starts[rank] : starts[rank + 1]]


class _Cholmod:
    _triangle: PETSc.Mat
    _factors: PETSc.PC

    def __init__(self, matrix: PETSc.Mat) -> None:
        self._matrix = matrix
        for name, value in _CHOLMOD_OPTIONS.items():
            PETSc.Options(_PREFIX)[name] = value
        self._start()

    def factorise(self) -> bool:
        # Given a whole matrix, PETSc copies the upper triangle and leaks that if CHOLMOD refuses.
        self._triangle = self._matrix.convert("sbaij", self._triangle)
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
        return solved(self._factors.apply, self._triangle, right_side)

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
            self._factors.setReusePreconditioner(False)
            self._factors.setUp()
            self._factors.setReusePreconditioner(True)  # or a solve would follow the matrix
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
