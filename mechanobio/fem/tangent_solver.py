"""The linear solver of a tangent matrix: multigrid or a factorisation."""

from collections import deque

from petsc4py import PETSc

from mechanobio.core.arrays import Vector
from mechanobio.fem.factorisation import Factorisation
from mechanobio.fem.multigrid import ERROR_LEFT, Multigrid
from mechanobio.fem.settings import LinearSolver, affordable_cycles
from mechanobio.fem.system import System


class TangentSolver:
    """With "auto", a large system gets multigrid for as long as that is cheaper."""

    def __init__(self, system: System, choice: LinearSolver, symmetric: bool) -> None:
        self._system, self._symmetric = system, symmetric
        self._most_cycles = affordable_cycles(choice, system.comm.allreduce(system.size))
        self._factors = Factorisation(system.comm, choice, symmetric)
        self._solver: Multigrid | Factorisation | None = None
        self._recent_cycles = deque([0.0], maxlen=2)

    @property
    def shortfall(self) -> float:
        """The most by which a solution may be too small, as a share of the true one."""
        return ERROR_LEFT if self._symmetric and isinstance(self._solver, Multigrid) else 0.0

    def update(self, matrix: PETSc.Mat) -> bool:
        """False if the matrix is singular or, if symmetric, not positive definite."""
        self._solver = solver = self._solver or self._first_solver()
        if isinstance(solver, Multigrid):
            succeeded = solver.update(matrix)
            if solver.cycles is not None:
                self._recent_cycles.append(solver.cycles)
            if min(self._recent_cycles) <= self._most_cycles:
                return succeeded
            self._solver = solver = self._factors
        return solver.update(matrix)

    def solve(self, right_side: Vector) -> Vector:
        assert self._solver
        return self._solver.solve(right_side)

    def _first_solver(self) -> Multigrid | Factorisation:
        lattice = self._system.lattice() if self._most_cycles >= 1 else None
        return Multigrid(self._system.comm, lattice, self._symmetric) if lattice else self._factors
