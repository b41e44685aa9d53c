"""Geometric multigrid on some of the nodes of a regular grid, on one rank."""

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray
from petsc4py import PETSc
from scipy import sparse

from mechanobio.core.errors import ComputationError
from mechanobio.fem.factorisation import Factorisation
from mechanobio.fem.voxels import to_petsc

_MOST_TO_FACTORISE = 3000
_Sweep = PETSc.Mat.SORType


class Multigrid:
    """An approximate inverse of a positive definite matrix: one symmetric V-cycle.

    `nodes` has the grid indices of each node, and `free` says which of its components are the
    matrix's unknowns. Only nodes on the first and the last plane of an axis may have others.
    """

    def __init__(
        self,
        matrix: PETSc.Mat,
        nodes: NDArray[np.intp],
        free: NDArray[np.bool_],
        spacing: NDArray[np.float64],
    ) -> None:
        self._matrix = matrix
        self._coarse: Multigrid | None = None
        if free.sum() <= _MOST_TO_FACTORISE:
            self._factors = Factorisation(MPI.COMM_SELF, "auto", symmetric=True)
            if not self._factors.update(matrix):
                raise ComputationError("the stiffness matrix is not positive definite")
            return
        # Sweeps smooth the error only along the short sides of a cell, so only those are doubled.
        divisible = nodes.max(axis=0) > 1
        doubled = divisible & (spacing < 1.5 * spacing[divisible].min())
        coarse_nodes, weights = _coarsen(nodes, doubled)
        coarse_free = weights.T @ ~free == 0
        by_component = sparse.kron(weights, sparse.eye_array(free.shape[1]), format="csr")
        self._interpolation = to_petsc(by_component[free.ravel()][:, coarse_free.ravel()])
        self._coarse = Multigrid(
            matrix.ptap(self._interpolation), coarse_nodes, coarse_free, spacing * (1 + doubled)
        )

    def apply(self, _: PETSc.PC, right_side: PETSc.Vec, solution: PETSc.Vec) -> None:
        """The signature is that of a PETSc preconditioner written in Python."""
        if self._coarse is None:
            solution.array[:] = self._factors.solve(right_side.array_r)
            return
        forward = _Sweep.FORWARD_SWEEP | _Sweep.ZERO_INITIAL_GUESS
        self._matrix.SOR(right_side, solution, sortype=forward)
        residual, correction = (self._interpolation.createVecRight() for _ in range(2))
        self._interpolation.multTranspose(right_side - self._matrix @ solution, residual)
        self._coarse.apply(_, residual, correction)
        self._interpolation.multAdd(correction, solution, solution)
        self._matrix.SOR(right_side, solution, sortype=_Sweep.BACKWARD_SWEEP)


def _coarsen(
    nodes: NDArray[np.intp], doubled: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], sparse.csr_array]:
    """The nodes that a grid with every other plane needs, and linear interpolation from them."""
    below = np.where(doubled, nodes // 2, nodes)
    above = np.where(doubled, (nodes + 1) // 2, nodes)
    below = np.where(nodes == nodes.max(axis=0), above, below)  # the last plane always stays
    shape = tuple(above.max(axis=0) + 1)
    parents = np.array(
        [
            np.ravel_multi_index(np.where(corner, above, below).T, shape)
            for corner in np.ndindex((2,) * len(shape))
        ]
    )
    used, columns = np.unique(parents.ravel(), return_inverse=True)
    rows = np.tile(np.arange(len(nodes)), len(parents))
    weights = sparse.csr_array((np.full(parents.size, 1 / len(parents)), (rows, columns)))
    return np.column_stack(np.unravel_index(used, shape)), weights
