"""A tangent that is ready to solve with, bordered by the constraints."""

import numpy as np
from mpi4py import MPI

from mechanobio.core.arrays import Vector
from mechanobio.core.parallel import total
from mechanobio.fem.anderson import NewtonCorrection
from mechanobio.fem.settings import LinearSolver
from mechanobio.fem.stiffness import Tangent
from mechanobio.fem.system import State, System
from mechanobio.fem.tangent_solver import TangentSolver


class Linearisation:
    """The multipliers are eliminated by their Schur complement, so the matrix stays sparse."""

    def __init__(self, system: System, solver: LinearSolver, symmetric: bool) -> None:
        self._system = system
        self._inverse = TangentSolver(system, solver, symmetric)

    def update(self, state: State, tangent: Tangent) -> bool:
        """Factorise at the state last evaluated. False if the matrix will not factorise."""
        if not self._inverse.update(self._system.tangent(state, tangent)):
            return False
        self._gradients = state.gradients
        responses = [self._inverse.solve(gradient) for gradient in state.gradients]
        self._responses = np.reshape(responses, state.gradients.shape)
        return True

    def onto_targets(self, state: State, x: Vector, targets: Vector) -> Vector:
        """`x`, which is near `state`, moved so that it meets the targets to first order."""
        move = (x - state.x)[: self._system.size]
        multipliers = self._multipliers(state, move, targets)
        return x + np.append(multipliers @ self._responses, multipliers)

    def _multipliers(self, state: State, move: Vector, targets: Vector) -> Vector:
        changes = total(self._system.comm, state.gradients @ np.vstack([self._responses, move]).T)
        return np.linalg.solve(changes[:, :-1], targets - state.values - changes[:, -1])

    def correction(self, state: State, targets: Vector) -> NewtonCorrection:
        """The step that would remove the residual and meet the targets, were the tangent exact."""
        comm, residual = self._system.comm, state.residual
        unconstrained = -self._inverse.solve(residual)
        multipliers = self._multipliers(state, unconstrained, targets)
        step = unconstrained + multipliers @ self._responses
        load = multipliers @ self._gradients - residual
        largest = float(total(comm, np.abs(step).max(initial=0), MPI.MAX))
        return NewtonCorrection(
            step=np.append(step, multipliers),
            load=np.append(load, np.zeros_like(multipliers)),
            size=largest / (1 - self._inverse.shortfall),
            energy=float(total(comm, step @ load)),
        )
