"""PETSc's multigrid V-cycle, PCMG, on a hierarchy of grids that is spread over the ranks.

Each level smooths with an incomplete factorisation of each rank's own block, and the coarsest is
factorised whole. Coarse matrices are Galerkin products, so they have every load and contact.
"""

from mpi4py import MPI
from petsc4py import PETSc

from mechanobio.fem.factorisation import Factorisation
from mechanobio.fem.grid_coordinates import GridCoordinates
from mechanobio.fem.krylov import configured, on_vectors

_MOST_TO_FACTORISE = 12_000  # unknowns, besides those that no grid coarsens
# Shares of the diagonal that are added to it.
_FOR_SPARE_NODES = 1e-9  # at a body's rim, a coarse grid can have more nodes than it needs
_FOR_SMOOTHER = 0.12  # without it, thin or nearly incompressible tissue gives negative pivots
# One sweep, damped by an estimate of its greatest eigenvalue so that it cannot diverge.
_SMOOTHER = {
    "ksp_type": "chebyshev",
    "ksp_chebyshev_esteig": "0,0.3,0,1.1",
    "ksp_max_it": 1,
    "ksp_norm_type": "none",
}


class Hierarchy:
    def __init__(self, comm: MPI.Intracomm, lattice: GridCoordinates, symmetric: bool) -> None:
        self._interpolations: list[PETSc.Mat] = []
        while not self._interpolations or lattice.count_placed(comm) > _MOST_TO_FACTORISE:
            lattice, interpolation = lattice.coarser(comm)
            self._interpolations.append(interpolation)
        self._coarsest = Factorisation(comm, "auto", symmetric)
        self._matrices: list[PETSc.Mat] = [None]

    def preconditioner(self, matrix: PETSc.Mat) -> PETSc.PC | None:
        """Symmetric if the matrix is. None if the coarsest matrix will not factorise."""
        if matrix is not self._matrices[0]:
            self._matrices = [matrix, *[None] * len(self._interpolations)]
        matrices = self._matrices
        for index, interpolation in enumerate(self._interpolations):
            coarse = matrices[index].ptap(interpolation, result=matrices[index + 1])
            coarse.setDiagonal(coarse.getDiagonal() * (1 + _FOR_SPARE_NODES))
            matrices[index + 1] = coarse
        if not self._coarsest.update(matrices[-1]):
            return None

        cycle = PETSc.PC().create(matrix.comm)
        cycle.setOperators(matrix)
        cycle.setType("mg")
        cycle.setReusePreconditioner(True)  # or its finest smoother is made again, with no shift
        cycle.setMGLevels(len(matrices))
        coarse_solve = on_vectors(self._coarsest.solve)
        configured(cycle.getMGCoarseSolve(), matrices[-1], coarse_solve, ksp_type="preonly")
        for level in range(1, len(matrices)):  # PETSc counts from the coarsest
            own = matrices[-1 - level]
            cycle.setMGInterpolation(level, self._interpolations[-level])
            configured(cycle.getMGSmoother(level), own, _block_icc(own), **_SMOOTHER)
        return cycle


def _block_icc(matrix: PETSc.Mat) -> PETSc.PC:
    diagonal, blocks = matrix.getDiagonal(), PETSc.PC().create(matrix.comm)
    matrix.setDiagonal(diagonal * (1 + _FOR_SMOOTHER))
    blocks.setOperators(matrix)
    blocks.setType("bjacobi")
    blocks.setUp()
    blocks.getBJacobiSubKSP()[0].pc.setType("icc")
    blocks.setUpOnBlocks()
    blocks.setReusePreconditioner(True)
    matrix.setDiagonal(diagonal)
    return blocks
