"""Assembly on a regular grid, where every cell's matrix is a multiple of the same one."""

import numpy as np
from mpi4py import MPI
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from petsc4py import PETSc
from scipy import sparse


def assemble(
    weights: NDArray[np.float64], element: NDArray[np.float64]
) -> tuple[NDArray[np.intp], PETSc.Mat]:
    """The grid indices of the nodes of all cells with a weight, and the matrix on those nodes.

    Nodes, like the `element`'s corners, run last axis fastest, with a component for each axis.
    """
    dimension = weights.ndim
    corners = np.array(list(np.ndindex((2,) * dimension)))
    blocks = element.reshape(len(corners), dimension, len(corners), dimension).swapaxes(1, 2)
    # What each of the cells around a node adds between that node and each of its neighbours.
    stencil = np.zeros((len(corners), 3**dimension, dimension, dimension))
    for cell, offset in enumerate(corners):
        neighbours = np.ravel_multi_index((offset + corners).T, (3,) * dimension)
        stencil[cell, neighbours] = blocks[-1 - cell]

    around = sliding_window_view(np.pad(weights, 1), (2,) * dimension)
    used = around.any(axis=tuple(range(-dimension, 0)))
    around = around[used].reshape(-1, len(corners))
    coupled = (around > 0) @ stencil.any(axis=(2, 3))
    numbers = np.pad(np.cumsum(used, dtype=PETSc.IntType).reshape(used.shape) - 1, 1)
    columns = sliding_window_view(numbers, (3,) * dimension)[used].reshape(coupled.shape)
    starts = np.append(0, np.cumsum(coupled.sum(axis=1))).astype(PETSc.IntType)
    matrix = sparse.bsr_array(
        (np.tensordot(around, stencil, 1)[coupled], columns[coupled], starts)
    ).tocsr()
    return np.argwhere(used), to_petsc(matrix)


def to_petsc(matrix: sparse.csr_array) -> PETSc.Mat:
    starts, columns = (
        each.astype(PETSc.IntType, copy=False) for each in (matrix.indptr, matrix.indices)
    )
    return PETSc.Mat().createAIJ(
        matrix.shape, csr=(starts, columns, matrix.data), comm=MPI.COMM_SELF
    )
