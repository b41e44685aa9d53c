"""The linear system of the two-phase model, solved by PETSc's conjugate gradients with no matrix.

    storage · C - Σ weight · conductance · (C' - C) = source

The conductance is the liquid's for a bond between two liquid nodes, and otherwise the solid's.
A vector holds the metal's nodes, and then the liquid's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from petsc4py import PETSc

from mechanobio.core.arrays import Array
from mechanobio.core.cache import compiled
from mechanobio.core.parallel import total
from mechanobio.core.stepping import StepFailed
from mechanobio.fem.krylov import krylov
from mechanobio.models.degradation.coarse_grid import CoarseGridCorrection
from mechanobio.models.degradation.nodes import NodeSet
from mechanobio.models.degradation.phases import Phases

_MOST_ITERATIONS = 2000


class Transport:
    def __init__(self, phases: Phases) -> None:
        self._phases = phases
        self._blocks = CoarseGridCorrection(phases)
        self._values, self._conducted = phases.slab.zeros(), phases.slab.zeros()
        self._solver: PETSc.KSP | None = None
        self.iterations = 0

    def choose(self, metal: NodeSet) -> None:
        """Take these nodes and all the liquid's as the unknowns. A node once taken has to stay."""
        phases = self._phases
        self.metal, self.liquid = metal, NodeSet(phases.slab.owned(phases.liquid))
        self._metal_bonds = phases.bonded(metal)
        self._wet_bonds = self.liquid.gather(phases.exposure)
        self._dry_bonds = phases.bonded(self.liquid) - self._wet_bonds
        self._block_of = self.liquid.gather(self._blocks.labels)
        sizes = (metal.count + self.liquid.count, None)
        resized = self._solver is None or self._solver.getOperators()[0].local_size[0] != sizes[0]
        if total(phases.comm, resized):
            self.close()
            self._solver = self._new_solver(sizes)

    def conduct(self, storage: float, in_solid: float, in_liquid: float) -> None:
        self._in_solid, self._in_liquid = in_solid, in_liquid
        self._diagonal = np.empty(self.metal.count + self.liquid.count)
        of_metal, of_liquid = self.split(self._diagonal)
        np.multiply(in_solid, self._metal_bonds, out=of_metal)
        np.multiply(in_liquid, self._wet_bonds, out=of_liquid)
        of_liquid += in_solid * self._dry_bonds
        self._diagonal += storage
        self._blocks.conduct(storage, in_liquid)

    def split(self, vector: Array) -> tuple[Array, Array]:
        return vector[: self.metal.count], vector[self.metal.count :]

    def gather(self, field: Array) -> Array:
        return np.concatenate([self.metal.gather(field), self.liquid.gather(field)])

    def scatter(self, vector: Array, field: Array) -> None:
        for nodes, part in zip((self.metal, self.liquid), self.split(vector), strict=True):
            nodes.scatter(part, field)

    def times(self, vector: Array, out: Array) -> Array:
        """The matrix times a vector. All other nodes count as 0."""
        bonds, slab = self._phases.bonds, self._phases.slab
        (metal, liquid), diagonals, outs = map(self.split, (vector, self._diagonal, out))
        # Weighting the field by its conductance makes one sum serve a liquid node's mixed bonds.
        self.metal.scatter(metal, self._conducted, self._in_solid)
        self.liquid.scatter(liquid, self._conducted, self._in_liquid)
        slab.exchange(self._conducted)
        bonds.couple(self.liquid, diagonals[1], liquid, self._conducted, -1, outs[1])
        if self._in_solid:
            self.scatter(vector, self._values)
            slab.exchange(self._values)
            bonds.couple(self.metal, diagonals[0], metal, self._values, -self._in_solid, outs[0])
        return out

    def solve(self, source: Array, relative: float = 0, absolute: float = 0) -> Array:
        """Tolerances are on the preconditioned residual, which is about the error."""
        assert self._solver
        self._solver.setTolerances(relative, absolute, max_it=_MOST_ITERATIONS)
        solution, comm = np.zeros_like(source), self._phases.comm
        vectors = [PETSc.Vec().createWithArray(each, comm=comm) for each in (source, solution)]
        self._solver.solve(*vectors)
        for vector in vectors:
            vector.destroy()
        self.iterations += self._solver.getIterationNumber()
        if self._solver.getConvergedReason() < 0:
            raise StepFailed("the linear solver did not converge")
        return solution

    def close(self) -> None:
        """PETSc refers to this object, so Python would never free it."""
        if self._solver:
            self._solver.getOperators()[0].destroy()
            self._solver.destroy()
            self._solver = None
            PETSc.garbage_cleanup(self._phases.comm)

    def mult(self, _matrix: Any, vector: PETSc.Vec, out: PETSc.Vec) -> None:
        """PETSc calls it."""
        self.times(vector.array_r, out.array_w)

    def _precondition(self, residual: PETSc.Vec, out: PETSc.Vec) -> None:
        """Jacobi's step, plus the liquid's smooth error as blocks of nodes see it."""
        smooth = self._blocks.correction(self._block_of, self.split(residual.array_r)[1])
        _precondition(residual.array_r, self._diagonal, smooth, self._block_of, out.array_w)

    def _new_solver(self, sizes: tuple[int, None]) -> PETSc.KSP:
        matrix = PETSc.Mat().createPython((sizes, sizes), self, comm=self._phases.comm)
        return krylov(matrix, self._precondition, ksp_type="cg")


@compiled
def _precondition(
    residual: Array, diagonal: Array, smooth: Array, block_of: NDArray[np.uint32], out: Array
) -> None:
    first_liquid = len(residual) - len(block_of)
    for node in range(first_liquid):
        out[node] = residual[node] / diagonal[node]
    for node in range(len(block_of)):
        at = np.uint64(first_liquid + node)
        out[at] = residual[at] / diagonal[at] + smooth[block_of[node]]


def liquid_resistance(phases: Phases) -> float:
    """The steady concentration at the surface, for a unit of loss a day and a unit diffusivity.

    It is large where the liquid has far to go, as in a bore or a scaffold.
    """
    transport = Transport(phases)
    transport.choose(phases.metal_within(0))
    transport.conduct(storage=0, in_solid=0, in_liquid=1)
    source = phases.bonded(transport.liquid) - transport.gather(phases.exposure)
    source /= total(phases.comm, source.sum())
    try:
        rise = transport.solve(source, relative=2e-3)
    finally:
        transport.close()
    return float(total(phases.comm, source @ rise)) * phases.count_at_first
