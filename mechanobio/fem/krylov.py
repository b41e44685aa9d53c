"""The one set-up of PETSc's linear solvers, from keywords."""

from collections.abc import Callable
from dataclasses import dataclass

from petsc4py import PETSc

from mechanobio.core.arrays import Vector

type Solve = Callable[[PETSc.Vec, PETSc.Vec], None]
"""From a right side, into a solution."""

_PREFIX = "mechanobio_krylov_"


def krylov(
    matrix: PETSc.Mat, preconditioner: PETSc.PC | Solve | None = None, **options: object
) -> PETSc.KSP:
    """`options` are PETSc's, such as `ksp_type` and `pc_type`."""
    return configured(PETSc.KSP().create(matrix.comm), matrix, preconditioner, **options)


def configured(
    solver: PETSc.KSP,
    matrix: PETSc.Mat,
    preconditioner: PETSc.PC | Solve | None = None,
    **options: object,
) -> PETSc.KSP:
    """Likewise for one that exists, such as a smoother of multigrid."""
    database = PETSc.Options(_PREFIX)
    solver.setOperators(matrix)
    solver.setOptionsPrefix(_PREFIX)
    for name, value in options.items():
        database[name] = value
    solver.setFromOptions()
    for name in options:
        del database[name]
    if preconditioner:
        precondition(solver, preconditioner)
    return solver


def precondition(solver: PETSc.KSP, preconditioner: PETSc.PC | Solve) -> None:
    if isinstance(preconditioner, PETSc.PC):
        solver.setPC(preconditioner)
    else:
        solver.pc.setType("python")
        solver.pc.setPythonContext(_Shell(preconditioner))


def solved(solve: Solve, matrix: PETSc.Mat, right_side: Vector) -> Vector:
    """This rank's part of the solution."""
    solution, load = matrix.createVecs()
    load.array[:] = right_side
    solve(load, solution)
    values = solution.array_r.copy()
    # In parallel, petsc4py would only queue them to be freed.
    solution.destroy()
    load.destroy()
    return values


def on_vectors(solve: Callable[[Vector], Vector]) -> Solve:
    return lambda right_side, solution: solution.setArray(solve(right_side.array_r))


@dataclass(frozen=True)
class _Shell:
    solve: Solve

    def apply(self, _: PETSc.PC, right_side: PETSc.Vec, solution: PETSc.Vec) -> None:
        self.solve(right_side, solution)
