"""PETSc's iterative solvers, from keywords and on numpy's arrays."""

from collections.abc import Callable
from dataclasses import dataclass

from petsc4py import PETSc

from mechanobio.core.arrays import Vector

_PREFIX = "mechanobio_krylov_"


def krylov(
    matrix: PETSc.Mat, preconditioner: Callable[[Vector], Vector] | None = None, **options: object
) -> PETSc.KSP:
    """`options` are PETSc's, less their `ksp_`."""
    solver, database = PETSc.KSP().create(matrix.comm), PETSc.Options(f"{_PREFIX}ksp_")
    solver.setOperators(matrix)
    solver.setOptionsPrefix(_PREFIX)
    for name, value in options.items():
        database[name] = value
    solver.setFromOptions()
    for name in options:
        del database[name]
    if preconditioner:
        solver.pc.setType("python")
        solver.pc.setPythonContext(_Preconditioner(preconditioner))
    return solver


def solved(
    solve: Callable[[PETSc.Vec, PETSc.Vec], None], matrix: PETSc.Mat, right_side: Vector
) -> Vector:
    """This rank's part of what `solve(right side, solution)` gives."""
    solution, load = matrix.createVecs()
    load.array[:] = right_side
    solve(load, solution)
    values = solution.array_r.copy()
    # In parallel, petsc4py would only queue them to be freed.
    solution.destroy()
    load.destroy()
    return values


@dataclass(frozen=True)
class _Preconditioner:
    solve: Callable[[Vector], Vector]

    def apply(self, _: PETSc.PC, right_side: PETSc.Vec, solution: PETSc.Vec) -> None:
        solution.array[:] = self.solve(right_side.array_r)
