"""The V-cycle of multigrid, on a hierarchy of grids that is spread over the ranks.

Each level smooths with an incomplete factorisation of each rank's own block, and the coarsest is
factorised whole. Coarse matrices are Galerkin products, so they have every load and contact.
"""

from mpi4py import MPI
from petsc4py import PETSc

from mechanobio.core.arrays import Vector
from mechanobio.fem.factorisation import Factorisation
from mechanobio.fem.krylov import krylov, solved
from mechanobio.fem.lattice import Lattice

_MOST_TO_FACTORISE = 12_000  # unknowns, besides those that no grid coarsens
# Shares of the diagonal that are added to it.
_FOR_SPARE_NODES = 1e-9  # at a body's rim, a coarse grid can have more nodes than it needs
_FOR_SMOOTHER = 0.12  # without it, thin or nearly incompressible tissue gives negative pivots


class Cycle:
    """An approximate inverse, which is symmetric if the matrix is."""

    def __init__(self, comm: MPI.Intracomm, lattice: Lattice, symmetric: bool) -> None:
        coarse, self._interpolation = lattice.coarser(comm)
        last = coarse.count_placed(comm) <= _MOST_TO_FACTORISE
        self._coarse = (
            Factorisation(comm, "auto", symmetric) if last else Cycle(comm, coarse, symmetric)
        )
        self._matrix: PETSc.Mat = None
        self._restricted, self._residual = self._interpolation.createVecs()

    def update(self, matrix: PETSc.Mat) -> bool:
        """False if the coarsest matrix will not factorise."""
        if matrix is not self._matrix:
            self._matrix, self._product = matrix, None
        self._product = matrix.ptap(self._interpolation, result=self._product)
        self._product.setDiagonal(self._product.getDiagonal() * (1 + _FOR_SPARE_NODES))
        self._smoother = None  # frees the old factors before the new are made
        if not self._coarse.update(self._product):
            return False
        self._smoother = _smoother(matrix)
        return True

    def solve(self, right_side: Vector) -> Vector:
        return solved(self._apply, self._matrix, right_side)

    def _apply(self, right_side: PETSc.Vec, solution: PETSc.Vec) -> None:
        assert self._smoother
        self._smoother.setInitialGuessNonzero(False)
        self._smoother.solve(right_side, solution)
        self._matrix.mult(solution, self._residual)
        self._residual.aypx(-1, right_side)
        self._interpolation.multTranspose(self._residual, self._restricted)
        self._restricted.array[:] = self._coarse.solve(self._restricted.array_r)
        self._interpolation.multAdd(self._restricted, solution, solution)
        self._smoother.setInitialGuessNonzero(True)
        self._smoother.solve(right_side, solution)


def _smoother(matrix: PETSc.Mat) -> PETSc.KSP:
    """One sweep, damped by an estimate of its greatest eigenvalue so that it cannot diverge."""
    smoother = krylov(
        matrix, type="chebyshev", chebyshev_esteig="0,0.3,0,1.1", max_it=1, norm_type="none"
    )
    diagonal, blocks = matrix.getDiagonal(), smoother.pc
    matrix.setDiagonal(diagonal * (1 + _FOR_SMOOTHER))
    blocks.setType("bjacobi")
    blocks.setUp()
    blocks.getBJacobiSubKSP()[0].pc.setType("icc")
    blocks.setUpOnBlocks()
    blocks.setReusePreconditioner(True)
    matrix.setDiagonal(diagonal)
    return smoother
