"""A reduced-basis solver: a complex system at every instant, in one growing real basis.

Galerkin's solution in the subspace leaves a residual. Rough solves with the real matrix of σ + ωε
turn its two parts into two more directions. Instants differ little, so later ones need few or none.
"""

import numpy as np

from mechanobio.core.arrays import Array
from mechanobio.core.errors import ComputationError
from mechanobio.core.parallel import total
from mechanobio.models.impedance.condensed_system import CondensedSystem
from mechanobio.models.impedance.conduction import AffineTerm, Complex

_ROUGH = 0.05
_MOST_DIRECTIONS = 600
_NOTHING_NEW = 1e-10


class ReducedBasis:
    """For one load."""

    def __init__(self, terms: list[AffineTerm], unknowns: CondensedSystem, load: Array) -> None:
        self._matrices = [matrix for matrix, _ in terms]
        self._weights = np.column_stack([weights for _, weights in terms])
        self._unknowns, self._comm, self._load = unknowns, unknowns.comm, load
        self._directions = np.empty((0, len(load)))
        self._projected = np.empty((len(terms), 0, 0))
        self._loads = np.empty(0)

    def __len__(self) -> int:
        return len(self._loads)

    def solve(self, instant: int, tolerance: float) -> None:
        """Grow until the error's energy is that share of the solution's."""
        while True:
            coefficients = self._coefficients(instant)
            residual = self._residual(instant, coefficients)
            energies = [self._unknowns.energy(part) for part in residual]
            allowed = tolerance * float(abs(self._loads @ coefficients))
            if sum(energies) <= allowed:
                return
            before, worth_solving = len(self), max(allowed / 2, _ROUGH**2 * sum(energies))
            for part, energy in zip(residual, energies, strict=True):
                if energy >= worth_solving:
                    self._add(self._unknowns.solve(part, _ROUGH))
            if not before < len(self) < _MOST_DIRECTIONS:
                raise ComputationError(
                    "the solver cannot reach solver.tolerance; loosen it, or check the tissues"
                )

    def potential(self, instant: int) -> Complex:
        real, imaginary = self._parts(self._coefficients(instant))
        return real + 1j * imaginary

    def readings(self, weights: Array) -> Complex:
        """For each instant, the potential as each row of `weights` reads it."""
        of_directions = total(self._comm, self._directions[: len(self)] @ weights.T)
        return (
            np.array([self._coefficients(at) for at in range(len(self._weights))]) @ of_directions
        )

    def _coefficients(self, instant: int) -> Complex:
        return np.linalg.solve(
            np.tensordot(self._weights[instant], self._projected, 1), self._loads
        )

    def _parts(self, coefficients: Complex) -> Array:
        return np.array([coefficients.real, coefficients.imag]) @ self._directions[: len(self)]

    def _residual(self, instant: int, coefficients: Complex) -> tuple[Array, Array]:
        parts, residual = self._parts(coefficients).T.copy(), self._load.astype(np.complex128)
        for weight, matrix in zip(self._weights[instant], self._matrices, strict=True):
            if weight:
                residual -= weight * (matrix @ parts).view(complex)[:, 0]
        return residual.real, residual.imag

    def _add(self, direction: Array) -> None:
        count = len(self)
        known, size = self._directions[:count], self._norm(direction)
        for _ in range(2):
            direction = direction - total(self._comm, known @ direction) @ known
        if (left := self._norm(direction)) <= _NOTHING_NEW * size:
            return
        if count == len(self._directions):
            self._directions = np.concatenate([known, np.empty((max(count, 16), len(direction)))])
        self._directions[count] = direction = direction / left

        images = np.array([matrix @ direction for matrix in self._matrices])
        self._projected = np.pad(self._projected, ((0, 0), (0, 1), (0, 1)))
        self._projected[:, count] = total(self._comm, images @ self._directions[: count + 1].T)
        self._projected[:, :, count] = self._projected[:, count]
        self._loads = np.append(self._loads, total(self._comm, self._load @ direction))

    def _norm(self, vector: Array) -> float:
        return float(np.sqrt(total(self._comm, vector @ vector)))
