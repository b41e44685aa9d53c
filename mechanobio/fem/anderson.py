"""Anderson acceleration, which makes an out-of-date factorisation converge almost like Newton."""

from dataclasses import dataclass

import numpy as np
from mpi4py import MPI

from mechanobio.core.arrays import Vector
from mechanobio.core.parallel import total


@dataclass(frozen=True)
class NewtonCorrection:
    """The update of `x` that the factorised tangent gives."""

    step: Vector
    load: Vector
    """The matrix times `step`."""
    size: float
    """The largest displacement in `step`, scaled up to allow for an inexact linear solve."""
    energy: float
    """`step` times `load`, over all ranks."""


class Anderson:
    """Combines the last iterates so that their correction is smallest in the energy norm.

    That norm needs no scaling of the unknowns, and is the same for a body and its symmetric part.
    """

    def __init__(self, comm: MPI.Comm, size: int, depth: int) -> None:
        self._comm = comm
        self._moves, self._steps, self._loads = np.zeros((3, depth, size))
        self._gram = np.zeros((depth, depth))
        self._stored = 0
        self._last: tuple[Vector, NewtonCorrection] | None = None

    def forget(self) -> None:
        """Drop the history: the matrix has changed."""
        self._stored = 0
        self._last = None

    def restart(self) -> None:
        """Start a new solve, and keep the secant information of the last ones."""
        self._last = None

    def advance(self, x: Vector, correction: NewtonCorrection) -> Vector:
        """The next iterate."""
        if self._last is not None:
            self._learn(x, correction, *self._last)
        self._last = (x, correction)
        used = min(self._stored, len(self._gram))
        if not used:
            return x + correction.step
        gram = self._gram[:used, :used]
        alignment = total(self._comm, self._loads[:used] @ correction.step)
        weights = np.linalg.solve(gram + 1e-9 * np.eye(used), alignment)
        return x + correction.step - weights @ self._moves[:used]

    def _learn(
        self, x: Vector, new: NewtonCorrection, previous_x: Vector, old: NewtonCorrection
    ) -> None:
        slot = self._stored % len(self._gram)
        self._steps[slot] = new.step - old.step
        self._loads[slot] = new.load - old.load
        self._moves[slot] = x - previous_x + self._steps[slot]
        products = total(self._comm, self._loads @ self._steps[slot])
        if not products[slot] > 0:
            self.forget()
            return
        norm = np.sqrt(products[slot])
        for history in (self._steps, self._loads, self._moves):
            history[slot] /= norm
        products[slot] /= norm
        self._gram[slot] = self._gram[:, slot] = products / norm
        self._stored += 1
