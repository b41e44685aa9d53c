"""A scalar problem in which some degrees of freedom are held at 0, and some tied together.

Each rank keeps its own cells' matrices unassembled, and vectors over those cells' degrees of
freedom. PETSc sees the merged unknowns alone.
"""

from collections.abc import Sequence

import numpy as np
from dolfinx import fem, la
from petsc4py import PETSc
from scipy import sparse

from mechanobio.core.arrays import Array, Mask
from mechanobio.core.errors import ComputationError
from mechanobio.core.parallel import total
from mechanobio.fem.krylov import krylov
from mechanobio.fem.matrices import with_pattern

_BOOMERAMG = {
    "strong_threshold": 0.5,
    "coarsen_type": "HMIS",
    "interp_type": "ext+i",
    "P_max": 4,
    "no_CF": True,
    "relax_type_down": "l1-Gauss-Seidel",  # plain sweeps can diverge between ranks
    "relax_type_up": "backward-l1-Gauss-Seidel",
}
_MOST_ITERATIONS = 500


class CondensedSystem:
    """Solves with one positive definite matrix, by conjugate gradients and BoomerAMG."""

    def __init__(
        self, space: fem.FunctionSpace, matrix: sparse.csr_array, held: Mask, tied: Sequence[Mask]
    ) -> None:
        self.comm = comm = space.mesh.comm
        owned = space.dofmap.index_map.size_local
        free = ~np.any([held, *tied], axis=0)[:owned]
        count = int(free.sum()) + len(tied) * (comm.rank == 0)  # rank 0 starts with the tied ones
        numbering = la.vector(space.dofmap.index_map, dtype=np.int64)
        numbering.array[:owned][free] = comm.scan(count) - np.arange(free.sum(), 0, -1)
        numbering.scatter_forward()
        numbers = numbering.array.astype(PETSc.IntType)
        numbers[held] = -1  # which PETSc leaves out

        self.shares = np.zeros((len(tied), len(held)))
        """For each tied group, a unit load on it. As weights, they read its value."""
        for number, group in enumerate(tied):
            numbers[group] = number
            self.shares[number, group] = 1 / total(comm, group.sum())

        entries = matrix.tocoo()
        operator = with_pattern(comm, (count, count), numbers[entries.row], numbers[entries.col])
        operator.setValuesCOO(entries.data)
        self._solver = _multigrid(operator)
        self._load, self._solution = operator.createVecs()
        self._used = ~held
        self._local = PETSc.Vec().createSeq(self._used.sum())
        wanted = PETSc.IS().createGeneral(numbers[self._used], PETSc.COMM_SELF)
        self._to_local = PETSc.Scatter().create(self._load, wanted, self._local, None)
        self.count, self.iterations = operator.size[0], 0

    def solve(self, load: Array, tolerance: float) -> Array:
        """Ranks' loads on a degree of freedom add up. The solution is the same on each."""
        self._add_up(load)
        self._solver.setTolerances(tolerance, 0, max_it=_MOST_ITERATIONS)
        self._solver.solve(self._load, self._solution)
        self.iterations += self._solver.getIterationNumber()
        if self._solver.getConvergedReason() < 0:
            raise ComputationError("the linear solver did not converge; check the mesh's quality")
        self._to_local.scatter(self._solution, self._local)
        solution = np.zeros(len(load))
        solution[self._used] = self._local.array_r
        return solution

    def energy(self, load: Array) -> float:
        """That of the solution for this load, roughly, from one cycle of multigrid."""
        self._add_up(load)
        self._solver.pc.apply(self._load, self._solution)
        return abs(self._load.dot(self._solution))

    def _add_up(self, load: Array) -> None:
        self._local.array_w[:] = load[self._used]
        self._load.zeroEntries()
        self._to_local.scatter(self._local, self._load, addv=True, mode=True)


def _multigrid(operator: PETSc.Mat) -> PETSc.KSP:
    options = {f"pc_hypre_boomeramg_{name}": value for name, value in _BOOMERAMG.items()}
    solver = krylov(operator, ksp_type="cg", ksp_norm_type="natural", pc_type="hypre", **options)
    solver.setUp()
    return solver
