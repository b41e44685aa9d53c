"""PETSc matrices from lists of entries."""

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc


def with_pattern(
    comm: MPI.Comm, shape: tuple[int, int], rows: NDArray[np.integer], columns: NDArray[np.integer]
) -> PETSc.Mat:
    """A matrix for `setValuesCOO` to fill. `shape` is this rank's share, and indices are global.

    Entries may repeat, or belong to another rank. One with a negative index is left out.
    """
    matrix = PETSc.Mat().create(comm)
    matrix.setSizes([(count, None) for count in shape])
    matrix.setType("aij")
    matrix.setPreallocationCOO(rows.astype(PETSc.IntType), columns.astype(PETSc.IntType))
    return matrix
