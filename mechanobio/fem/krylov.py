"""PETSc's iterative solvers, from keywords and on numpy's arrays."""

from collections.abc import Callable

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc

type Vector = NDArray[np.float64]

_PREFIX = "mechanobio_krylov_"


def krylov(
    comm: MPI.Comm, matrix: PETSc.Mat, preconditioner: object = None, **options: object
) -> PETSc.KSP:
    """`options` are PETSc's, less their `ksp_`. A `preconditioner` has an `apply` method."""
    solver, database = PETSc.KSP().create(comm), PETSc.Options(f"{_PREFIX}ksp_")
    solver.setOperators(matrix)
    solver.setOptionsPrefix(_PREFIX)
    for name, value in options.items():
        database[name] = value
    solver.setFromOptions()
    for name in options:
        del database[name]
    if preconditioner:
        solver.pc.setType("python")
        solver.pc.setPythonContext(preconditioner)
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
